"""Made-up streams of every kind, for the tests of preprocessors."""

from collections.abc import Iterator

import numpy as np

from cabinbench.data.audio import Sound
from cabinbench.data.events import EventLog
from cabinbench.data.images import Frames
from cabinbench.data.signals import Signal
from cabinbench.data.streams import Stream

RATE, AUDIO_RATE, FRAME_RATE = 128, 8000, 10


def made_up(kind: str, seconds: float) -> Iterator[Stream]:
    """Streams to try in turn. The signal has beats, breaths and jumps for any detector to find."""
    random = np.random.default_rng(0)
    if kind == "signal":
        time = np.arange(int(seconds * RATE)) / RATE
        phase = (1.1 * time + 0.05 * np.sin(time)) % 1
        beats = 4 * np.exp(-(((phase - 0.5) / 0.02) ** 2))
        slow = 5 + np.sin(2 * np.pi * time / 4) + 0.02 * time
        jumps = random.normal(0, 5, int(seconds * 2) + 1)[(time * 2).astype(int)]
        values = np.column_stack([beats + slow, jumps]) + random.normal(0, 0.01, (len(time), 2))
        yield Signal(time, values, ("x", "y"), RATE)
        yield Signal(time, values[:, :1], ("x",), RATE)
    elif kind == "events":
        start = np.sort(random.uniform(0, seconds, int(3 * seconds)))
        yield EventLog(start, start + 0.1, random.choice(["blink", "fixation"], len(start)))
    elif kind == "audio":
        time = np.arange(int(seconds * AUDIO_RATE)) / AUDIO_RATE
        yield Sound(0.3 * np.sin(2 * np.pi * 220 * time) * (1 + np.sin(time)) / 2, AUDIO_RATE)
    else:
        pictures = random.integers(0, 256, (int(seconds * FRAME_RATE), 48, 48, 3), dtype=np.uint8)
        yield Frames(np.arange(len(pictures)) / FRAME_RATE, list(pictures), FRAME_RATE)


def stretch(stream: Stream, start: float, end: float) -> Stream:
    """The part of a stream from `start` to `end`, on the same clock."""
    if isinstance(stream, EventLog):
        kept = (start <= stream.end) & (stream.start <= end)
        return EventLog(stream.start[kept], stream.end[kept], stream.type[kept])
    if isinstance(stream, Sound):
        wave, rate = stream.read()
        bounds = (np.array([start, end]) - stream.start) * rate
        lo, hi = bounds.clip(0, len(wave)).astype(int).tolist()
        return Sound(wave[lo : hi + 1], rate, stream.start + lo / rate)
    part = slice(int(stream.time.searchsorted(start)), int(stream.time.searchsorted(end, "right")))
    if isinstance(stream, Frames):
        return Frames(stream.time[part], stream.pictures[part], stream.rate)
    return Signal(stream.time[part], stream.values[part], stream.channels, stream.rate)
