"""When each row of a table happened, on its recording's clock."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cabinbench import InputError
from cabinbench_datasets.own.recordings.description import Source
from cabinbench_datasets.own.recordings.patterns import Found
from cabinbench_datasets.own.recordings.study import Key, Study
from cabinbench_datasets.own.sheet import Sheet
from cabinbench_datasets.own.times import seconds


class Timed(NamedTuple):
    """A recording's `rows` of a sheet, at rising `time`."""

    key: Key
    rows: np.ndarray
    time: np.ndarray


class Spans(NamedTuple):
    key: Key
    rows: np.ndarray
    start: np.ndarray
    end: np.ndarray


def timed(study: Study, file: Found, source: Source, sheet: Sheet) -> Iterator[Timed]:
    stamps = seconds(sheet, source.time) if source.time else None
    for key, rows in study.groups(file, source, sheet):
        if stamps is None:
            time = _counted(source, sheet, rows)
        else:
            rows = _rising(study, source, sheet, stamps, rows)
            time = stamps[rows] - (stamps[rows[:1]] if source.from_first else 0)
            if source.repeats == "spread":
                time = _spread(source, sheet, time, rows)
        yield Timed(key, rows, time + study.offset(key, source))


def spans(study: Study, file: Found, source: Source, sheet: Sheet) -> Iterator[Spans]:
    """Rows with a `start`; without an `end` or a `duration` they are instants."""
    first, last = str(source.start), source.end or source.duration or str(source.start)
    start = seconds(sheet, first)
    end = seconds(sheet, last) + (start if source.duration else 0)
    for name, times in ((first, start), (last, end)):
        sheet.refuse(
            np.isnan(times), name, "is no time; fill it in, or list the row in 'skip_rows'"
        )
    sheet.refuse(end < start, last, "ends the row before it starts")
    for key, rows in study.groups(file, source, sheet):
        zero = start[rows].min() if source.from_first and len(rows) else 0
        offset = study.offset(key, source)
        yield Spans(key, rows, start[rows] - zero + offset, end[rows] - zero + offset)


def usual_rate(time: np.ndarray) -> float:
    """A mean over the ordinary steps, since a median is biased where stamps are rounded."""
    steps = np.diff(time)
    return float(f"{1 / steps[steps < 1.75 * np.quantile(steps, 0.5, method='lower')].mean():.4g}")


def _counted(source: Source, sheet: Sheet, rows: np.ndarray) -> np.ndarray:
    if not source.rate:
        raise InputError(f"{sheet.path}: set 'time' to its column of times, or 'rate' in Hz")
    skipped = np.searchsorted(sheet.empty_rows, sheet.rows[rows])
    if source.subject or source.recording:
        skipped -= skipped[0]
    if skipped.any() and source.empty_rows is None:
        raise InputError(
            f"{sheet.path}, row {sheet.empty_rows[0]}: with no time column, an empty row may be a "
            'lost sample or nothing at all; set \'empty_rows\' to "missing" or "skip"'
        )
    return (np.arange(len(rows)) + skipped * (source.empty_rows == "missing")) / source.rate


def _rising(
    study: Study, source: Source, sheet: Sheet, stamps: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    untimed = np.isnan(stamps[rows])
    study.leave_out(sheet, rows[untimed], "rows without a time")
    rows = rows[~untimed]
    if source.sort:
        rows = rows[np.argsort(stamps[rows], kind="stable")]
    steps = np.diff(stamps[rows], prepend=-np.inf)
    if (steps < 0).any():
        raise sheet.error(
            rows[(steps < 0).argmax()],
            str(source.time),
            "time runs backwards; if a new drive begins, set 'recording' to the column that "
            "says so; if it passes midnight, the times need their dates; if the rows are merely "
            "out of order, set 'sort' to true",
        )
    if (steps == 0).any() and not source.repeats:
        raise sheet.error(
            rows[(steps == 0).argmax()],
            str(source.time),
            "the time repeats; set 'repeats' to \"first\" to keep one row of each time, or to "
            '"spread" if the stamps are coarser than the samples',
        )
    if source.repeats == "spread":
        return rows
    study.leave_out(sheet, rows[steps == 0], "rows with a repeated time")
    return rows[steps > 0]


def _spread(source: Source, sheet: Sheet, time: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Rows that share a stamp follow it one period apart."""
    time = time + (np.arange(len(time)) - np.searchsorted(time, time)) / (source.rate or 1)
    if (crowded := np.diff(time, prepend=-np.inf) <= 0).any():
        problem = f"more rows share the time before this one than fit at {source.rate:g} Hz"
        raise sheet.error(rows[crowded.argmax()], str(source.time), problem)
    return time
