"""What the extractors of signals share: finding channels, and putting windows on an even clock."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Annotated

import numpy as np
from numba import njit
from pydantic import Field

from cabinbench import InputError, Signal, Signals, unknown

CHUNK = 1 << 19  # points handled at a time, so that memory does not grow with the overlap

# The annotation of a parameter that names channels by shell-style patterns.
Patterns = Annotated[tuple[str, ...], Field(min_length=1)]


def matching(batch: Signal | Signals, patterns: Sequence[str] | None) -> list[int]:
    """Return the channels that fit any shell-style pattern, ignoring case; all of them for None."""
    if patterns is None:
        return list(range(len(batch.channels)))
    return sorted({channel for pattern in patterns for channel in _matches(batch, pattern)})


def single(batch: Signal | Signals, pattern: str) -> int:
    channel, *others = _matches(batch, pattern)
    if others:
        names = ", ".join(batch.channels[match] for match in (channel, *others))
        raise InputError(f"'{pattern}' must name one channel, but fits {names}")
    return channel


def _matches(batch: Signal | Signals, pattern: str) -> list[int]:
    names = list(batch.channels)
    if pattern in names:
        return [names.index(pattern)]
    if fit := [i for i, name in enumerate(names) if fnmatchcase(name.lower(), pattern.lower())]:
        return fit
    raise InputError(unknown("channel", pattern, names))


def even_windows(batch: Signals, channel: int) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
    """Yield windows in groups of one length and rate: their rows, the rate, and rows × points.

    Holes are bridged by straight lines. A window with under half of its points is left out.
    """
    values = np.ascontiguousarray(batch.values[:, channel], dtype=float)
    lengths = np.floor(batch.duration * batch.rate + 1e-3).astype(int)
    for rate in np.unique(batch.rate):
        for length in np.unique(lengths[(batch.rate == rate) & (lengths > 0)]):
            group = np.flatnonzero((batch.rate == rate) & (lengths == length))
            size = max(1, CHUNK // length)
            for rows in np.split(group, range(size, len(group), size)):
                spans = batch.lo[rows], batch.hi[rows], batch.start[rows]
                windows, seen = _snapped(batch.time, values, *spans, rate, length)
                if (usable := 2 * seen >= length).any():
                    yield rows[usable], float(rate), windows[usable]


@njit(cache=True, nogil=True)
def _snapped(
    time: np.ndarray,
    values: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    start: np.ndarray,
    rate: float,
    length: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Move each point to the nearest tick of an even clock. Interpolating would damp high bands."""
    windows, seen = np.empty((len(lo), length)), np.zeros(len(lo), dtype=np.int64)
    for row in range(len(lo)):
        if lo[row] == hi[row]:
            continue
        window, first, last = windows[row], time[lo[row]], -1
        lead = max(0, int((first - start[row]) * rate + 1e-3))
        for point in range(lo[row], hi[row]):
            tick, value = lead + int((time[point] - first) * rate + 0.5), values[point]
            if tick <= last or tick >= length or not np.isfinite(value):
                continue
            before = window[last] if last >= 0 else value
            for hole in range(last + 1, tick):
                window[hole] = before + (value - before) * (hole - last) / (tick - last)
            window[tick], last = value, tick
            seen[row] += 1
        window[last + 1 :] = window[last]
    return windows, seen
