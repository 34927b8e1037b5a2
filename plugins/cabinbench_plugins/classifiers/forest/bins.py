"""Cutting columns into bins. With 64 bins, any set of bins fits in one machine word."""

import numpy as np

N_BINS = 64  # bin 0 holds the missing values


def find_edges(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the inner edges of each column's bins, padded with infinity.

    They are quantiles, with half of the weight shared equally between the classes: plain
    quantiles would lump a rare class into one bin with its neighbours.
    """
    sizes = np.bincount(y)
    weights = 1 / len(y) + 1 / (sizes[y] * np.count_nonzero(sizes))
    edges = np.full((X.shape[1], N_BINS - 2), np.inf)
    for padded, column in zip(edges, np.ascontiguousarray(X.T)):
        present = np.isfinite(column)
        values, which = np.unique(column[present], return_inverse=True)
        classes = np.bincount(which, y[present]) / np.bincount(which)
        cuts = _snap(_cuts(np.bincount(which, weights[present]), N_BINS - 1), classes)
        padded[: len(cuts)] = values[cuts] / 2 + values[cuts + 1] / 2
    return edges


def _cuts(mass: np.ndarray, bins: int) -> np.ndarray:
    """Return the positions, among a column's sorted distinct values, after which a bin ends."""
    if len(mass) <= bins:
        return np.arange(len(mass) - 1)
    # A frequent value fills one bin, however frequent, and leaves the rest to the other values.
    heaviest = np.r_[0, np.sort(mass)[:-bins:-1]].cumsum()
    full_bin = ((mass.sum() - heaviest) / (bins - np.arange(bins))).min()
    mass = np.minimum(mass, full_bin)
    middles = mass.cumsum() - mass / 2
    return np.flatnonzero(np.diff(middles // full_bin))[: bins - 1]


def _snap(cuts: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Where the class changes just once within a bin, move the bin's nearer cut there."""
    changes = np.flatnonzero(np.diff(classes))
    bounds = np.r_[-1, cuts, len(classes) - 1]
    first, last = changes.searchsorted(bounds[:-1], "right"), changes.searchsorted(bounds[1:])
    snapped = bounds.copy()
    for lone in np.flatnonzero(last - first == 1):
        change = changes[first[lone]]
        snapped[lone + (change > (bounds[lone] + bounds[lone + 1]) / 2)] = change
    return snapped[1:-1]


def encode(X: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return each value's bin, with one row for each column of X."""
    codes = np.empty(X.shape[::-1], dtype=np.uint8)
    for coded, column, inner in zip(codes, X.T, edges, strict=True):
        coded[:] = inner.searchsorted(column)
    codes += 1
    codes[np.isnan(X).T] = 0
    return codes
