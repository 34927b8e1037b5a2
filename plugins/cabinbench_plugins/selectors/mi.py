from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np
from numba import njit
from pydantic import PositiveInt
from scipy.special import digamma

from cabinbench import Context, Int, Selector


class MutualInformation(Selector):
    """Keeps the `k` columns that share most information with the label.

    The estimate is the nearest-neighbour one of Ross (2014), as in scikit-learn's
    `mutual_info_classif`. A column is scored on the rows where it has a value.
    """

    k: PositiveInt = 20
    n_neighbors: PositiveInt = 3

    space = {"k": Int(4, 128, log=True)}
    accepts_missing = True

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        X, y = self.check_training(X, y)
        self.scores_ = mutual_information(X, y, self.n_neighbors, context.seed, context.threads)
        self.ranking_ = np.argsort(-self.scores_, kind="stable")
        self.support_ = np.isin(np.arange(X.shape[1]), self.ranking_[: self.k])
        names = [context.columns[i] if context.columns else str(i) for i in self.ranking_]
        context.report.ranking("Mutual information (nats)", names, self.scores_[self.ranking_])
        return self


def mutual_information(
    X: np.ndarray, y: np.ndarray, n_neighbors: int = 3, seed: int = 0, threads: int = 1
) -> np.ndarray:
    """Each column's information about y, in nats. A constant or empty column has none."""
    codes = np.unique(y, return_inverse=True)[1]
    noise = np.random.RandomState(seed).standard_normal(X.shape)
    psi = digamma(np.arange(len(X) + 1))

    def score(column: int) -> float:
        x = np.ascontiguousarray(X[:, column], dtype=float)
        present = ~np.isnan(x)
        # The only member of a class has no neighbour.
        rows = np.flatnonzero(present & (np.bincount(codes, present)[codes] > 1))
        x = x[rows]
        if not len(x) or x.min() == x.max():
            return 0.0
        x /= x.std()
        x += 1e-10 * max(1, np.abs(x).mean()) * noise[rows, column]  # breaks ties
        order = np.argsort(x)
        return max(0.0, _estimate(x[order], codes[rows[order]], n_neighbors, psi))

    with ThreadPoolExecutor(threads) as pool:
        return np.array(list(pool.map(score, range(X.shape[1]))))


@njit(cache=True, nogil=True)
def _estimate(x: np.ndarray, y: np.ndarray, n_neighbors: int, psi: np.ndarray) -> float:
    """ψ(n) + mean(ψ(k) - ψ(class size) - ψ(m)) over the points of a sorted x.

    m counts the points of any class that are nearer than the k-th neighbour of the same class.
    On a line, both are found by looking left and right.
    """
    n, total = len(x), 0.0
    for label in range(y.max() + 1):
        members = np.flatnonzero(y == label)
        own, size = x[members], len(members)
        k = min(n_neighbors, size - 1)
        for i in range(size):
            radius = np.inf
            for start in range(max(0, i - k), min(i + 1, size - k)):
                radius = min(radius, max(own[i] - own[start], own[start + k] - own[i]))
            low = high = members[i]
            while low > 0 and own[i] - x[low - 1] < radius:
                low -= 1
            while high < n - 1 and x[high + 1] - own[i] < radius:
                high += 1
            total += psi[k] - psi[size] - psi[high - low + 1]
    return psi[n] + total / n
