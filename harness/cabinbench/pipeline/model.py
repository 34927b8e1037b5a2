"""Any classifier behind one interface, for the last stage and for sub-estimators alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from cabinbench.contracts.context import Context, Unlabelled
from cabinbench.errors import InputError, PluginError, unknown
from cabinbench.pipeline.hosting import Hosted
from cabinbench.registry.resolver import make


class Model:
    """Runs a classifier (an instance, or text such as `svm[C=10]`) as the harness would.

    It is seeded, given the context, and its gaps are filled. `y` holds class numbers, and the
    probabilities have a column for every class of the dataset, also those that training lacked.
    A classifier without probabilities gives 1 to its prediction.
    """

    waiting_: tuple[Any, np.ndarray, Context] | None

    def __init__(self, estimator: Any) -> None:
        self.estimator = make("classifier", estimator)

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def fit(self, X: Any, y: np.ndarray, context: Context = Context()) -> Self:
        """Fit a fresh copy of the classifier."""
        codes, context = self.prepare(y, context)
        if len(self.seen_) == 1:
            return self
        if self.hosted_.transductive and context.target is None:
            # Inside another component, the target is whichever rows are asked about.
            self.waiting_ = X, codes, context
        else:
            self.hosted_.fit(X, codes, context)
        return self

    def prepare(self, y: np.ndarray, context: Context) -> tuple[np.ndarray, Context]:
        """Make a fresh copy, and give the labels and context in terms of the classes that occur."""
        self.seen_, codes = np.unique(y, return_inverse=True)
        self.n_classes_ = len(context.classes) or int(self.seen_[-1]) + 1
        self.budget_ = {"seed": context.seed, "threads": context.threads, "device": context.device}
        self.hosted_ = Hosted(self.estimator, context)
        self.waiting_ = None
        seen = self.seen_.tolist()
        self._number_class_weights(list(context.classes), seen)
        return codes, replace(
            context,
            classes=tuple(context.classes[code] for code in seen) if context.classes else (),
            positive=seen.index(context.positive) if context.positive in seen else None,
        )

    def predict_proba(self, X: Any, context: Context | None = None) -> np.ndarray:
        """Each row's probability of each of the dataset's classes."""
        rows = len(next(iter(X.values())) if isinstance(X, Mapping) else X)
        probabilities = np.zeros((rows, self.n_classes_))
        context = context or Context(**self.budget_)  # type: ignore[arg-type]
        probabilities[:, self.seen_] = self._ask(X, rows, context) if len(self.seen_) > 1 else 1
        return probabilities

    def predict(self, X: Any, context: Context | None = None) -> np.ndarray:
        return self.predict_proba(X, context).argmax(axis=1)

    def _ask(self, X: Any, rows: int, context: Context) -> np.ndarray:
        if self.waiting_:
            known, y, training = self.waiting_
            target = Unlabelled(X, context.subjects, context.domains)
            self.hosted_.fit(known, y, replace(training, target=target))
        name, classes = type(self.estimator).__name__, len(self.seen_)
        if not self.has_probabilities:
            labels = np.asarray(self.hosted_.call("predict", X, context))
            if labels.shape != (rows,) or not np.isin(labels, np.arange(classes)).all():
                raise PluginError(f"{name}.predict must give one of the training labels per row")
            return np.eye(classes)[labels.astype(int)]
        given = np.asarray(self.hosted_.call("predict_proba", X, context), dtype=float)
        if given.shape != (rows, classes):
            raise PluginError(f"{name}.predict_proba gave {given.shape}, not {(rows, classes)}")
        if not (given >= 0).all() or not (np.abs(given.sum(axis=1) - 1) < 1e-3).all():
            raise PluginError(f"{name}.predict_proba must give numbers from 0 that sum to 1")
        order = np.argsort(getattr(self.hosted_.component, "classes_", np.arange(classes)))
        return given[:, order] / given.sum(axis=1, keepdims=True)

    def _number_class_weights(self, classes: list[str], seen: list[int]) -> None:
        """Turn a `class_weight` by name, as users write it, into one by class number."""
        weights = getattr(self.estimator, "class_weight", None)
        if classes and isinstance(weights, Mapping):
            for name in set(map(str, weights)) - set(classes):
                raise InputError(unknown("class in class_weight", name, classes))
            named = {str(name): weight for name, weight in weights.items()}
            numbered = {i: named.get(classes[code], 1.0) for i, code in enumerate(seen)}
            self.hosted_.component.class_weight = numbered
