"""The detectors of heartbeats."""

import numpy as np
import pytest
from scipy.signal import resample_poly

from bodies import beat_times, ecg, noted, one, ppg, references
from cabinbench import InputError, Signal, preprocess

DETECTORS = [("ecg_beats", ecg, 250), ("ppg_beats", ppg, 64)]


def beats_of(spec, values, rate):
    return preprocess(spec, one(values, rate))["beats"]


@pytest.mark.parametrize("rate", [64, 128, 1000])
@pytest.mark.parametrize("per_minute", [38, 70, 170])
@pytest.mark.parametrize("gain", [1, -1e-3])
def test_r_peaks_are_timed_within_3_ms_in_any_unit_and_polarity(rate, per_minute, gain):
    true, time = beat_times(40, per_minute), np.arange(40 * rate) / rate
    wander, hum = np.sin(time), 0.2 * np.sin(2 * np.pi * 50 * time) * (rate > 100)
    log = beats_of("ecg_beats", gain * (ecg(true, 40, rate) + wander + hum + 900), rate)
    np.testing.assert_allclose(log.start, true, atol=0.003)
    np.testing.assert_array_equal(log.start, log.end)
    assert log.type.tolist() == ["first"] + ["beat"] * (len(true) - 1)


@pytest.mark.parametrize("rate", [25, 64, 500])
@pytest.mark.parametrize("per_minute", [45, 70, 130])
def test_a_pulse_wave_gives_its_peaks_and_not_its_dicrotic_waves(rate, per_minute):
    true = beat_times(40, per_minute)
    wave = 500 + ppg(true, 40, rate) + 0.5 * np.sin(np.arange(40 * rate) / rate)
    found = beats_of("ppg_beats", wave, rate).start
    assert references.matched(found, true, 0.025) >= len(true) - 1
    assert len(found) <= len(true)


def test_small_beats_between_large_ones_and_after_a_drop_in_gain_are_found():
    true = beat_times(90)
    for sizes in (np.resize([1, 3.5], len(true)), np.where(true > 45, 0.16, 1)):
        found = beats_of("ecg_beats", ecg(true, 90, 250, 0.005, sizes), 250).start
        np.testing.assert_allclose(found, true, atol=0.005)


def test_an_early_and_a_missed_beat_are_marked():
    true = np.r_[1:20, 19.55, 21:30, 31:39] * 0.9
    log = beats_of("ecg_beats", ecg(true, 40, 250), 250)
    np.testing.assert_allclose(log.start[log.type == "implausible"], [17.6, 18.9, 27.9], atol=0.01)


@pytest.mark.parametrize(("spec", "wave", "rate"), DETECTORS)
@pytest.mark.parametrize("fault", ["lost", "gap", "flat", "clipped", "rails", "noise", "hum"])
def test_a_dead_stretch_has_no_beats_and_is_counted(spec, wave, rate, fault):
    true, time = beat_times(90), np.arange(90 * rate) / rate
    values, dead = wave(true, 90, rate), (time >= 30) & (time < 60)
    noise = np.random.default_rng(0).normal(0, 0.03, len(time))
    faulty = {
        "flat": 0,
        "clipped": 5,
        "rails": np.where(time % 1.3 < 0.6, 5, -5),
        "noise": noise,
        "hum": noise + 0.3 * np.sin(2 * np.pi * 50 * time),
    }
    values = np.where(dead, faulty.get(fault, np.nan), values)
    kept = ~dead if fault == "gap" else slice(None)
    streams, notes = noted(spec, Signal(time[kept], values[kept, None], ["s"], rate))
    log = streams["beats"]
    assert log.start[(log.start > 30.3) & (log.start < 59.7)].tolist() == []
    assert log.type[log.start > 45][0] == "first"
    clear = true[(true < 28) | (true > 66)]
    assert references.matched(log.start, clear, 0.03) == len(clear)
    assert fault == "gap" or 27 < float(notes.split()[1]) < 38


@pytest.mark.parametrize("spec", ["ecg_beats", "ppg_beats"])
@pytest.mark.parametrize("rate", [64, 500])
def test_noise_alone_has_no_beats(spec, rate):
    noise = np.random.default_rng(0).normal(size=600 * rate)
    assert len(beats_of(spec, noise, rate).start) == 0
    assert len(beats_of(spec, noise.cumsum(), rate).start) == 0


def test_too_low_a_rate_gives_no_beats_and_says_so():
    streams, notes = noted("ecg_beats", one(ecg(beat_times(60), 60, 15.5), 15.5))
    assert len(streams["beats"].start) == 0
    assert "60 s at 15.5 Hz are missing" in notes


def test_of_several_channels_one_must_be_named():
    true = beat_times(20)
    both = Signal.regular(np.column_stack([np.zeros(5000), ecg(true, 20, 250)]), ["a", "b"], 250)
    with pytest.raises(InputError, match=r"ecg_beats\[channel=a\]"):
        preprocess("ecg_beats", both)
    assert len(preprocess("ecg_beats[channel=b]", both)["beats"].start) == len(true)


@pytest.mark.real_data
@pytest.mark.parametrize(("rate", "sign"), [(360, 1), (360, -1), (128, 1), (1000, 1)])
def test_mitdb_scores_above_sleepecg(data_root, rate, sign):
    signals, true = zip(*references.mitdb(data_root / "mitdb"))
    leads = [sign * resample_poly(signal.values[:, 0], rate, 360) for signal in signals]
    found = [beats_of("ecg_beats", lead, rate).start for lead in leads]
    assert references.pooled_f1(found, true) > 0.985  # SleepECG has 0.970
