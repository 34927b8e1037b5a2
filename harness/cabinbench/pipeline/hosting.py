"""How the harness calls a component: seeded, within its budget, and with gaps filled."""

import random
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from cabinbench import tracing
from cabinbench.contracts.blocks import Blocks
from cabinbench.contracts.context import Context, Unlabelled
from cabinbench.contracts.parameters import declared_by
from cabinbench.data.events import EventLog, Events
from cabinbench.data.signals import Signal, Signals
from cabinbench.data.table import Table
from cabinbench.errors import PluginError
from cabinbench.pipeline import foreign
from cabinbench.registry.catalogue import Catalogue
from cabinbench.registry.configured import Configured, components_in

_verified: set[str] = set()


def instantiate(configured: Configured, seed: int = 0) -> Any:
    """Build a component whose code is still what it was planned with, and seed all generators."""
    descriptions = [each.about for each in components_in(configured)]
    for about in descriptions:
        if not about.entry.held and (about.entry.file or about.code not in _verified):
            if Catalogue().describe(about.entry).code != about.code:
                raise PluginError(f"the code of '{about.entry.name}' changed during the run")
            _verified.add(about.code)
    if any("torch" in about.libraries or about.trains_nets for about in descriptions) or any(
        "torch" in held.imports.libraries for held in configured.held
    ):
        import torch

        torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)
    return configured.build()


def accepts_missing(component: Any) -> bool:
    """Whether a component takes NaN, by its own attribute or by scikit-learn's tag."""
    from sklearn.utils import get_tags

    if hasattr(component, "accepts_missing"):
        return bool(component.accepts_missing)
    return hasattr(component, "__sklearn_tags__") and get_tags(component).input_tags.allow_nan


class Hosted:
    """A fresh copy of a component, with the training medians that fill its inputs' gaps."""

    single_precision = False

    def __init__(self, component: Any, context: Context) -> None:
        from sklearn.base import clone  # planning a run needs no scikit-learn

        self.component = clone(component, safe=False)
        # From the class, as the row's access is.
        self.takes = getattr(type(component), "takes", "matrix")
        self.transductive = bool(getattr(type(component), "transductive", False))
        if self.transductive:
            tracing.add(tracing.Trace(access="transductive"))
        self.medians: np.ndarray | None = None
        foreign.apply_budget(self.component, context)
        self.single_precision = foreign.wraps_torch(self.component)

    def fit(self, X: Any, y: np.ndarray, context: Context, method: str = "fit", *more: Any) -> Any:
        """Call `fit`, or another method that takes the training rows and their labels."""
        matrix = _matrix(X)
        if matrix is not None and not accepts_missing(self.component):
            self.medians = _medians(matrix)
        target = self._side(context.target) if self.transductive else None
        calibration = self._side(context.calibration) if self.transductive else None
        context = replace(context, target=target, calibration=calibration)
        return self._call(method, X, context, y.copy(), *more)

    def fit_transform(self, X: Any, y: np.ndarray, context: Context) -> Any:
        # scikit-learn's stock fit_transform would hand the context to neither half.
        own = getattr(type(self.component), "fit_transform", None)
        if own and own.__qualname__ != "TransformerMixin.fit_transform":
            return self.fit(X, y, context, "fit_transform")
        self.fit(X, y, context)
        return self.call("transform", X, context)

    def call(self, method: str, X: Any, context: Context) -> Any:
        """Apply the fitted component to any rows."""
        known = Context(context.seed, context.threads, context.device, report=context.report)
        if self.transductive:
            known = replace(known, subjects=context.subjects, domains=context.domains)
        return self._call(method, X, known)

    def _call(self, method: str, X: Any, context: Context, *labels: np.ndarray) -> Any:
        given, missing = self._prepare(X)
        if not _has_context(getattr(type(self.component), method, None)):
            keywords = foreign.inner_split(self.component, context) if labels else {}
            return getattr(self.component, method)(given, *labels, **keywords)
        columns = tuple(getattr(X, "columns", context.columns))
        context = replace(context, missing=missing, columns=columns)
        return getattr(self.component, method)(given, *labels, context=context)

    def _side(self, side: Unlabelled | None) -> Unlabelled | None:
        return side and replace(side, X=self._prepare(side.X)[0])

    def _prepare(self, X: Any) -> tuple[Any, np.ndarray | None]:
        """X in the form that the component takes, and where it was filled."""
        matrix, missing = _matrix(X), None
        if matrix is None:
            return _read_only(X), None
        if self.medians is not None and (gaps := np.isnan(matrix)).any():
            matrix, missing = np.where(gaps, self.medians, matrix), gaps
        elif hasattr(self.component, "takes"):
            matrix = _read_only(matrix)
        else:
            matrix = matrix.copy()
        if self.takes in ("matrix", "probabilities"):
            return matrix.astype(np.float32) if self.single_precision else matrix, missing
        if isinstance(X, Table):
            return replace(X, values=matrix), missing
        blocks = X if isinstance(X, Blocks) else Blocks.of(features=matrix)
        return replace(blocks, matrix=matrix), missing


def _read_only(X: Any) -> Any:
    """X with read-only arrays, since other rows of the matrix use the same ones."""
    if isinstance(X, np.ndarray):
        view = X.view()
        view.flags.writeable = False
        return view
    if isinstance(X, Mapping):
        return {modality: _read_only(batch) for modality, batch in X.items()}
    if isinstance(X, Signals | Events | Signal | EventLog):
        return replace(X, **{name: _read_only(value) for name, value in vars(X).items()})
    return X


def _matrix(X: Any) -> np.ndarray | None:
    if isinstance(X, Blocks):
        return X.matrix
    if isinstance(X, Table):
        return X.values
    return X if isinstance(X, np.ndarray) else None


def _medians(matrix: np.ndarray) -> np.ndarray:
    """Each column's median, or 0 where it has no value at all."""
    ordered = np.sort(matrix.T.copy(), axis=1)
    counts, columns = (~np.isnan(ordered)).sum(axis=1), np.arange(len(ordered))
    return np.nan_to_num((ordered[columns, (counts - 1) // 2] + ordered[columns, counts // 2]) / 2)


@cache
def _has_context(function: Any) -> bool:
    return callable(function) and "context" in declared_by(function)
