"""Moving a classifier's decisions onto the target's own clusters."""

from typing import Any, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.special import softmax
from sklearn.preprocessing import normalize

from cabinbench import Classifier, Context, Model
from cabinbench_plugins.domains import target_of


class ClusterRefine(Classifier):
    """Spherical k-means on the target, started from another classifier's labels.

    It helps where the target's classes form clusters of like size. It hurts where one class is
    rare, or where something else, such as the speaker, forms the clusters. Put `per_domain` before
    it. Probabilities are a softmax of the cosines to the centres over `temperature`, and are not
    calibrated.
    """

    estimator: Any = "logistic"
    iterations: PositiveInt = 100
    temperature: PositiveFloat = 0.1

    nested = {"estimator": "classifier"}
    transductive = True

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        X, y = self.check_training(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        target = target_of(X, context).X
        target = target if len(target) else X
        self.origin_ = target.mean(axis=0)
        directions = normalize(target - self.origin_)
        one_hot = np.eye(len(self.classes_))
        # A class that wins no target row keeps its direction in the source.
        self.centres_ = normalize(one_hot[codes].T @ normalize(X - X.mean(axis=0)))

        model = Model(self.estimator).fit(X, codes, context.take(np.arange(len(y))))
        labels = model.predict(target)
        for _ in range(self.iterations):
            won = np.unique(labels)
            self.centres_[won] = normalize(one_hot[labels].T @ directions)[won]
            labels, before = (directions @ self.centres_.T).argmax(axis=1), labels
            if np.array_equal(labels, before):
                break
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        X = self.check_rows(X)
        return softmax(normalize(X - self.origin_) @ self.centres_.T / self.temperature, axis=1)
