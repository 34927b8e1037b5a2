"""The fitted stages before the classifier. Each is fitted on training rows, then applied to any."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cabinbench.contracts.blocks import Blocks
from cabinbench.contracts.context import Context, Unlabelled
from cabinbench.data.batch import Batch
from cabinbench.data.table import Table
from cabinbench.errors import InputError, PluginError
from cabinbench.pipeline.hosting import Hosted


@dataclass(frozen=True, eq=False)
class Scale:
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, method: str, blocks: Blocks) -> "Scale":
        values, known = blocks.matrix, ~np.isnan(blocks.matrix)
        counts = known.sum(axis=0).clip(1)
        if method == "zscore":
            centre = values.sum(axis=0, where=known) / counts
            spread = np.sqrt(((values - centre) ** 2).sum(axis=0, where=known) / counts)
        else:
            centre = np.nan_to_num(np.fmin.reduce(values))
            spread = np.nan_to_num(np.fmax.reduce(values)) - centre
        # Rounding gives a constant column a spread, which must not be blown up.
        return cls(centre, np.where(spread > 1e-12 * np.abs(centre), spread, 1.0))

    def apply(self, blocks: Blocks, context: Context = Context()) -> Blocks:
        return replace(blocks, matrix=(blocks.matrix - self.centre) / self.spread)


@dataclass(frozen=True, eq=False)
class Keep:
    """A selector's choice. Gaps that were filled for its sake stay gaps."""

    columns: np.ndarray

    @classmethod
    def fit(cls, selector: Any, blocks: Blocks, y: np.ndarray, context: Context) -> "Keep":
        hosted, name = Hosted(selector, context), type(selector).__name__
        hosted.fit(blocks, y, context)
        mask = np.asarray(hosted.component.get_support())
        if mask.dtype != bool or mask.shape != (len(blocks.columns),):
            raise PluginError(f"{name}.get_support must give True or False for each column")
        if not mask.any():
            raise PluginError(f"{name} kept no column")
        kept = cls(np.flatnonzero(mask))
        context.report.columns([blocks.columns[column] for column in kept.columns])
        return kept

    def apply(self, blocks: Blocks, context: Context = Context()) -> Blocks:
        return blocks.keep(self.columns)


class Transform:
    """An adapter or a fusion."""

    def __init__(self, component: Any, name: str, context: Context) -> None:
        self.hosted, self.name = Hosted(component, context), name

    def fit(self, blocks: Blocks, y: np.ndarray, context: Context) -> Blocks:
        given = self.hosted.fit_transform(blocks, y, context)
        like = given if isinstance(given, Blocks) else blocks
        matrix = _matrix(given, len(blocks), self.name)
        columns = _columns(self.hosted.component, matrix, like.columns, self.name)
        self.layout = like.columns, like.blocks, like.modalities
        if columns != like.columns:
            self.layout = columns, (self.name,) * len(columns), (self.name,) * len(columns)
        return Blocks(matrix, *self.layout)

    def apply(self, blocks: Blocks, context: Context) -> Blocks:
        given = self.hosted.call("transform", blocks, context)
        return Blocks(_matrix(given, len(blocks), self.name, len(self.layout[0])), *self.layout)


class Extract:
    """An extractor, which is spared the samples that lack its modality."""

    def __init__(self, component: Any, name: str, context: Context) -> None:
        self.hosted, self.name = Hosted(component, context), name
        self.empty: Table | None = None

    def fit(self, batch: Batch, y: np.ndarray, context: Context) -> Table:
        if not hasattr(self.hosted.component, "fit"):
            return self.apply(batch, context)
        rows = np.flatnonzero(batch.present)
        if not len(rows):
            raise InputError(f"no training sample has the modality that {self.name} is to learn")
        own = replace(context.take(rows), report=context.report, target=_present(context.target))
        given = self.hosted.fit_transform(_taken(batch, rows), y[rows], own)
        return self._spread(given, batch, rows)

    def apply(self, batch: Batch, context: Context) -> Table:
        rows = np.flatnonzero(batch.present)
        if not len(rows):
            empty = Table(np.empty((0, 0)), ()) if self.empty is None else self.empty
            return replace(empty, values=np.full((len(batch), len(empty.columns)), np.nan))
        own = replace(context.take(rows), report=context.report)
        return self._spread(self.hosted.call("transform", _taken(batch, rows), own), batch, rows)

    def _spread(self, given: Any, batch: Batch, rows: np.ndarray) -> Table:
        """The extractor's rows in their places, among rows of NaN."""
        width = None if self.empty is None else len(self.empty.columns)
        if isinstance(given, Table):
            table = replace(given, values=_matrix(given.values, len(rows), self.name, width))
        else:
            matrix = _matrix(given, len(rows), self.name, width)
            inputs = tuple(getattr(batch, "columns", ()))
            table = Table(matrix, _columns(self.hosted.component, matrix, inputs, self.name))
        self.empty = table.take(rows[:0])
        if len(rows) == len(batch):
            return table
        values = np.full((len(batch), len(table.columns)), np.nan)
        values[rows] = table.values
        return replace(table, values=values)


def _taken(batch: Batch, rows: np.ndarray) -> Batch:
    return batch if len(rows) == len(batch) else batch.take(rows)


def _present(side: Unlabelled | None) -> Unlabelled | None:
    if side is None:
        return None
    rows = np.flatnonzero(side.X.present)
    ids = (None if each is None else each[rows] for each in (side.subjects, side.domains))
    return Unlabelled(side.X.take(rows), *ids)


def _matrix(given: Any, rows: int, name: str, width: int | None = None) -> np.ndarray:
    given = given.matrix if isinstance(given, Blocks) else given
    matrix = np.asarray(given.toarray() if hasattr(given, "toarray") else given, dtype=float)
    if matrix.ndim != 2 or len(matrix) != rows or matrix.shape[1] != (width or matrix.shape[1]):
        raise PluginError(f"{name} gave shape {matrix.shape}, not ({rows}, {width or 'columns'})")
    if (infinite := np.isinf(matrix).any(axis=0)).any():
        raise PluginError(f"{name} gave an infinite value in column {infinite.argmax() + 1}")
    return matrix


def _columns(component: Any, matrix: np.ndarray, inputs: tuple[str, ...], name: str) -> tuple:
    width = matrix.shape[1]
    if hasattr(component, "get_feature_names_out"):
        # scikit-learn passes the names of its inputs through; ours know theirs.
        given = () if hasattr(component, "takes") else (list(inputs),)
        names = tuple(map(str, component.get_feature_names_out(*given)))
        if len(names) == width:
            return names
    return inputs if width == len(inputs) else tuple(f"{name}{i}" for i in range(width))
