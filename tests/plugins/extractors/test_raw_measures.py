"""`cospectra` against SciPy, and `heartbeat` on made-up beats."""

import numpy as np
import pytest
from scipy.linalg import logm
from scipy.signal import csd

import bodies
from cabinbench import Signals, check, make
from cabinbench_plugins.extractors.cospectra import LOADING

RATE = 250


def columns(extractor, windows, channels, rate=RATE):
    table = make("extractor", extractor).transform(Signals.from_windows(windows, channels, rate))
    return dict(zip(table.columns, table.values.T))


@pytest.mark.parametrize("name", ["cospectra", "heartbeat"])
def test_it_keeps_the_contract(name):
    assert check(name)[0].passed


def test_a_segment_gives_the_logarithm_of_scipys_scaled_cospectrum():
    random = np.random.default_rng(0)
    window = random.normal(size=(RATE, 3)) @ random.normal(size=(3, 3)) + 500
    hertz, spectra = csd(window.T[:, None], window.T[None], RATE, "hamming", nperseg=RATE)
    alpha = spectra[..., (hertz >= 8) & (hertz < 13)].real.sum(axis=2)
    expected = logm(3 * alpha / np.trace(alpha) + LOADING * np.eye(3))
    found = columns("cospectra", np.array([window, 1e-6 * window]), "abc")
    for pair, place in {"a_with_a": (0, 0), "a_with_c": (0, 2), "b_with_c": (1, 2)}.items():
        assert found[f"{pair}_alpha"] == pytest.approx([expected[place]] * 2)


def test_cospectra_pass_over_gaps_and_jolts_and_lack_what_cannot_be_had():
    windows = np.tile(np.random.default_rng(0).normal(size=(64 * 30, 2)), (5, 1, 1))
    windows[1, 100:130, 0] = windows[1, ::50, 1] = np.nan
    windows[2, 100:130, 0] += 1000
    windows[3], windows[4] = 0.1, np.nan
    found = columns("cospectra", windows, "ab", rate=64)
    clean, gap, jolt, flat, absent = found["b_with_b_theta"]
    assert [gap, jolt] == pytest.approx([clean] * 2, abs=0.1)
    assert np.isnan([flat, absent, *found["a_with_a_gamma"]]).all()


@pytest.mark.parametrize("seconds", [4, 12])
def test_heartbeat_finds_the_rate_and_the_t_wave_at_any_gain_and_polarity(seconds):
    beats = bodies.beat_times(seconds + 1, per_minute=75) - 0.3
    ecg = bodies.ecg(beats, seconds, RATE, noise=0.005)
    windows = np.array([ecg, 40 - 1000 * ecg, 0 * ecg, np.nan * ecg])[..., None]
    found = columns("heartbeat", windows, ["I"])
    assert found["I_heart_rate"][:2] == pytest.approx([75, 75], abs=2.5)
    assert found["I_log_interval"][:2] == pytest.approx([np.log(800)] * 2, abs=0.03)
    assert found["I_at_240ms"][:2] == pytest.approx([0.35, 0.35], abs=0.05)
    assert np.diff(found["I_log_height"][:2]) == pytest.approx([np.log(1000)], abs=0.01)
    np.testing.assert_equal(found.pop("I_beats_found"), [len(beats), len(beats), 0, np.nan])
    assert np.isnan(np.array(list(found.values()))[:, 2:]).all()
