"""The audit's small model: a shallow decision tree on binned columns.

It is plain NumPy, since importing or compiling a library's tree takes longer than a small run.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

MIN_DEPTH, MAX_DEPTH = 5, 8  # between them, a level for each class
MIN_LEAF = 3
# A split must remove this many rows' worth of Gini impurity. Chance removes about one.
MIN_GAIN = 2.0


def binned(values: np.ndarray, bins: int) -> np.ndarray:
    """Each column as codes from 1 to `bins` that hold about equally many rows; NaN becomes 0."""
    codes = np.zeros(values.shape, dtype=np.intp)
    for code, column in zip(codes.T, values.T):
        known = ~np.isnan(column)
        distinct, place, counts = np.unique(column[known], return_inverse=True, return_counts=True)
        if len(distinct) > bins:
            place = ((counts.cumsum() - counts / 2) * bins // known.sum())[place]
        code[known] = place + 1
    return codes


@dataclass(frozen=True, eq=False)
class SmallTree:
    """A level holds its nodes' columns and cuts. The children of node `i` are `2i` and `2i + 1`."""

    levels: list[tuple[np.ndarray, np.ndarray]]
    labels: np.ndarray  # of the leaves
    gains: np.ndarray  # the impurity that each column removed

    @classmethod
    def fit(cls, codes: np.ndarray, y: np.ndarray) -> Self:
        (rows, width), bins, classes = codes.shape, codes.max() + 1, y.max() + 1
        cells = (y[:, None] * width + np.arange(width)) * bins + codes
        node, levels, gains = np.zeros(rows, dtype=np.intp), [], np.zeros(width)
        for depth in range(np.clip(classes, MIN_DEPTH, MAX_DEPTH)):
            used, place = np.unique(node, return_inverse=True)
            size = classes * width * bins
            counts = np.bincount((cells + place[:, None] * size).ravel(), None, len(used) * size)
            left = counts.reshape(len(used), classes, width, bins).cumsum(axis=3)
            whole = left[..., -1:]
            gain = (_purity(left) + _purity(whole - left) - _purity(whole)).reshape(len(used), -1)
            splits = gain.max(axis=1) >= MIN_GAIN
            if not splits.any():
                break
            column, cut = np.zeros(2**depth, dtype=np.intp), np.full(2**depth, np.iinfo(int).max)
            column[used[splits]], cut[used[splits]] = np.divmod(gain[splits].argmax(axis=1), bins)
            np.add.at(gains, column[used[splits]], gain[splits].max(axis=1))
            levels.append((column, cut))
            node = _descend(codes, node, column, cut)
        counts = np.bincount(node * classes + y, None, 2 ** len(levels) * classes)
        # Classes weigh the same, as they do in macro-F1.
        votes = counts.reshape(-1, classes) / np.bincount(y).clip(1)
        return cls(levels, votes.argmax(axis=1), gains)

    def predict(self, codes: np.ndarray) -> np.ndarray:
        node = np.zeros(len(codes), dtype=np.intp)
        for column, cut in self.levels:
            node = _descend(codes, node, column, cut)
        return self.labels[node]


def _purity(counts: np.ndarray) -> np.ndarray:
    """The rows less their Gini impurity, with classes on axis 1; -inf for too few rows."""
    rows = counts.sum(axis=1)
    purity = (counts**2).sum(axis=1) / rows.clip(1)
    return np.where((rows >= MIN_LEAF) | (counts.shape[-1] == 1), purity, -np.inf)


def _descend(
    codes: np.ndarray, node: np.ndarray, column: np.ndarray, cut: np.ndarray
) -> np.ndarray:
    return 2 * node + (codes[np.arange(len(codes)), column[node]] > cut[node])
