"""Statistics of many long, overlapping ranges of a series, in time linear in the series.

Differences of running sums would be as fast, but one huge value would spoil the rounding of every
later range. Here each range is two parts that meet at a pivot inside it, as in van Herk's running
maximum (1992), so no value outside a range ever touches its result.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from cabinbench import Signals

TICK = 1e-6  # a timestamp this close to an edge is on it

# A part's count, mean, sum of squared deviations, minimum and maximum.
Moments = tuple[float, float, float, float, float]
NOTHING = 0.0, np.nan, np.nan, np.nan, np.nan


class Summary(NamedTuple):
    """For each range, of the values that are not NaN."""

    count: np.ndarray  # type: ignore[assignment]
    mean: np.ndarray
    std: np.ndarray
    min: np.ndarray
    max: np.ndarray


def first_points(batch: Signals, skipped: float) -> np.ndarray:
    """Return where each sample's points begin once its first `skipped` seconds are left out."""
    return _search(batch.time, batch.lo, batch.hi, batch.start + (skipped - TICK))


def summarise(values: np.ndarray, lo: np.ndarray, hi: np.ndarray) -> Summary:
    """Summarise each `values[lo[i]:hi[i]]`. The ranges may come in any order."""
    count, mean, squares, low, high = _moments(values, lo, hi, np.lexsort((hi, lo)))
    std = np.sqrt(squares / count.clip(1))
    # The last bits depend on where the pivots fell, and so on the other ranges: drop them.
    # The offset is irrational, so that no mean of round numbers lies on the edge of rounding.
    grain = np.ldexp(1.0, np.frexp(high - low)[1] - 30)
    mean, std = (
        np.where(high > low, np.floor(x / grain + 0.5**0.5) * grain, x) for x in (mean, std)
    )
    return Summary(count, mean, std, low, high)


def moving_summaries(
    values: np.ndarray, starts: Sequence[np.ndarray], hi: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, list[Summary]]:
    """Return the last moving average before each `hi`, and a summary of those from each start on.

    Range `i` has averages of `points[i]` values, of which a third must be known. The last
    of `starts` is the earliest.
    """
    out = np.full((len(starts), len(Summary._fields), len(hi)), np.nan)
    latest = np.full(len(hi), np.nan)
    for length in np.unique(points[points <= len(values)]):
        rows = np.flatnonzero((points == length) & (hi - starts[-1] >= length))
        ends = hi[rows] - length + 1  # an average goes by its first value
        firsts = _covered(starts[-1][rows], ends, len(values))
        moving, averages = summarise(values, firsts, firsts + length), np.full(len(values), np.nan)
        averages[firsts] = np.where(3 * moving.count >= length, moving.mean, np.nan)
        latest[rows] = averages[ends - 1]
        for summaries, lo in zip(out, starts):
            summaries[:, rows] = summarise(averages, np.minimum(lo[rows], ends), ends)
    return latest, [Summary(*each) for each in out]


def _covered(lo: np.ndarray, hi: np.ndarray, size: int) -> np.ndarray:
    """The places that lie in any of the ranges."""
    edges = np.bincount(lo, minlength=size + 1) - np.bincount(hi, minlength=size + 1)
    return np.flatnonzero(edges.cumsum())


@njit(cache=True, nogil=True)
def _search(time: np.ndarray, lo: np.ndarray, hi: np.ndarray, at: np.ndarray) -> np.ndarray:
    found = lo.copy()
    for row in range(len(lo)):
        found[row] += np.searchsorted(time[lo[row] : hi[row]], at[row])
    return found


@njit(cache=True, nogil=True)
def _moments(values: np.ndarray, lo: np.ndarray, hi: np.ndarray, order: np.ndarray) -> np.ndarray:
    out = np.empty((len(lo), 5))
    before = [NOTHING]  # at n, of the n values before the pivot
    after, pivot, reach = NOTHING, -1, -1  # of the values from the pivot up to `reach`
    for row in order:
        if lo[row] > pivot or hi[row] < reach:
            before, after, pivot, reach = [NOTHING], NOTHING, hi[row], hi[row]
            for point in range(pivot - 1, lo[row] - 1, -1):
                before.append(_merged(before[-1], _single(values[point])))
        for point in range(reach, hi[row]):
            after = _merged(after, _single(values[point]))
        reach = hi[row]
        out[row] = _merged(before[pivot - lo[row]], after)
    return out.T


@njit(cache=True, inline="always")
def _single(value: float) -> Moments:
    return NOTHING if np.isnan(value) else (1.0, value, 0.0, value, value)


@njit(cache=True, inline="always")
def _merged(a: Moments, b: Moments) -> Moments:
    """Join two parts by the update of Chan, Golub and LeVeque (1979)."""
    if not a[0] or not b[0]:
        return a if a[0] else b
    count, gap = a[0] + b[0], b[1] - a[1]
    pull = gap * b[0] / count
    return count, a[1] + pull, a[2] + b[2] + gap * pull * a[0], min(a[3], b[3]), max(a[4], b[4])
