"""The unbroken stretches of a channel, so that no filter runs across a gap or a dead sensor."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from cabinbench import Context, Signal

PAUSE = 0.25  # seconds; a longer hole ends a stretch, and a shorter one is bridged
RUN = 24  # points


def reach(seconds: float) -> float:
    """The memory or lookahead to declare for a method that reads this far along a stretch.

    Methods count points, so this allows for a clock that runs slow, and for a bridged hole.
    """
    return 1.05 * seconds + 2 * PAUSE


class Stretch(NamedTuple):
    """`values` has no holes, and lies at `points` of the signal.

    A stretch that goes flat ends once it has been flat for long enough to tell. Only its first
    `live` values came before that.
    """

    points: slice
    values: np.ndarray
    live: int


def with_dropped_points(signal: Signal, longest: float = PAUSE) -> tuple[Signal, np.ndarray]:
    """The signal with a row of NaN for each point that the logger dropped, and where those are."""
    time, period = signal.time, 1 / signal.rate
    before = _pauses(np.asarray(time, dtype=float), period, longest)
    if not len(before):
        return signal, before
    pause = time[before + 1] - time[before]
    counts = np.round(pause / period).astype(int) - 1
    nth = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts) + 1
    at = np.repeat(before + 1, counts)
    time = np.insert(
        time.astype(float), at, time[at - 1] + nth * np.repeat(pause / (counts + 1), counts)
    )
    values = np.insert(signal.values.astype(float), at, np.nan, axis=0)
    return Signal(time, values, signal.channels, signal.rate), at + np.arange(len(at))


def stretches(
    signal: Signal, channel: int, flat: float = np.inf, longest: float = PAUSE
) -> Iterator[Stretch]:
    """The parts of a channel between holes of over `longest` seconds and `flat` seconds unmoved."""
    values = np.ascontiguousarray(signal.values[:, channel], dtype=float)
    time, gap = np.asarray(signal.time, dtype=float), max(longest, 1.5 / signal.rate)
    still = round(min(flat * signal.rate, len(values)))
    for lo, hi, live, holes in _bounds(time, values, gap + 1e-6, still):
        own = values[lo:hi]
        if holes:
            seen = np.flatnonzero(np.isfinite(own))
            own = np.interp(np.arange(hi - lo), seen, own[seen])
        yield Stretch(slice(lo, hi), own, live)


def in_parts(
    name: str,
    stream: Signal,
    parts: Sequence[str],
    split: Callable[[np.ndarray, np.ndarray, float], np.ndarray],
    context: Context,
    *,
    lowest_rate: float,
    flat: float,
) -> Signal:
    """A signal with a channel for each part of each channel, named like `hand_tonic`.

    `split(time, values, rate)` gives parts × points for one stretch. The first part has no holes.
    """
    signal, _ = with_dropped_points(stream)
    found = np.full((len(signal.channels), len(parts), len(signal.time)), np.nan)
    if fast_enough(name, signal, lowest_rate, context):
        for channel, own in enumerate(found):
            for points, values, live in stretches(signal, channel, flat):
                whole = split(signal.time[points], values, float(signal.rate))
                own[:, points][:, :live] = whole[:, :live]
            note_missing(name, signal, channel, np.isfinite(own[0]).sum(), context)
    names = [f"{channel}_{part}" for channel in signal.channels for part in parts]
    return Signal(signal.time, found.reshape(len(names), len(signal.time)).T, names, signal.rate)


def fast_enough(name: str, signal: Signal, needed: float, context: Context) -> bool:
    """Whether the signal has `needed` points a second. If not, the report says so."""
    # A rate that was measured from the stamps may fall just short of the nominal one.
    if slow := signal.rate < 0.98 * needed:
        context.report.note(
            f"{name}: {len(signal.time) / signal.rate:,.0f} s at {signal.rate:.4g} Hz are "
            f"missing, since it needs {needed:g} Hz"
        )
    return not slow


def note_missing(name: str, signal: Signal, channel: int, used: int, context: Context) -> None:
    """Report how much of a channel is missing, given that `used` of its points were not."""
    if lost := len(signal.time) - used:
        context.report.note(
            f"{name}: {lost / signal.rate:,.1f} of {len(signal.time) / signal.rate:,.0f} s of "
            f"'{signal.channels[channel]}' are missing: lost, flat, clipped or only noise"
        )


@njit(cache=True, nogil=True)
def _pauses(time: np.ndarray, period: float, longest: float) -> np.ndarray:
    """The points after which some were dropped. Points that come late and in a burst were not."""
    found = []
    for i in range(len(time) - 1):
        if 1.75 * period < time[i + 1] - time[i] <= longest:
            burst_before = i > 0 and time[i] - time[i - 1] < 0.5 * period
            burst_after = i + 2 < len(time) and time[i + 2] - time[i + 1] < 0.5 * period
            if not (burst_before or burst_after):
                found.append(i)
    return np.array(found, dtype=np.int64)


@njit(cache=True, nogil=True)
def _bounds(
    time: np.ndarray, values: np.ndarray, gap: float, flat: int
) -> list[tuple[int, int, int, bool]]:
    """Each stretch's first point, its end, its number of live points, and whether it has holes."""
    found, i, n = [], 0, len(values)
    while i < n:
        if not np.isfinite(values[i]):
            i += 1
            continue
        lo = last = moved = i
        holes, i = False, i + 1
        while i < n and last - moved < flat:
            end = i + RUN
            # Most runs of points are whole and end on a change, and can be passed over at once.
            near = end <= n and end - moved < flat and time[end - 1] - time[last] <= gap
            if near and last == i - 1 and values[end - 1] != values[end - 2]:
                run, faults = values[i:end], 0
                for j in range(RUN):
                    faults += not abs(run[j]) < np.inf
                if not faults:
                    last, moved, i = end - 1, end - 1, end
                    continue
            if np.isfinite(values[i]):
                if time[i] - time[last] > gap:
                    break
                holes |= i > last + 1
                last, moved = i, i if values[i] != values[last] else moved
            i += 1
        is_flat = last - moved >= flat
        found.append((lo, last + 1, (moved if is_flat else last + 1) - lo, holes))
        while is_flat and i < n and time[i] - time[last] <= gap:
            if values[i] == values[last]:
                last = i
            elif np.isfinite(values[i]):
                break
            i += 1
    return found
