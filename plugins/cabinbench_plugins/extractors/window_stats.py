"""Statistics of each channel in each window."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit

from cabinbench import Context, Extractor, InputError, Signals, Table, unknown
from cabinbench_plugins.extractors.channels import matching

# In the order in which the two kernels write them.
OF_VALUES = ("count", "mean", "std")
OF_COURSE = ("slope", "rate_mean", "rate_std", "rate_max", "autocorr", "crossings")
OF_RANKS = {"median": 0.5, "min": 0.0, "max": 1.0}
SPREADS = {"range": (0.0, 1.0), "iqr": (0.25, 0.75)}
STATS = ("mean", "median", "std", "min", "max", *SPREADS, *OF_COURSE, "count", "missing")

RESORT = 256  # when more points than this enter a window, sorting it afresh is cheaper


class WindowStats(Extractor):
    """Mean, median and standard deviation of each channel; more on request.

    `stats` also takes min, max, range, iqr, slope, rate_mean, rate_std, rate_max, autocorr,
    crossings, count and missing, or `all`. `quantiles` adds a column for each share, and
    `channels` keeps those that fit a pattern. Values that are not finite are skipped.
    """

    stats: tuple[str, ...] = ("mean", "median", "std")
    quantiles: tuple[float, ...] = ()
    channels: tuple[str, ...] | None = None

    kinds = ("signal",)

    def transform(self, batch: Signals, context: Context = Context()) -> Table:
        stats, channels = self._checked_stats(), matching(batch, self.channels)
        ranks = {name: OF_RANKS[name] for name in stats if name in OF_RANKS}
        quantiles = {f"q{100 * share:g}": float(share) for share in self.quantiles}
        ranks |= quantiles
        spreads = {name: SPREADS[name] for name in stats if name in SPREADS}
        shares = sorted({*ranks.values(), *(end for ends in spreads.values() for end in ends)})
        names = [*stats, *quantiles]
        order = np.argsort(batch.lo, kind="stable")
        expected = np.maximum(batch.hi - batch.lo, np.floor(batch.duration * batch.rate + 1e-3))

        def describe(channel: int) -> list[np.ndarray]:
            values = np.ascontiguousarray(batch.values[:, channel], dtype=float)
            keys = [*OF_VALUES, *shares]
            found = dict(zip(keys, _of_values(values, batch.lo, batch.hi, order, np.array(shares))))
            if set(stats) & set(OF_COURSE):
                course = _of_course(batch.time, values, batch.lo, batch.hi, found["mean"])
                found.update(zip(OF_COURSE, course))
            found.update({name: found[share] for name, share in ranks.items()})
            found.update({name: found[high] - found[low] for name, (low, high) in spreads.items()})
            found["missing"] = 1 - found["count"] / np.maximum(expected, 1)
            return [found[name] for name in names]

        with ThreadPoolExecutor(context.threads) as pool:
            columns = [column for part in pool.map(describe, channels) for column in part]
        labels = [f"{batch.channels[channel]}_{name}" for channel in channels for name in names]
        return Table(np.array(columns).T, labels)

    def _checked_stats(self) -> list[str]:
        for name in self.stats:
            if name not in (*STATS, "all"):
                raise InputError(unknown("statistic of window_stats", name, STATS))
        if not all(isinstance(q, int | float) and 0 <= q <= 1 for q in self.quantiles):
            raise InputError(f"window_stats: quantiles lie from 0 to 1, unlike {self.quantiles}")
        if not (self.stats or self.quantiles):
            raise InputError("window_stats needs a statistic or a quantile")
        return list(STATS if "all" in self.stats else dict.fromkeys(self.stats))


@njit(cache=True, nogil=True)
def _of_values(
    values: np.ndarray, lo: np.ndarray, hi: np.ndarray, order: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Count, mean, standard deviation and quantiles × windows.

    One sorted buffer slides along the windows, and every statistic is read from it anew. Nothing
    else is carried over, so a window gives the same bits whichever windows came before it.
    """
    out = np.full((len(OF_VALUES) + len(shares), len(lo)), np.nan)
    # Missing values and free places are infinite, and so sort last. Adding 0 turns -0 into 0.
    points = np.where(np.isfinite(values), values + 0.0, np.inf)
    longest = (hi - lo).max() if len(lo) else 0
    buffers = np.full((2, _padded(longest) + 2), np.inf)
    buffers[:, 0] = -np.inf
    side = first = last = count = 0
    for row in order:
        leaving, entering = lo[row] - first, hi[row] - last
        if lo[row] >= last or entering < 0:  # nothing to keep
            buffers[:, 1 : last - first + 1] = np.inf
            first = last = lo[row]
            leaving, entering, count = 0, hi[row] - lo[row], 0
        size = _padded(max(last - first, hi[row] - lo[row]))
        if max(leaving, entering) > RESORT:
            buffers[:, 1 : size + 1] = np.inf
            buffers[side, 1 : hi[row] - lo[row] + 1] = np.sort(points[lo[row] : hi[row]])
            count = np.searchsorted(buffers[side], np.inf) - 1
        else:
            for move in range(max(leaving, entering)):
                old = points[first + move] if move < leaving else np.inf
                new = points[last + move] if move < entering else np.inf
                _replace(buffers, side, size, old, new)
                side = 1 - side
                count += int(new < np.inf) - int(old < np.inf)
            if leaving > entering:  # the spare buffer still holds the longer window
                buffers[1 - side, 1 : size + 1] = np.inf
        first, last = lo[row], hi[row]

        out[0, row] = count
        if count:
            out[1, row], out[2, row] = _moments(buffers, side, count)
            for k in range(len(shares)):
                place = shares[k] * (count - 1)
                below = buffers[side, 1 + int(place)]
                above = buffers[side, min(2 + int(place), count)]
                out[3 + k, row] = below + (above - below) * (place - int(place))
    return out


@njit(cache=True, nogil=True)
def _padded(size: int) -> int:
    """Whole vector registers, which spares `_replace` a scalar tail."""
    return (size + 15) // 16 * 16


@njit(cache=True, nogil=True, inline="always")
def _replace(buffers: np.ndarray, side: int, size: int, old: float, new: float) -> None:
    """Copy one sorted buffer to the other without `old` and with `new`, free of branches."""
    source, target = buffers[side], buffers[1 - side]
    for i in range(size):
        before, here, after = source[i], source[i + 1], source[i + 2]
        left = before if before < old else here
        right = here if here < old else after
        right = new if new < right else right
        target[i + 1] = left if left > right else right


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _moments(buffers: np.ndarray, side: int, count: int) -> tuple[float, float]:
    """Sums about the median, which is within one deviation of the mean: nothing cancels."""
    centre = buffers[side, 1 + count // 2]
    total = squares = 0.0
    for i in range(count):
        deviation = buffers[side, i + 1] - centre
        total += deviation
        squares += deviation * deviation
    variance = (squares - total * total / count) / (count - 1) if count > 1 else np.nan
    return centre + total / count, np.sqrt(variance)


@njit(cache=True, nogil=True)
def _of_course(
    time: np.ndarray, values: np.ndarray, lo: np.ndarray, hi: np.ndarray, mean: np.ndarray
) -> np.ndarray:
    """The statistics that depend on order × windows. A change needs two adjacent valid points."""
    out = np.full((len(OF_COURSE), len(lo)), np.nan)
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
