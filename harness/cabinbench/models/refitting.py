"""Refitting a stored row on all of its data, through the very nodes that scored it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from joblib import cpu_count

from cabinbench.cache import Cache
from cabinbench.contracts.context import Context
from cabinbench.data.outline import Outline
from cabinbench.errors import InputError, unknown
from cabinbench.evaluation.protocols import Split, shuffled
from cabinbench.execution.session import Resources
from cabinbench.experiment.graph.builder import Grapher, Pipeline
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.features import Chunk, Features
from cabinbench.experiment.graph.fits import After, Predict
from cabinbench.experiment.graph.folds import Design, Fold
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.rows import Rows
from cabinbench.experiment.tuning import Tuned
from cabinbench.models.inputs import Intake, Layout
from cabinbench.models.predictor import Predictor
from cabinbench.pipeline.logs import TEST
from cabinbench.pipeline.stages import Extract
from cabinbench.registry.syntax import Spec, parse
from cabinbench.store.folder import Store

T = TypeVar("T")


class Whole(Design):
    """One fold that trains on everything.

    Its other side is what a transductive stage adapts to: the target of a `domain` protocol that
    names one, else all samples.
    """

    def __init__(self, design: Design, transductive: bool) -> None:
        super().__init__(design.load, design.protocol, design.control)
        self.transductive = transductive
        self.name(self.key, transductive)

    def compute(self, evaluator: Evaluator) -> tuple[Outline, list[Split]]:
        outline, splits = super().compute(evaluator)
        rows = np.arange(len(outline))
        named = self.protocol.name == "domain" and len(splits) == 1
        target = splits[0].test if named else shuffled(rows, self.protocol.seed)
        return outline, [Split("all", rows, target if self.transductive else target[:2])]


class Keeper(Evaluator):
    """Fits anew where the cache has only a stage's output, and keeps the stages."""

    def __init__(self) -> None:
        super().__init__(Cache())
        self.threads = cpu_count()
        self.stages: dict[str, Any] = {}
        self._fits: dict[str, Any] = {}

    def get(self, node: Node[T]) -> T:
        if not node.fits:
            return super().get(node)
        if node.key not in self._fits:
            self._fits[node.key] = node.compute(self)
        value: T = self._fits[node.key]
        return value

    def fitted(self, node: Node[Any], stage: Any) -> None:
        self.stages[node.key] = stage

    def since(self, node: Node[Any]) -> tuple[Any, list[Any]]:
        """The node at which a run of stages began, and those stages in order."""
        if not isinstance(node, After):
            return node, []
        start, stages = self.since(node.fit.parent)
        return start, [*stages, self.stages[node.fit.key]]


def export(
    folder: str | Path,
    row: str,
    output: str | Path | None = None,
    *,
    plugins: Sequence[str | Path] = (),
    device: str = "auto",
) -> Predictor:
    """Refit a row on all data with its first seed, tuning it anew; `output` saves it.

    A row's single-file plugins must be named in `plugins`: a store runs no code by itself.
    """
    stored = {record["id"]: record for record in Store(folder).rows()}
    if row not in stored:
        raise InputError(unknown("row", row, stored))
    record, device = stored[row], Resources(device=device).resolved_device()
    seed, files = record["seeds"][0], [Path(file).resolve() for file in plugins]
    keys = Matrix.read(record["matrix"], seed=seed, plugins=files, shuffle_labels=False).keys
    searcher = Evaluator(Cache())
    searcher.threads = cpu_count()
    (found,) = Rows(Matrix(keys, Path(record["base"]), frozenset()), device).expand(searcher, {})
    assert found.table and found.pipeline
    if found.record["table"] != record["table"]:
        raise InputError(f"row {row} was scored on other data or labels; run its matrix again")
    outline, pipeline = found.table.outline, found.pipeline
    design = Whole(found.table.folds[0].design, record["access"] == "transductive")
    fold = Fold(design, outline, 0, searcher.get(design)[1][0])
    if isinstance(tuned := found.results[seed, 0], Tuned):
        pipeline, _ = Tuned(pipeline, tuned.search, fold, seed, device, "").choose(searcher)
    predictor = _fit(
        Grapher(outline, device).predict(pipeline, fold, seed), pipeline, record["axes"]
    )
    predictor.plugins = files
    if output:
        predictor.save(output)
    return predictor


def _fit(node: Predict, pipeline: Pipeline, axes: dict[str, Any]) -> Predictor:
    keeper = Keeper()
    keeper.get(node)
    data = keeper.get(load := node.setting.sides.fold.design.load)
    written = parse(axes["dataset"])
    paths = {name: str(path) for name, path in load.step.params.items() if isinstance(path, Path)}
    dataset = str(Spec(written.name, {**written.params, **paths}))
    joined, stages = keeper.since(node.parent)
    branches = []
    for modality, block, branch in joined.branches:
        inputs, fitted = keeper.since(branch)
        if block:
            branches.append((modality, block, _stateless(inputs.sources[TEST], keeper) + fitted))
    first = data.scored[:1]
    layouts = {name: Layout.of(data.source.batch(name, first)) for name in pipeline.extractor}
    window, step = (getattr(data.source, name, None) for name in ("window", "step"))
    return Predictor(
        axes=axes,
        classes=list(data.outline.classes),
        domains=data.outline.domains.names.tolist() if data.outline.domains else [],
        seed=node.setting.seed,
        intake=Intake(dataset, window, step, layouts),
        lookback=pipeline.lookback,
        branches=branches,
        stages=stages,
        model=keeper.stages[node.key],
    )


def _stateless(source: Any, keeper: Keeper) -> list[Extract]:
    if not isinstance(source, Features):
        return []
    extractors: list[Extract] = []
    chunk: Chunk | None = source.chunks[0]
    while chunk:
        extractors.insert(0, Extract(keeper.build(chunk.step), chunk.step.name, Context()))
        chunk = chunk.parent
    # It must know its columns even if no new sample has the modality.
    extractors[-1].empty = keeper.get(source).table.take(np.arange(0))
    return extractors
