"""The extractors of the three studies, on signals whose answers are known."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.decomposition import PCA

from cabinbench import EventLog, Events, InputError, Table, make


def extract(extractor, batch):
    table = make("extractor", extractor).transform(batch)
    return dict(zip(table.columns, table.values.T))


def sine(hertz, rate, seconds, phase=0.3):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate + phase)


@pytest.mark.parametrize("rate", [10, 25, 60, 100, 1000])
@pytest.mark.parametrize(("amplitude", "small", "large"), [(0.2, 0, 0), (1, 30, 0), (6, 30, 30)])
def test_a_sine_reverses_twice_a_period_if_it_spans_the_gap(windows, rate, amplitude, small, large):
    angle = 40 + amplitude * sine(0.25, rate, 60)
    found = extract("steering_reversals", windows({"steering": angle}, rate))
    assert found == {"reversals_0.5": [small], "reversals_2.5": [large]}


def test_tremor_above_the_cutoff_is_no_reversal(windows):
    batch = windows({"steering": 3 * sine(0.25, 60, 60) + sine(12, 60, 60)}, 60)
    assert extract("steering_reversals", batch)["reversals_0.5"] == 30
    assert extract("steering_reversals[cutoff=25]", batch)["reversals_0.5"] > 1000


def test_a_rise_counts_from_the_lowest_point_since_the_last_one(windows):
    # Up: 0 to 3 by way of a dip, and -1 to 2. Down: 3 to -1. The last swing is under the gap.
    angle = np.interp(np.arange(3600) / 60, np.arange(7) * 10, [0, 2, 1, 3, -1, 2, 0])
    batch = windows({"wheel": np.radians(angle)}, 60)
    found = extract("steering_reversals[gaps=2.5,channel=wheel,unit=radians]", batch)
    assert found == {"reversals_2.5": [3]}


def test_short_holes_are_bridged_and_a_mostly_empty_window_is_missing(windows):
    angle = 3 * sine(0.25, 20, 120)
    angle[100:105] = angle[1300:2300] = np.nan
    found = extract("steering_reversals", windows({"steering": angle}, 20, [0, 60], [60, 120]))
    np.testing.assert_array_equal(found["reversals_0.5"], [30, np.nan])


@pytest.mark.parametrize("rate", [100, 128, 200, 256, 500, 1000])
@pytest.mark.parametrize(
    ("hertz", "band"), [(2, "delta"), (6, "theta"), (11, "alpha"), (20, "beta"), (27, "beta")]
)
def test_a_tone_has_its_power_in_its_band(windows, rate, hertz, band):
    batch = windows({"Cz": 800 + 20 * sine(hertz, rate, 4)}, rate)
    assert extract("eeg_wavelet", batch)[f"Cz_{band}"] > 0.97


@pytest.mark.parametrize(("rate", "seconds"), [(128, 8), (250, 7.3), (512, 10)])
def test_shares_follow_squared_amplitudes_and_ignore_mains_hum(windows, rate, seconds):
    tones = {2: 1, 6: 2, 11: 3, 22: 4, 50: 5}
    eeg = sum(amplitude * sine(hertz, rate, seconds) for hertz, amplitude in tones.items())
    shares = np.ravel(list(extract("eeg_wavelet", windows({"Cz": eeg}, rate)).values()))
    assert shares == pytest.approx(np.array([1, 4, 9, 16]) / 30, abs=0.015)


def test_rounded_timestamps_change_no_share_and_a_flat_electrode_has_none(windows):
    channels = {"Cz": np.random.default_rng(0).normal(size=512), "loose": np.full(512, 3.3)}
    exact = extract("eeg_wavelet", windows(channels, 256))
    rounded = extract("eeg_wavelet", windows(channels, 256, time=(np.arange(512) / 256).round(3)))
    assert rounded["Cz_beta"] == exact["Cz_beta"]
    assert np.isnan(exact["loose_beta"])


@pytest.mark.parametrize("extractor", ["steering_reversals", "eeg_wavelet"])
def test_a_signal_sampled_too_slowly_is_refused(windows, extractor):
    with pytest.raises(InputError, match="1 Hz is sampled too slowly"):
        extract(extractor, windows({"steering": np.arange(30)}, 1))


@pytest.mark.parametrize("rate", [1, 10, 60])
def test_driving_summary_of_two_sprints_and_a_stop(windows, rate):
    time = np.arange(25 * rate) / rate
    speed = 3.6 * np.interp(time, [2, 6, 9, 13, 16, 20], [0, 4, 4, 8, 8, 0])
    controls = {"steering": np.where(time < 10, -5, 5), "throttle": time < 5, "brake": time >= 15}
    found = extract("driving_summary", windows({"speed": speed, **controls}, rate))
    acceleration = np.repeat([1, -2, 0], [8, 4, 13])
    assert found.pop("acceleration_noise") == pytest.approx(acceleration.std(), rel=0.05)
    assert {name: column[0] for name, column in found.items()} == pytest.approx(
        {
            "mean_speed": speed.mean(),
            "steering_amplitude": 5,
            "throttle_depth": 0.2,
            "brake_depth": 0.4,
            "accelerations": 2,
            "brakings": 1,
        }
    )


def test_acceleration_that_hovers_at_the_threshold_counts_once(windows):
    batch = windows({"speed": np.cumsum([0, 0.6, 0.4, 0.6, 0.4, 0.6, 0.1, 0.6])}, 1)
    alone = 'driving_summary[speed_unit="m/s",steering=none,throttle=none,brake=none]'
    assert extract(alone, batch)["accelerations"] == 2
    with pytest.raises(InputError, match="unknown channel 'steering"):
        extract("driving_summary", batch)


@pytest.mark.parametrize("extractor", ["steering_reversals", "eeg_wavelet", "driving_summary"])
def test_a_window_gives_the_same_alone_as_among_others(windows, extractor):
    noise = np.random.default_rng(0).normal(size=(4, 1000)).cumsum(axis=1)
    noise[:, 300:320] = np.nan
    channels = dict(zip(("speed", "steering", "throttle", "brake"), noise))
    batch = windows(channels, 100, [5, 0.504, 2, 2.5, 9.98], [9, 4.504, 6, 3.5, 10])
    transform = make("extractor", extractor).transform
    alone = [transform(batch.take(np.array([row]))).values for row in range(len(batch))]
    np.testing.assert_allclose(transform(batch).values, np.vstack(alone), rtol=1e-12)


@given(seed=st.integers(0, 10**6), count=st.integers(0, 40))
def test_eye_events_equal_a_loop_over_clipped_events(seed, count):
    random, types, starts = np.random.default_rng(seed), ["blink", "fixation"], np.arange(8.0)
    begins = random.uniform(0, 10, count)
    log = EventLog(begins, begins + random.exponential(0.5, count), random.choice(types, count))
    found = extract("eye_events", Events.cut([(log, starts, starts + 2)], types))
    for row, start in enumerate(starts):
        inside = np.minimum(log.end, start + 2) - np.maximum(log.start, start)
        for name in types:
            own = inside[(inside > 0) & (log.type == name)]
            wanted = [len(own), own.mean(), np.median(own), own.sum()] if len(own) else [0] * 4
            stats = ("count", "mean_duration", "median_duration", "total_duration")
            assert [found[f"{name}_{stat}"][row] for stat in stats] == pytest.approx(wanted)


def table(values):
    return Table(values, [f"x{column}" for column in range(values.shape[1])])


@pytest.mark.parametrize("variance", [0.3, 0.7, 0.95])
def test_pca_equals_scikit_learn_on_z_scores(variance):
    random = np.random.default_rng(0)
    train, test = np.split(random.normal(size=(120, 7)) @ random.normal(size=(7, 7)) + 50, [90])
    z = [(part - train.mean(axis=0)) / train.std(axis=0) for part in (train, test)]
    wanted = PCA(variance, whiten=True).fit(z[0]).transform(z[1])
    fitted = make("extractor", f"pca[variance={variance}]").fit(table(train))
    np.testing.assert_allclose(fitted.transform(table(test)).values, wanted, atol=1e-9)


def test_pca_copes_with_holes_constants_and_copies():
    a, b = np.random.default_rng(0).normal(size=(2, 40))
    b[:5] = np.nan
    train = table(np.column_stack([a, 2 * a, b, np.ones(40), np.full(40, np.nan)]))
    found = make("extractor", "pca[components=5]").fit(train).transform(train)
    assert found.columns == ["pc1", "pc2"]
    np.testing.assert_allclose(np.cov(found.values.T), np.eye(2), atol=1e-9)
