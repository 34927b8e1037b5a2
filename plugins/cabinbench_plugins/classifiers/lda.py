from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax
from sklearn.utils import gen_batches

from cabinbench import Classifier, Float


class Lda(Classifier):
    """Linear discriminant analysis with a ridge: one solve, also for more columns than rows.

    Columns are z-scored and cut off at `clip`, so that a sensor's outliers do not steer it. The
    classes share their covariance, with `ridge` added to its diagonal.
    """

    ridge: PositiveFloat = 1.0
    clip: PositiveFloat | None = 4.0
    priors: Literal["equal", "training"] = "equal"

    space = {"ridge": Float(1e-3, 1e2, log=True)}

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X, y = self.check_training(X, y)
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.centre_ = X.mean(axis=0)
        Z = X - self.centre_
        spread = np.sqrt(np.einsum("rc,rc->c", Z, Z) / len(Z))
        self.spread_ = np.where(spread > 1e-12 * np.abs(self.centre_), spread, np.inf)
        Z = self._scaled(Z)
        means = np.eye(len(counts))[codes].T @ Z / counts[:, None]
        for rows in gen_batches(len(Z), 256):  # which need no second matrix of this size
            Z[rows] -= means[codes[rows]]
        self.weights_ = len(Z) * _ridge_solve(Z, len(Z) * self.ridge, means.T)
        self.offsets_ = -(means.T * self.weights_).sum(axis=0) / 2
        if self.priors == "training":
            self.offsets_ += np.log(counts)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        X = self.check_rows(X)
        return softmax(self._scaled(X - self.centre_) @ self.weights_ + self.offsets_, axis=1)

    def _scaled(self, Z: np.ndarray) -> np.ndarray:
        """Turn centred rows into clipped z-scores, in place."""
        Z /= self.spread_
        return Z if self.clip is None else Z.clip(-self.clip, self.clip, out=Z)


def _ridge_solve(R: np.ndarray, ridge: float, B: np.ndarray) -> np.ndarray:
    """(RᵀR + ridge I)⁻¹ B; by Woodbury's identity where R is wider than tall."""
    wide = R.shape[1] > R.shape[0]
    gram = R @ R.T if wide else R.T @ R
    gram[np.diag_indices_from(gram)] += ridge
    solved = cho_solve(cho_factor(gram.T, overwrite_a=True), R @ B if wide else B)
    return (B - R.T @ solved) / ridge if wide else solved
