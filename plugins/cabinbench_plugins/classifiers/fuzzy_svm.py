"""An SVM that trusts typical rows most."""

from typing import Self

import numpy as np
from pydantic import PositiveFloat

from cabinbench import Context
from cabinbench_plugins.classifiers.svm import Svm, row_weights


class FuzzySvm(Svm):
    """An SVM in which a row's weight falls with its distance from the centre of its class.

    The membership of Lin and Wang (2002): 1 - d / (r + δ), where r is the class's largest
    distance, and δ is `delta` × r. The other parameters are those of `svm`.
    """

    delta: PositiveFloat = 0.1

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        context: Context = Context(),
        sample_weight: np.ndarray | None = None,
    ) -> Self:
        rows, y = self.check_training(X, y)
        weights = row_weights(sample_weight, y)
        for label in np.unique(y):
            members = rows[y == label]
            distances = np.linalg.norm(members - members.mean(axis=0), axis=1)
            weights[y == label] *= 1 - distances / ((distances.max() or 1.0) * (1 + self.delta))
        return super().fit(X, y, context, weights)
