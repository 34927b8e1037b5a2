"""Refitting a stored row on all of its data, with the very code that scored it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cabinbench.cache import Cache
from cabinbench.contracts.protocols import Split
from cabinbench.digests import ABSENT, path_state
from cabinbench.errors import InputError, unknown
from cabinbench.evaluation.protocols import shuffled
from cabinbench.execution.resources import Resources
from cabinbench.experiment.graph.evaluator import Evaluator
from cabinbench.experiment.graph.folds import Fold
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.rows import MatrixPlan, RowPlan, RowWork
from cabinbench.experiment.tuning import Tuned
from cabinbench.models.inputs import Intake
from cabinbench.models.predictor import Predictor
from cabinbench.pipeline.fitting import Budget
from cabinbench.pipeline.pipeline import Pipeline
from cabinbench.registry.syntax import Spec, parse
from cabinbench.store.folder import Store
from cabinbench.store.records import Latest, RowRecord
from cabinbench.store.staleness import UNRECORDED, Staleness


def export(
    folder: str | Path,
    row: str,
    output: str | Path | None = None,
    *,
    plugins: Sequence[str | Path] = (),
    device: str = "auto",
) -> Predictor:
    """Refit a row on all data with its first seed, tuning it anew; `output` saves it.

    A row's single-file plugins must be named in `plugins`: a store runs no code by itself. A row
    whose code or data has changed since it was scored is refused.
    """
    store = Store(folder)
    stored = {record["id"]: record for record in store.rows()}
    if row not in stored:
        raise InputError(unknown("row", row, stored))
    record, files = stored[row], [Path(file).resolve() for file in plugins]
    seed, machine = record["seeds"][0], Resources(device=device).machine()
    keys = Matrix.read(record["matrix"], seed=seed, plugins=files, shuffle_labels=False).keys
    evaluator = Evaluator(Cache())
    evaluator.threads = machine.cores
    plan = MatrixPlan(Matrix(keys, Path(record["base"]), frozenset()), machine)
    (planned,) = plan.rows(evaluator, {})
    _refuse_if_changed(store, record, planned, evaluator)
    work = planned.work
    assert work
    pipeline = _refit(work, Budget(seed, machine.cores, machine.device), record, evaluator)

    load, outline = work.table.design.load, work.table.outline
    written = parse(str(record["axes"]["dataset"]))
    paths = {
        name: str(path) for name, path in load.dataset.params.items() if isinstance(path, Path)
    }
    source = evaluator.get(load).source
    layouts = {b.modality: outline.modalities[b.modality].layout for b in pipeline.branches}
    dataset = str(Spec(written.name, {**written.params, **paths}))
    predictor = Predictor(
        axes=record["axes"],
        classes=list(outline.classes),
        domains=outline.domains.names.tolist() if outline.domains else [],
        seed=seed,
        intake=Intake(dataset, source.window, source.step, layouts),
        pipeline=pipeline,
        plugins=files,
    )
    if output:
        predictor.save(output)
    return predictor


def _refuse_if_changed(store: Store, row: RowRecord, now: RowPlan, evaluator: Evaluator) -> None:
    """Raise an `InputError` unless the code and data of today are those that scored the row."""
    if now.record["table"] != row["table"]:
        raise InputError(
            f"row {row['id']} was scored on other data or labels; run its matrix again"
        )
    folds = store.folds(row)
    reads = {path: path_state(path) for fold in folds for path in fold.get("reads", ())}
    files = {path: state for path, state in reads.items() if state != ABSENT}
    recorded = {name: then for name, then in row["ingredients"].items() if then != UNRECORDED}
    today = Staleness(Latest(date="", ingredients=now.ingredients, files=files))
    cause = today.cause({**row, "ingredients": recorded}, folds)
    if not cause and recorded != row["ingredients"] and not _repeats(store, row, now, evaluator):
        cause = f"the code of {', '.join(row['provenance']['packages'])} now predicts otherwise"
    if cause:
        raise InputError(
            f"row {row['id']} would be another model than the one that was scored: {cause}; "
            "run its matrix again, and export that"
        )


def _repeats(store: Store, row: RowRecord, now: RowPlan, evaluator: Evaluator) -> bool:
    """Whether today's code gives the first fold's stored labels; format 1 has no other proof."""
    import pyarrow.parquet as pq

    work = now.work
    assert work
    seed, test = row["seeds"][0], work.table.splits[0].test
    if not store.is_done(row, seed, 0):
        return False
    found = evaluator.get(work.results[seed, 0]).probabilities[np.argsort(test)].argmax(axis=1)
    stored = pq.read_table(store.fold_file(row, "predictions", seed, 0))["predicted"].to_pylist()
    return bool(np.array(work.table.outline.classes)[found].tolist() == stored)


def _refit(work: RowWork, budget: Budget, row: RowRecord, evaluator: Evaluator) -> Pipeline:
    """The row's pipeline, fitted on all samples. Their stateless features come from the cache."""
    outline, splits, design = work.table.outline, work.table.splits, work.table.design
    everyone = np.arange(len(outline))
    target = everyone[:0]
    if row["access"] == "transductive":
        # It adapts to the target that its protocol names, or else to all samples.
        named = design.names_target and len(splits) == 1
        target = splits[0].test if named else shuffled(everyone, design.seed)
    fold = Fold(design, outline, Split("all", everyone, target), siblings=1)
    if isinstance(tuned := work.results[budget.seed, 0], Tuned):
        pipeline = tuned.on(fold).choose(evaluator)[0]
    else:
        pipeline = work.blueprint.assemble()
    membership = work.builder.membership(pipeline, fold)
    nodes = [work.builder.inputs(pipeline, branch, membership) for branch in pipeline.branches]
    layouts = {b.stream: node.view.layout(evaluator) for b, node in zip(pipeline.branches, nodes)}
    inputs = list(map(evaluator.get, nodes))
    return pipeline.fit(inputs, layouts, evaluator.get(membership).labels, budget)
