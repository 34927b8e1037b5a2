"""Differences and summary statistics of frame-level tracks, which may have gaps."""

import numpy as np

from .frames import kernel

STATISTICS = (
    *("mean", "std", "min", "max", "range", "q1", "median", "q3"),
    *("skewness", "kurtosis", "slope"),
)


@kernel
def deltas(tracks: np.ndarray) -> np.ndarray:
    """Each row's regression slope over five frames. A gap ends a run as the clip's ends do."""
    out = np.full(tracks.shape, np.nan)
    for row, x in enumerate(tracks):
        for t in range(len(x)):
            if np.isnan(x[t]):
                continue
            before, after, total = t, t, 0.0
            for distance in (1, 2):
                before -= before > 0 and not np.isnan(x[before - 1])
                after += after + 1 < len(x) and not np.isnan(x[after + 1])
                total += distance * (x[after] - x[before])
            out[row, t] = total / 10
    return out


def summarise(tracks: np.ndarray, seconds: float) -> np.ndarray:
    """`STATISTICS` of each track along the last axis, over the frames (`seconds` apart) it has."""
    rows = tracks.reshape(-1, tracks.shape[-1])
    return _summarise(rows, np.sort(rows), seconds)


@kernel
def _summarise(tracks: np.ndarray, ordered: np.ndarray, seconds: float) -> np.ndarray:
    out = np.full((len(tracks), len(STATISTICS)), np.nan)
    for row, x in enumerate(tracks):
        times = np.flatnonzero(~np.isnan(x))
        n = len(times)
        if n < 2:
            continue
        values = ordered[row, :n]  # NaN sorts last
        mean, middle = values.mean(), times.mean()
        m2 = m3 = m4 = covariance = duration = 0.0
        for t in times:
            d = x[t] - mean
            m2, m3, m4 = m2 + d**2 / n, m3 + d**3 / n, m4 + d**4 / n
            covariance += d * (t - middle)
            duration += (t - middle) ** 2
        low, high = values[0], values[-1]
        q1, q2, q3 = _quantile(values, 0.25), _quantile(values, 0.5), _quantile(values, 0.75)
        # A flat track has no shape, whatever rounding left in its moments.
        skewness, kurtosis = (m3 / m2**1.5, m4 / m2**2 - 3) if high > low else (np.nan, np.nan)
        slope = covariance / duration / seconds
        out[row] = mean, np.sqrt(m2), low, high, high - low, q1, q2, q3, skewness, kurtosis, slope
    return out


@kernel
def _quantile(ordered: np.ndarray, share: float) -> float:
    place = share * (len(ordered) - 1)
    below = int(place)
    return ordered[below] + (place - below) * (ordered[below + 1] - ordered[below])
