"""Turning a fold's outcome into what the store keeps."""

from typing import Any

import numpy as np

from cabinbench.data.outline import Ids
from cabinbench.execution.execute import Failure
from cabinbench.experiment.rows import Row, Table
from cabinbench.pipeline.logs import Outcome
from cabinbench.store.folder import Store
from cabinbench.store.records import Cost, FoldRecord


def save_table(store: Store, table: Table) -> None:
    store.add_table(table.record, lambda: _samples(table))


def _samples(table: Table) -> Any:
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


def save_fold(store: Store, row: Row, seed: int, fold: int, outcome: Outcome | Failure) -> None:
    import pyarrow as pa

    if isinstance(outcome, Failure):
        failed = FoldRecord(status="failed", error=outcome.error, traceback=outcome.traceback)
        store.add_fold(row.record, failed | {"seed": seed, "fold": fold})
        return
    assert row.table
    outline, test = row.table.outline, row.table.splits[fold].test
    order, classes = np.argsort(test), np.array(outline.classes)
    rows, probabilities = test[order], outcome.probabilities[order]
    samples = pa.array(outline.samples[rows])
    predictions = {
        "sample": samples,
        "subject": _names(outline.subjects, rows),
        "fold": np.full(len(rows), fold),
        "seed": np.full(len(rows), seed),
        "true": classes[outline.y[rows]],
        "predicted": classes[probabilities.argmax(axis=1)],
    } | {f"p_{name}": column for name, column in zip(classes, probabilities.T)}
    parts = {"predictions": pa.table(predictions)}
    if outcome.blanked:
        blanked = {name: classes[labels[order]] for name, labels in outcome.blanked.items()}
        parts["blanked"] = pa.table({"sample": samples} | blanked)
    store.add_fold(row.record, _record(outcome, seed, fold), **parts)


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
    errors = (trial.get("error") for trial in (outcome.tuning or {}).get("trials", ()))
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
            for log in logs
        ],
        notes=list(dict.fromkeys(notes)),
        audit=list(outcome.audit),
        exhibits=[
            {"stage": log.stage, "component": log.component, **exhibit}
            for log in logs
            for exhibit in log.report.exhibits or ()
        ],
        tuning=outcome.tuning,
    )
