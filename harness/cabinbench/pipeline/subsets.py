"""Cross-validated scores of column subsets, for wrapper selectors.

Any classifier can be refitted on each subset. One that knows a faster way offers it with

    def subset_predictor(self, X, y, splits, context) -> SubsetPredictor

which is called once, on an unfitted copy, with X, y and context as `fit` would get them. Each row
is in the validation part of one of the `splits`, and in the training part of all the others.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from cabinbench.contracts.context import Context
from cabinbench.errors import InputError, PluginError
from cabinbench.pipeline.model import Model
from cabinbench.store.metrics import confusion, score

Subset = tuple[int, ...]  # column numbers, in rising order
Splits = list[tuple[np.ndarray, np.ndarray]]


class SubsetPredictor(Protocol):
    """Held-out predictions from some of the columns.

    It may also have `importances(subset)`, giving a value for each column of the subset.
    """

    # Whether a rougher answer can be had for less, as from a part of an ensemble.
    can_hurry: bool

    def predict(self, subsets: Sequence[Subset], effort: float) -> Iterable[np.ndarray]:
        """For each subset, every row's class, from the model that did not train on that row.

        `effort` is the share of the full work to spend. It is 1 unless `can_hurry`.
        """


class SubsetScorer:
    """Scores subsets of columns by the mean of `metric` over inner folds, and each only once."""

    def __init__(
        self,
        estimator: Any,
        X: np.ndarray,
        y: np.ndarray,
        context: Context = Context(),
        metric: str = "macro_f1",
        folds: int = 5,
    ) -> None:
        if folds < 2:
            raise InputError(f"scoring subsets needs at least 2 folds, not {folds}")
        score(metric, np.eye(2))  # an unknown metric fails before any work
        self.y, self.metric, self.positive = y, metric, context.positive
        self.n_classes = len(context.classes) or int(y.max()) + 1
        self.splits = context.splits(y, folds)
        self.known: dict[tuple[Subset, float], float] = {}

        model = Model(estimator)
        self.predictor: SubsetPredictor
        if hasattr(model.estimator, "subset_predictor") and np.ptp(y) > 0:
            given = model.prepare(y, context.take(np.arange(len(y))))
            self.predictor = model.hosted_.fit(X, *given, "subset_predictor", self.splits)
            self.labels = np.unique(y)
        else:
            self.predictor = _Refits(model.estimator, X, y, self.splits, context)
            self.labels = np.arange(self.n_classes)

    @property
    def can_hurry(self) -> bool:
        return self.predictor.can_hurry

    def scores(self, subsets: Sequence[Subset], effort: float = 1.0) -> np.ndarray:
        """The score of each subset. It compares only with others of the same `effort`."""
        effort = effort if self.can_hurry else 1.0
        if new := [s for s in dict.fromkeys(subsets) if (s, effort) not in self.known]:
            for subset, predicted in zip(new, self.predictor.predict(new, effort), strict=True):
                self.known[subset, effort] = self._score(predicted)
        return np.array([self.known[subset, effort] for subset in subsets])

    def importances(self, subset: Subset) -> np.ndarray:
        """The classifier's own measure for each column, else the score lost without that column."""
        if own := getattr(self.predictor, "importances", None):
            return own(subset)
        if len(subset) == 1:
            return self.scores([subset]) - self._score(np.zeros_like(self.y))
        rests = [subset[:i] + subset[i + 1 :] for i in range(len(subset))]
        return self.scores([subset]) - self.scores(rests)

    def _score(self, predicted: np.ndarray) -> float:
        if predicted.shape != self.y.shape:
            raise PluginError(f"{type(self.predictor).__name__} must predict one class per row")
        labels = self.labels[predicted]
        counts = [confusion(self.y[rows], labels[rows], self.n_classes) for _, rows in self.splits]
        return float(score(self.metric, np.stack(counts), self.positive).mean())


@dataclass(eq=False)
class _Refits:
    """Predicts from subsets with any classifier, by fitting it for each subset and split."""

    estimator: Any
    X: np.ndarray
    y: np.ndarray
    splits: Splits
    context: Context
    can_hurry: bool = False

    def predict(self, subsets: Sequence[Subset], effort: float) -> Iterator[np.ndarray]:
        for subset in subsets:
            X, predicted = self.X[:, subset], np.empty_like(self.y)
            for train, held in self.splits:
                model = Model(self.estimator).fit(X[train], self.y[train], self.context.take(train))
                predicted[held] = model.predict(X[held], self.context.take(held))
            yield predicted
