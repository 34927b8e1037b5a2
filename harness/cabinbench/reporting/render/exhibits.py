"""What can be shown of one row, as plain data that both the report and the figures draw.

Each exhibit has a `kind`, a `title` and a `note`. A "matrix" has `names` and `counts`; "bars" and
a "strip" have `names` and `values`; "lines" has `x_label`, `y_label` and `lines`, each of which
has a `name` and `points`.
"""

import json
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np

from cabinbench.reporting.render.sheets import heading
from cabinbench.reporting.statistics.results import Row, Table, grouped
from cabinbench.store.metrics import score

Exhibit = dict[str, Any]
BARS, POINTS, CURVES = 20, 80, 10  # the most names, points a line and folds that are drawn


def exhibits(table: Table, row: Row) -> list[Exhibit]:
    if row.status != "ok":
        return []
    return [_confusion(table, row), *_drivers(table, row), *_reported(row), *_tuning(row)]


def _confusion(table: Table, row: Row) -> Exhibit:
    seeds = len(row.counts)
    note = "Rows are true classes, columns predicted ones."
    return {
        "kind": "matrix",
        "title": "Confusion matrix",
        "note": note + f" Summed over {seeds} seeds." * (seeds > 1),
        "names": table.record["classes"],
        "counts": row.counts.sum((0, 1)).tolist(),
    }


def _drivers(table: Table, row: Row) -> Iterator[Exhibit]:
    """By accuracy, since macro-F1 would punish a driver for the classes that they never showed."""
    if table.unit == "subject":
        accuracy = score("accuracy", row.counts.sum(0))
        order = accuracy.argsort(stable=True)
        names, values = [table.units[i] for i in order], accuracy[order].round(3).tolist()
        yield {
            "kind": "strip",
            "title": "Accuracy of each driver",
            "note": f"From {values[0]:.2f} ({names[0]}) to {values[-1]:.2f} ({names[-1]}); "
            f"the median is {np.median(values):.2f}.",
            "names": names,
            "values": values,
        }


def _reported(row: Row) -> Iterator[Exhibit]:
    """The components' own exhibits, each brought together over the folds."""
    shown = grouped(
        ((e["stage"], e["component"], e["kind"], e["title"]), e)
        for fold in row.folds
        for e in fold.get("exhibits", ())
    )
    for (_, component, kind, title), folds in shown.items():
        if kind in COMBINED:
            title = title if component in title else f"{component}: {title}"
            yield {"title": title, **COMBINED[kind](folds)}


def _curves(folds: list[Exhibit]) -> Exhibit:
    drawn = folds[:CURVES]
    lines = [_line(name, e["x"], y) for e in drawn for name, y in e["lines"].items()]
    return {
        "kind": "lines",
        "note": f"A line for each of {len(drawn)} fits." * (len(drawn) > 1),
        "x_label": folds[0]["x_label"],
        "y_label": folds[0]["y_label"],
        "lines": lines,
    }


def _line(name: str, xs: list[Any], ys: list[Any]) -> dict[str, Any]:
    points = [(x, y) for x, y in zip(xs, ys) if x is not None and y is not None]
    kept = np.linspace(0, len(points) - 1, min(len(points), POINTS)).round().astype(int).tolist()
    return {"name": name, "points": [[float(f"{v:.5g}") for v in points[i]] for i in kept]}


def _rankings(folds: list[Exhibit]) -> Exhibit:
    totals: dict[str, float] = {}
    for fold in folds:
        for name, value in zip(fold["names"], fold["values"]):
            totals[name] = totals.get(name, 0) + (value or 0)
    return _bars(totals, len(folds), "Mean of {} fits; a name that a fit lacks counts as 0.")


def _choices(folds: list[Exhibit]) -> Exhibit:
    chosen = Counter(name for fold in folds for name in fold["names"])
    return _bars(dict(chosen), len(folds), "The share of {} fits that kept each column.")


def _bars(totals: dict[str, float], fits: int, note: str) -> Exhibit:
    names = sorted(totals, key=lambda name: -abs(totals[name]))[:BARS]
    return {
        "kind": "bars",
        "note": note.format(fits) + f" The top {BARS} of {len(totals)}." * (len(totals) > BARS),
        "names": names,
        "values": [float(f"{totals[name] / fits:.3g}") for name in names],
    }


COMBINED = {"curve": _curves, "ranking": _rankings, "columns": _choices}


def _tuning(row: Row) -> Iterator[Exhibit]:
    studies = [study for fold in row.folds if (study := fold.get("tuning"))]
    lines = []
    for study in studies[:CURVES]:
        done = [(n, t) for n, t in enumerate(study["trials"], 1) if t["state"] == "complete"]
        best = accumulate((trial["score"] for _, trial in done), max)
        lines.append(_line("best so far", [number for number, _ in done], list(best)))
    if studies:
        states = Counter(trial["state"] for study in studies for trial in study["trials"])
        tally = ", ".join(f"{count} {state}" for state, count in states.items())
        yield {
            "kind": "lines",
            "title": "Tuning history",
            "note": f"The best score so far, with a line for each study. Trials: {tally}.",
            "x_label": "trial",
            "y_label": f"inner {heading(studies[0]['metric'])}",
            "lines": lines,
        }


def command(row: Row) -> str:
    """The shell command that computes this row again."""
    matrix = dict(row.record["matrix"])
    words, setup = ["cabinbench", "run"], ""
    if space := matrix.pop("space", None):  # the one key that has no flag
        setup = f"printf '%s\\n' {shlex.quote(f'space = {_toml(space)}')} > row.toml\n"
        words.append("row.toml")
    for key, value in (matrix | {"seed": row.record["seeds"]}).items():
        flag = "--" + key.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, list):
            words += [word for item in value for word in (flag, str(item))]
        elif key == "classifier" or str(value) != row.defaults.get(key):
            words += [flag, str(value)]
    return setup + shlex.join([*words, "--out", "runs/again"])


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
