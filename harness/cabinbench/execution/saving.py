"""Turning a fold's outcome into what the store keeps."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cabinbench.cache import Cached
from cabinbench.data.outline import Ids
from cabinbench.evaluation.audit import outlier_messages
from cabinbench.execution.execute import Failure
from cabinbench.experiment.graph.fits import Outcome
from cabinbench.experiment.replaying import Replay
from cabinbench.experiment.rows import RowPlan, TablePlan
from cabinbench.store.folder import Store
from cabinbench.store.records import Cost, Finding, FoldRecord, TableRecord

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def save_table(store: Store, table: TablePlan, record: TableRecord) -> None:
    store.add_table(record, lambda: _samples(table))


def _samples(table: TablePlan) -> "pa.Table":
    import pyarrow as pa

    outline, tests = table.outline, [np.sort(split.test) for split in table.splits]
    rows = np.concatenate(tests)
    columns = {
        "sample": outline.samples[rows],
        "subject": _names(outline.subjects, rows),
        "recording": _names(outline.recordings, rows),
        "fold": np.repeat(np.arange(len(tests)), [len(test) for test in tests]),
        "true": np.array(outline.classes)[outline.y[rows]],
    }
    return pa.table(columns)


def save_fold(
    store: Store,
    row: RowPlan,
    seed: int,
    fold: int,
    ending: Cached | Failure,
    audit: Sequence[Finding],
) -> None:
    import pyarrow as pa

    if isinstance(ending, Failure):
        error = ending.error
        if row.work and (cells := outlier_messages(row.work.table.outline)):
            error += f" (a possible cause: {cells[0]})"
        failed = FoldRecord(status="failed", error=error, traceback=ending.traceback)
        store.add_fold(row.record, failed | {"seed": seed, "fold": fold})
        return
    assert row.work
    outcome: Outcome = ending.value
    outline, test = row.work.table.outline, row.work.table.splits[fold].test
    order, classes = np.argsort(test), np.array(outline.classes)
    rows, probabilities = test[order], outcome.probabilities[order]
    samples = pa.array(outline.samples[rows])
    times = np.full((len(rows), 2), np.nan) if outline.spans is None else outline.spans[rows, 1:]
    predictions = {
        "sample": samples,
        "subject": _names(outline.subjects, rows),
        "fold": np.full(len(rows), fold),
        "seed": np.full(len(rows), seed),
        "start": times[:, 0],
        "end": times[:, 1],
        "true": classes[outline.y[rows]],
        "predicted": classes[probabilities.argmax(axis=1)],
    } | {f"p_{name}": column for name, column in zip(classes, probabilities.T)}
    parts = {"predictions": pa.table(predictions)}
    if outcome.blanked:
        blanked = {name: classes[labels[order]] for name, labels in outcome.blanked.items()}
        parts["blanked"] = pa.table({"sample": samples} | blanked)
    record = _record(outcome, seed, fold)
    record |= {"access": ending.trace.access, "reads": dict(ending.trace.files), "audit": [*audit]}
    if outcome.training is not None:
        record["training"] = outcome.training.tolist()
    if replay := outcome.replay:
        parts |= _replay_parts(replay, classes, seed, fold)
        record |= {"replay": replay.record, "notes": record["notes"] + replay.notes}
    store.add_fold(row.record, record, **parts)


def _replay_parts(
    replay: Replay, classes: np.ndarray, seed: int, fold: int
) -> "dict[str, pa.Table]":
    import pyarrow as pa

    def columns(table: "pd.DataFrame") -> dict[str, object]:
        return {name: table[name] for name in ("subject", "recording", "start", "end", "true")}

    playback, probabilities = replay.played.playback, replay.played.probabilities
    unanswered, count = np.isnan(probabilities[:, 0]), len(probabilities)
    windows = columns(playback.windows) | {
        "fold": np.full(count, fold),
        "seed": np.full(count, seed),
        "predicted": pa.array(classes[probabilities.argmax(axis=1)], mask=unanswered),
        **{f"p_{name}": column for name, column in zip(classes, probabilities.T)},
        **({} if replay.alarms is None else {"alarm": replay.alarms}),
    }
    return {"replay": pa.table(windows), "stretches": pa.table(columns(playback.stretches))}


def _names(ids: Ids | None, rows: np.ndarray) -> object:
    import pyarrow as pa

    return ids.named(rows) if ids else pa.nulls(len(rows), pa.string())


def _record(outcome: Outcome, seed: int, fold: int) -> FoldRecord:
    logs = outcome.logs
    notes = [
        note if note.startswith(log.component) else f"{log.component}: {note}"
        for log in logs
        for note in log.report.notes or ()
    ]
    errors = (trial.get("error") for trial in (outcome.tuning["trials"] if outcome.tuning else ()))
    notes += [f"a trial failed: {error}" for error in errors if error]
    return FoldRecord(
        status="ok",
        seed=seed,
        fold=fold,
        probabilities=outcome.has_probabilities,
        parameters=[{"stage": g.stage, "component": g.component, "params": g.params} for g in logs],
        costs=[
            Cost(
                stage=log.stage,
                component=log.component,
                fit_s=log.fit_s,
                predict_s=log.predict_s,
                others_s=log.others_s,
                peak_mb=log.peak_mb,
            )
            for log in (*logs, *filter(None, [outcome.search]))
        ],
        notes=list(dict.fromkeys(notes)),
        exhibits=[
            {"stage": log.stage, "component": log.component, **exhibit}
            for log in logs
            for exhibit in log.report.exhibits or ()
        ],
        tuning=outcome.tuning,
    )
