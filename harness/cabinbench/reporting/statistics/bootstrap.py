"""Intervals and simultaneous tests, by drawing whole units (subjects) with replacement.

The plain bootstrap takes the spread of a few units for the truth, and so is too sure of itself.
Both its uses here are widened to Student's t, on the effective number of units.
"""

from math import expm1, sqrt
from statistics import NormalDist

import numpy as np

DRAWS = 2000
LEVEL = 0.95
# In simulation max-T errs up to two points more often than its level says, so this gives 5%.
TEST_LEVEL = 0.97
ROUNDING = 1e-6  # of draws, which are single precision
FEWEST = 5  # with fewer units there are no intervals
ENOUGH = 30  # with fewer, the table warns


class Bootstrap:
    """One set of draws for all rows of a table, so that their differences are paired."""

    def __init__(self, sizes: np.ndarray, seed: int = 0) -> None:
        """`sizes` is each unit's number of samples."""
        n = len(sizes)
        self.effective = float(sizes.sum() ** 2 / (sizes**2).sum())  # Kish's
        self.usable = n >= FEWEST and self.effective >= 3
        drawn = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), DRAWS)
        self._weights = np.ascontiguousarray(drawn.T, dtype=np.float32)

    def resample(self, counts: np.ndarray) -> np.ndarray:
        """From counts by seed, unit and two classes to counts by seed, draw and two classes."""
        seeds, units, k, _ = counts.shape
        by_cell = counts.reshape(seeds, units, k * k).transpose(0, 2, 1).astype(np.float32)
        # Draws lie next to each other in memory, which makes sums over classes fast.
        return np.moveaxis((by_cell @ self._weights).reshape(seeds, k, k, DRAWS), -1, 1)

    def interval(self, estimate: float, draws: np.ndarray) -> tuple[float, float]:
        """The bias-corrected percentile interval.

        Where each subject has one label, draws are less balanced than the data, and score lower.
        """
        normal, ordered = NormalDist(), np.sort(draws)
        below = ordered.searchsorted([estimate - ROUNDING, estimate + ROUNDING]).mean()
        bias = normal.inv_cdf((below + 0.5) / (DRAWS + 1))
        reach = self._widened(normal.inv_cdf((1 + LEVEL) / 2))
        levels = (normal.cdf(2 * bias + z) for z in (-reach, reach))
        low, high = (round(float(ordered[round(level * (DRAWS - 1))]), 6) for level in levels)
        return min(low, estimate), max(high, estimate)

    def tied(self, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Which rows cannot be told from the best, by max-T. `draws` is rows by draws.

        The leader was picked on these same data, so the threshold is that of the largest
        standardised difference among all pairs, not just among the leader's.
        """
        centred = draws - draws.mean(1, keepdims=True, dtype=np.float64)
        covariance = centred @ centred.T / DRAWS
        variance = covariance.diagonal()
        error = np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 1e-12))
        largest = _largest_t(centred.astype(np.float32), error.astype(np.float32))
        threshold = self._widened(float(np.quantile(largest, TEST_LEVEL)))
        leader = scores.argmax()
        return scores[leader] - scores <= threshold * error[leader]

    def _widened(self, z: float) -> float:
        """Student's quantile at the level of the normal quantile z, in bootstrap standard errors.

        The closed form is within 1% from 4 degrees of freedom on, and saves importing SciPy.
        """
        df = self.effective - 1
        return sqrt((df + 1) * expm1(z**2 * (df - 1.5) / (df - 1) ** 2))


def _largest_t(centred: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Each draw's largest |row i - row j| / error[i, j]."""
    largest = np.zeros(DRAWS, dtype=np.float32)
    for i in range(1, len(centred)):
        t = centred[:i] - centred[i]
        np.abs(t, out=t)
        t /= error[i, :i, None]
        np.maximum(largest, t.max(0), out=largest)
    return largest
