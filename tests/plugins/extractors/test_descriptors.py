"""Each descriptor against a known value or another implementation."""

import librosa
import numpy as np
import pytest
import soxr
from scipy import linalg, signal, stats

from cabinbench import Sound
from cabinbench_datasets.public.emodb import Emodb
from cabinbench_datasets.public.ravdess import Ravdess
from cabinbench_plugins.extractors.speech864 import Speech864, formants, nonlinear
from cabinbench_plugins.extractors.speech864.descriptors import COUNTS, DESCRIPTORS
from cabinbench_plugins.extractors.speech864.statistics import deltas, summarise

RATE = 16_000
A, E, U = (730, 1150, 2450), (480, 1850, 2550), (350, 900, 2300)
BANDWIDTHS = np.array([120, 140, 170, 250, 300])


def vowel(f0=120, resonances=A, jitter=0.0, shimmer=0.0):
    """One second of voice, and the local jitter and shimmer of the pulses that were drawn."""
    rng, fine = np.random.default_rng(0), 20 * RATE
    lengths = np.round(fine / f0 * (1 + jitter * rng.standard_normal(f0))).astype(int)
    heights = 1 + shimmer * rng.standard_normal(f0)
    pulses = np.zeros(lengths.sum() + 1)
    pulses[lengths.cumsum()] = heights
    poles = np.exp(np.pi * (2j * np.array([*resonances, 3500, 4500]) - BANDWIDTHS) / 11_000)
    tract = np.poly([0.97, *poles, *poles.conj()])
    wave = signal.lfilter([1], tract, soxr.resample(pulses - pulses.mean(), fine, 11_000))
    local = [np.abs(np.diff(x)).mean() / x.mean() for x in (lengths, heights)]
    return soxr.resample(0.5 * wave / np.abs(wave).max(), 11_000, RATE), *local


def describe(wave, **parameters):
    found = Speech864(**parameters).analysis().describe(wave.astype(np.float32))
    return dict(zip([*DESCRIPTORS, *COUNTS, "time"], [*found.tracks, *found.counts, found.time]))


@pytest.mark.parametrize("f0", [70, 110, 173, 260, 410, 580])
@pytest.mark.parametrize("resonances", [A, E, U])
def test_the_pitch_of_a_steady_vowel(f0, resonances):
    found = describe(vowel(f0, resonances)[0])
    np.testing.assert_allclose(found["f0"][5:-5], f0, rtol=0.005)
    assert found["jitter"][10:-10].mean() < 0.001
    assert found["shimmer"][10:-10].mean() < 0.005


def test_pitch_follows_a_glide():
    time = np.arange(RATE) / RATE
    phase = 2 * np.pi * (100 * time + 100 * time**2)
    found = describe(sum(np.sin(k * phase) / k for k in range(2, 12)) / 4)  # no fundamental
    np.testing.assert_allclose(found["f0"][5:-5], 100 + 200 * found["time"][5:-5], rtol=0.01)


@pytest.mark.parametrize("f0", [90, 140, 220])
@pytest.mark.parametrize("size", [0.005, 0.01, 0.02])
def test_jitter_and_shimmer_are_those_of_the_pulses(f0, size):
    wave, jitter, _ = vowel(f0, jitter=size)
    assert np.nanmean(describe(wave)["jitter"]) == pytest.approx(jitter, rel=0.15)
    wave, _, shimmer = vowel(f0, shimmer=4 * size)
    assert np.nanmean(describe(wave)["shimmer"]) == pytest.approx(shimmer, rel=0.15)


@pytest.mark.parametrize("f0", [80, 120])
@pytest.mark.parametrize("resonances", [A, E, U])
def test_formants_are_the_resonances(f0, resonances):
    found = describe(vowel(f0, resonances)[0])
    medians = [np.nanmedian(found[name]) for name in ("f1", "f2", "f3", "b1", "b2", "b3")]
    np.testing.assert_allclose(medians[:3], resonances, rtol=0.04)
    np.testing.assert_allclose(medians[3:], BANDWIDTHS[:3], rtol=0.3)


def test_poles_are_those_of_scipy_and_numpy():
    rng, roots = np.random.default_rng(0), 0.9 * np.exp(2j * np.pi * np.arange(10) / 10)
    for _ in range(200):
        x = signal.lfilter(rng.normal(size=6), [1, rng.uniform(-0.99, 0.99)], rng.normal(size=99))
        r = np.correlate(x, x, "full")[98:109]
        polynomial = formants.levinson(r)
        np.testing.assert_allclose(polynomial[1:], -linalg.solve_toeplitz(r[:-1], r[1:]), atol=1e-3)
        formants.refine_roots(polynomial, roots)
        assert np.abs(roots[:, None] - np.roots(polynomial)).min(axis=0).max() < 1e-6


def test_energy_and_crossings_of_a_tone():
    found = describe(0.1 * np.sin(2 * np.pi * 400 * np.arange(RATE) / RATE + 0.1))
    np.testing.assert_allclose(found["energy"][2:-2], 10 * np.log10(0.1**2 / 2), atol=0.01)
    np.testing.assert_allclose(found["zcr"][2:-2], 800, atol=41)


def test_counts_of_a_built_utterance():
    voice, hiss = vowel()[0][:8000], np.random.default_rng(0).normal(0, 0.05, 3200)
    gaps = [np.zeros(round(seconds * RATE)) for seconds in (1, 0.3, 0.06, 1)]
    found = describe(
        np.concatenate([gaps[0], voice, gaps[1], voice, hiss, gaps[2], voice, gaps[3]])
    )
    # A frame that straddles one of the seven edges may go either way.
    np.testing.assert_allclose([found[name] for name in COUNTS[:4]], [206, 150, 20, 36], atol=12)
    assert (found["pauses"], found["voiced_runs"]) == (1, 3)


@pytest.mark.slow
def test_mfcc_are_librosas():
    wave = vowel(jitter=0.02)[0]
    wave -= wave.mean()
    bands = {"n_mels": 40, "fmax": 7200}
    frames = {"n_fft": 512, "win_length": 400, "hop_length": 160}
    expected = librosa.feature.mfcc(y=wave, sr=RATE, n_mfcc=13, **bands, **frames)[1:]
    found = describe(wave, silence_db=90)
    np.testing.assert_allclose([found[f"mfcc{k}"] for k in range(1, 13)], expected, atol=0.01)


@pytest.mark.slow
def test_entropy_and_dimension_are_antropys():
    import antropy

    rng = np.random.default_rng(0)
    for width in (100, 129, 130, 200):
        for x in (rng.normal(size=width), rng.normal(size=width).cumsum(), vowel()[0][-width:]):
            _, entropy, dimension = nonlinear.dynamics(x[None].astype(np.float32))[:, 0]
            assert entropy == pytest.approx(antropy.app_entropy(x, order=2), abs=1e-4)
            assert dimension == pytest.approx(antropy.higuchi_fd(x.copy(), kmax=8), abs=1e-4)


def orbit(step, size=2000):
    x = [0.1, 0.2]
    while len(x) < size + 100:
        x.append(step(x[-1], x[-2]))
    return np.array([x[100:]], np.float32)


def test_lyapunov_exponents_of_known_maps():
    logistic = orbit(lambda x, _: 4 * x * (1 - x))
    henon = orbit(lambda x, before: 1 - 1.4 * x * x + 0.3 * before)
    periodic = np.sin(0.37 * np.arange(2000, dtype=np.float32))[None]
    found = [nonlinear.dynamics(x)[0, 0] for x in (logistic, henon, periodic)]
    np.testing.assert_allclose(found, [np.log(2), 0.419, 0], atol=0.04)


def test_the_lyapunov_exponent_of_a_frame_is_rosensteins():
    x = np.random.default_rng(0).normal(size=200).cumsum().astype(np.float32)
    points = np.lib.stride_tricks.sliding_window_view(x.astype(float), 3)
    distance, i = np.linalg.norm(points[:, None] - points, axis=2), np.arange(len(points) - 4)
    j = np.where(abs(i[:, None] - i) > 10, distance[:-4, :-4], np.inf).argmin(axis=1)
    curve = [np.log(distance[i + step, j + step]).mean() for step in range(5)]
    expected = np.polyfit(range(5), curve, 1)[0]
    assert nonlinear.dynamics(x[None])[0, 0] == pytest.approx(expected, abs=1e-4)


def test_deltas_do_not_cross_a_gap():
    x = np.random.default_rng(0).normal(size=(1, 30))
    x[0, [12, 14]] = np.nan
    found = deltas(x)[0]
    for run in (slice(12), slice(15, None)):
        expected = signal.savgol_filter(x[0, run], 5, 1, deriv=1, mode="nearest")
        np.testing.assert_allclose(found[run], expected, atol=1e-12)
    np.testing.assert_array_equal(found[12:15], [np.nan, 0, np.nan])


def test_statistics_are_scipys():
    rng = np.random.default_rng(0)
    tracks = np.where(rng.random((20, 60)) < 0.4, np.nan, rng.lognormal(size=(20, 60)))
    for track, found in zip(tracks, summarise(tracks, 0.01)):
        at = np.flatnonzero(~np.isnan(track))
        x = track[at]
        spread = [x.mean(), x.std(), x.min(), x.max(), np.ptp(x), *np.percentile(x, [25, 50, 75])]
        shape = [stats.skew(x), stats.kurtosis(x), stats.linregress(at / 100, x).slope]
        np.testing.assert_allclose(found, spread + shape)


@pytest.mark.real_data
@pytest.mark.parametrize("clips", [lambda: Emodb().files()[::17], lambda: Ravdess().clips()[::73]])
def test_pitch_and_formants_of_real_speech_are_praats(clips):
    import parselmouth

    ours, theirs = [], []
    for clip in clips():
        wave = Sound(clip).read(RATE)[0]
        found, sound = describe(wave), parselmouth.Sound(wave.astype(float), RATE)
        pitch, burg = sound.to_pitch_ac(0.01, pitch_floor=65), sound.to_formant_burg(0.01)
        ours += zip(*(found[name] for name in ("f0", "f1", "f2", "f3")))
        theirs += [
            [pitch.get_value_at_time(at), *(burg.get_value_at_time(k, at) for k in (1, 2, 3))]
            for at in found["time"]
        ]
    assert (np.isnan(ours) == np.isnan(theirs))[:, 0].mean() > 0.94
    errors = np.abs(np.divide(ours, theirs) - 1)
    errors = errors[~np.isnan(errors).any(axis=1)]
    assert (np.median(errors, axis=0) < [0.003, 0.02, 0.02, 0.02]).all()
    assert ((errors > 0.2).mean(axis=0) < [0.02, 0.15, 0.1, 0.1]).all()
