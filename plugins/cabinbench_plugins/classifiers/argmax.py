from typing import Self

import numpy as np

from cabinbench import Classifier, InputError


class Argmax(Classifier):
    """Picks the class to which the fusion gives the highest probability. It learns nothing.

    X holds a column per class, or several such sets side by side, which are averaged.
    """

    takes = "probabilities"

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X, y = self.check_training(X, y)
        self.classes_ = np.unique(y)
        self._averaged(X)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._averaged(self.check_rows(X))

    def _averaged(self, X: np.ndarray) -> np.ndarray:
        n = len(self.classes_)
        if X.shape[1] % n == 0:
            sets = X.reshape(len(X), X.shape[1] // n, n)
            if (sets >= 0).all() and np.allclose(sets.sum(axis=2), 1, atol=1e-3):
                return sets.mean(axis=1)
        raise InputError(
            f"argmax needs the probabilities of {n} classes, and its {X.shape[1]} columns are not "
            "such: use a fusion that gives them, such as late or stacking"
        )
