"""A single-file plugin whose state holds a helper class of its own."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

import cabinbench as cb


@dataclass
class Centres:
    points: np.ndarray


class Nearest(cb.Classifier):
    sharpness: float = 1.0

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.centres_ = Centres(np.array([X[y == code].mean(axis=0) for code in self.classes_]))
        return self

    def predict_proba(self, X):
        distances = np.linalg.norm(X[:, None] - self.centres_.points, axis=2)
        return softmax(-self.sharpness * distances, axis=1)


@cb.hookimpl
def register_classifiers(register):
    register("nearest", Nearest)
