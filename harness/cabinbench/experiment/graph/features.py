"""The nodes that no fold affects: a dataset, and the features of its stateless extractors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cabinbench.contracts.context import Context
from cabinbench.data.batch import Batch
from cabinbench.data.outline import Outline
from cabinbench.data.table import Table
from cabinbench.errors import InputError, PluginError
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.pipeline.logs import Log
from cabinbench.registry.configured import Step, keyed

if TYPE_CHECKING:
    from cabinbench.data.loaded import Loaded

# Samples in one task, so that the workers share a slow extractor.
CHUNK = {"audio": 128, "image": 512, "signal": 16_384, "events": 65_536, "table": 2**22}


class Load(Node["Loaded"]):
    def __init__(self, step: Step, options: Mapping[str, Any]) -> None:
        self.step, self.options = step, options
        files = {str(file): file for file in step.build().files()}
        for name in (name for name, file in files.items() if not file.exists()):
            raise InputError(f"{name} does not exist")
        self.name(step.key, files, keyed(options))

    def compute(self, evaluator: Evaluator) -> "Loaded":
        from cabinbench.data.loaded import Loaded

        return Loaded(evaluator.build(self.step), self.options)


class Summary(Node[Outline]):
    """Kept apart from the data, so that a finished matrix decodes nothing."""

    def __init__(self, load: Load) -> None:
        self.load = load
        self.name(load.key)

    def needs(self) -> Sequence[Node[Any]]:
        return [self.load]

    def compute(self, evaluator: Evaluator) -> Outline:
        return evaluator.get(self.load).outline


@dataclass(frozen=True, eq=False)
class View:
    """Which samples of a modality are read, and how much of each."""

    load: Load
    modality: str
    content: str
    chunks: int
    lookback: float | None = None
    step: float | None = None
    spare: bool = False

    @classmethod
    def of(cls, load: Load, outline: Outline, modality: str, **how: Any) -> "View":
        about, spare = outline.modalities[modality], how.get("spare")
        chunks = -(-(outline.n_spare if spare else len(outline)) // CHUNK[about.kind])
        content = about.spare_digest if spare else about.digest
        # Denser windows reach parts of a stretch that the scored ones do not.
        return cls(load, modality, load.key if how.get("step") else content, chunks, **how)

    @property
    def key(self) -> tuple[Any, ...]:
        return self.modality, self.content, self.lookback, self.step

    def batch(self, evaluator: Evaluator, rows: np.ndarray | int) -> Batch:
        """These rows, or the chunk with this number."""
        data = evaluator.get(self.load)
        index = data.spare if self.spare else data.training(self.step)[0]
        if isinstance(rows, int):
            rows = np.array_split(np.arange(len(index)), self.chunks)[rows]
        batch = data.source.batch(self.modality, index.iloc[rows])
        return looked_back(batch, self.lookback)


def looked_back(batch: Batch, seconds: float | None) -> Batch:
    return batch if seconds is None else batch.tail(seconds).take(np.arange(len(batch)))


@dataclass(frozen=True, eq=False)
class Extracted:
    table: Table
    logs: tuple[Log, ...]  # times are for all of the table's rows

    @property
    def nbytes(self) -> int:
        return self.table.values.nbytes


class Chunk(Node[Extracted]):
    def __init__(self, view: View, chain: Sequence[Step], number: int, device: str) -> None:
        self.view, self.step, self.number, self.device = view, chain[-1], number, device
        self.parent = Chunk(view, chain[:-1], number, device) if chain[1:] else None
        self.name(view.key, [step.key for step in chain], number, device)

    def needs(self) -> Sequence[Node[Any]]:
        return [self.parent or self.view.load]

    def compute(self, evaluator: Evaluator) -> Extracted:
        from cabinbench.pipeline.stages import Extract

        before = self.parent and evaluator.get(self.parent)
        batch = before.table if before else self.view.batch(evaluator, self.number)
        log = Log(f"extractor {self.view.modality}", self.step.name, self.step.plain)
        context = Context(threads=evaluator.threads, device=self.device, report=log.report)
        extract = Extract(evaluator.build(self.step), self.step.name, context)
        with log.fitting():
            table = extract.apply(batch, context)
        return Extracted(table, (*(before.logs if before else ()), log))


class Features(Node[Extracted]):
    stored = False

    def __init__(self, view: View, chain: Sequence[Step], device: str) -> None:
        self.chunks = [Chunk(view, chain, number, device) for number in range(view.chunks)]
        self.name(self.chunks[0].key)

    def needs(self) -> Sequence[Node[Any]]:
        return self.chunks

    def compute(self, evaluator: Evaluator) -> Extracted:
        parts = [evaluator.get(chunk) for chunk in self.chunks]
        tables = [part.table for part in parts]
        # A chunk in which the modality never occurs has no columns.
        widest = max(tables, key=lambda table: len(table.columns))
        if any(len(t.columns) and list(t.columns) != list(widest.columns) for t in tables):
            raise PluginError(f"{self.chunks[0].step.name} must give all samples the same columns")
        width = len(widest.columns)
        values = [t.values if len(t.columns) else np.full((len(t), width), np.nan) for t in tables]
        logs = tuple(map(_summed, zip(*(part.logs for part in parts))))
        return Extracted(replace(widest, values=np.vstack(values)), logs)


def _summed(logs: Sequence[Log]) -> Log:
    total = Log(logs[0].stage, logs[0].component, logs[0].params)
    total.fit_s = sum(log.fit_s for log in logs)
    total.peak_mb = max((log.peak_mb for log in logs if log.peak_mb is not None), default=None)
    for note in (note for log in logs for note in log.report.notes or ()):
        total.report.note(note)
    return total
