"""Paired tests and intervals for differences between rows, by flipping the signs of subjects.

A row's score is split into one contribution for each unit (a subject, where there are ids). If
two rows are equally good, each unit's difference is as likely to have the other sign. Flipping
signs at random therefore shows how large a difference chance makes, and no level needs tuning.
"""

import numpy as np

from cabinbench.store.metrics import score

FLIPS = 1999  # with the data as they are, 2,000
ALPHA = 0.05
FEWEST = 6  # five units that all agree still have p = 1/16
ROUNDING = 1e-5


class PairedTest:
    """One set of random sign flips, shared by all rows of a table."""

    def __init__(self, sizes: np.ndarray, seed: int = 0) -> None:
        """`sizes` is each unit's number of samples."""
        self.shares = sizes / sizes.sum()
        self.usable = bool(len(sizes) >= FEWEST and 1 / (self.shares**2).sum() >= 3)
        signs = np.random.default_rng(seed).choice([-1, 1], (len(sizes), FLIPS))
        self._signs = signs.astype(np.float32)

    def contributions(self, counts: np.ndarray) -> np.ndarray:
        """Split macro-F1 into a part for each unit: its share, plus its jackknife influence.

        `counts` is by seed, unit, true class and predicted class. The parts sum to the score.
        """
        pooled = counts.sum(1, keepdims=True)
        whole = score("macro_f1", pooled).mean()
        influence = (whole - score("macro_f1", pooled - counts).mean(0)) * (1 - self.shares)
        return influence + (whole - influence.sum()) * self.shares

    def p_value(self, differences: np.ndarray) -> float:
        """Two-sided, for the difference of two rows' contributions."""
        as_large = abs(differences @ self._signs) >= abs(differences.sum()) - 1e-12
        return (int(as_large.sum()) + 1) / (FLIPS + 1)

    def interval(self, differences: np.ndarray) -> tuple[float, float]:
        """The 95% interval: every true difference that `p_value` would not reject.

        A flip is as extreme as the data for the differences that lie between the mean of the
        flipped units and the mean of the others.
        """
        halves = np.stack([self._signs > 0, self._signs < 0])
        with np.errstate(invalid="ignore"):
            means = (differences @ halves) / (self.shares @ halves)
        lows = np.sort(np.nan_to_num(means.min(0), nan=-1))  # NaN: no unit, or each, is flipped
        highs = np.sort(np.nan_to_num(means.max(0), nan=1))[::-1]
        outside = round(ALPHA * (FLIPS + 1)) - 1
        return round(float(lows[outside]), 6), round(float(highs[outside]), 6)

    def tied(self, contributions: np.ndarray) -> np.ndarray:
        """Which rows cannot be told from the best, by step-down max-T. One row for each line.

        The leader was picked on these same data, so the threshold is that of the largest
        standardised difference among all pairs. Rows that pass it are set aside, and the
        threshold is found again among the rest, as for a model confidence set (Hansen, Lunde and
        Nason, 2011).
        """
        scores, products = contributions.sum(1), contributions @ contributions.T
        squares = products.diagonal()
        # Flipping signs does not change this norm, so every flip is standardised exactly.
        norms = np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 1e-12))
        leader = scores.argmax()
        behind = (scores[leader] - scores) / norms[leader]
        flipped = (contributions - contributions[leader]).astype(np.float32) @ self._signs
        tied = np.ones(len(scores), dtype=bool)
        while True:
            largest = _largest_t(flipped[tied], norms[np.ix_(tied, tied)].astype(np.float32))
            threshold = np.sort(largest)[-round(ALPHA * (FLIPS + 1))]
            if not (worse := tied & (behind > threshold + ROUNDING)).any():
                return tied
            tied &= ~worse


def _largest_t(flipped: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Each flip's largest |row i - row j| / norms[i, j]."""
    largest = np.zeros(FLIPS, dtype=np.float32)
    for i in range(1, len(flipped)):
        t = flipped[:i] - flipped[i]
        np.abs(t, out=t)
        t /= norms[i, :i, None]
        np.maximum(largest, t.max(0), out=largest)
    return largest
