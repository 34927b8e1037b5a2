"""Score each finished row from its predictions, and order the rows of each table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cabinbench.errors import InputError, unknown
from cabinbench.reporting.statistics.bootstrap import Bootstrap
from cabinbench.reporting.statistics.predictions import Truth
from cabinbench.reporting.statistics.results import Row, Table, read
from cabinbench.store.metrics import METRICS, class_recall, score

ALWAYS = ("macro_f1", "f1", "accuracy")
CHOICES = (*METRICS, "recall", "log_loss", "cost", "robustness", "id")


@dataclass
class Board:
    tables: list[Table]
    unloaded: list[Row]  # their dataset did not load
    metrics: tuple[str, ...]


def columns(extra: Sequence[str]) -> tuple[str, ...]:
    metrics = tuple(dict.fromkeys([*ALWAYS, *([extra] if isinstance(extra, str) else extra)]))
    for name in metrics:
        if name not in CHOICES:
            raise InputError(unknown("metric", name, CHOICES))
    return metrics


def rank(
    folders: Sequence[str | Path], extra: Sequence[str], only: Collection[str] | None
) -> Board:
    metrics = columns(extra)
    tables, unloaded = read(folders, only)
    for table in tables:
        truth = Truth(table)
        table.unit, table.units, table.bootstrap = truth.unit, truth.units, Bootstrap(truth.sizes)
        for row in table.ranked:
            _score(row, table, truth, metrics)
        table.rows.sort(key=_order)
        for rows in table.by_access().values():
            _place([row for row in rows if row.status == "ok"], table.bootstrap)
    return Board(tables, unloaded, metrics)


def _score(row: Row, table: Table, truth: Truth, metrics: Sequence[str]) -> None:
    """Each seed's folds are pooled and scored; the seeds' scores are averaged."""
    row.counts = truth.counts(row)
    pooled, resampled = row.counts.sum(1), table.bootstrap.resample(row.counts)
    for name in metrics:
        if name == "weighted_kappa" and not table.record["ordered"]:
            row.scores[name] = None
        elif name in METRICS:
            row.scores[name] = estimate = float(score(name, pooled, table.positive).mean())
            draws = score(name, resampled, table.positive).mean(0)
            if table.bootstrap.usable:
                row.intervals[name] = table.bootstrap.interval(estimate, draws)
            if name == "macro_f1":
                row.draws = draws
        elif name == "recall":
            for label, recall in zip(truth.classes, class_recall(pooled).mean(0).tolist()):
                row.scores[f"recall_{label}"] = recall
        elif name == "log_loss":
            row.scores[name] = truth.log_loss(row)
        elif name == "cost":
            row.scores |= _cost(row, len(truth.true))
        elif name == "robustness":
            for modality, counts in truth.blanked(row).items():
                row.scores[f"without_{modality}"] = float(score("macro_f1", counts.sum(1)).mean())


def _cost(row: Row, samples: int) -> dict[str, float | None]:
    """What the pipeline costs alone: a stage that it shared, or found cached, counts in full."""
    costs = [cost for fold in row.folds for cost in fold.get("costs", ())]
    predictions = samples * len(row.record["seeds"])
    return {
        "fit_s": sum(cost["fit_s"] for cost in costs) / len(row.folds),
        "predict_ms": 1000 * sum(cost["predict_s"] for cost in costs) / predictions,
        "peak_mb": max((c["peak_mb"] for c in costs if c["peak_mb"] is not None), default=None),
    }


def _order(row: Row) -> tuple:
    standing = (0, -row.macro_f1) if row.status == "ok" else (1, 0)
    return row.access, standing, row.pipeline()


def _place(rows: list[Row], bootstrap: Bootstrap) -> None:
    """Number rows that are sorted best first. Equal scores share a rank."""
    first: dict[float, int] = {}
    for place, row in enumerate(rows, 1):
        row.rank = first.setdefault(row.macro_f1, place)
    if rows and bootstrap.usable:
        scores, draws = np.array([row.macro_f1 for row in rows]), [row.draws for row in rows]
        for row, tied in zip(rows, bootstrap.tied(scores, np.array(draws)).tolist()):
            row.tied = tied
