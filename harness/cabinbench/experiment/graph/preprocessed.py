"""The nodes that preprocess a modality: one for each recording, whatever the windows and folds."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from cabinbench.contracts.context import Context
from cabinbench.data.batch import Batch
from cabinbench.data.outline import Outline
from cabinbench.data.streams import Stream, StreamLayout
from cabinbench.experiment.graph.datasets import Load, ShelvedStream
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.machine import Conditions, Machine
from cabinbench.pipeline.logs import StageLog, summed
from cabinbench.pipeline.preprocessing import Preprocessing
from cabinbench.registry.configured import components_in

if TYPE_CHECKING:
    import pandas as pd

READY_SAMPLES = 256  # in one task, where each is a recording of its own


@dataclass(frozen=True, eq=False)
class Derived:
    """The streams that were made of each recording of a task, in order."""

    streams: list[dict[str, Stream]]
    log: StageLog


class Preprocess(Node[Derived]):
    """Runs a chain of preprocessors on the recordings with these numbers."""

    remembered = False

    def __init__(
        self,
        whole: PreprocessedModality,
        numbers: range,
        content: object,
        shelved: str | None,
        conditions: Conditions,
    ) -> None:
        self.load, self.modality, self.chain = whole.load, whole.modality, whole.chain
        self.numbers, self.shelved, self.device = numbers, shelved, conditions.device
        self.component = self.chain.name
        self.threads, self.runtimes = conditions.threads, conditions.runtimes
        self.name(content, self.chain.key, conditions)

    def needs(self) -> Sequence[Node[object]]:
        return [self.load, *([ShelvedStream(self.load, self.shelved)] if self.shelved else [])]

    def compute(self, evaluator: Evaluator) -> Derived:
        source, chain = self.load.open(evaluator).source, copy(self.chain)
        log, threads = chain.new_log(self.modality), self.threads or evaluator.threads
        chain.start(context := Context(threads=threads, device=self.device, report=log.report))
        evaluator.on_fit()
        with log.fitting():
            raw = (source.stream(number, self.modality) for number in self.numbers)
            made = [{} if stream is None else chain.apply(stream, context) for stream in raw]
        return Derived(made, log)


@dataclass(frozen=True, eq=False)
class OutputLayouts:
    """The layout of each output over all recordings, and the log of all that work."""

    layouts: dict[str, StreamLayout]
    log: StageLog


class CollectLayouts(Node[OutputLayouts]):
    """Collects the channels and types of event that the preprocessed recordings have."""

    def __init__(self, modality: str, chain: Preprocessing, parts: Sequence[Preprocess]) -> None:
        self.modality, self.chain, self.parts = modality, chain, parts
        self.name(modality, chain.key, [part.key for part in parts])

    def needs(self) -> Sequence[Node[object]]:
        return self.parts

    def compute(self, evaluator: Evaluator) -> OutputLayouts:
        layouts = {
            name: StreamLayout(output.kind, tuple(sorted(output.event_types)))
            for name, output in self.chain.outputs.items()
        }
        logs = []
        for part in self.parts:
            derived = evaluator.get(part)
            logs.append(derived.log)
            for name, stream in (item for made in derived.streams for item in made.items()):
                layouts[name] = layouts[name].including(stream)
        # Another modality with the same content may have done the work.
        own = self.chain.new_log(self.modality)
        return OutputLayouts(layouts, replace(summed(logs or [own]), stage=own.stage))


class PreprocessedModality:
    """The nodes that preprocess one modality of a dataset, and the windows of what they give."""

    def __init__(
        self, load: Load, outline: Outline, modality: str, chain: Preprocessing, machine: Machine
    ) -> None:
        self.load, self.modality, self.chain = load, modality, chain
        about, self._each = outline.modalities[modality], 1 if outline.recorded else READY_SAMPLES
        owners = np.union1d(outline.owners, outline.calibration_owners)
        groups = np.unique(owners // self._each).tolist()
        conditions = machine.conditions(components_in(chain.links), len(groups))
        self._parts: dict[int, Preprocess] = {}
        for group in groups:
            numbers = range(group * self._each, min((group + 1) * self._each, int(owners[-1]) + 1))
            if not outline.recorded:
                content = about.digest, about.calibration_digest, owners, outline.owners, group
                self._parts[group] = Preprocess(self, numbers, content, None, conditions)
            elif stream := about.streams[group]:
                shelved = about.shelved[group]
                self._parts[group] = Preprocess(self, numbers, stream, shelved, conditions)
        self.collected = CollectLayouts(modality, chain, self.parts(outline.owners.tolist()))

    def parts(self, owners: Iterable[int]) -> list[Preprocess]:
        """The nodes of these recordings."""
        groups = dict.fromkeys(owner // self._each for owner in owners)
        return [self._parts[group] for group in groups if group in self._parts]

    def batch(
        self, evaluator: Evaluator, output: str, rows: "pd.DataFrame", history: float
    ) -> Batch:
        @lru_cache(maxsize=1)
        def derived(group: int) -> Derived:
            return evaluator.get(self._parts[group])

        def stream_of(number: int) -> Stream | None:
            group, place = divmod(number, self._each)
            return derived(group).streams[place].get(output) if group in self._parts else None

        source, layout = (
            evaluator.get(self.load).source,
            evaluator.get(self.collected).layouts[output],
        )
        return source.cut(self.modality, rows, layout, stream_of, history)
