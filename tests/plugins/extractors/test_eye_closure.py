import re

import numpy as np
import pytest
from hypothesis import given, strategies as st

from cabinbench import InputError, Signals
from cabinbench_plugins.extractors.eye_closure import EyeClosure
from cabinbench_plugins.eyelids import SHUT, episodes

RATE = 25


def measures(opening, mouth=0.0, rate=RATE):
    values = np.column_stack(np.broadcast_arrays(opening, opening, mouth))
    table = EyeClosure().transform(
        Signals.from_windows(values[None], ["left_eye", "right_eye", "mouth"], rate)
    )
    return dict(zip(table.columns, table.values[0]))


def during(*spans, seconds=60):
    time = np.arange(seconds * RATE) / RATE + 1e-9
    return np.any([(time >= start) & (time < end) for start, end in spans], axis=0)


@pytest.mark.parametrize("usual", [0.25, 0.4])
def test_planted_blinks_closures_and_yawns_are_measured_whatever_the_eyes_size(usual):
    shut = during((5, 5.2), (20, 20.4), (40, 43))
    mouth = 0.05 + 0.7 * during((10, 14), (30, 30.6), (57, 60))
    expected = {"perclos": 0.06, "mean_closure": 0.06, "longest_closure": 3}
    expected |= {"blink_rate": 2, "blink_duration": 0.3, "yawns": 2}
    assert measures(np.where(shut, SHUT, usual), mouth) == pytest.approx(expected)


def test_eyes_that_stay_shut_are_not_taken_for_small_ones():
    found = measures(np.full(250, 0.1))
    assert (found["perclos"], found["longest_closure"], found["blink_rate"]) == (1, 10, 0)


def test_time_without_a_face_counts_for_nothing():
    opening = np.where(during((5, 5.2), (39.8, 40)), SHUT, 0.3)
    found = measures(np.where(during((40, 60)), np.nan, opening))
    assert (found["blink_rate"], found["perclos"]) == pytest.approx((1.5, 0.01))
    assert np.isnan(list(measures(np.where(during((25, 60)), np.nan, opening)).values())).all()


def test_a_slow_camera_gives_no_blink_rate():
    found = measures(np.r_[np.full(18, 0.3), SHUT, 0.3], rate=5)
    assert np.isnan(found["blink_rate"])
    assert found["perclos"] == 0.05


def test_a_signal_without_eyes_is_refused():
    with pytest.raises(InputError, match="unknown channel"):
        EyeClosure().transform(Signals.from_windows(np.ones((1, 9, 1)), ["speed"], 1))


@given(st.text("01?", max_size=40))
def test_episodes_are_the_runs_with_a_known_frame_on_either_side(text):
    values = np.array([np.nan if mark == "?" else float(mark) for mark in text])
    found = episodes(np.arange(len(text)) / 8, values, 0.5)
    expected = [(m.start() - 0.5, m.end() - 0.5) for m in re.finditer("(?<=0)1+(?=0)", text)]
    assert list(zip(*(8 * times for times in found))) == expected
