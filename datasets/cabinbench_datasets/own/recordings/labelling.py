"""A study's labels: one per recording, one per row, or one per interval."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cabinbench import InputError, Interval, Signal
from cabinbench_datasets.own.labels import count_unlabelled, read_labels
from cabinbench_datasets.own.recordings.clocks import spans, timed, usual_rate
from cabinbench_datasets.own.recordings.conditions import holding
from cabinbench_datasets.own.recordings.description import Labels
from cabinbench_datasets.own.recordings.patterns import Found
from cabinbench_datasets.own.recordings.study import Key, Study
from cabinbench_datasets.own.sheet import Sheet

Labelling = str | list[Interval]


def read_labelling(study: Study, source: Labels, file: Found) -> Iterator[tuple[Key, Labelling]]:
    source = study.on_own_clock(file, source)
    sheet = study.sheet(file, source, [*source.deciding, *source.where])
    labels = _row_labels(study, source, sheet)
    if source.start:
        for key, rows, start, end in spans(study, file, source, sheet):
            if source.rules:
                study.dropped["intervals without a label"] += int((labels[rows] == "").sum())
            yield key, _intervals(start, end, labels[rows])
    elif source.around:
        before, after = source.around
        for key, rows, time in timed(study, file, source, sheet):
            yield key, _intervals(time + before, time + after, labels[rows])
    elif source.per_row:
        for key, rows, time in timed(study, file, source, sheet):
            yield key, _runs(time, labels[rows], source.rate)
    else:
        for key, rows in study.groups(file, source, sheet):
            found = sorted(set(labels[rows]) - {""})
            if len(found) > 1:
                raise InputError(
                    f"{file.path}: {key} is both '{found[0]}' and '{found[1]}'; in [labels], set "
                    "'subject' and 'recording', or 'time', or 'start' and 'end', to their columns"
                )
            yield key, found[0] if found else []


def _row_labels(study: Study, source: Labels, sheet: Sheet) -> np.ndarray:
    """Return each row's label, or an empty text where it has none."""
    labels = np.full(len(sheet), "", dtype=object)
    if source.column:
        about = study.description
        named = (*source.not_missing, *about.levels, *about.rename.get("label", ()))
        sheet = replace(sheet, format=replace(sheet.format, not_missing=named))
        written = read_labels(sheet, source.column, source.bins, ())
        if not (source.default and source.per_row):
            count_unlabelled(sheet, source.column, source.bins, written)
        spelling = {label: study.spelt("label", label) for label in written.dropna().unique()}
        labels[:] = written.map(spelling).fillna("")
    for rule in reversed(source.rules):
        labels[holding(sheet, rule.where)] = study.spelt("label", rule.label)
    if source.default and source.per_row:
        labels[labels == ""] = study.spelt("label", source.default)
    failing = ~holding(sheet, source.where)
    study.dropped["labelled rows that fail 'where'"] += int((failing & (labels != "")).sum())
    labels[failing] = ""
    if source.column and (levels := study.description.levels):
        strange = ~pd.Index(labels).isin(["", *levels])
        sheet.refuse(strange, source.column, f"is none of the 'levels' {levels}")
    return labels


def filled(labels: list[Interval], extent: tuple[float, float], default: str) -> list[Interval]:
    """Return the intervals, with the `default` label on all other time within `extent`."""
    between, reached = [], extent[0]
    for start, end, _ in [*sorted(labels), (extent[1], extent[1], "")]:
        if start > reached:
            between.append(Interval(reached, start, default))
        reached = max(reached, end)
    return sorted(labels + between)


def _intervals(start: np.ndarray, end: np.ndarray, labels: np.ndarray) -> list[Interval]:
    return [Interval(*row) for row in zip(start.tolist(), end.tolist(), labels) if row[2]]


def _runs(time: np.ndarray, labels: np.ndarray, rate: float | None) -> list[Interval]:
    """A row's label holds until the next row, but not across a gap."""
    if len(time) < (1 if rate else 2):
        return []
    covered = Signal(time, np.empty((len(time), 0)), [], rate or usual_rate(time)).covered()
    changes = 1 + np.flatnonzero(labels[1:] != labels[:-1])
    first = np.union1d(changes, np.searchsorted(time, covered[:, 0]))
    stretch = np.searchsorted(covered[:, 0], time[first], side="right") - 1
    end = np.minimum(np.r_[time[first[1:]], np.inf], covered[stretch, 1])
    return _intervals(time[first], end, labels[first])
