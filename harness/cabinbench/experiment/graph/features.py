"""The nodes that no fold affects: a stream's windows, and the features of stateless extractors."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from cabinbench import tracing
from cabinbench.data.batch import Batch
from cabinbench.data.outline import Outline
from cabinbench.data.streams import StreamLayout, chunk_count
from cabinbench.data.table import Table
from cabinbench.errors import PluginError
from cabinbench.experiment.graph.datasets import Load, ShelvedStream
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.machine import Machine
from cabinbench.experiment.graph.preprocessed import PreprocessedModality
from cabinbench.pipeline.fitting import Budget, extract_stateless
from cabinbench.pipeline.logs import StageLog, summed
from cabinbench.pipeline.pipeline import Branch, looked_back
from cabinbench.pipeline.stages import Extract


class Population(Enum):
    """Which of a dataset's samples are meant."""

    SCORED = "scored"
    CALIBRATION = "calibration"


class View:
    """The samples of one branch's stream: which ones, and how many seconds of each.

    With `step`, they are training windows at that stride in place of the scored ones.
    """

    def __init__(
        self,
        load: Load,
        outline: Outline,
        branch: Branch,
        preprocessed: PreprocessedModality | None,
        lookback: float | None,
        population: Population = Population.SCORED,
        step: float | None = None,
    ) -> None:
        self.load, self.preprocessed, self.population = load, preprocessed, population
        self.modality, self.history = branch.modality, branch.history
        self.lookback, self.step = lookback, step
        about, scored = outline.modalities[self.modality], population is Population.SCORED
        self._layout, self._shelved, kind = about.layout, about.shelved, about.kind
        self._output, made_by = "", None
        if preprocessed:
            self._output = preprocessed.chain.stream_names(self.modality)[branch.stream]
            made_by, kind = (
                preprocessed.collected.key,
                preprocessed.chain.outputs[self._output].kind,
            )
        owners = outline.owners if scored else outline.calibration_owners
        self.chunks = chunk_count(kind, len(owners), about.size)
        self._owners = [np.unique(part).tolist() for part in np.array_split(owners, self.chunks)]
        content = about.digest if scored else about.calibration_digest
        windows = lookback, self.history, step and (step, outline.stretches_digest)
        self.key = branch.stream, self._output, made_by, about.layout, content, windows, self.chunks

    def needs(self, chunk: int | None = None) -> list[Node[object]]:
        """The nodes that hold one chunk's samples, or all."""
        parts = self._owners if chunk is None or self.step else [self._owners[chunk]]
        owners = dict.fromkeys(owner for part in parts for owner in part)
        if self.preprocessed:
            return [self.load, self.preprocessed.collected, *self.preprocessed.parts(owners)]
        keys = (self._shelved[owner] for owner in owners) if any(self._shelved) else ()
        return [self.load, *(ShelvedStream(self.load, key) for key in keys if key)]

    def batch(self, evaluator: Evaluator, rows: np.ndarray | int) -> Batch:
        """These rows, or the chunk with this number."""
        data = self.load.open(evaluator)
        scored = self.population is Population.SCORED
        index = data.training(self.step)[0] if scored else data.calibration
        if isinstance(rows, int):
            rows = np.array_split(np.arange(len(index)), self.chunks)[rows]
        if self.history:
            tracing.add(tracing.Trace(access="causal"))
        if self.preprocessed:
            tracing.add(tracing.Trace(access=self.preprocessed.chain.access))
            batch = self.preprocessed.batch(evaluator, self._output, index.iloc[rows], self.history)
        else:
            batch = data.source.batch(self.modality, index.iloc[rows], self.history)
        return looked_back(batch, self.lookback, self.history)

    def layout(self, evaluator: Evaluator) -> StreamLayout:
        if self.preprocessed:
            return evaluator.get(self.preprocessed.collected).layouts[self._output]
        return self._layout

    def logs(self, evaluator: Evaluator) -> tuple[StageLog, ...]:
        """The log of its preprocessing, if it has any."""
        return (evaluator.get(self.preprocessed.collected).log,) if self.preprocessed else ()


@dataclass(frozen=True, eq=False)
class Extracted:
    """Features, and the logs of the work on all of their rows."""

    table: Table
    logs: tuple[StageLog, ...]

    @property
    def nbytes(self) -> int:
        return self.table.values.nbytes


class Chunk(Node[Extracted]):
    """A chain of stateless extractors on a part of the samples, so that workers share the work."""

    def __init__(
        self, view: View, stages: Sequence[Extract], number: int, machine: Machine
    ) -> None:
        self.view, self.stage, self.number = view, stages[-1], number
        self.parent = Chunk(view, stages[:-1], number, machine) if stages[1:] else None
        conditions = machine.conditions(self.stage.components, view.chunks)
        self.component, self.device = self.stage.name, machine.device
        self.threads, self.runtimes = conditions.threads, conditions.runtimes
        self.name(self.parent.key if self.parent else view.key, self.stage.key, number, conditions)

    def needs(self) -> Sequence[Node[object]]:
        return [self.parent] if self.parent else self.view.needs(self.number)

    def compute(self, evaluator: Evaluator) -> Extracted:
        before = self.parent and evaluator.get(self.parent)
        table, log = extract_stateless(
            copy(self.stage),
            before.table if before else self.view.batch(evaluator, self.number),
            Budget(0, self.threads or evaluator.threads, self.device),
            evaluator.on_fit,
        )
        return Extracted(table, (*(before.logs if before else ()), log))


class Features(Node[Extracted]):
    """All chunks of a view, as one table."""

    stored = False

    def __init__(self, view: View, stages: Sequence[Extract], machine: Machine) -> None:
        self.view = view
        self.chunks = [Chunk(view, stages, number, machine) for number in range(view.chunks)]
        self.name(self.chunks[0].key)

    def needs(self) -> Sequence[Node[object]]:
        preprocessed = self.view.preprocessed
        return [*self.chunks, preprocessed.collected] if preprocessed else self.chunks

    def compute(self, evaluator: Evaluator) -> Extracted:
        parts = [evaluator.get(chunk) for chunk in self.chunks]
        tables = [part.table for part in parts]
        # A chunk in which the modality never occurs has no columns.
        widest = max(tables, key=lambda table: len(table.columns))
        if any(len(t.columns) and list(t.columns) != list(widest.columns) for t in tables):
            raise PluginError(f"{self.chunks[0].component} must give all samples the same columns")
        width = len(widest.columns)
        values = [t.values if len(t.columns) else np.full((len(t), width), np.nan) for t in tables]
        logs = *self.view.logs(evaluator), *map(summed, zip(*(part.logs for part in parts)))
        return Extracted(replace(widest, values=np.vstack(values)), logs)
