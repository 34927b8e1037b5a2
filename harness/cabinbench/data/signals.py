"""Channels sampled over time: a modality of kind `signal`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cabinbench.data.batch import TICK, Batch, ranges

# Loggers stutter; a pause shorter than this, or than one and a half periods, is not a gap.
JITTER = 0.25


@dataclass(frozen=True, eq=False)
class Signal:
    """A signal: `values` (points × channels) at rising `time` in seconds. NaN is missing."""

    time: np.ndarray
    values: np.ndarray
    channels: Sequence[str]
    rate: float

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.time), len(self.channels)):
            raise ValueError(
                f"values of shape {self.values.shape} for {len(self.time)} timestamps "
                f"and {len(self.channels)} channels"
            )

    @classmethod
    def regular(
        cls, values: np.ndarray, channels: Sequence[str], rate: float, start: float = 0.0
    ) -> Self:
        """Make a signal of values that come `rate` times a second from `start`."""
        return cls(start + np.arange(len(values)) / rate, values, channels, rate)

    def covered(self) -> np.ndarray:
        """The start and end of each stretch without a gap."""
        return stretches(self.time, self.rate)


def stretches(time: np.ndarray, rate: float) -> np.ndarray:
    """The start and end of each run of these times that has no gap."""
    if not len(time):
        return np.empty((0, 2))
    gaps = np.flatnonzero(np.diff(time) > max(1.5 / rate, JITTER))
    after = (gaps + 1).tolist()
    return np.array([time[[0, *after]], time[[*gaps.tolist(), -1]] + 1 / rate]).T


@dataclass(frozen=True, eq=False)
class Signals(Batch):
    """Windows of signals. Sample `i` is `values[lo[i]:hi[i]]`; overlapping ones share points.

    It lasts `duration[i]` seconds from `start[i]` on the clock of `time`, which is not the
    recording's, and was sampled at about `rate[i]` Hz. It has fewer points than that implies where
    the sensor paused.
    """

    time: np.ndarray
    values: np.ndarray
    channels: Sequence[str]
    lo: np.ndarray
    hi: np.ndarray
    start: np.ndarray
    duration: np.ndarray
    rate: np.ndarray

    kind = "signal"

    @classmethod
    def from_windows(cls, windows: np.ndarray, channels: Sequence[str], rate: float) -> Self:
        """Make a batch of ready windows of equal length: samples × points × channels."""
        n, points, width = windows.shape
        lo = np.arange(n) * points
        time = np.tile(np.arange(points) / rate, n)
        spans = np.zeros(n), np.full(n, points / rate), np.full(n, float(rate))
        return cls(time, windows.reshape(-1, width), channels, lo, lo + points, *spans)

    @classmethod
    def cut(
        cls, pieces: Sequence[tuple[Signal | None, np.ndarray, np.ndarray]], channels: Sequence[str]
    ) -> Self:
        """Cut windows out of recordings, each given as its signal and their starts and ends."""
        nothing = Signal(np.empty(0), np.empty((0, len(channels))), channels, 1.0)
        parts, offset = [], 0
        for signal, start, end in pieces:
            signal = signal or nothing
            bounds = np.searchsorted(signal.time, [start - TICK, end - TICK])
            used = slice(bounds.min(initial=len(signal.time)), bounds.max(initial=0))
            lo, hi = bounds + (offset - used.start)
            time, values = signal.time[used], _in_order(signal.values[used], signal, channels)
            rate = np.full(len(start), float(signal.rate))
            parts.append((time, values, lo, hi, start, (end - start).round(6), rate))
            offset += len(time)
        time, values, *spans = (np.concatenate(column) for column in zip(*parts))
        return cls(time, values, channels, *spans)

    def __len__(self) -> int:
        return len(self.lo)

    def __getitem__(self, row: int) -> Signal | None:
        """The sample, with time counted from its start."""
        points = slice(self.lo[row], self.hi[row])
        if np.isnan(self.values[points]).all():
            return None
        time = self.time[points] - self.start[row]
        return Signal(time, self.values[points], self.channels, float(self.rate[row]))

    @property
    def present(self) -> np.ndarray:
        seen = np.cumulative_sum(~np.isnan(self.values).all(axis=1), include_initial=True)
        return seen[self.hi] > seen[self.lo]

    def take(self, rows: np.ndarray) -> Self:
        """These windows. Each run of overlapping ones gets a clock from 0, since the recording's
        own clock follows the route and so gives labels away."""
        lo, hi, start = self.lo[rows], self.hi[rows], self.start[rows]
        if len(lo) == 1:  # as in a live stream; one window needs none of the sorting below
            points, zero = slice(lo[0], hi[0]), np.zeros_like(lo)
            spans = zero, hi - lo, np.zeros(1), self.duration[rows], self.rate[rows]
            time, values = self.time[points] - start, self.values[points].copy()
            return type(self)(time, values, self.channels, *spans)
        order = np.lexsort((start, lo))
        reach = np.maximum.accumulate(hi[order])
        before = np.r_[0, reach][:-1]
        leaders = np.maximum.accumulate(np.where(lo[order] >= before, np.arange(len(lo)), 0))
        fresh, origin = np.maximum(lo[order], before), start[order][leaders]
        kept = ranges(fresh, reach)
        time, first = self.time[kept] - np.repeat(origin, reach - fresh), np.searchsorted(kept, lo)
        start = start - origin[np.argsort(order)]
        spans = first, first + hi - lo, start, self.duration[rows], self.rate[rows]
        return type(self)(time, self.values[kept], self.channels, *spans)

    def apart(self) -> Self:
        sizes, points = self.hi - self.lo, ranges(self.lo, self.hi)
        time, hi = self.time[points] - np.repeat(self.start, sizes), sizes.cumsum()
        spans = hi - sizes, hi, np.zeros(len(self)), self.duration, self.rate
        return type(self)(time, self.values[points], self.channels, *spans)

    def blank(self) -> Self:
        zeros = np.zeros_like(self.lo)
        return replace(self, time=self.time[:0], values=self.values[:0], lo=zeros, hi=zeros)

    def tail(self, seconds: float) -> Self:
        duration = np.minimum(self.duration, seconds)
        start = self.start + (self.duration - duration)
        skipped = [
            np.searchsorted(self.time[lo:hi], at - TICK)
            for lo, hi, at in zip(self.lo, self.hi, start)
        ]
        lo = self.lo + np.array(skipped, dtype=self.lo.dtype)
        return replace(self, lo=lo, start=start, duration=duration)


def _in_order(values: np.ndarray, signal: Signal, channels: Sequence[str]) -> np.ndarray:
    """A signal's values under these channels, of which any that it lacks is missing."""
    if list(signal.channels) == list(channels):
        return np.asarray(values, dtype=float)
    ordered = np.full((len(values), len(channels)), np.nan)
    for place, name in enumerate(signal.channels):
        if name in channels:
            ordered[:, list(channels).index(name)] = values[:, place]
    return ordered
