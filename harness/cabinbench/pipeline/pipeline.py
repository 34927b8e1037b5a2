"""The pipeline: preprocessing, a branch of extractors for each stream, and then the other stages.

A run fits it stage by stage through the cache, and an export fits it whole. Both go through the
same stages in the same order, so a deployed model cannot differ from a scored one.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np

from cabinbench.contracts.blocks import Blocks
from cabinbench.contracts.context import Context
from cabinbench.data.batch import Batch
from cabinbench.data.streams import Stream, StreamLayout
from cabinbench.data.table import Table
from cabinbench.errors import InputError
from cabinbench.pipeline.fitting import Budget, FoldData, FoldLabels, fit_stage
from cabinbench.pipeline.logs import StageLog
from cabinbench.pipeline.preprocessing import Preprocessing
from cabinbench.pipeline.stages import Data, Extract, Stage
from cabinbench.registry.configured import Configured, components_in
from cabinbench.store.records import Access, widest

if TYPE_CHECKING:
    import pandas as pd

    from cabinbench.data.sources import Source

Names = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Branch:
    """One stream's way to a block of features. With no stages, its samples go on as they are."""

    modality: str
    stream: str  # the modality's name, or such as `face.head` where preprocessing gives several
    block: str
    stages: Sequence[Extract]
    history: float = 0.0  # the seconds before each window that it is handed as well

    @property
    def stateless(self) -> list[Extract]:
        """The first stages, up to one that learns: those that can run once for all folds."""
        return list(takewhile(lambda stage: not stage.choice.about.fitted, self.stages))

    @property
    def fitted(self) -> Sequence[Extract]:
        return self.stages[len(self.stateless) :]


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Everything from recordings to class probabilities. The last of `stages` is the classifier."""

    preprocessing: Mapping[str, Preprocessing]  # of the modalities that have any
    branches: Sequence[Branch]
    stages: Sequence[Stage]
    lookback: float | None = None
    train_step: float | None = None
    layouts: Mapping[str, StreamLayout] = field(default_factory=dict)  # by stream, once fitted

    @cached_property
    def components(self) -> list[Configured]:
        """All of them, with those inside others."""
        links = components_in([each.links for each in self.preprocessing.values()])
        stages = [*(stage for branch in self.branches for stage in branch.stages), *self.stages]
        return links + [component for stage in stages for component in stage.components]

    @property
    def access(self) -> Access:
        """What it may see of the test driver, as its components declare."""
        levels = [component.access for component in self.components]
        levels += [chain.access for chain in self.preprocessing.values()]
        return widest([*levels, "causal"] if any(b.history for b in self.branches) else levels)

    @cached_property
    def calibrated(self) -> bool:
        return any(component.about.calibrated for component in self.components)

    def fit(
        self,
        inputs: Sequence[FoldData],
        layouts: Mapping[str, StreamLayout],
        labels: FoldLabels,
        budget: Budget,
    ) -> Pipeline:
        """A fitted copy. `inputs` has each branch's rows after its stateless extractors."""
        branches, outputs = [], []
        for branch, data in zip(self.branches, inputs, strict=True):
            branches.append(branch := replace(branch, stages=list(map(copy, branch.stages))))
            for stage in branch.stateless:
                stage.start(Context())
            if branch.stateless and isinstance(data.train, Table):
                # It must know its columns even if no new sample has the modality.
                branch.stateless[-1].empty = data.train.take(np.arange(0))
            for stage in branch.fitted:
                data = fit_stage(stage, data, labels, budget)
            outputs.append(data)
        data, stages = join_fold(self.branches, outputs), list(map(copy, self.stages))
        for each in stages[:-1]:
            data = fit_stage(each, data, labels, budget)
        fit_stage(stages[-1], data, labels, budget, last=True)
        preprocessing = {modality: copy(each) for modality, each in self.preprocessing.items()}
        for chain in preprocessing.values():
            chain.start(Context())
        return Pipeline(preprocessing, branches, stages, self.lookback, self.train_step, layouts)

    def features(self, source: "Source", context: Context) -> Data:
        """What the branches of a fitted pipeline make of all of a source's samples."""
        from cabinbench.data.sources import chunks

        outputs: list[Data] = []
        reader = _StreamReader(self, source, context)
        for branch in self.branches:
            if not branch.stages:
                outputs.append(reader.batch(branch, source.index))
                continue
            tables = []
            for rows in chunks(source, branch.modality, source.index):
                X = reader.batch(branch, rows)
                for stage in branch.stages:
                    X = table = stage.apply(X, context.take(rows.index.to_numpy()))
                tables.append(table)
            outputs.append(replace(tables[0], values=np.vstack([t.values for t in tables])))
        return join(self.branches, outputs)

    def predict_proba(self, X: Data, context: Context) -> np.ndarray:
        """The class probabilities of rows that `features` gave."""
        for stage in self.stages:
            X = stage.apply(X, context)
        return np.asarray(X)

    def answers(self, X: Data, context: Context) -> np.ndarray:
        """As `predict_proba`, but NaN for a row without any data."""
        # Imputed values alone would give a confident label that nothing supports.
        return np.where(present(X)[:, None], self.predict_proba(X, context), np.nan)


class _StreamReader:
    """Cuts new samples for the branches, and preprocesses each recording once."""

    def __init__(self, pipeline: Pipeline, source: "Source", context: Context) -> None:
        self._pipeline, self._source, self._context = pipeline, source, context
        self._made: dict[tuple[str, int], dict[str, Stream]] = {}

    def batch(self, branch: Branch, rows: "pd.DataFrame") -> Batch:
        pipeline, source, modality = self._pipeline, self._source, branch.modality
        layout = pipeline.layouts[branch.stream]
        if chain := pipeline.preprocessing.get(modality):
            output = chain.stream_names(modality)[branch.stream]

            def stream_of(number: int) -> Stream | None:
                if (modality, number) not in self._made:
                    raw = source.stream(number, modality)
                    made = {} if raw is None else chain.apply(raw, self._context)
                    self._made[modality, number] = made
                return self._made[modality, number].get(output)

            batch = source.cut(modality, rows, layout, stream_of, branch.history)
        else:
            batch = layout.conform(modality, source.batch(modality, rows, branch.history))
        return looked_back(batch, pipeline.lookback, branch.history)


def looked_back(batch: Batch, lookback: float | None, history: float) -> Batch:
    """The last `lookback` seconds of each window with the history before them, and no more."""
    return batch if lookback is None else batch.tail(lookback + history).take(np.arange(len(batch)))


def join(branches: Sequence[Branch], outputs: Sequence[Data], blank: str | None = None) -> Data:
    """The branches' tables side by side, or their samples by stream. `blank` hides a modality."""
    batches = [output for output in outputs if isinstance(output, Batch)]
    batches = [X.blank() if b.modality == blank else X for b, X in zip(branches, batches)]
    if not branches[0].stages:
        return {branch.stream: batch for branch, batch in zip(branches, batches)}
    tables = [table for table in batches if isinstance(table, Table)]
    layouts = tuple(
        (branch.modality, branch.stream, branch.block, tuple(table.columns), _inner_blocks(table))
        for branch, table in zip(branches, tables, strict=True)
    )
    columns, blocks, modalities = _joined_names(layouts)
    if not columns:
        raise InputError(f"there are no features: no sample has any data of {_listed(branches)}")
    return Blocks(np.hstack([table.values for table in tables]), columns, blocks, modalities)


def _inner_blocks(table: Table) -> Names:
    return ("",) * len(table.columns) if table.blocks is None else tuple(table.blocks)


@lru_cache(maxsize=4)  # a live stream asks with every window
def _joined_names(layouts: tuple[tuple[str, str, str, Names, Names], ...]) -> tuple[Names, ...]:
    """Each joined column's name, block and modality."""
    columns, blocks, modalities = list[str](), list[str](), list[str]()
    for modality, stream, block, names, inner in layouts:
        columns += [f"{stream}.{name}" for name in names]
        blocks += [f"{block}.{name}" if name else block for name in inner]
        modalities += [modality] * len(names)
    if len(set(columns)) < len(columns):
        seen: Counter[str] = Counter()
        for place, name in enumerate(columns):
            seen[name] += 1
            columns[place] = name if seen[name] == 1 else f"{name}#{seen[name]}"
    return tuple(columns), tuple(blocks), tuple(modalities)


def join_fold(
    branches: Sequence[Branch], outputs: Sequence[FoldData], blanks: bool = False
) -> FoldData:
    """`join` on each side of a fold. `blanks` adds the test side without each modality."""
    train = join(branches, [data.train for data in outputs])
    if not present(train).any():
        raise InputError(
            f"every feature of {_listed(branches)} is missing in every training sample: the data "
            "is empty there, or its windows hold too few points for the extractor"
        )
    tests = [data.test for data in outputs if data.test is not None]
    calibration = [data.calibration for data in outputs if data.calibration is not None]
    modalities = list(dict.fromkeys(branch.modality for branch in branches))
    return FoldData(
        train,
        join(branches, tests) if tests else None,
        join(branches, calibration) if calibration else None,
        {name: join(branches, tests, name) for name in modalities if blanks and modalities[1:]},
        _logs(outputs),
    )


def _logs(outputs: Sequence[FoldData]) -> tuple[StageLog, ...]:
    """The branches' logs, with work that several of them share counted once."""
    logs = (log for data in outputs for log in data.logs)
    return tuple({(log.stage, log.component, log.fit_s): log for log in logs}.values())


def present(X: Data) -> np.ndarray:
    """Which of the joined rows have anything at all."""
    if isinstance(X, Blocks):
        return np.asarray(~np.isnan(X.matrix).all(axis=1))
    assert isinstance(X, Mapping)
    return np.asarray(np.any([batch.present for batch in X.values()], axis=0))


def _listed(branches: Sequence[Branch]) -> str:
    return ", ".join(dict.fromkeys(branch.modality for branch in branches))
