"""Filtering, resampling and the cleaning of EEG."""

import numpy as np
import pytest

from bodies import noted, one
from cabinbench import InputError, Signal, make, preprocess


def wave(hertz, time):
    return np.sin(2 * np.pi * hertz * time + 0.4)


def through(spec, signal):
    return preprocess(spec, signal)["signal"]


@pytest.mark.parametrize(
    ("spec", "kept", "removed"),
    [
        ("filter[low=1,high=40]", [1.1, 10, 40], [0, 51, 100]),
        ("filter[notch=[50,100]]", [0, 46, 54], [49.5, 50, 100]),
        ("filter[high=3]", [0, 3], [5.5]),
        ("filter[low=20,high=450]", [20, 120], [0, 14]),
    ],
)
def test_a_filter_keeps_its_band_in_place_and_removes_the_rest(spec, kept, removed):
    time = np.arange(20 * 256) / 256
    for hertz in (*kept, *removed):
        found = through(spec, one(wave(hertz, time), 256)).values[1000:-1000, 0]
        np.testing.assert_allclose(
            found, wave(hertz, time)[1000:-1000] * (hertz in kept), atol=0.012
        )


def test_a_band_pass_is_that_of_mne():
    from mne.filter import filter_data

    noise = np.random.default_rng(0).normal(size=20 * 256)
    found = through("filter[low=1,high=40]", one(noise, 256)).values[:, 0]
    wanted = filter_data(noise, 256, 1, 40, verbose=False)
    np.testing.assert_allclose(found[500:-500], wanted[500:-500], atol=0.005)


def test_minimum_phase_trades_lookahead_for_memory():
    zero, least = (make("preprocessor", f"filter[low=0.2,phase={p}]") for p in ("zero", "minimum"))
    assert least.lookahead < 1 < 5 < zero.lookahead
    found = least.transform(one(3 + wave(2, np.arange(3000) / 50), 50))["signal"].values[1000:]
    assert (found.mean(), found.std()) == pytest.approx((0, 0.5**0.5), abs=0.02)


def test_nothing_crosses_a_gap_and_holes_stay_missing():
    time = np.r_[0:500, 510:1000, 2000:3000] / 100
    values = np.where(time < 15, 1.0, 100.0)
    values[[20, 1500]] = np.nan
    found = through("filter[high=2]", Signal(time, values[:, None], ["s"], 100))
    np.testing.assert_array_equal(found.time, time)
    np.testing.assert_allclose(found.values[:, 0], values)


def test_a_band_above_what_the_rate_holds_is_missing():
    streams, notes = noted("filter[low=20]", one(np.ones(100), 10))
    assert np.isnan(streams["signal"].values).all()
    assert "10 Hz" in notes


@pytest.mark.parametrize(
    "spec", ["filter", "filter[low=5,high=2]", "filter[low=0]", "resample[rate=0]"]
)
def test_senseless_frequencies_are_refused(spec):
    with pytest.raises(InputError):
        preprocess(spec, one(np.ones(100), 100))


@pytest.mark.parametrize(("old", "new"), [(500, 128), (60, 100), (100, 100), (256, 10)])
def test_resampling_lands_on_the_clock_without_aliases(old, new):
    time = np.arange(30 * old) / old + 0.0123
    alias = wave(0.7 * new, time) * (old > 2 * new)
    found = through(f"resample[rate={new}]", one(wave(2, time) + alias, old, 1.7e9 + 0.0123))
    ticks = (found.time - 1.7e9) * new
    np.testing.assert_allclose(ticks, ticks[0].round() + np.arange(len(ticks)), atol=1e-4)
    inner = slice(3 * new, -3 * new)
    np.testing.assert_allclose(found.values[inner, 0], wave(2, ticks / new)[inner], atol=0.01)
    assert found.rate == new


def test_resampling_keeps_a_gap_and_asks_about_a_slow_input():
    time = np.r_[0:100, 200:300] / 10
    found = through("resample[rate=20]", Signal(time, time[:, None], ["s"], 10))
    assert len(found.covered()) == 2
    np.testing.assert_allclose(found.values[:, 0], found.time, atol=1e-9)
    with pytest.raises(InputError, match=r"slowest=0\.2"):
        through("resample[rate=1]", one(np.ones(9), 0.2))


def test_a_reference_is_the_average_of_what_is_there_or_the_named_channels():
    signal = Signal.regular(np.array([[1, 2, 6], [1, np.nan, 5.0]]), ["a", "b", "c"], 100)
    np.testing.assert_array_equal(
        through("rereference", signal).values, [[-2, -1, 3], [-2, np.nan, 2]]
    )
    np.testing.assert_array_equal(
        through("rereference[to=b]", signal).values, [[-1, 0, 4], [np.nan] * 3]
    )


def test_a_blink_and_a_dead_electrode_are_missing_in_their_own_channel():
    values = np.random.default_rng(0).normal(0, 10, (2000, 2))
    values[500:520, 0] += 300
    values[1000:1500, 1] = 7
    streams, notes = noted("artefacts", Signal.regular(values, ["a", "b"], 100))
    values[475:545, 0] = values[1025:1475, 1] = np.nan
    np.testing.assert_array_equal(streams["signal"].values, values)
    assert "13.0% of 20 s" in notes


def test_eeg_in_volts_is_not_taken_for_flat():
    volts = one(np.random.default_rng(0).normal(0, 1e-5, 1000), 100)
    with pytest.raises(InputError, match=r"artefacts\[unit=V\]"):
        through("artefacts", volts)
    np.testing.assert_array_equal(through("artefacts[unit=V]", volts).values, volts.values)
