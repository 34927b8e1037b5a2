"""Correlation alignment."""

from typing import Self

import numpy as np
from pydantic import PositiveFloat

from cabinbench import Adapter, Context, Float
from cabinbench_plugins.domains import target_of


class Coral(Adapter):
    """Give the training rows the target's mean and covariance.

    CORAL (Sun, Feng and Saenko 2016) whitens the source and recolours it, with `lam` added to the
    diagonal of both covariances. Test rows pass unchanged. Moving the mean too is our addition;
    the paper takes both sides to be standardised.
    """

    lam: PositiveFloat = 1.0

    space = {"lam": Float(1e-2, 1e1, log=True)}

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        target = target_of(X, context).X
        target = target if len(target) else X
        self.recolour_ = self._covariance_power(X, -0.5) @ self._covariance_power(target, 0.5)
        self.shift_ = target.mean(axis=0) - X.mean(axis=0) @ self.recolour_
        return self

    def fit_transform(
        self, X: np.ndarray, y: np.ndarray, context: Context = Context()
    ) -> np.ndarray:
        self.fit(X, y, context)
        return X @ self.recolour_ + self.shift_

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X

    def _covariance_power(self, X: np.ndarray, power: float) -> np.ndarray:
        centred = X - X.mean(axis=0)
        values, vectors = np.linalg.eigh(centred.T @ centred / max(len(X) - 1, 1))
        return (vectors * (values.clip(0) + self.lam) ** power) @ vectors.T
