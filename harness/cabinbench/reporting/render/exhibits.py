"""The charts of one row, as plain data that both the report and the figures draw."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from cabinbench.reporting.columns import heading
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable, grouped
from cabinbench.store.metrics import score

Reported = dict[str, Any]  # what a component reported in one fold; see `FoldRecord`
Points = list[tuple[float, float]]
BARS, POINTS, CURVES = 20, 80, 10  # the most names of a ranking, points of a line, and folds


@dataclass
class Chart:
    title: str
    note: str


@dataclass
class ConfusionChart(Chart):
    names: list[str]
    counts: list[list[int]]


@dataclass
class BarChart(Chart):
    names: list[str]
    values: list[float]


@dataclass
class DriverChart(BarChart):
    """Each driver's accuracy, worst first."""

    samples: list[int]


@dataclass
class LineChart(Chart):
    x_label: str
    y_label: str
    lines: list[tuple[str, Points]]  # lines of one name, from several folds, share a colour


def exhibits(table: BoardTable, row: BoardRow) -> list[Chart]:
    if row.status != "ok":
        return []
    return [_confusion(table, row), *_drivers(table, row), *_reported(row), *_tuning(row)]


def _confusion(table: BoardTable, row: BoardRow) -> Chart:
    seeds = len(row.counts)
    note = "Rows are true classes, columns predicted ones."
    note += f" Summed over {seeds} seeds." * (seeds > 1)
    counts = row.counts.sum((0, 1)).tolist()
    return ConfusionChart("Confusion matrix", note, table.record["classes"], counts)


def _drivers(table: BoardTable, row: BoardRow) -> Iterator[Chart]:
    # Not macro-F1, which would punish a driver for the classes that they never showed.
    if subjects := table.units.subjects:
        accuracy = score("accuracy", row.counts.sum(0))
        order = accuracy.argsort(stable=True)
        names, values = [subjects[i] for i in order], accuracy[order].round(3).tolist()
        note = f"From {values[0]:.2f} ({names[0]}) to {values[-1]:.2f} ({names[-1]}); "
        note += f"the median is {np.median(values):.2f}."
        samples = table.units.sizes[order].tolist()
        yield DriverChart("Accuracy of each driver", note, names, values, samples)


def _reported(row: BoardRow) -> Iterator[Chart]:
    """The components' own exhibits, each combined over the folds."""
    shown = grouped(
        ((e["stage"], e["component"], e["kind"], e["title"]), e)
        for fold in row.folds
        for e in fold.get("exhibits", ())
    )
    uses = Counter(key[1:] for key in shown)
    for (stage, component, kind, title), folds in shown.items():
        where = f" ({stage})" * (uses[component, kind, title] > 1)
        named = title if title.startswith(f"{component}:") else f"{component}: {title}"
        if kind == "columns":
            yield _kept_columns(f"{title}: how often {component} kept each{where}", folds)
        elif kind == "ranking":
            yield _ranking(named + where, folds)
        elif kind == "curve":
            yield _curves(named + where, folds)


def _curves(title: str, folds: list[Reported]) -> Chart:
    drawn = folds[:CURVES]
    lines = [(name, _thinned(e["x"], y)) for e in drawn for name, y in e["lines"].items()]
    note = f"A line for each of {len(drawn)} fits." * (len(drawn) > 1)
    return LineChart(title, note, folds[0]["x_label"], folds[0]["y_label"], lines)


def _thinned(xs: Sequence[float | None], ys: Sequence[float | None]) -> Points:
    """At most `POINTS` evenly spaced points, rounded, without the missing ones."""
    points = [(x, y) for x, y in zip(xs, ys) if x is not None and y is not None]
    kept = np.linspace(0, len(points) - 1, min(len(points), POINTS)).round().astype(int).tolist()
    return [(float(f"{points[i][0]:.5g}"), float(f"{points[i][1]:.5g}")) for i in kept]


def _ranking(title: str, folds: list[Reported]) -> Chart:
    totals: dict[str, float] = {}
    for fold in folds:
        for name, value in zip(fold["names"], fold["values"]):
            totals[name] = totals.get(name, 0) + (value or 0)
    names = sorted(totals, key=lambda name: -abs(totals[name]))[:BARS]
    note = f"Mean of {len(folds)} fits; a name that a fit lacks counts as 0."
    note += f" The top {BARS} of {len(totals)}." * (len(totals) > BARS)
    return BarChart(title, note, names, [float(f"{totals[n] / len(folds):.3g}") for n in names])


def _kept_columns(title: str, folds: list[Reported]) -> Chart:
    kept = Counter(name for fold in folds for name in fold["names"]).most_common()
    note = f"The share of {len(folds)} fits that kept each of {len(kept):,} columns."
    shares = [round(times / len(folds), 3) for _, times in kept]
    return BarChart(title, note, [name for name, _ in kept], shares)


def _tuning(row: BoardRow) -> Iterator[Chart]:
    studies = [study for fold in row.folds if (study := fold.get("tuning"))]
    lines = []
    for study in studies[:CURVES]:
        done = [(n, t) for n, t in enumerate(study["trials"], 1) if t["state"] == "complete"]
        best = accumulate((trial["score"] for _, trial in done), max)
        lines.append(("best so far", _thinned([number for number, _ in done], list(best))))
    if studies:
        states = Counter(trial["state"] for study in studies for trial in study["trials"])
        tally = ", ".join(f"{count} {state}" for state, count in states.items())
        note = f"The best score so far, with a line for each study. Trials: {tally}."
        y_label = f"inner {heading(studies[0]['metric'])}"
        yield LineChart("Tuning history", note, "trial", y_label, lines)
