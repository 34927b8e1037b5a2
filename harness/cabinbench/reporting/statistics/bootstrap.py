"""An interval for each score, by drawing whole units (subjects) with replacement.

With few units the plain bootstrap's intervals are too narrow, so they are widened
to Student's t, on the effective number of units.
"""

from math import expm1, sqrt
from statistics import NormalDist

import numpy as np

DRAWS = 2000
LEVEL = 0.95
ROUNDING = 1e-6  # of draws, which are single precision
FEWEST = 5  # with fewer units there are no intervals
ENOUGH = 30  # with fewer, the table warns


class Bootstrap:
    """One seeded set of draws, shared by all rows of a table."""

    def __init__(self, sizes: np.ndarray, seed: int = 0) -> None:
        """`sizes` is each unit's number of samples."""
        n = len(sizes)
        self.effective = float(sizes.sum() ** 2 / (sizes**2).sum())  # Kish's
        self.usable = n >= FEWEST and self.effective >= 3
        drawn = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), DRAWS)
        self._weights = np.ascontiguousarray(drawn.T, dtype=np.float32)

    def resample(self, counts: np.ndarray) -> np.ndarray:
        """Sum the confusion matrices of each draw's units. The axis of units becomes the draws."""
        seeds, units, k, _ = counts.shape
        by_cell = counts.reshape(seeds, units, k * k).transpose(0, 2, 1).astype(np.float32)
        # Draws lie next to each other in memory, which makes sums over classes fast.
        return np.moveaxis((by_cell @ self._weights).reshape(seeds, k, k, DRAWS), -1, 1)

    @property
    def weights(self) -> np.ndarray:
        """How often each unit is drawn: units × draws."""
        return self._weights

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

    def _widened(self, z: float) -> float:
        """Student's quantile at the level of the normal quantile z, in bootstrap standard errors.

        The closed form is within 1% from 4 degrees of freedom on, and saves importing SciPy.
        """
        df = self.effective - 1
        return sqrt((df + 1) * expm1(z**2 * (df - 1.5) / (df - 1) ** 2))
