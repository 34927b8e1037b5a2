"""The adaptation-regularised SVM."""

import numpy as np
from scipy import linalg
from sklearn.svm import LinearSVC

from cabinbench import Context, Float
from cabinbench_plugins.classifiers.semi_supervised import SemiSupervised, winners
from cabinbench_plugins.sides import laplacian, mean_gaps, require


class Arsvm(SemiSupervised):
    """An SVM whose outputs must also agree across domains, and between neighbours.

    ARSVM (Long, Wang, Ding, Pan and Yu 2014) minimises ½|f|² + C(Σ hinge + fᵀ(λM + μL)f), with
    the discrepancy matrix M and Laplacian L of `manifold_transfer`. A plain SVM gives the first
    pseudo-labels for M, and each of up to `iterations` solutions gives the next.
    """

    lam: float = 10.0
    mu: float = 0.1
    neighbors: int = 10
    iterations: int = 5

    space = {
        **SemiSupervised.space,
        "lam": Float(0.1, 100.0, log=True),
        "mu": Float(0.01, 10.0, log=True),
    }

    def _solve(
        self, rows: np.ndarray, features: np.ndarray, y: np.ndarray, context: Context
    ) -> tuple[np.ndarray, np.ndarray]:
        require(self, positive=("neighbors", "iterations"), non_negative=("lam", "mu"))
        source, target = features[: len(y)], features[len(y) :]
        # The features are centred, so L does not pull the intercept towards 0.
        roughness = features.T @ (laplacian(rows, self.neighbors) @ features)
        fixed = np.eye(len(roughness)) + 2 * self.C * self.mu * roughness

        weights, intercepts = self._hinge(source, y)
        guesses = winners(target @ weights + intercepts)
        for _ in range(self.iterations):
            gaps = features.T @ mean_gaps(y, len(target), guesses)
            # With the whole penalty written as |Rw|², this is a plain SVM on the features FR⁻¹.
            R = linalg.cholesky(fixed + 2 * self.C * self.lam * gaps @ gaps.T)
            weights, intercepts = self._hinge(linalg.solve_triangular(R, source.T, trans="T").T, y)
            weights = linalg.solve_triangular(R, weights)
            guesses, before = winners(target @ weights + intercepts), guesses
            if np.array_equal(guesses, before):
                break
        return weights, intercepts

    def _hinge(self, features: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        svm = LinearSVC(C=self.C, loss="hinge", tol=1e-2, max_iter=100_000, random_state=0)
        svm.fit(features, y)
        return svm.coef_.T, svm.intercept_
