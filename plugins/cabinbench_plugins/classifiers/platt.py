"""Class probabilities from the decision values of one machine per pair of classes."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit


def fit_sigmoid(decisions: np.ndarray, first: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Slope and offset such that expit(slope × decision + offset) is P(first) (Platt 1999).

    The slope is never negative: a machine no better than chance must not be turned upside down.
    """
    targets = np.where(first, 1 - 1 / (first.sum() + 2), 1 / ((~first).sum() + 2))
    spread = max(decisions.std(), 1e-9)
    design = np.column_stack([decisions / spread, np.ones(len(decisions))])
    weights = weights / (weights.sum() or 1)

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ line
        gradient = (weights * (expit(logits) - targets)) @ design
        return weights @ (np.logaddexp(0, logits) - targets * logits), gradient

    best = minimize(loss, np.array([1.0, 0.0]), jac=True, bounds=[(0, None), (None, None)])
    return best.x / [spread, 1]


def couple(pairwise: np.ndarray, n_classes: int) -> np.ndarray:
    """The probabilities that agree best with each pair's (Wu, Lin and Weng 2004, method 2).

    `pairwise` has P(i | i or j) for every i < j. With r as that matrix, the result p minimises
    the sum of (r[j, i] p[i] - r[i, j] p[j])², subject to summing to 1.
    """
    i, j = np.triu_indices(n_classes, 1)
    r = np.zeros((len(pairwise), n_classes, n_classes))
    r[:, i, j] = pairwise.clip(1e-7, 1 - 1e-7)
    r[:, j, i] = 1 - r[:, i, j]
    Q = (r**2).sum(axis=1)[:, None] * np.eye(n_classes) - r * r.transpose(0, 2, 1)
    # Adding the square of the constraint leaves the minimum in place and makes Q invertible.
    p = np.linalg.solve(Q + 1, np.ones(n_classes)).clip(0)
    return p / p.sum(axis=1, keepdims=True)
