"""What `stacking`, `late` and `ensemble` share: classifiers that each see some of the columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone

from cabinbench import Blocks, Context, InputError, Model, make, unknown

Per = Literal["concat", "modality", "block"]


@dataclass(frozen=True, eq=False)
class Expert:
    """A classifier with the columns that it sees. It skips rows where all of them are missing."""

    name: str
    estimator: Any
    columns: np.ndarray
    model: Model | None = None

    def fitted(self, blocks: Blocks, y: np.ndarray, context: Context) -> Self:
        rows, view = self._view(blocks)
        if not len(rows):
            return self
        return replace(self, model=Model(self.estimator).fit(view, y[rows], context.take(rows)))

    def probabilities(self, blocks: Blocks, classes: np.ndarray) -> np.ndarray:
        """Return the probabilities of these classes, with NaN for the rows that it skips."""
        rows, view = self._view(blocks)
        probabilities = np.full((len(blocks), len(classes)), np.nan)
        if self.model and len(rows):
            probabilities[rows] = self.model.predict_proba(view)[:, classes]
        return probabilities

    def _view(self, blocks: Blocks) -> tuple[np.ndarray, Blocks]:
        view = blocks.keep(self.columns)
        rows = np.flatnonzero(~np.isnan(view.matrix).all(axis=1))
        return rows, view if len(rows) == len(view) else view.take(rows)


@dataclass(frozen=True, eq=False)
class Panel:
    """A set of experts, with the training rows' classes and their names and shares."""

    experts: list[Expert]
    classes: np.ndarray
    shares: np.ndarray
    names: tuple[str, ...]  # of all the dataset's classes

    @classmethod
    def of(
        cls,
        estimators: Any,
        per: Per,
        blocks: Blocks,
        y: np.ndarray,
        context: Context,
    ) -> Self:
        """Make an unfitted panel, with each of the estimators on each group of columns.

        `estimators` may be a mapping, which gives each modality that it names its own.
        """
        groups = {"modality": blocks.modalities, "block": blocks.blocks}
        owners = np.array(groups.get(per, ("concat",) * len(blocks.columns)))
        if isinstance(estimators, Mapping) and per == "concat":
            raise InputError("classifiers by modality need to be per modality or per block")
        experts = []
        for owner in dict.fromkeys(owners.tolist()):
            columns, own = np.flatnonzero(owners == owner), estimators
            if isinstance(own, Mapping):
                own = own.get(blocks.modalities[columns[0]])
                if own is None or own in ([], ()):
                    continue
            experts += [Expert(f"{owner}.{name}", e, columns) for name, e in _named(own).items()]
        for name in estimators if isinstance(estimators, Mapping) else ():
            # `modalities` or a selector may have left one of the dataset's out.
            if name not in (known := {*blocks.modalities, *context.modalities}):
                raise InputError(unknown("modality", name, known))
        classes, counts = np.unique(y, return_counts=True)
        names = tuple(context.classes) or tuple(map(str, range(classes[-1] + 1)))
        return cls(experts, classes, counts / len(y), names)

    @property
    def labels(self) -> list[str]:
        return [self.names[number] for number in self.classes]

    def fitted(self, blocks: Blocks, y: np.ndarray, context: Context) -> Self:
        if not self.experts:
            raise InputError("none of these modalities has a classifier")
        context = replace(context, classes=self.names)
        return replace(self, experts=[expert.fitted(blocks, y, context) for expert in self.experts])

    def probabilities(self, blocks: Blocks) -> np.ndarray:
        """Probabilities by row, expert and class."""
        return np.stack(
            [expert.probabilities(blocks, self.classes) for expert in self.experts], axis=1
        )

    def cross_fitted(
        self, blocks: Blocks, y: np.ndarray, folds: int, context: Context
    ) -> tuple[list[Self], np.ndarray]:
        """Fit a panel per inner fold. Return them, and each row's out-of-fold probabilities."""
        panels, probabilities = [], np.empty((len(y), len(self.experts), len(self.classes)))
        for train, held in context.splits(y, folds):
            panels.append(self.fitted(blocks.take(train), y[train], context.take(train)))
            probabilities[held] = panels[-1].probabilities(blocks.take(held))
        return panels, probabilities


def mean_of_present(probabilities: np.ndarray, axis: int) -> np.ndarray:
    """`np.nanmean`, without its warning where every value is NaN."""
    counts = (~np.isnan(probabilities)).sum(axis)
    return np.nansum(probabilities, axis) / np.where(counts, counts, np.nan)


def _named(estimators: Any) -> dict[str, Any]:
    """Build one estimator or several, name them apart, and switch their probabilities on."""
    named, seen = {}, Counter[str]()
    for given in estimators if isinstance(estimators, list | tuple) else [estimators]:
        estimator = make("classifier", given)
        name = type(estimator).__name__
        if not hasattr(estimator, "fit") or getattr(estimator, "takes", None) == "samples":
            raise InputError(f"{name} cannot be a member: it does not take features")
        if getattr(estimator, "probability", None) is False:
            estimator = clone(estimator).set_params(probability=True)
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name}{seen[name]}"] = estimator
    if not named:
        raise InputError("at least one classifier is needed")
    return named
