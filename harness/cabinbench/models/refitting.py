"""Refitting a stored row on all of its data, with the very code that scored it."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cabinbench.cache import Cache
from cabinbench.contracts.protocols import Split
from cabinbench.digests import ABSENT, path_state
from cabinbench.errors import InputError, unknown
from cabinbench.evaluation.protocols import shuffled
from cabinbench.execution.resources import Resources
from cabinbench.experiment.axes import ROW_AXES
from cabinbench.experiment.graph.evaluator import Evaluator
from cabinbench.experiment.graph.folds import Fold
from cabinbench.experiment.graph.replays import WholeFit
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.replaying import Replayed
from cabinbench.experiment.rows import MatrixPlan, RowPlan, RowWork
from cabinbench.experiment.tuning import Tuned
from cabinbench.models.inputs import saved_dataset
from cabinbench.models.manifest import Manifest, Origin, SavedAlarm
from cabinbench.models.predictor import Predictor
from cabinbench.models.profiling import profile, with_lowest_rates
from cabinbench.models.saving import listed_steps
from cabinbench.pipeline.fitting import Budget
from cabinbench.pipeline.pipeline import Pipeline
from cabinbench.reporting.boards import leaderboard
from cabinbench.reporting.columns import ALWAYS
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

    `row` is its id, or its pipeline's name. Its single-file plugins must be named in `plugins`: a
    store runs no code by itself. A row whose code or data has changed since is refused.
    """
    store = Store(folder)
    record, listed = _chosen(store, folder, row)
    files = [Path(file).resolve() for file in plugins]
    seed, machine = record["seeds"][0], Resources(device=device).machine()
    keys = Matrix.read(record["matrix"], seed=seed, plugins=files, shuffle_labels=False).keys
    evaluator = Evaluator(Cache())
    evaluator.threads = machine.cores
    plan = MatrixPlan(Matrix(keys, Path(record["base"]), frozenset()), machine)
    (planned,) = plan.rows(evaluator, {})
    _refuse_if_changed(store, record, planned, evaluator)
    work = planned.work
    assert work
    fold = _all_samples(work, record)
    tuned = work.scored(seed, 0)
    chosen = tuned.on(fold).choose(evaluator)[0] if isinstance(tuned, Tuned) else None
    unfitted = chosen or work.blueprint.assemble()
    budget = Budget(seed, machine.cores, machine.device)
    pipeline = WholeFit(unfitted, fold, work.builder).fit(budget, evaluator)

    load, outline = work.table.design.load, work.table.outline
    data = load.open(evaluator)
    scores = {name: listed[name] for name in ALWAYS if pd.notna(listed[name])}
    manifest = Manifest(
        format=2,
        row=Origin(id=record["id"], name=record.get("name"), axes=record["axes"], scores=scores),
        classes=list(outline.classes),
        domains=outline.domains.names.tolist() if outline.domains else [],
        seed=seed,
        libraries=planned.record["provenance"]["versions"],
        steps=listed_steps(pipeline),
        inputs=profile(data, saved_dataset(load.dataset), [b.modality for b in pipeline.branches]),
        alarm=_alarm(work, unfitted, fold, seed, evaluator),
    )
    predictor = Predictor(manifest, pipeline, files)
    inputs = with_lowest_rates(manifest.inputs, data, predictor.margins, predictor.probabilities)
    predictor.manifest = manifest.model_copy(update={"inputs": inputs})
    if output:
        predictor.save(output)
    return predictor


def _chosen(store: Store, folder: str | Path, row: str) -> tuple[RowRecord, dict[str, Any]]:
    """Return the row with this id or name, and its line of the leaderboard."""
    stored = {record["id"]: record for record in store.rows()}
    found = [each for each in stored.values() if row in (each["id"], each.get("name"))]
    if not found:
        names = [each["name"] for each in stored.values() if each.get("name")]
        raise InputError(unknown("row", row, [*stored, *names]))
    board = leaderboard(folder, tables=[each["table"] for each in found if each["table"]] or None)
    lines = [
        line for line in board.to_dict("records") if line["id"] in {each["id"] for each in found}
    ]
    # Of one pipeline's rows, a ranked and honest one has the score to go with the model.
    lines.sort(
        key=lambda line: (line["status"] != "ok", line["shuffled"] is True, line["leaky"] is True)
    )
    current = [line for line in lines if line["status"] == lines[0]["status"]]
    axes = [axis for axis in ROW_AXES if axis not in ("protocol", "split_seed", "folds")]
    if differing := [axis for axis in axes if len({line.get(axis) for line in current}) > 1]:
        options = (
            f"\n  {line['id']}: {', '.join(f'{a} {line[a]}' for a in differing)}"
            for line in current
        )
        raise InputError(f"'{row}' names several pipelines; give the id of one:{''.join(options)}")
    return stored[lines[0]["id"]], lines[0]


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
    # Digests prove nothing of format 1, of files that are gone, or of a plugin from another file.
    moved = reads and row["matrix"].get("plugins") != now.record["matrix"].get("plugins")
    renamed = recorded.keys() - now.ingredients.keys()
    gone = any(reads[p] == ABSENT != then for f in folds for p, then in f.get("reads", {}).items())
    proven = recorded == row["ingredients"] and not (moved or renamed or gone)
    if not (cause or proven or _repeats(store, row, now, evaluator)):
        cause = f"the code of {', '.join(row['provenance']['packages'])} now predicts otherwise"
    if cause:
        raise InputError(
            f"row {row['id']} would be another model than the one that was scored: {cause}; "
            "run its matrix again, and export that"
        )


def _repeats(store: Store, row: RowRecord, now: RowPlan, evaluator: Evaluator) -> bool:
    """Whether today's code gives the first fold's stored labels."""
    import pyarrow.parquet as pq

    work = now.work
    assert work
    seed, test = row["seeds"][0], work.table.splits[0].test
    if not store.is_done(row, seed, 0):
        return False
    found = evaluator.get(work.results[seed, 0]).probabilities[np.argsort(test)].argmax(axis=1)
    stored = pq.read_table(store.fold_file(row, "predictions", seed, 0))["predicted"].to_pylist()
    return bool(np.array(work.table.outline.classes)[found].tolist() == stored)


def _alarm(
    work: RowWork, pipeline: Pipeline, fold: Fold, seed: int, evaluator: Evaluator
) -> SavedAlarm | None:
    """A replayed row's alarm rule, chosen anew on inner folds of all samples."""
    if not isinstance(replayed := work.results[seed, 0], Replayed):
        return None
    outline, search = work.table.outline, replayed.search
    trials = search.trials(pipeline, fold, seed, work.builder, evaluator)
    rule, notes = search.choose(trials, outline, evaluator)
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    about: dict[str, Any] = {
        "positive": outline.positive,
        "false_alarms_per_hour": search.false_alarms_per_hour,
    }
    return SavedAlarm(**about, **asdict(rule)) if rule else None


def _all_samples(work: RowWork, row: RowRecord) -> Fold:
    """The fold that trains on every sample."""
    outline, splits, design = work.table.outline, work.table.splits, work.table.design
    everyone = np.arange(len(outline))
    target = everyone[:0]
    if row["access"] == "transductive":
        # It adapts to the target that its protocol names, or else to all samples.
        named = design.names_target and len(splits) == 1
        target = splits[0].test if named else shuffled(everyone, design.seed)
    return Fold(design, outline, Split("all", everyone, target), siblings=1)
