"""The charts of one row, as plain data that both the report and the figures draw."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, TypedDict

import numpy as np

from cabinbench.reporting.columns import heading
from cabinbench.reporting.statistics.alarms import StoredReplay, replays, trade_off
from cabinbench.reporting.statistics.onsets import recall_since_onset
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable, grouped
from cabinbench.store.metrics import score

Reported = dict[str, Any]  # what a component reported in one fold; see `FoldRecord`
Points = list[tuple[float, float]]
BARS, POINTS, CURVES = 20, 80, 10  # the most names of a ranking, points of a line, and folds
TIMELINE_POINTS = 240
MOST_FALSE_ALARMS = 10  # an hour, on the axis of a chart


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


class Drive(TypedDict):
    """One replayed recording. `events` and `alarms` are starts and ends, like `span`."""

    name: str
    span: tuple[float, float]
    probabilities: list[int | None]  # in percent, evenly spread over the span
    events: Points
    alarms: Points


@dataclass
class TimelineChart(Chart):
    drives: list[Drive]


def exhibits(table: BoardTable, row: BoardRow) -> list[Chart]:
    if row.status != "ok":
        return []
    charts = [_confusion(table, row), *_drivers(table, row), *_onsets(table, row)]
    return [*charts, *_alarms(table, row), *_reported(row), *_tuning(row)]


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


def _onsets(table: BoardTable, row: BoardRow) -> Iterator[Chart]:
    """A row that reads the past may only be noticing that something has changed."""
    if row.store and row.access == "causal" and (lines := recall_since_onset(row, table)):
        note = "The share of windows that are labelled rightly, by where they end in their stretch."
        named = [(name, _thinned(*zip(*points))) for name, points in lines.items()]
        yield LineChart("Recall over time", note, "seconds since the label began", "recall", named)


def _alarms(table: BoardTable, row: BoardRow) -> Iterator[Chart]:
    if not (found := replays(row, table)):
        return
    chosen, *others = trade_off(found, len(table.units.sizes))
    # Below some threshold, alarms run into each other and become fewer again.
    rising = others[: np.argmax([false_alarms for false_alarms, _ in others]) + 1]
    shown = [point for point in rising if point[0] <= max(MOST_FALSE_ALARMS, 2 * chosen[0])]
    if not np.isnan(chosen).any():
        lines = [("other thresholds", shown), ("the rules that inner folds chose", [chosen])]
        note = "The line is drawn on the test drives, so a point picked from it is optimistic."
        title = "Events caught against false alarms"
        yield LineChart(title, note, "false alarms an hour", "event recall", lines)
    first = [replay for replay in found if replay.seed == found[0].seed]
    drives = [_drive(replay, number) for replay in first for number in range(len(replay.names))]
    note = f"The line is the probability of '{table.record['positive']}'. Events are shaded, and "
    note += "alarms are the bars below." + f" Seed {first[0].seed}." * (len(first) < len(found))
    yield TimelineChart("Test drives", note, sorted(drives, key=lambda drive: drive["name"]))


def _drive(replay: StoredReplay, number: int) -> Drive:
    timeline = replay.timeline
    rows = slice(*timeline.recording.searchsorted([number, number + 1]))
    time, p, alarm = timeline.time[rows], timeline.p[rows], replay.alarm[rows]
    start, end, first = time[0], time[-1] + timeline.step, timeline.first[rows]
    count, known = min(len(time), TIMELINE_POINTS), ~np.isnan(p)
    cells = ((time[known] + timeline.step / 2 - start) / (end - start) * count).astype(int)
    sums, sizes = np.bincount(cells, p[known], count), np.bincount(cells, None, count)
    begins = alarm & (first | ~np.roll(alarm, 1))
    ends = alarm & np.roll(first | ~alarm, -1)
    own = timeline.event_recording == number

    def pairs(starts: np.ndarray, stops: np.ndarray) -> Points:
        return list(zip(starts.round(2).tolist(), stops.round(2).tolist()))

    return Drive(
        name=str(replay.names[number]),
        span=(float(start), float(end)),
        probabilities=[
            round(100 * total / size) if size else None for total, size in zip(sums, sizes)
        ],
        events=pairs(timeline.event_start[own].clip(start), timeline.event_end[own].clip(start)),
        alarms=pairs(time[begins], time[ends] + timeline.step),
    )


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
        best = accumulate((trial["score"] or 0.0 for _, trial in done), max)
        lines.append(("best so far", _thinned([number for number, _ in done], list(best))))
    if studies:
        states = Counter(trial["state"] for study in studies for trial in study["trials"])
        tally = ", ".join(f"{count} {state}" for state, count in states.items())
        note = f"The best score so far, with a line for each study. Trials: {tally}."
        y_label = f"inner {heading(studies[0]['metric'])}"
        yield LineChart("Tuning history", note, "trial", y_label, lines)
