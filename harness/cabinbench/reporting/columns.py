"""Every column of scores on the leaderboard.

To add one, write a function of a row and its table, and list it in `GROUPS`. `--show NAME` then
gives it in every format, and published folders keep it. A metric that needs only a confusion
matrix goes into `store/metrics.py` instead, and gets an interval too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cabinbench.errors import InputError, unknown
from cabinbench.reporting.statistics.alarms import ALARM_COLUMNS, alarm_scores
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable, GroupScores, Scores
from cabinbench.store import metrics
from cabinbench.store.metrics import METRICS, class_recall, score

Metric = Callable[[np.ndarray, np.ndarray], float]  # of true labels and probabilities


@dataclass(frozen=True)
class ColumnGroup:
    """The columns that one `--show NAME` adds."""

    compute: Callable[[BoardRow, BoardTable], GroupScores]
    note: str = ""  # explains them, below the table


def recall(row: BoardRow, table: BoardTable) -> Scores:
    recalls = class_recall(row.counts.sum(1)).mean(0).tolist()
    return {f"recall_{name}": value for name, value in zip(table.record["classes"], recalls)}


def log_loss(row: BoardRow, table: BoardTable) -> Scores:
    return {"log_loss": _of_probabilities(metrics.log_loss, row, table)}


def roc_auc(row: BoardRow, table: BoardTable) -> Scores:
    from sklearn.metrics import roc_auc_score

    return {"roc_auc": _against_the_rest(roc_auc_score, row, table)}


def average_precision(row: BoardRow, table: BoardTable) -> Scores:
    from sklearn.metrics import average_precision_score

    return {"average_precision": _against_the_rest(average_precision_score, row, table)}


def _against_the_rest(metric: Metric, row: BoardRow, table: BoardTable) -> float | None:
    """A two-class metric of the positive class or, without one, its mean over the classes."""
    tested = np.unique(table.labels.true).tolist()
    classes = tested if table.positive is None else [table.positive]
    if len(tested) < 2 or classes[0] not in tested:
        return None
    return _of_probabilities(
        lambda true, p: float(np.mean([metric(true == c, p[:, c]) for c in classes])), row, table
    )


def _of_probabilities(metric: Metric, row: BoardRow, table: BoardTable) -> float | None:
    """The mean over seeds, or None if the classifier gives no probabilities."""
    if not all(fold.get("probabilities", True) for fold in row.folds):
        return None
    seeds = table.predictions(row).probabilities()
    return float(np.mean([metric(table.labels.true, each) for each in seeds]))


def mae(row: BoardRow, table: BoardTable) -> Scores:
    error = float(metrics.level_error(row.counts.sum(1)).mean())
    return {"mae": error if table.record["ordered"] else None}


def robustness(row: BoardRow, table: BoardTable) -> Scores:
    return {
        f"without_{modality}": float(score("macro_f1", counts.sum(1)).mean())
        for modality, counts in table.predictions(row).blanked_counts().items()
    }


def training(row: BoardRow, table: BoardTable) -> Scores:
    counts = [fold["training"] for fold in row.folds if "training" in fold]
    whole = len(counts) == len(row.folds)
    return {
        f"training_{name}": float(score(name, np.sum(counts, axis=0))) if whole else None
        for name in ("macro_f1", "accuracy")
    }


def cost(row: BoardRow, table: BoardTable) -> Scores:
    """What the pipeline costs alone: a stage that it shared, or found cached, counts in full."""
    costs = [cost for fold in row.folds for cost in fold.get("costs", ())]
    predictions = int(row.counts.sum())
    return {
        "fit_s": sum(cost["fit_s"] for cost in costs) / len(row.folds),
        "predict_ms": 1000 * sum(cost["predict_s"] for cost in costs) / predictions,
        "peak_mb": max((c["peak_mb"] for c in costs if c["peak_mb"] is not None), default=None),
    }


GROUPS = {
    "recall": ColumnGroup(recall),
    "log_loss": ColumnGroup(log_loss),
    "roc_auc": ColumnGroup(roc_auc),
    "average_precision": ColumnGroup(average_precision),
    "mae": ColumnGroup(mae, "MAE is the mean absolute error in levels, for ordered classes."),
    "alarms": ColumnGroup(
        alarm_scores,
        "Alarms need `replay` and a positive class; their rule is chosen on inner folds. The delay "
        "is the median of the caught events; 'in alarm' is a share of the time without an event.",
    ),
    "robustness": ColumnGroup(
        robustness, "'without' is macro-F1 with that modality blanked at test time."
    ),
    "training": ColumnGroup(
        training, "Training scores need `training_scores`. They are of rows that were fitted on."
    ),
    "cost": ColumnGroup(
        cost,
        "Fit time is per fold, with a tuned row's search; prediction time is per sample. "
        "Shared stages count in full.",
    ),
}
ALWAYS = ("macro_f1", "f1", "accuracy")
IN_THE_REPORT = ("robustness", "cost")  # the HTML report shows these without being asked
HEADINGS = {  # any other column is headed by its name
    "macro_f1": "macro-F1",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "mcc": "MCC",
    "mae": "MAE",
    "false_alarms_per_hour": "false alarms/h",
    "time_in_alarm": "in alarm",
    "training_macro_f1": "training macro-F1",
    "fit_s": "fit s",
    "predict_ms": "predict ms",
    "peak_mb": "peak MB",
}
# These get about three digits, and others three decimals.
QUANTITIES = ("fit_s", "predict_ms", "peak_mb", "false_alarms_per_hour", "delay_s")


def chosen(extra: Sequence[str]) -> tuple[str, ...]:
    """The metrics and groups of columns to show: the usual ones, then those asked for."""
    names = tuple(dict.fromkeys([*ALWAYS, *([extra] if isinstance(extra, str) else extra)]))
    choices = (*METRICS, *GROUPS, "id")
    for name in names:
        if name not in choices:
            raise InputError(unknown("metric", name, choices))
    return names


def group_scores(name: str, row: BoardRow, table: BoardTable) -> GroupScores:
    """Compute a group of columns. A published row has the values that were published with it."""
    return GROUPS[name].compute(row, table) if row.store else row.published_scores.get(name, {})


def heading(column: str) -> str:
    kind, _, rest = column.partition("_")
    return HEADINGS.get(column, f"{kind} {rest}".strip())


def row_cell(column: str, row: BoardRow) -> str:
    """A row's cell. An alarm's score has its interval beside it, since events are few."""
    text = cell(column, row.scores.get(column))
    if column in ALARM_COLUMNS and (bounds := row.intervals.get(column)):
        return f"{text} [{cell(column, bounds[0])}, {cell(column, bounds[1])}]"
    return text


def cell(column: str, value: float | None) -> str:
    """A value as the tables print it."""
    if value is None:
        return "-"
    if column in QUANTITIES:
        decimals = sum(value < limit for limit in (100, 10, 1, 0.01))
        return f"{value:,.{decimals}f}"
    return f"{value:.3f}"
