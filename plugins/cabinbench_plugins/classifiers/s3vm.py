"""The semi-supervised, or transductive, SVM."""

import numpy as np
from pydantic import NonNegativeFloat
from scipy.optimize import minimize
from sklearn.preprocessing import label_binarize

from cabinbench import Context, Float
from cabinbench_plugins.classifiers.semi_supervised import SemiSupervised

# The unlabelled rows' cost rises slowly, or the first guesses would never be overturned.
ANNEALING = np.geomspace(1e-2, 1, 7)
MAX_SWITCHES = 10


class S3vm(SemiSupervised):
    """A semi-supervised SVM: the margin also keeps clear of the unlabelled rows.

    Joachims's transductive SVM (1999) with the squared hinge and multiple switching of Sindhwani
    and Keerthi (2006). Each class keeps its training share of the unlabelled rows, whose total
    cost rises to `unlabelled` times that of the labelled rows.
    """

    unlabelled: NonNegativeFloat = 1.0

    space = {**SemiSupervised.space, "unlabelled": Float(1e-2, 1.0, log=True)}

    def _solve(
        self, rows: np.ndarray, features: np.ndarray, y: np.ndarray, context: Context
    ) -> tuple[np.ndarray, np.ndarray]:
        n, m = len(y), len(rows) - len(y)
        F = np.column_stack([features, np.ones(len(rows))])
        known = label_binarize(y, classes=np.unique(y), neg_label=-1)
        quotas = np.round((known > 0).mean(axis=0) * m)

        def best_guesses(W: np.ndarray) -> np.ndarray:
            """Label each class's quota of the highest-scoring rows positive, as switching would."""
            ranks = (-F[n:] @ W).argsort(axis=0, kind="stable").argsort(axis=0)
            return np.where(ranks < quotas, 1, -1)

        W = _squared_hinge(F[:n], known, np.full(n, self.C), np.zeros((F.shape[1], len(quotas))))
        for share in ANNEALING if m else ():
            costs = self.C * np.repeat([1, share * self.unlabelled * n / m], [n, m])
            for _ in range(MAX_SWITCHES):
                guesses = best_guesses(W)
                W = _squared_hinge(F, np.vstack([known, guesses]), costs, W)
                if np.array_equal(best_guesses(W), guesses):
                    break
        return W[:-1], W[-1]


def _squared_hinge(
    F: np.ndarray, signs: np.ndarray, costs: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Minimise ½|w|² + Σ cost × max(0, 1 - sign × Fw)² per column; the last weight is free."""
    penalised = np.r_[np.ones(len(start) - 1), 0][:, None]
    # Kernel features are nearly uncorrelated, so scaling each one conditions the problem well.
    unit = (1 + 2 * np.einsum("i,ij,ij->j", costs, F, F))[:, None] ** -0.5

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        W = scaled.reshape(start.shape) * unit
        slack = np.maximum(0, 1 - signs * (F @ W))
        gradient = penalised * W - 2 * ((costs[:, None] * slack * signs).T @ F).T
        return (penalised * W**2).sum() / 2 + (costs @ slack**2).sum(), (gradient * unit).ravel()

    found = minimize(loss, (start / unit).ravel(), jac=True, method="L-BFGS-B", tol=1e-7)
    return found.x.reshape(start.shape) * unit
