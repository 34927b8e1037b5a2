"""The base class of kernel machines that are fitted on labelled and unlabelled rows together."""

from typing import Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from cabinbench import Classifier, Context, Float
from cabinbench_plugins.domains import target_of
from cabinbench_plugins.kernels import Gamma, Nystrom, in_chunks, kernel_gamma, rbf


class SemiSupervised(Classifier):
    """Linear machines on features whose dot products are the RBF kernel, one against the rest.

    The features are exact for up to `rank` rows, and a Nyström map for more.
    """

    C: PositiveFloat = 1.0
    gamma: Gamma = "scale"
    rank: PositiveInt = 1024

    transductive = True
    space = {"C": Float(1e-2, 1e2, log=True), "gamma": Float(1e-4, 1.0, log=True)}

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        X, y = self.check_training(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        rows = np.vstack([X, target_of(X, context).X])
        if len(rows) > self.rank:
            context.report.note(f"a Nyström map of rank {self.rank} approximates the kernel")
        nystrom = Nystrom.fit(rows, kernel_gamma(self.gamma, rows), self.rank, context.seed)
        features = nystrom.transform(rows)
        centre = features.mean(axis=0)
        features -= centre
        weights, intercepts = self._solve(rows, features, codes, context)
        self.anchors_, self.gamma_ = nystrom.landmarks, nystrom.gamma
        self.weights_ = nystrom.projection @ weights
        self.intercepts_ = intercepts - centre @ weights
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """A column per class; with two classes, one value that is positive for the second."""
        X = self.check_rows(X)
        sums = in_chunks(lambda rows: rbf(rows, self.anchors_, self.gamma_) @ self.weights_, X)
        decisions = sums + self.intercepts_
        return decisions[:, 0] if len(self.classes_) == 2 else decisions

    def predict(self, X: np.ndarray) -> np.ndarray:
        codes = winners(self.decision_function(X))
        return self.classes_[codes]

    def _solve(
        self, rows: np.ndarray, features: np.ndarray, y: np.ndarray, context: Context
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a column of weights and an intercept per machine. The labelled rows come first."""
        raise NotImplementedError


def winners(decisions: np.ndarray) -> np.ndarray:
    """Return each row's class number from its decision values."""
    if decisions.ndim == 1 or decisions.shape[1] == 1:
        return (decisions.ravel() > 0).astype(np.intp)
    return decisions.argmax(axis=1)
