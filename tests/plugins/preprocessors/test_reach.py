"""Every preprocessor of signals gives the same on a buffer of its memory and lookahead."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from bodies import beat_times, chest, ecg, eda, gaze, one, ppg
from cabinbench import EventLog, Signal, make

SECONDS = 120
MOMENTS = np.random.default_rng(0).uniform(0, SECONDS, 150)


def eeg():
    return Signal.regular(np.random.default_rng(0).normal(0, 28, (SECONDS * 100, 2)), "ab", 100)


SIGNALS = {
    "ecg_beats": lambda: one(ecg(beat_times(SECONDS, 50), SECONDS, 128, 0.15), 128),
    "ppg_beats": lambda: one(ppg(beat_times(SECONDS, 50), SECONDS, 32, 0.2), 32),
    "eda_parts": lambda: one(eda(MOMENTS[:20], np.full(20, 0.2), SECONDS, 8), 8),
    "breaths": lambda: one(chest(SECONDS, 10, 6, 0.4), 10),
    "gaze_events": lambda: gaze(np.sort(MOMENTS[:70]), SECONDS, 60, 0.2),
    "filter[low=1,high=20,notch=15]": eeg,
    "filter[low=0.5,phase=minimum]": eeg,
    "resample[rate=30]": eeg,
    "resample[rate=1]": eeg,
    "rereference": eeg,
    "artefacts": eeg,
}
signal_for = cache(lambda spec: SIGNALS[spec]())


def damaged(signal, random):
    """With flat and missing stretches, dropped points, and uneven stamps on the Unix clock."""
    values, kept = signal.values.copy(), np.ones(len(signal.time), bool)
    for fault in random.integers(3, size=8):
        start = random.integers(len(kept))
        span = slice(start, start + int(random.choice([0.05, 0.2, 0.4, 3, 7]) * signal.rate) + 1)
        values[span], kept[span] = [values[start], np.nan, values[span]][fault], fault != 2
    time = 1.7e9 + signal.time + random.uniform(-0.2, 0.2, len(kept)) / signal.rate
    return Signal(time[kept], values[kept], signal.channels, signal.rate)


def within(stream, start, end):
    if isinstance(stream, EventLog):
        own = (stream.start >= start) & (stream.start <= end)
        return [stream.start[own], stream.end[own], [hash(name) % 999 for name in stream.type[own]]]
    own = (stream.time >= start) & (stream.time <= end)
    return [stream.time[own], stream.values[own]]


@pytest.mark.parametrize("spec", SIGNALS)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_a_buffer_gives_what_the_whole_recording_does(spec, seed):
    preprocessor, random = make("preprocessor", spec), np.random.default_rng(seed)
    assert preprocessor.memory <= 30
    assert preprocessor.lookahead <= 5
    signal = damaged(signal_for(spec), random)
    whole = preprocessor.transform(signal)
    assert list(whole) == list(preprocessor.outputs)
    for start in 1.7e9 + random.uniform(0, SECONDS, 6):
        buffer = within(signal, start - preprocessor.memory, start + 1 + preprocessor.lookahead)
        live = preprocessor.transform(Signal(*buffer, signal.channels, signal.rate))
        for name, stream in whole.items():
            pairs = zip(within(live[name], start, start + 1), within(stream, start, start + 1))
            for found, wanted in pairs:
                np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-9)


@pytest.mark.parametrize("spec", SIGNALS)
@pytest.mark.parametrize("points", [0, 1, 2, 5, 30])
def test_a_stream_may_be_very_short_and_is_left_unchanged(spec, points):
    signal = signal_for(spec)
    values = signal.values[:points].copy()
    make("preprocessor", spec).transform(
        Signal(signal.time[:points], values, signal.channels, signal.rate)
    )
    np.testing.assert_array_equal(values, signal.values[:points])
