from collections import Counter

import numpy as np
import pytest
import soxr

from cabinbench import Clips, Context, InputError, Sound, make
from cabinbench_datasets.public.emodb import Emodb
from cabinbench_datasets.simulated.fatigue import RATE, FatigueSim
from cabinbench_plugins.extractors.speech864 import COLUMNS, Speech864

TIME = np.arange(RATE) / RATE
NOISE = np.random.default_rng(0).normal(0, 0.1, RATE)


@pytest.fixture(scope="module")
def clips():
    return FatigueSim(source=10, target=10, speakers=10).load().modalities["speech"]


def features(*waves, rate=RATE, **parameters):
    return Speech864(**parameters).transform(Clips([Sound(wave, rate) for wave in waves])).values


def column(values, name):
    return values[..., list(COLUMNS).index(name)]


def test_864_named_columns_in_four_blocks(clips):
    table = make("extractor", "speech864").transform(clips)
    assert len(set(table.columns)) == 864
    sizes = {"prosody": 105, "voice_quality": 264, "spectrum": 396, "nonlinear": 99}
    assert Counter(table.blocks) == sizes
    assert np.isfinite(table.values).all()


def test_columns_hold_what_their_names_say():
    phase = 2 * np.pi * (100 * TIME + 50 * TIME**2)  # from 100 Hz to 200 Hz in a second
    (row,) = features(sum(np.sin(k * phase) / k for k in range(1, 9)) / 4)
    expected = {
        "frames": 101,
        "log_f0_median": np.log(150),
        "log_f0_range": np.log(2),
        "log_f0_slope": 0.682,
        "log_f0_delta_median": 1 / 150,
    }
    assert {name: column(row, name) for name in expected} == pytest.approx(expected, rel=0.02)


def test_a_row_depends_on_neither_threads_nor_other_clips(clips):
    whole = Speech864().transform(clips).values
    rows = np.array([7, 3, 15])
    part = Speech864().transform(clips.take(rows), Context(threads=3)).values
    np.testing.assert_array_equal(part, whole[rows])
    assert Speech864().transform(clips.take(rows[:0])).values.shape == (0, 864)


def check_invariance(clips):
    """Differences are in standard deviations of each column over the clips."""
    waves, (_, rate) = [wave for wave, _ in clips], clips[0]
    expected = Speech864().transform(clips).values
    as_int16 = [np.round(wave * 32_768).astype(np.int16) for wave in waves]
    np.testing.assert_array_equal(features(*as_int16, rate=rate), expected)
    np.testing.assert_array_equal(features(*(np.c_[w, w] for w in waves), rate=rate), expected)
    for other in (44_100, 48_000):
        found = features(*(soxr.resample(wave, rate, other) for wave in waves), rate=other)
        differences = np.abs(found - expected) / (expected.std(axis=0) + 1e-9)
        assert np.median(differences) < 0.001
        assert np.percentile(differences, 95) < 0.05


def test_width_channels_and_rate_do_not_matter(clips):
    check_invariance(clips)


@pytest.mark.real_data
def test_nor_do_they_in_real_speech():
    check_invariance(Clips([Sound(path) for path in Emodb().files()[::11]]))


def test_gain_moves_only_the_energy(clips):
    wave = clips[0][0]
    loud, quiet = features(wave, wave / 16)
    moved = np.array(list(COLUMNS))[~np.isclose(loud, quiet, rtol=1e-2, atol=1e-3)]
    assert set(moved) == {f"energy_{s}" for s in ("mean", "min", "max", "q1", "median", "q3")}


@pytest.mark.parametrize(
    "wave",
    [
        np.zeros(0),
        NOISE[:1],
        NOISE[:2000],
        0 * TIME,
        0 * TIME + 0.5,
        NOISE * 1e-4,
        1.0 * (TIME == 0.4),
    ],
    ids=["empty", "one sample", "90 ms", "zeros", "offset", "dither", "click"],
)
def test_too_little_sound_is_a_missing_modality(wave):
    assert np.isnan(features(wave)).all()


def test_a_whisper_has_no_voice_rather_than_a_zero_one():
    (row,) = features(NOISE)
    of_voice = ["f0" in name or block == "voice_quality" for name, block in COLUMNS.items()]
    np.testing.assert_array_equal(np.isnan(row), of_voice)
    assert column(row, "voiced_frames") == 0


def test_clipping_and_a_slam_leave_the_pitch(clips):
    wave = clips[0][0]
    slammed = np.append(wave / 50, 5 * NOISE[:400])
    pitches = column(features(wave, np.clip(30 * wave, -1, 1), slammed), "log_f0_median")
    np.testing.assert_allclose(pitches, pitches[0], atol=0.03)


@pytest.mark.parametrize("rate", [8000, 11_025, 22_050, 48_000])
def test_every_analysis_rate_finds_the_same_voice(clips, rate):
    usual = features(clips[0][0])
    other = Speech864(rate=rate).transform(clips.take(np.array([0]))).values
    assert np.isfinite(other).all()
    assert column(other, "frames") == pytest.approx(column(usual, "frames"), abs=5)
    assert column(other, "log_f0_median") == pytest.approx(column(usual, "log_f0_median"), abs=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_odd_signals_give_no_infinity_and_no_warning(seed, recwarn):
    rng = np.random.default_rng(seed)
    tone = np.sin(2 * np.pi * rng.uniform(20, 900) * TIME)
    pieces = [tone, np.sign(tone), 1.0 * (tone > 0.999), 0 * TIME, 0 * TIME + 1, NOISE, tone**9]
    parts = [pieces[i][: rng.integers(1, RATE // 3)] for i in rng.integers(0, 7, 6)]
    (row,) = features(np.concatenate([*parts, tone[:4000]]) * 10 ** rng.uniform(-3, 4.5))
    assert not np.isinf(row).any()
    assert not column(row, "log_f0_min") < np.log(65)
    assert not column(row, "log_f0_max") > np.log(600)
    assert np.isfinite(column(row, "mfcc1_mean"))
    assert not [w for w in recwarn if w.category is RuntimeWarning]


@pytest.mark.parametrize(
    "bad", [{"rate": 100}, {"pitch_floor": 700}, {"formant_ceiling": 0}, {"silence_db": -3}]
)
def test_a_bad_parameter_is_named(clips, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Speech864(**bad).transform(clips)
