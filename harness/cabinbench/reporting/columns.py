"""Every column of scores on the leaderboard.

To add one, write a function of a row and its table, and list it in `GROUPS`. `--show NAME` then
gives it in every format, and published folders keep it. A metric that needs only a confusion
matrix goes into `store/metrics.py` instead, and gets an interval too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cabinbench.errors import InputError, unknown
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable, Scores
from cabinbench.store.metrics import METRICS, class_recall, score


@dataclass(frozen=True)
class ColumnGroup:
    """The columns that one `--show NAME` adds."""

    compute: Callable[[BoardRow, BoardTable], Scores]
    note: str = ""  # explains them, below the table


def recall(row: BoardRow, table: BoardTable) -> Scores:
    recalls = class_recall(row.counts.sum(1)).mean(0).tolist()
    return {f"recall_{name}": value for name, value in zip(table.record["classes"], recalls)}


def log_loss(row: BoardRow, table: BoardTable) -> Scores:
    has_probabilities = all(fold.get("probabilities", True) for fold in row.folds)
    return {"log_loss": table.predictions(row).log_loss() if has_probabilities else None}


def robustness(row: BoardRow, table: BoardTable) -> Scores:
    return {
        f"without_{modality}": float(score("macro_f1", counts.sum(1)).mean())
        for modality, counts in table.predictions(row).blanked_counts().items()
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
    "robustness": ColumnGroup(
        robustness, "'without' is macro-F1 with that modality blanked at test time."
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
    "fit_s": "fit s",
    "predict_ms": "predict ms",
    "peak_mb": "peak MB",
}
QUANTITIES = ("fit_s", "predict_ms", "peak_mb")  # about three digits; others get three decimals


def chosen(extra: Sequence[str]) -> tuple[str, ...]:
    """The metrics and groups of columns to show: the usual ones, then those asked for."""
    names = tuple(dict.fromkeys([*ALWAYS, *([extra] if isinstance(extra, str) else extra)]))
    choices = (*METRICS, *GROUPS, "id")
    for name in names:
        if name not in choices:
            raise InputError(unknown("metric", name, choices))
    return names


def group_scores(name: str, row: BoardRow, table: BoardTable) -> Scores:
    """Compute a group of columns. A published row has the values that were published with it."""
    return GROUPS[name].compute(row, table) if row.store else row.published_scores.get(name, {})


def heading(column: str) -> str:
    kind, _, rest = column.partition("_")
    return HEADINGS.get(column, f"{kind} {rest}".strip())


def cell(column: str, value: float | None) -> str:
    """A value as the tables print it."""
    if value is None:
        return "-"
    if column in QUANTITIES:
        decimals = sum(value < limit for limit in (100, 10, 1, 0.01))
        return f"{value:,.{decimals}f}"
    return f"{value:.3f}"
