"""Fixations, saccades and blinks."""

from dataclasses import replace

import numpy as np
import pytest

from bodies import gaze, noted, references
from cabinbench import InputError, Signal, features, preprocess

JUMPS = np.arange(1, 20) * 0.5


def events(signal, kind, spec="gaze_events"):
    log = preprocess(spec, signal)["eye"]
    return np.column_stack([log.start, log.end])[log.type == kind]


@pytest.mark.parametrize(("rate", "noise"), [(30, 0.2), (60, 0.2), (250, 0.03), (1000, 0.01)])
def test_saccades_and_the_fixations_between_them_are_found(rate, noise):
    signal = gaze(JUMPS, 10, rate, noise)
    wanted = np.column_stack([JUMPS, JUMPS + 0.04])
    np.testing.assert_allclose(events(signal, "saccade"), wanted, atol=0.004 + 2 / rate)
    assert len(events(signal, "fixation")) == len(JUMPS) + 1


@pytest.mark.parametrize("written", ["nan", "zeros", "no rows"])
def test_a_short_loss_is_a_blink_and_a_long_one_is_missing(written):
    signal = gaze(JUMPS, 10, 250)
    lost = np.isin(np.arange(2500), np.r_[550:590, 1300:1800])
    if written == "no rows":
        signal = Signal(signal.time[~lost], signal.values[~lost], ["x", "y"], 250)
    else:
        signal.values[lost] = np.nan if written == "nan" else 0
    np.testing.assert_allclose(events(signal, "blink"), [[2.2, 2.36]], atol=0.01)
    log = preprocess("gaze_events", signal)["eye"]
    assert not ((log.end > 5.21) & (log.start < 7.19)).any()


def test_a_stare_comes_in_pieces_without_holes():
    pieces = events(gaze([20], 12, 60), "fixation")
    np.testing.assert_allclose(pieces, [[0, 2], [2, 3], [3, 6], [6, 9], [9, 12]])


def test_pixels_are_refused_until_they_have_a_scale():
    signal = gaze(JUMPS, 10, 250)
    pixels = replace(signal, values=signal.values * 30 + 500, channels=["gaze_x", "gaze_y"])
    with pytest.raises(InputError, match="needs degrees"):
        preprocess("gaze_events", pixels)
    assert len(events(pixels, "saccade", "gaze_events[scale=0.0333]")) == len(JUMPS)


def test_too_low_a_rate_gives_no_events_and_says_so():
    streams, notes = noted("gaze_events", gaze(JUMPS, 10, 10))
    assert len(streams["eye"].start) == 0
    assert "needs 25 Hz" in notes


@pytest.mark.real_data
def test_lund2013_agrees_with_its_coder(data_root):
    signals, labels = zip(*references.lund2013(data_root / "lund2013"))
    logs = [preprocess("gaze_events", signal)["eye"] for signal in signals]
    kappas = references.kappas(logs, signals, labels)
    assert kappas["saccade"] > 0.8
    assert kappas["fixation"] > 0.75


def test_events_are_missing_and_not_zero_while_the_tracker_is_lost(tmp_path):
    signal = gaze(JUMPS, 10, 250)
    signal.values[1000:2000] = np.nan
    np.savetxt(tmp_path / "P1.csv", signal.values, delimiter=",", header="x,y", comments="")
    eye = {"files": "{subject}.csv", "rate": 250, "sensor": "gaze"}
    about = {"window": 2, "modalities": {"m": eye}}
    found = features({"use": "recordings", "description": about, "folder": str(tmp_path)}, jobs=0)
    np.testing.assert_array_equal(found["m.eye.blink_count"], [0, 0, np.nan, np.nan, 0])
