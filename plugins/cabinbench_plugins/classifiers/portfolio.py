"""A weighed product of classifiers, for few subjects and for classes of unequal size."""

import fnmatch
from itertools import product

import numpy as np
from pydantic import NonNegativeFloat
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from cabinbench import Blocks, Context
from cabinbench_plugins.classifiers.ensemble import WeighedProduct

MOVES = 0.8 / 2 ** np.arange(7)  # of a class's log probability


class Portfolio(WeighedProduct):
    """Classifiers weighed together on held-out subjects, with class priors set for macro-F1.

    The candidates are given as to `ensemble`. Their exponents minimise the out-of-fold log loss
    under a ridge of `shrinkage` over the number of subjects, so with few subjects the weight is
    spread over members that do about equally well. Each class's probability is then scaled for the
    best expected macro-F1 out of fold, which favours a class that is rare or hard to tell.
    Blocks whose names fit a pattern in `apart` go to the `per_block` candidates alone.
    """

    shrinkage: NonNegativeFloat = 1.0
    apart: tuple[str, ...] = ()

    def pooled_columns(self, blocks: Blocks) -> np.ndarray:
        alone = [name for pattern in self.apart for name in fnmatch.filter(blocks.blocks, pattern)]
        return np.flatnonzero(~np.isin(blocks.blocks, list(set(alone))))

    def weigh(
        self,
        members: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        names: list[str],
        context: Context,
    ) -> np.ndarray:
        groups = len(np.unique(context.groupings[0])) if context.groupings else len(y)
        exponents, offsets = fit_exponents(members, y, weights, self.shrinkage / groups)
        # Half a sample more, for a class that none of these rows has.
        counts = np.bincount(y, minlength=len(offsets)) + 0.5
        tilt = np.log(counts / (np.bincount(y, weights, len(offsets)) + 0.5))
        offsets = offsets + tilt  # which undoes the weights, for the true probabilities
        self.offsets_ = offsets + best_shifts(np.tensordot(exponents, members, 1).T + offsets)
        context.report.ranking("Share of the weight", names, exponents / (exponents.sum() or 1))
        return exponents

    def predict_proba(self, X: Blocks | np.ndarray) -> np.ndarray:
        tilted = super().predict_proba(X) * softmax(self.offsets_)
        return tilted / tilted.sum(axis=1, keepdims=True)


def fit_exponents(
    members: np.ndarray, y: np.ndarray, weights: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the members' exponents, from 0 up, and the classes' offsets with the least loss."""
    count, classes, _ = members.shape
    truth, shares = np.eye(classes)[y].T, weights / weights.sum()
    # A class that these rows lack says nothing of its offset, which stays 0.
    bounds = [(0, None)] * count + [(None, None) if seen else (0, 0) for seen in truth.any(axis=1)]

    def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        exponents, offsets = unknowns[:count], unknowns[count:]
        logs = log_softmax(np.tensordot(exponents, members, 1) + offsets[:, None], axis=0)
        errors = (np.exp(logs) - truth) * shares
        gradient = np.r_[np.tensordot(members, errors, 2), errors.sum(axis=1)] + ridge * unknowns
        return ridge / 2 * unknowns @ unknowns - (logs * truth).sum(axis=0) @ shares, gradient

    start = np.r_[np.full(count, 1 / count), np.zeros(classes)]
    found = minimize(loss, start, jac=True, bounds=bounds).x
    return found[:count], found[count:]


def best_shifts(logs: np.ndarray) -> np.ndarray:
    """Return what to add to each class's log probability for the best macro-F1 on these rows.

    A shift is scored by the confusions that the probabilities lead one to expect. A count of the
    real ones is too noisy where a class is rare.
    """
    chances, classes = softmax(logs, axis=1), logs.shape[1]
    sizes, rows = chances.sum(axis=0), np.arange(len(logs))

    def expected_f1(shifts: np.ndarray) -> float:
        picked = (logs + shifts).argmax(axis=1)
        hits = np.bincount(picked, chances[rows, picked], classes)
        return float((2 * hits / (sizes + np.bincount(picked, minlength=classes))).mean())

    # From half way to equal priors, one class at a time and in ever finer moves.
    shifts = np.log(sizes.mean() / sizes) / 2
    for size, direction in product(MOVES, np.eye(classes)):
        shifts = max((shifts + n * size * direction for n in (0, -1, 1, -2, 2)), key=expected_f1)
    return shifts
