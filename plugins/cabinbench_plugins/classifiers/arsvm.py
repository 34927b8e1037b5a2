"""The adaptation-regularised SVM."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from scipy import linalg
from sklearn.preprocessing import label_binarize

from cabinbench import Context, Float
from cabinbench_plugins.classifiers.hinge import descend
from cabinbench_plugins.classifiers.semi_supervised import SemiSupervised, winners
from cabinbench_plugins.domains import laplacian, mean_gaps


class Arsvm(SemiSupervised):
    """An SVM whose outputs must also agree across domains, and between neighbours.

    ARSVM (Long, Wang, Ding, Pan and Yu 2014) minimises ½|f|² + C(Σ hinge + fᵀ(λM + μL)f), with
    the discrepancy matrix M and Laplacian L of `manifold_transfer`. A plain SVM gives the first
    pseudo-labels for M, and each of up to `iterations` solutions gives the next.
    """

    lam: NonNegativeFloat = 10.0
    mu: NonNegativeFloat = 0.1
    neighbors: PositiveInt = 10
    iterations: PositiveInt = 5

    space = {
        **SemiSupervised.space,
        "lam": Float(0.1, 100.0, log=True),
        "mu": Float(0.01, 10.0, log=True),
    }

    def _solve(
        self, rows: np.ndarray, features: np.ndarray, y: np.ndarray, context: Context
    ) -> tuple[np.ndarray, np.ndarray]:
        source, target = features[: len(y)].astype(np.float32), features[len(y) :]
        # The features are centred, so L does not pull the intercept towards 0.
        roughness = features.T @ (laplacian(rows, self.neighbors) @ features)
        penalty = np.eye(len(roughness)) + 2 * self.C * self.mu * roughness

        signs = label_binarize(y, classes=np.unique(y), neg_label=-1).T.astype(float, order="C")
        duals = np.zeros_like(signs)

        def fit_machines(F: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights, intercepts = zip(
                *(descend(F, s, float(self.C), d) for s, d in zip(signs, duals))
            )
            return np.column_stack(weights), np.array(intercepts)

        weights, intercepts = fit_machines(source)
        guesses = winners(target @ weights + intercepts)
        # With the whole penalty written as |Rw|², this is a plain SVM on the features FR⁻¹.
        inverse_root = linalg.inv(linalg.cholesky(penalty))
        source = source @ inverse_root.astype(np.float32)
        for _ in range(self.iterations):
            # The gaps add a term of low rank, which shrinks the features along a few axes.
            gaps = inverse_root.T @ (features.T @ mean_gaps(y, len(target), guesses))
            axes, sizes, _ = linalg.svd(gaps.astype(np.float32), full_matrices=False)
            shrink = axes * (1 - (1 + 2 * self.C * self.lam * sizes**2) ** -0.5)
            weights, intercepts = fit_machines(source - source @ shrink @ axes.T)
            weights = inverse_root @ (weights - shrink @ (axes.T @ weights))
            guesses, before = winners(target @ weights + intercepts), guesses
            if np.array_equal(guesses, before):
                break
        return weights, intercepts
