"""What the detectors of heartbeats share: the log that they give, and its marks."""

from typing import ClassVar

import numpy as np
from numba import njit

from cabinbench import Context, EventLog, InputError, Preprocessor, Signal
from cabinbench_plugins.extractors.channels import single
from cabinbench_plugins.preprocessors.stretches import (
    fast_enough,
    note_missing,
    stretches,
    with_dropped_points,
)
from cabinbench_plugins.preprocessors.waves import median

TYPES = BEAT, FIRST, IMPLAUSIBLE = "beat", "first", "implausible"
SHORTEST, LONGEST = 0.25, 2.0  # seconds between beats: 240 to 30 a minute
TOLERANCE = 0.3  # how far an interval may lie from the median of the recent ones, as a share
RECENT = 8.0  # seconds
FLAT = 2.0  # seconds without a change that mean a lost or clipped lead
MARKING = RECENT + LONGEST + FLAT  # seconds of memory that all this adds to a detector's


class BeatDetector(Preprocessor):
    """A subclass finds the beats in one unbroken stretch."""

    channel: str | None = None

    outputs = {"beats": "events"}
    extractors = {"beats": "hrv"}
    event_types = {"beats": TYPES}
    name: ClassVar[str]
    lowest_rate: ClassVar[float]
    plateau: ClassVar[float]  # seconds; a peak that is flat for so long is clipped

    def find(self, values: np.ndarray, rate: float) -> np.ndarray:
        """The beats' places, in points with a fraction."""
        raise NotImplementedError

    def transform(self, stream: Signal, context: Context = Context()) -> dict[str, EventLog]:
        channel = self._channel(stream)
        times, codes = [np.empty(0)], [np.empty(0, dtype=int)]
        if fast_enough(self.name, stream, self.lowest_rate, context):
            signal, _ = with_dropped_points(stream)
            used = 0
            for points, values, live in stretches(signal, channel, FLAT):
                places = self.find(values, float(signal.rate))
                places = places[~_clipped(values, places, round(self.plateau * signal.rate))]
                nearest = np.round(places).astype(int)
                times.append(signal.time[points][nearest] + (places - nearest) / signal.rate)
                codes.append(_marks(times[-1]))
                silences = np.diff(np.r_[0, places, live])
                used += live - round(silences[silences > LONGEST * signal.rate].sum())
            note_missing(self.name, signal, channel, max(used, 0), context)
        time = np.concatenate(times)
        return {"beats": EventLog(time, time, np.array(TYPES)[np.concatenate(codes)])}

    def _channel(self, stream: Signal) -> int:
        if self.channel is None and len(stream.channels) != 1:
            raise InputError(
                f"{self.name} reads one channel, and there are {', '.join(stream.channels)}: "
                f"name it, as in {self.name}[channel={stream.channels[0]}], or in the "
                "modality's 'channels'"
            )
        return 0 if self.channel is None else single(stream, self.channel)


def _clipped(values: np.ndarray, places: np.ndarray, span: int) -> np.ndarray:
    """Whether the signal stands still for `span` points before or after each place."""
    offsets = np.linspace(-span, span, 7).round().astype(int)
    near = values.take(np.round(places).astype(int) + offsets[:, None], mode="clip")
    same = near == near[3]
    return same[:3].all(axis=0) | same[4:].all(axis=0)


@njit(cache=True, nogil=True)
def _marks(time: np.ndarray) -> np.ndarray:
    """Each beat's place in `TYPES`, which depends on the interval that it ends."""
    codes, recent = np.ones(len(time), dtype=np.int64), np.empty(int(RECENT / SHORTEST) + 2)
    for i in range(1, len(time)):
        interval, count = time[i] - time[i - 1], 0
        if interval > LONGEST:
            continue
        for j in range(i, 0, -1):
            if time[i] - time[j] > RECENT:
                break
            if SHORTEST <= time[j] - time[j - 1] <= LONGEST:
                recent[count] = time[j] - time[j - 1]
                count += 1
        usual = interval >= SHORTEST and abs(interval / median(recent[:count]) - 1) <= TOLERANCE
        codes[i] = 0 if usual else 2
    return codes
