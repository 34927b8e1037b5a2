"""Scores from confusion matrices. Leading axes are kept, so one call scores a whole bootstrap."""

from collections.abc import Callable

import numpy as np

from cabinbench.errors import InputError, unknown


def confusion(true: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Counts by true class (rows) and predicted class (columns), from class numbers."""
    cells = np.asarray(true, dtype=np.intp) * n_classes + predicted
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom == 0, 1, bottom)


def _hits(counts: np.ndarray) -> np.ndarray:
    return np.diagonal(counts, axis1=-2, axis2=-1)


def class_recall(counts: np.ndarray) -> np.ndarray:
    return _ratio(_hits(counts), counts.sum(-1))


def class_precision(counts: np.ndarray) -> np.ndarray:
    return _ratio(_hits(counts), counts.sum(-2))


def class_f1(counts: np.ndarray) -> np.ndarray:
    return _ratio(2 * _hits(counts), counts.sum(-1) + counts.sum(-2))


def _f1(counts: np.ndarray, positive: int | None) -> np.ndarray:
    if positive is not None:
        return class_f1(counts)[..., positive]
    support = counts.sum(-1)
    return _ratio((class_f1(counts) * support).sum(-1), support.sum(-1))


def _weighted_kappa(counts: np.ndarray, _: int | None) -> np.ndarray:
    """Cohen's kappa with quadratic weights, for classes that are listed in their order."""
    levels = np.arange(counts.shape[-1])
    cost = (levels[:, None] - levels) ** 2
    true, predicted = counts.sum(-1), counts.sum(-2)
    chance = _ratio(np.einsum("...i,ij,...j", true, cost, predicted), true.sum(-1))
    return 1 - _ratio((counts * cost).sum((-2, -1)), chance)


def _mcc(counts: np.ndarray, _: int | None) -> np.ndarray:
    """Matthews' correlation, as Gorodkin (2004) extended it to several classes."""
    shares = _ratio(counts, counts.sum((-2, -1), keepdims=True))
    true, predicted = shares.sum(-1), shares.sum(-2)
    # A variance as a sum over pairs of classes is exactly 0 where one class has everything.
    others = 1 - np.eye(counts.shape[-1])
    spread = (true @ others * true).sum(-1) * (predicted @ others * predicted).sum(-1)
    return _ratio(_hits(shares).sum(-1) - (true * predicted).sum(-1), np.sqrt(spread))


def level_error(counts: np.ndarray) -> np.ndarray:
    """The mean absolute error in levels, for classes that are listed in their order."""
    levels = np.arange(counts.shape[-1])
    return _ratio((counts * abs(levels[:, None] - levels)).sum((-2, -1)), counts.sum((-2, -1)))


METRICS: dict[str, Callable[[np.ndarray, int | None], np.ndarray]] = {
    "macro_f1": lambda counts, _: class_f1(counts).mean(-1),
    "f1": _f1,
    "accuracy": lambda counts, _: _ratio(_hits(counts).sum(-1), counts.sum((-2, -1))),
    "macro_precision": lambda counts, _: class_precision(counts).mean(-1),
    "macro_recall": lambda counts, _: class_recall(counts).mean(-1),
    "weighted_kappa": _weighted_kappa,
    "mcc": _mcc,
}


def score(metric: str, counts: np.ndarray, positive: int | None = None) -> np.ndarray:
    """A metric of one confusion matrix, or of each in a stack. Higher is better."""
    if metric not in METRICS:
        raise InputError(unknown("metric", metric, METRICS))
    return METRICS[metric](counts, positive)


def log_loss(true: np.ndarray, probabilities: np.ndarray) -> float:
    tiny = np.finfo(probabilities.dtype).eps
    return float(-np.log(probabilities[np.arange(len(true)), true].clip(tiny, 1 - tiny)).mean())
