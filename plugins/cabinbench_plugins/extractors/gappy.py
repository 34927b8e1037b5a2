"""Statistics along the last axis of channels × rows × points, which pass over NaN.

They are compiled, as a live window would otherwise spend its time between NumPy's calls.
"""

import numpy as np
from numba import njit

# Sums may be reordered, so that they take several points at once. NaN keeps its meaning.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})


@kernel
def mean(values: np.ndarray) -> np.ndarray:
    """Average each window."""
    out = np.empty(values.shape[:2])
    for at in np.ndindex(*out.shape):
        window, total, count = values[at], 0.0, 0
        for point in range(len(window)):
            total += window[point] if window[point] == window[point] else 0.0
            count += window[point] == window[point]
        out[at] = total / count
    return out


@kernel
def mean_product(values: np.ndarray, factors: np.ndarray, lag: int) -> np.ndarray:
    """Average the products of each value with the factor that lies `lag` points before it."""
    out = np.empty(values.shape[:2])
    for at in np.ndindex(*out.shape):
        out[at] = _mean_product(values[at][lag:], factors[at])
    return out


@kernel
def cross_products(values: np.ndarray, lag: int) -> np.ndarray:
    """Give `mean_product` of each channel with each one, as channels × channels × rows."""
    out = np.empty((len(values), len(values), values.shape[1]))
    for first, second, row in np.ndindex(*out.shape):
        out[first, second, row] = _mean_product(values[first, row, lag:], values[second, row])
    return out


@kernel
def _mean_product(values: np.ndarray, factors: np.ndarray) -> float:
    total, count = 0.0, 0
    for point in range(len(values)):
        product = values[point] * factors[point]
        total += product if product == product else 0.0
        count += product == product
    return total / count


def percentiles(values: np.ndarray, shares: tuple[int, ...]) -> np.ndarray:
    """As `np.nanpercentile`, which would loop over the windows in Python."""
    return _interpolated(np.sort(values), np.array(shares))


@njit(cache=True, nogil=True)
def _interpolated(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    out = np.empty((len(shares), *ordered.shape[:2]))
    for channel, row in np.ndindex(*ordered.shape[:2]):
        window = ordered[channel, row]
        last = len(window) - 1
        while last and np.isnan(window[last]):
            last -= 1
        for number, share in enumerate(shares):
            place = last * share / 100
            below, above = window[int(place)], window[int(np.ceil(place))]
            out[number, channel, row] = below + (above - below) * (place - int(place))
    return out
