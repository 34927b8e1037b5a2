"""A study's labels: one per recording, one per row, or one per interval."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cabinbench import InputError, Interval, Signal
from cabinbench_datasets.own.labels import read_labels
from cabinbench_datasets.own.numbers import numbers
from cabinbench_datasets.own.recordings.clocks import spans, timed, usual_rate
from cabinbench_datasets.own.recordings.description import Conditions, Labels, Range, Test
from cabinbench_datasets.own.recordings.patterns import Found
from cabinbench_datasets.own.recordings.study import Key, Study
from cabinbench_datasets.own.sheet import Sheet, folded

Labelling = str | list[Interval]


def read_labelling(study: Study, source: Labels, file: Found) -> Iterator[tuple[Key, Labelling]]:
    sheet = study.sheet(file, source, source.deciding)
    labels = _row_labels(study, source, sheet)
    if source.start:
        for key, rows, start, end in spans(study, file, source, sheet):
            study.dropped["intervals without a label"] += int((labels[rows] == "").sum())
            yield key, _intervals(start, end, labels[rows])
    elif source.around:
        before, after = source.around
        for key, rows, time in timed(study, file, source, sheet):
            yield key, _intervals(time + before, time + after, labels[rows])
    elif source.time or source.rate:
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
    """Each row's label, or an empty text."""
    labels = np.full(len(sheet), "", dtype=object)
    if source.column:
        written = read_labels(sheet, source.column, source.bins, ())
        spelling = {label: study.spelt("label", label) for label in written.dropna().unique()}
        labels[:] = written.map(spelling).fillna("")
    for rule in reversed(source.rules):
        labels[_holding(sheet, rule.where)] = study.spelt("label", rule.label)
    failing = ~_holding(sheet, source.where)
    study.dropped["labelled rows that fail 'where'"] += int((failing & (labels != "")).sum())
    labels[failing] = ""
    if source.column and (levels := study.description.levels):
        strange = ~pd.Index(labels).isin(["", *levels])
        sheet.refuse(strange, source.column, f"is none of the 'levels' {levels}")
    return labels


def _holding(sheet: Sheet, conditions: Conditions) -> np.ndarray:
    """The rows in which every column passes one of its tests."""
    holds = np.ones(len(sheet), dtype=bool)
    for name, tests in conditions.items():
        listed = tests if isinstance(tests, list) else [tests]
        holds &= np.any([_passing(sheet, name, test) for test in listed], axis=0)
    return holds


def _passing(sheet: Sheet, name: str, test: Test) -> np.ndarray:
    if not isinstance(test, str):
        values = numbers(sheet, [name])[:, 0]
        return test.holds(values) if isinstance(test, Range) else values == test
    if test == "*":
        return pd.notna(numbers(sheet, [name])[:, 0])
    names = sheet.names(name)
    return names.isin([n for n in names.dropna().unique() if folded(n) == folded(test)]).to_numpy()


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
