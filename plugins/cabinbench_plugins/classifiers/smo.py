"""Solves an RBF SVM on many rows, by SMO within working sets whose kernel rows come from BLAS.

After Wen et al. (2018), with the second-order choice of pairs of Fan, Chen and Lin (2005). The
duals carry their class's sign, so each lies between a `low` and a `high` of which one is 0. A row's
`pull` is its sign less its decision. At the optimum, no dual that can rise is pulled harder than
one that can fall.
"""

import numpy as np
from numba import njit

from cabinbench_plugins.kernels import rbf, rbf_to

WORKING_SET = 256
LEAST_TOLERANCE = 1e-10  # below this, rounding would stop it from ever converging
compiled = njit(cache=True, nogil=True, error_model="numpy")


def solve(
    X: np.ndarray, first: np.ndarray, costs: np.ndarray, gamma: float, tol: float, megabytes: float
) -> tuple[np.ndarray, float]:
    """Return each row's signed dual, and the intercept."""
    low, high = np.where(first, 0, -costs), np.where(first, costs, 0)
    duals, pull = np.zeros(len(X)), np.where(first, 1.0, -1.0)
    tol = max(tol, LEAST_TOLERANCE)
    kernel, rows = KernelRows(X, gamma, megabytes), np.empty(0, np.intp)
    while True:
        up, down = np.where(duals < high, pull, -np.inf), np.where(duals > low, pull, np.inf)
        free = up == down
        if up.max() - down.min() < tol:
            return duals, float(pull[free].mean() if free.any() else (up.max() + down.min()) / 2)
        quarter = min(WORKING_SET // 4, len(X) - 1)
        worst = np.union1d(*(np.argpartition(side, quarter)[:quarter] for side in (-up, down)))
        # Without the newest free rows, the sets would undo each other's work.
        rows = np.r_[worst, rows[free[rows] & ~np.isin(rows, worst)]][:WORKING_SET]
        part, moved = X[rows], duals[rows]
        # Rounded as the kept rows are, or a large move could raise the true objective.
        K = rbf(part, part, gamma, np.float32)
        _descend(K, moved, pull[rows], low[rows], high[rows], tol)
        change, duals[rows] = moved - duals[rows], moved
        kernel.subtract(pull, rows[change != 0], change[change != 0])


class KernelRows:
    """Keeps the newest rows of the kernel matrix, in single precision as libsvm does."""

    def __init__(self, X: np.ndarray, gamma: float, megabytes: float) -> None:
        self.X, self.compute = X, rbf_to(X, gamma, np.float32)
        size = max(WORKING_SET, min(int(megabytes * 2**18 / len(X)), len(X)))
        self.kept = np.empty((size, len(X)), np.float32)
        self.owners, self.places, self.written = np.full(size, -1), np.zeros(len(X), np.intp), 0

    def subtract(self, total: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
        known = self.owners[self.places[rows]] == rows
        _subtract(total, self.kept, self.places[rows[known]], weights[known])
        new = rows[~known]
        places = (self.written + np.arange(len(new))) % len(self.kept)
        self.kept[places], self.owners[places] = self.compute(self.X[new]), new
        self.places[new], self.written = places, self.written + len(new)
        _subtract(total, self.kept, places, weights[~known])


@compiled
def _subtract(total: np.ndarray, K: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
    for row, weight in zip(rows, weights):
        for k in range(len(total)):
            total[k] -= weight * K[row, k]


@compiled
def _descend(
    K: np.ndarray,
    duals: np.ndarray,
    pull: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tol: float,
) -> None:
    """Optimise pairs of `duals` until the gap is a tenth. Other rows would undo further work."""
    n, enough = len(duals), -1.0
    for _ in range(100 * n):
        i, top = 0, -np.inf
        for k in range(n):
            if duals[k] < high[k] and pull[k] > top:
                i, top = k, pull[k]
        j, gain, gap = 0, 0.0, 0.0
        for k in range(n):
            rise = top - pull[k] if duals[k] > low[k] else 0.0
            gap = max(gap, rise)
            pair_gain = rise * abs(rise) / max(2 - 2 * K[i, k], 1e-12)
            if pair_gain > gain:
                j, gain = k, pair_gain
        if enough < 0:
            enough = max(gap / 10, tol / 2)
        if gap < enough:
            return
        rooms = high[i] - duals[i], duals[j] - low[j]
        move = min((top - pull[j]) / max(2 - 2 * K[i, j], 1e-12), *rooms)
        # Landing on a bound exactly keeps a rounding error from passing for a free dual.
        duals[i] = high[i] if move == rooms[0] else duals[i] + move
        duals[j] = low[j] if move == rooms[1] else duals[j] - move
        for k in range(n):
            pull[k] -= move * (K[i, k] - K[j, k])
