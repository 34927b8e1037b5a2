from typing import Self

import numpy as np
from pydantic import PositiveFloat
from scipy.special import ndtri

from cabinbench import Classifier, Float
from cabinbench_plugins.classifiers.lda import Lda

KNOTS = 33


class Additive(Classifier):
    """LDA on three terms of each column: its normal score, that score's size, and its absence.

    The normal score is the training rank, mapped to a normal quantile. So no unit or outlier
    matters, a class may lie at both ends of a column, and a missing value counts as evidence.
    """

    ridge: PositiveFloat = 1.0

    space = {"ridge": Float(1e-3, 1e2, log=True)}
    accepts_missing = True

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X, y = self.check_training(X, y)
        counts = (~np.isnan(X)).sum(axis=0)
        places = (np.arange(KNOTS)[:, None] + 0.5) / KNOTS * counts
        self.knots_ = np.take_along_axis(np.sort(X, axis=0), places.astype(int), axis=0)
        self.gappy_ = np.flatnonzero(counts < len(X))
        self.lda_ = Lda(ridge=self.ridge).fit(self._terms(X), y)
        self.classes_ = self.lda_.classes_
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        X = self.check_rows(X)
        return self.lda_.predict_proba(self._terms(X))

    def _terms(self, X: np.ndarray) -> np.ndarray:
        # Knots below less knots above: a tie, like a missing value, counts for neither.
        balance = np.zeros(X.shape, dtype=np.int8)
        for knot in self.knots_:
            balance += (knot < X).view(np.int8) - (knot > X).view(np.int8)
        normal = ndtri((np.arange(2 * KNOTS + 1) + 1) / (2 * KNOTS + 2))
        scores = normal[balance + KNOTS]
        return np.hstack([scores, np.abs(scores), np.isnan(X[:, self.gappy_])])
