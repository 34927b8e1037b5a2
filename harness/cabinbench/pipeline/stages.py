"""The stages of a pipeline. Each is fitted on training rows, and then applied to any rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from cabinbench.contracts.blocks import Blocks
from cabinbench.contracts.context import Context, Unlabelled
from cabinbench.data.batch import Batch
from cabinbench.data.table import Table
from cabinbench.errors import InputError, PluginError
from cabinbench.pipeline.hosting import Hosted, instantiate
from cabinbench.pipeline.logs import StageLog
from cabinbench.pipeline.model import Model
from cabinbench.registry.configured import Configured, components_in

# What passes between stages: one modality's samples, features, the samples of every modality for
# an end-to-end classifier, or class probabilities.
Data = Batch | Blocks | Mapping[str, Batch] | np.ndarray


class Stage:
    """A part of a pipeline that is fitted. `choice` is a component, or a word such as "zscore"."""

    # The axes whose values this class carries out.
    axes: ClassVar[tuple[str, ...]] = ()
    # Whether applying it again costs less than reading its output from the cache.
    cheap: ClassVar[bool] = False
    # The attributes that `fit` sets, which an exported model keeps.
    learned: ClassVar[tuple[str, ...]] = ()
    _by_axis: ClassVar[dict[str, type[Stage]]] = {}

    def __init_subclass__(cls) -> None:
        Stage._by_axis |= dict.fromkeys(cls.axes, cls)

    def __init__(self, axis: str, choice: Configured | str, stream: str = "") -> None:
        self.axis, self.choice, self.stream = axis, choice, stream
        self.name = choice if isinstance(choice, str) else choice.name
        self.components = components_in(choice)

    @staticmethod
    def of(axis: str, choice: Configured | str) -> Stage:
        """The unfitted stage that carries out this value of an axis."""
        return Stage._by_axis[axis](axis, choice)

    @property
    def key(self) -> tuple[str, str, str]:
        own = self.choice if isinstance(self.choice, str) else self.choice.key
        return self.axis, self.stream, own

    def new_log(self) -> StageLog:
        params = {} if isinstance(self.choice, str) else self.choice.plain
        return StageLog(f"{self.axis} {self.stream}".strip(), self.name, params)

    def start(self, context: Context) -> None:
        """Get ready to be fitted. This is not timed, since it may import a library."""

    def fit(self, X: Any, y: np.ndarray, context: Context) -> Data:
        """Learn from the training rows, and return them as the next stage is to see them."""
        raise NotImplementedError

    def apply(self, X: Any, context: Context) -> Data:
        raise NotImplementedError


class ComponentStage(Stage):
    """A stage whose work a plugin does."""

    choice: Configured

    def start(self, context: Context) -> None:
        self.hosted = Hosted(instantiate(self.choice, context.seed), context)


class Scale(Stage):
    """Gives each column a mean of 0 and a spread of 1, or the range from 0 to 1."""

    axes, cheap = ("scale",), True
    learned = ("centre", "spread")

    def fit(self, blocks: Blocks, y: np.ndarray, context: Context) -> Blocks:
        values, known = blocks.matrix, ~np.isnan(blocks.matrix)
        counts = known.sum(axis=0).clip(1)
        if self.choice == "zscore":
            centre = values.sum(axis=0, where=known) / counts
            spread = np.sqrt(((values - centre) ** 2).sum(axis=0, where=known) / counts)
        else:
            centre = np.nan_to_num(np.fmin.reduce(values))
            spread = np.nan_to_num(np.fmax.reduce(values)) - centre
        # Rounding gives a constant column a spread, which must not be blown up.
        self.centre, self.spread = centre, np.where(spread > 1e-12 * np.abs(centre), spread, 1.0)
        return self.apply(blocks, context)

    def apply(self, blocks: Blocks, context: Context) -> Blocks:
        return replace(blocks, matrix=(blocks.matrix - self.centre) / self.spread)


class Select(ComponentStage):
    """Keeps the columns that a selector chose. Gaps that were filled for its sake stay gaps."""

    axes, cheap = ("selector",), True
    learned = ("columns",)

    def fit(self, blocks: Blocks, y: np.ndarray, context: Context) -> Blocks:
        self.hosted.fit(blocks, y, context)
        name, mask = type(self.hosted.component).__name__, self.hosted.component.get_support()
        del self.hosted  # only its choice is needed from here on
        if (mask := np.asarray(mask)).dtype != bool or mask.shape != (len(blocks.columns),):
            raise PluginError(f"{name}.get_support must give True or False for each column")
        if not mask.any():
            raise PluginError(f"{name} kept no column")
        self.columns = np.flatnonzero(mask)
        context.report.columns([blocks.columns[column] for column in self.columns])
        return self.apply(blocks, context)

    def apply(self, blocks: Blocks, context: Context) -> Blocks:
        return blocks.keep(self.columns)


class Transform(ComponentStage):
    """Turns the features into others, with an adapter or a fusion."""

    axes = ("adapter", "fusion")
    learned = ("hosted", "layout")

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


class Classify(ComponentStage):
    """Gives each row a probability for each class."""

    axes = ("classifier",)
    learned = ("model",)

    def start(self, context: Context) -> None:
        self.model = Model(instantiate(self.choice, context.seed))

    def fit(self, X: Data, y: np.ndarray, context: Context) -> Data:
        self.model.fit(X, y, context)
        return X  # no stage follows

    def apply(self, X: Data, context: Context) -> np.ndarray:
        return self.model.predict_proba(X, context)


class Extract(ComponentStage):
    """Turns one modality's samples into named columns. A sample that lacks it gets NaN."""

    axes = ("extractor",)
    learned = ("hosted", "empty")
    empty: Table | None = None  # its columns, once they are known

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
    """A plugin's output as a matrix of floats, or a `PluginError` that says what is wrong."""
    given = given.matrix if isinstance(given, Blocks) else given
    matrix = np.asarray(given.toarray() if hasattr(given, "toarray") else given, dtype=float)
    if matrix.ndim != 2 or len(matrix) != rows or matrix.shape[1] != (width or matrix.shape[1]):
        raise PluginError(f"{name} gave shape {matrix.shape}, not ({rows}, {width or 'columns'})")
    if (infinite := np.isinf(matrix).any(axis=0)).any():
        raise PluginError(f"{name} gave an infinite value in column {infinite.argmax() + 1}")
    return matrix


def _columns(
    component: Any, matrix: np.ndarray, inputs: tuple[str, ...], name: str
) -> tuple[str, ...]:
    width = matrix.shape[1]
    if hasattr(component, "get_feature_names_out"):
        # scikit-learn passes the names of its inputs through; ours know theirs.
        given = () if hasattr(component, "takes") else (list(inputs),)
        names = tuple(map(str, component.get_feature_names_out(*given)))
        if len(names) == width:
            return names
    return inputs if width == len(inputs) else tuple(f"{name}{i}" for i in range(width))
