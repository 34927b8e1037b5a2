"""The extractors of beats, EEG, gaze and lane keeping, against peers and known answers."""

import numpy as np
import pytest
from scipy.stats import entropy, norm

from bodies import beat_times
from cabinbench import EventLog, Events, InputError, Signals, make

NEUROKIT = {
    **{"mean_nn": "MeanNN", "median_nn": "MedianNN", "sdnn": "SDNN", "rmssd": "RMSSD"},
    **{"sdsd": "SDSD", "pnn50": "pNN50", "pnn20": "pNN20", "cvnn": "CVNN"},
    **{"sd1": "SD1", "sd2": "SD2", "sd1_sd2": "SD1SD2"},
}
SPECTRAL = {"lf": "LF", "hf": "HF", "lf_hf": "LFHF", "lf_share": "LFn", "hf_share": "HFn"}


def columns(table):
    return dict(zip(table.columns, table.values.T))


def hrv(times, starts, seconds, types=None):
    log = EventLog(times, times, np.full(len(times), "beat") if types is None else types)
    starts = np.array(starts, float)
    batch = Events.cut([(log, starts, starts + seconds)], sorted(set(log.type)))
    return columns(make("extractor", "hrv").transform(batch))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("seconds", "seed"), [(60, 0), (60, 1), (120, 2), (300, 3)])
def test_hrv_is_that_of_neurokit(seconds, seed):
    import neurokit2

    peaks = np.round(beat_times(seconds, 66, seed) * 997).astype(int)
    found = hrv(peaks / 997, [0], seconds)
    wanted = neurokit2.hrv_time(peaks, 997).join(neurokit2.hrv_nonlinear(peaks, 997))
    for ours, theirs in NEUROKIT.items():
        np.testing.assert_allclose(found[ours], wanted[f"HRV_{theirs}"], rtol=1e-7)
    wanted = neurokit2.hrv_frequency(peaks, 997, normalize=False)
    for ours, theirs in SPECTRAL.items():
        np.testing.assert_allclose(found[ours], wanted[f"HRV_{theirs}"], rtol=2e-3)


@pytest.mark.parametrize(("hertz", "band", "other"), [(0.1, "lf", "hf"), (0.25, "hf", "lf")])
def test_a_sway_of_the_intervals_has_its_power_in_its_band(hertz, band, other):
    times = [0.0]
    while times[-1] < 300:
        times.append(times[-1] + 0.6 + 0.02 * np.sin(2 * np.pi * hertz * times[-1]))
    found = hrv(np.array(times), [0], 300)
    assert found[band] == pytest.approx(20**2 / 2, rel=0.02)
    assert found[other] < 1


@pytest.mark.parametrize(("seconds", "known"), [(1, 0), (5, 1), (10, 2), (30, 3), (60, 4)])
def test_a_measure_is_missing_if_the_window_is_too_short_for_it(seconds, known):
    found = hrv(beat_times(100), [10], seconds)
    measures = [found[name][0] for name in ("heart_rate", "rmssd", "hf", "lf")]
    assert np.isfinite(measures).tolist() == [True] * known + [False] * (4 - known)


def test_a_marked_interval_counts_neither_alone_nor_in_a_difference():
    times = np.r_[0:15, 14.5, 16:30] * 1.0
    found = hrv(times, [0], 30, np.where(np.isin(times, [14.5, 16]), "implausible", "beat"))
    assert (found["heart_rate"], found["sdnn"], found["rmssd"]) == (60, 0, 0)


def test_band_power_is_that_of_mne():
    from mne.time_frequency import psd_array_welch

    data = np.random.default_rng(0).normal(50, 10, (5, 1100, 2))
    found = columns(
        make("extractor", "band_power[segment=2]").transform(Signals.from_windows(data, "ab", 250))
    )
    density, hertz = psd_array_welch(data[..., 1], 250, n_fft=500, n_overlap=250, verbose=False)
    theta, alpha, beta, whole = (
        density[:, (hertz >= low) & (hertz < high)].sum(axis=1) / 2
        for low, high in [(4, 8), (8, 13), (13, 30), (1, 40)]
    )
    np.testing.assert_allclose(np.exp(found["b_log_alpha"]), alpha)
    np.testing.assert_allclose(found["b_theta_share"], theta / whole)
    np.testing.assert_allclose(np.exp(found["b_log_theta_alpha_over_beta"]), (theta + alpha) / beta)


def test_band_power_skips_artefacts_and_lacks_what_the_rate_cannot_hold(windows):
    wave = 4 * np.sin(2 * np.pi * 10 * np.arange(640) / 64)
    holed = np.where(np.arange(640) // 100 == 2, np.nan, wave)
    batch = windows({"holed": holed, "flat": np.full(640, 0.1)}, 64)
    found = columns(make("extractor", "band_power").transform(batch))
    assert np.exp(found["holed_log_alpha"]) == pytest.approx(4**2 / 2)
    assert np.isnan([found["holed_log_gamma"], found["flat_log_alpha"]]).all()


@pytest.mark.parametrize("spread", [0.1, 3])
def test_covariance_is_that_of_pyriemann_on_training_and_new_windows(spread):
    from pyriemann.estimation import Covariances
    from pyriemann.tangentspace import TangentSpace

    random = np.random.default_rng(0)
    data = random.normal(size=(40, 200, 5)) @ (np.eye(5) + random.normal(0, spread, (40, 5, 5)))
    matrices = Covariances("oas").transform(data.mT)
    peer, ours = TangentSpace().fit(matrices[:30]), make("extractor", "covariance")
    training = ours.fit_transform(Signals.from_windows(data[:30], "abcde", 100)).values
    new = ours.transform(Signals.from_windows(data[30:], "abcde", 100)).values
    np.testing.assert_allclose(np.vstack([training, new]), peer.transform(matrices), atol=1e-5)


def test_covariance_leaves_out_missing_moments_and_mostly_missing_windows():
    data = np.random.default_rng(0).normal(size=(4, 100, 3))
    data -= data.mean(axis=2, keepdims=True)  # a common average makes every matrix singular
    ours = make("extractor", "covariance").fit(Signals.from_windows(data, "abc", 100))
    wanted = ours.transform(Signals.from_windows(data[:1, 30:], "abc", 100)).values
    data[0, :30, 1] = data[1, :60, 0] = np.nan
    data[2] = 0.1
    found = ours.transform(Signals.from_windows(data, "abc", 100)).values
    np.testing.assert_allclose(found[:1], wanted)
    assert np.isnan(found).all(axis=1).tolist() == [False, True, True, False]
    with pytest.raises(InputError, match="no training window"):
        ours.fit(Signals.from_windows(data[1:3], "abc", 100))


def test_gaze_that_leaves_the_road_for_two_places(windows):
    x = np.repeat([0, 20, 0, -20, 0, np.nan], [30, 10, 20, 10, 10, 20]) + 2.5
    batch = windows({"x": x, "y": np.zeros(100)}, 10)
    found = columns(make("extractor", "gaze_spread").transform(batch))
    assert (found["road_centre"], found["missing"]) == pytest.approx((0.75, 0.2))
    assert found["dispersion"] == pytest.approx(np.nanstd(x, ddof=1))
    assert found["entropy"] == pytest.approx(entropy([6, 1, 1], base=2))
    assert found["transition_entropy"] == pytest.approx(0.5)
    aside = make("extractor", "gaze_spread[centre=[20,0]]").transform(batch)
    assert columns(aside)["road_centre"] == 0.125


def test_a_weaving_car_departs_twice_a_period(windows):
    offset = 1.2 * np.sin(2 * np.pi * np.arange(1200) / 400) + np.resize([0.02, -0.02], 1200)
    batch = windows({"lane_offset": offset}, 20)
    found = columns(make("extractor", "lane_keeping[steering=none]").fit(batch).transform(batch))
    assert found["sdlp"] == pytest.approx(1.2 / np.sqrt(2), rel=0.01)
    assert found["departures"] == 6
    assert found["outside"] == pytest.approx(1 - np.arcsin(0.75) * 2 / np.pi, abs=0.01)


def test_steering_entropy_is_scaled_by_the_training_windows(windows):
    angle = np.random.default_rng(0).normal(size=60_000)
    ours = make("extractor", "lane_keeping[position=none]").fit(windows({"steering": angle}, 20))
    for gain in (1, 2):
        edges = np.array([-np.inf, -5, -2.5, -1, -0.5, 0.5, 1, 2.5, 5, np.inf]) * norm.ppf(0.95)
        found = ours.transform(windows({"steering": gain * angle}, 20)).values
        assert found[0, 0] == pytest.approx(
            entropy(np.diff(norm.cdf(edges / gain)), base=9), abs=0.01
        )
