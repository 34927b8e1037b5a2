"""Statistics of each channel in each window."""

from typing import Annotated, Literal

import numpy as np
from numba import njit
from pydantic import Field

from cabinbench import Context, Extractor, InputError, Signals, Table
from cabinbench_plugins.extractors.channels import Patterns, matching
from cabinbench_plugins.threads import in_threads

# In the order in which the two kernels write them.
OF_VALUES = ("count", "mean", "std")
OF_ORDER = ("slope", "rate_mean", "rate_std", "rate_max", "autocorr", "crossings")
OF_RANKS = {"median": 0.5, "min": 0.0, "max": 1.0}
SPREADS = {"range": (0.0, 1.0), "iqr": (0.25, 0.75)}
STATS = ("mean", "median", "std", "min", "max", *SPREADS, *OF_ORDER, "count", "missing")

BUCKET = 16  # ranks that share a count, by which a search skips ahead


class WindowStats(Extractor):
    """Mean, median and standard deviation of each channel; more on request.

    `stats` also takes min, max, range, iqr, slope, rate_mean, rate_std, rate_max, autocorr,
    crossings, count and missing, or `all`. `quantiles` adds a column for each share, and
    `channels` keeps those that fit a pattern. Values that are not finite are skipped.
    """

    stats: tuple[Literal[*STATS, "all"], ...] = ("mean", "median", "std")  # type: ignore[valid-type]
    quantiles: tuple[Annotated[float, Field(ge=0, le=1)], ...] = ()
    channels: Patterns | None = None

    kinds = ("signal",)

    def transform(self, batch: Signals, context: Context = Context()) -> Table:
        stats, channels = self._chosen_stats(), matching(batch, self.channels)
        ranks = {name: OF_RANKS[name] for name in stats if name in OF_RANKS}
        quantiles = {f"q{100 * share:g}": float(share) for share in self.quantiles}
        ranks |= quantiles
        spreads = {name: SPREADS[name] for name in stats if name in SPREADS}
        shares = sorted({*ranks.values(), *(end for ends in spreads.values() for end in ends)})
        names = [*stats, *quantiles]
        expected = np.maximum(batch.hi - batch.lo, np.floor(batch.duration * batch.rate + 1e-3))
        tiles = _Tiles(batch.lo, batch.hi, len(batch.values))

        def describe(channel: int) -> list[np.ndarray]:
            values = np.ascontiguousarray(batch.values[:, channel], dtype=float)
            keys = [*OF_VALUES, *shares]
            found = dict(zip(keys, tiles.statistics(values, np.array(shares))))
            if set(stats) & set(OF_ORDER):
                ordered = _of_order(batch.time, values, batch.lo, batch.hi, found["mean"])
                found.update(zip(OF_ORDER, ordered))
            found.update({name: found[share] for name, share in ranks.items()})
            found.update({name: found[high] - found[low] for name, (low, high) in spreads.items()})
            found["missing"] = 1 - found["count"] / np.maximum(expected, 1)
            return [found[name] for name in names]

        parts = in_threads(context.threads, describe, channels)
        columns = [column for part in parts for column in part]
        labels = [f"{batch.channels[channel]}_{name}" for channel in channels for name in names]
        return Table(np.array(columns).T, labels)

    def _chosen_stats(self) -> list[str]:
        if not (self.stats or self.quantiles):
            raise InputError("window_stats needs a statistic or a quantile")
        return list(STATS if "all" in self.stats else dict.fromkeys(self.stats))


class _Tiles:
    """A signal cut into overlapping tiles, so that each window lies within one.

    Each tile is sorted once. However long the windows are and however they overlap, a point is
    sorted about once, and then costs a flag to set and a flag to clear.
    """

    def __init__(self, lo: np.ndarray, hi: np.ndarray, length: int) -> None:
        longest = int((hi - lo).max(initial=1))
        size = BUCKET * -(-min(4 * longest, length + 1) // BUCKET)
        stride = size - longest + 1
        order = np.argsort(lo, kind="stable")
        self._firsts, bounds = np.unique(lo[order] // stride * stride, return_index=True)
        self._places, self._end = self._firsts[:, None] + np.arange(size), np.full(size, np.inf)
        self._windows = order, np.append(bounds, len(lo)), lo, hi

    def statistics(self, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return a row each for the windows' count, mean, standard deviation and quantiles."""
        # Missing values become infinite, and so sort last. Adding 0 turns -0 into 0.
        points = np.concatenate([np.where(np.isfinite(values), values + 0.0, np.inf), self._end])
        sorting = points.take(self._places).argsort(axis=1)
        return _slide(points, self._firsts, sorting, *self._windows, shares)


@njit(cache=True, nogil=True)
def _slide(
    points: np.ndarray,
    firsts: np.ndarray,
    sorting: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Flag the ranks of each window's points within its tile, and read the statistics off.

    Only flags and counts are carried from one window to the next, never a sum, so a window gives
    the same bits whichever windows came before it.
    """
    size = sorting.shape[1]
    out = np.full((len(OF_VALUES) + len(shares), len(lo)), np.nan)
    rank, ranked = np.empty(size, np.uint32), np.empty(size)
    inside, buckets = np.empty(size, np.int8), np.empty(size // BUCKET, np.int64)
    for number, first in enumerate(firsts):
        tile = points[first : first + size]
        for place in range(size):
            rank[sorting[number, place]], ranked[place] = place, tile[sorting[number, place]]
        inside[:], buckets[:] = 0, 0
        start = end = count = 0
        for row in order[bounds[number] : bounds[number + 1]]:
            left, right = lo[row] - first, hi[row] - first
            count += _flag(tile, rank, inside, buckets, start, min(left, end), -1)
            count += _flag(tile, rank, inside, buckets, right, end, -1)
            count += _flag(tile, rank, inside, buckets, max(left, end), right, 1)
            start, end = left, right
            out[0, row] = count
            if not count:
                continue
            middle = _select(inside, buckets, (count - 1) // 2)
            out[1, row], out[2, row] = _moments(tile, left, right, ranked[middle], count)
            for k, share in enumerate(shares):
                nth, part = int(share * (count - 1)), share * (count - 1) % 1
                below = above = middle if share == 0.5 else _select(inside, buckets, nth)
                while part and (above == below or not inside[above]):
                    above += 1
                out[3 + k, row] = ranked[below] + (ranked[above] - ranked[below]) * part
    return out


@njit(cache=True, nogil=True, inline="always")
def _flag(
    tile: np.ndarray,
    rank: np.ndarray,
    inside: np.ndarray,
    buckets: np.ndarray,
    start: int,
    end: int,
    change: int,
) -> int:
    """Let the valid points from `start` to `end` in (1) or out (-1); gives the change in count."""
    total = 0
    for point in range(start, end):
        if tile[point] < np.inf:
            inside[rank[point]] += change
            buckets[rank[point] // BUCKET] += change
            total += change
    return total


@njit(cache=True, nogil=True, inline="always")
def _select(inside: np.ndarray, buckets: np.ndarray, nth: int) -> int:
    """The rank of the `nth` flagged point, counted from 0."""
    bucket = 0
    while nth >= buckets[bucket]:
        nth -= buckets[bucket]
        bucket += 1
    found, seen = bucket * BUCKET, 0
    for place in range(BUCKET):
        seen += inside[bucket * BUCKET + place]
        found += seen <= nth
    return found


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _moments(
    tile: np.ndarray, start: int, end: int, centre: float, count: int
) -> tuple[float, float]:
    """Return the mean and standard deviation. Summing around the median avoids cancellation."""
    window, total, squares = tile[start:end], 0.0, 0.0
    for i in range(len(window)):
        deviation = window[i] - centre if window[i] < np.inf else 0.0
        total += deviation
        squares += deviation * deviation
    variance = (squares - total * total / count) / (count - 1) if count > 1 else np.nan
    return centre + total / count, np.sqrt(variance)


@njit(cache=True, nogil=True)
def _of_order(
    time: np.ndarray, values: np.ndarray, lo: np.ndarray, hi: np.ndarray, mean: np.ndarray
) -> np.ndarray:
    """Return a row for each statistic that depends on order. A change needs two adjacent points."""
    out = np.full((len(OF_ORDER), len(lo)), np.nan)
    for row in range(len(lo)):
        count = pairs = crossings = 0
        t_sum = t_squares = covariance = squares = lagged = 0.0
        first_rate = rate_sum = rate_squares = size_sum = size_max = last_side = 0.0
        for i in range(lo[row], hi[row]):
            if not np.isfinite(values[i]):
                continue
            t, deviation = time[i] - time[lo[row]], values[i] - mean[row]
            count += 1
            t_sum += t
            t_squares += t * t
            covariance += t * deviation
            squares += deviation * deviation
            if deviation != 0:
                crossings += deviation * last_side < 0
                last_side = np.sign(deviation)
            if i > lo[row] and np.isfinite(values[i - 1]) and time[i] > time[i - 1]:
                rate = (values[i] - values[i - 1]) / (time[i] - time[i - 1])
                first_rate = first_rate if pairs else rate
                pairs += 1
                rate_sum += rate - first_rate
                rate_squares += (rate - first_rate) ** 2
                size_sum += abs(rate)
                size_max = max(size_max, abs(rate))
                lagged += deviation * (values[i - 1] - mean[row])
        t_spread = t_squares - t_sum * t_sum / max(count, 1)
        if t_spread > 0:
            out[0, row], out[5, row] = covariance / t_spread, crossings
        if pairs:
            out[1, row], out[3, row] = size_sum / pairs, size_max
            out[4, row] = lagged / squares if squares > 0 else 0.0
        if pairs > 1:
            out[2, row] = np.sqrt(max(rate_squares - rate_sum**2 / pairs, 0) / (pairs - 1))
    return out
