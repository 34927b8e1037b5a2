"""The LS-SVM's linear system, exact or on landmarks, with cross-validation that needs no refit.

In both, a fold is a slice of the rows. `solve` gives the weights of the `centres` and the bias.
"""

from collections.abc import Sequence

import numpy as np

from cabinbench_plugins.algebra import diagonal, fetch, lapack, times
from cabinbench_plugins.kernels import rbf


class Exact:
    """With A = K + I/C, solves Aα + b = Y under 1ᵀα = 0."""

    def __init__(
        self,
        X: np.ndarray,
        Y: np.ndarray,
        gamma: float,
        C: float,
        device: str,
        dtype: type = np.float64,
    ) -> None:
        self.centres, self.Y = X, Y
        A = rbf(X, X, gamma, dtype, device)
        diagonal(A)[:] = 1 + 1 / C
        self.factor = lapack("potrf", A.T, overwrite_a=True)
        solved = lapack("potrs", self.factor, np.c_[np.ones(len(Y)), Y])
        self.ones, free = solved[:, 0], solved[:, 1:]
        self.bias = free.sum(axis=0) / self.ones.sum()
        self.alpha = free - np.outer(self.ones, self.bias)

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        return self.alpha, self.bias

    def held_out(self, folds: Sequence[slice]) -> np.ndarray:
        """Return each fold's outputs as if it had been left out. This overwrites the factor.

        Those of fold F are Y_F - (P_FF)⁻¹α_F, where P = A⁻¹ - ooᵀ/1ᵀo and o = A⁻¹1.
        """
        inverse = lapack("trtri", self.factor, overwrite_c=True)
        del self.factor
        outputs, share = self.Y.copy(), self.ones / self.ones.sum()
        for fold in folds:
            below = inverse[fold.start :, fold]
            block = fetch(below.T @ below) - np.outer(self.ones[fold], share[fold])
            outputs[fold] -= _solve(block, self.alpha[fold])
        return outputs


class Landmarks:
    """The same objective, with weights on a few landmarks only (Nyström): ridge regression.

    Each fold's normal equations are the total's, less its own part.
    """

    def __init__(
        self,
        X: np.ndarray,
        Y: np.ndarray,
        gamma: float,
        C: float,
        device: str,
        landmarks: np.ndarray,
    ) -> None:
        self.centres, self.Y = X[landmarks], Y
        self.design = rbf(X, X[np.r_[landmarks, 0]], gamma, device=device)
        self.design[:, -1] = 1  # for the bias, which is not penalised
        # Landmarks that nearly coincide would make the equations singular.
        jitter = 1e-10 * (len(X) + 1 / C) * np.eye(len(landmarks))
        self.penalty = np.pad(fetch(self.design[landmarks, :-1]) / C + jitter, (0, 1))

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        gram = fetch(self.design.T @ self.design)
        weights = _solve(gram + self.penalty, times(self.design.T, self.Y))
        return weights[:-1], weights[-1]

    def held_out(self, folds: Sequence[slice]) -> np.ndarray:
        parts = [self.design[fold] for fold in folds]
        grams = [fetch(part.T @ part) for part in parts]
        moments = [times(part.T, self.Y[fold]) for part, fold in zip(parts, folds)]
        gram, moment = sum(grams, self.penalty), sum(moments)
        return np.vstack(
            [times(part, _solve(gram - g, moment - m)) for part, g, m in zip(parts, grams, moments)]
        )


def _solve(positive_definite: np.ndarray, targets: np.ndarray) -> np.ndarray:
    factor = lapack("potrf", positive_definite.T, overwrite_a=True, clean=False)
    return lapack("potrs", factor, targets)
