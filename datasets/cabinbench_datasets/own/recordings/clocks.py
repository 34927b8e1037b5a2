"""When each row of a table happened, on its recording's clock."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cabinbench import InputError
from cabinbench_datasets.own.recordings.description import Modality, Source
from cabinbench_datasets.own.recordings.pacing import mean_step, pace
from cabinbench_datasets.own.recordings.patterns import Found
from cabinbench_datasets.own.recordings.study import Key, Study
from cabinbench_datasets.own.sheet import Sheet
from cabinbench_datasets.own.times import holds_numbers, named_unit, seconds

TOLERANCE = 0.1  # by which a measured rate may differ from the stated one
SLOWEST = 2.0  # seconds between rows; slower ones are notes or ratings, and come in no packets
FEWEST = 50  # rows from which to judge the unit
DATES = 1e9, 4e9  # the years 2001 to 2096, in seconds from 1970
SEARCHED = 2000  # rows in which to look for several drivers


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


def timed(
    study: Study, file: Found, source: Source, sheet: Sheet, empty: np.ndarray | None = None
) -> Iterator[Timed]:
    """Yield each recording's rows, with a time of its own for every one.

    `empty` marks the rows that have no value in any channel.
    """
    stamps = seconds(sheet, source.time) if source.time else None
    for key, rows in study.groups(file, source, sheet):
        if stamps is None:
            time = _counted(source, sheet, rows)
        else:
            if empty is not None and empty[rows].any():
                rows = _without_notes(study, sheet, stamps, rows, empty[rows])
            rows = _rising(study, source, sheet, stamps, rows)
            _check_unit(source, sheet, stamps[rows])
            rows = _without_repeats(study, source, sheet, stamps, rows)
            time = stamps[rows] - (stamps[rows[:1]] if source.from_first else 0)
            time = _paced(source, sheet, time, rows)
            time = time - (time[:1] if source.from_first else 0)
        yield Timed(key, rows, time + study.offset(key, source))


def spans(study: Study, file: Found, source: Source, sheet: Sheet) -> Iterator[Spans]:
    """Yield each recording's events or intervals; those with only a `start` are instants."""
    first, last = str(source.start), source.end or source.duration or str(source.start)
    start = seconds(sheet, first)
    # One `time_unit` cannot suit both "start [ns]" and "duration [ms]".
    own_unit = named_unit(sheet, last) if named_unit(sheet, first) else None
    own_unit = own_unit if source.time_unit and own_unit != named_unit(sheet, first) else None
    end = seconds(sheet, last, own_unit) + (start if source.duration else 0)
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
    """Return the rate in Hz of two or more rising times."""
    return pace(time).rate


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


def _without_notes(
    study: Study, sheet: Sheet, stamps: np.ndarray, rows: np.ndarray, empty: np.ndarray
) -> np.ndarray:
    """Leave out rows of notes between packets, where each would count as a sample's time.

    A note has no channel, and fills a column that the samples leave empty.
    """
    sampled = np.sort(stamps[rows[~empty & ~np.isnan(stamps[rows])]])
    if len(sampled) < FEWEST or sampled[0] == sampled[-1] or not pace(sampled).bunched:
        return rows
    notes = np.zeros(len(rows), dtype=bool)
    first_sample = sheet.take(np.arange(len(sheet)) == rows[empty.argmin()])
    for name in sheet.columns:
        if first_sample.names(name).isna().all():
            filled = sheet.names(name).notna().to_numpy()[rows]
            notes |= filled & ~filled[~empty].any()
    study.leave_out(sheet, rows[notes], "rows of notes between the samples")
    return rows[~notes]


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
    return rows


def too_slow(stamps: np.ndarray) -> bool:
    """Return whether, as seconds, these would be a slow sensor on a drive of implausible length."""
    step = mean_step(stamps) if len(stamps) >= FEWEST else 0
    if step < 600 and len(stamps) and DATES[0] < stamps[0] < DATES[1]:
        return False
    return step > 0.2 and step * len(stamps) > 3600 * (12 if step < SLOWEST else 2)


def _check_unit(source: Source, sheet: Sheet, stamps: np.ndarray) -> None:
    """Stop where plain numbers are far too slow to be the seconds of a sensor."""
    if source.time_unit or len(stamps) < FEWEST or not holds_numbers(sheet, str(source.time)):
        return
    if named_unit(sheet, str(source.time)) == "s" and not source.rate:
        return
    step = mean_step(stamps)
    if source.rate:
        slow, why = step * source.rate > 200, f"which does not fit the 'rate' of {source.rate:g} Hz"
    else:
        slow = isinstance(source, Modality) and too_slow(stamps)
        why = f"and the recording lasts {step * len(stamps) / 3600:,.0f} hours"
    if slow:
        raise InputError(
            f"{sheet.path}: if column '{source.time}' holds seconds, rows are {step:.3g} s apart, "
            f'{why}; set \'time_unit\' to "ms" or "us", or to "s" if that is right'
        )


def _without_repeats(
    study: Study, source: Source, sheet: Sheet, stamps: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Apply `repeats = "first"`, except to packets: it would leave a part of each."""
    again = np.diff(stamps[rows], prepend=-np.inf) == 0
    if source.repeats != "first" or not again.any():
        return rows
    if (~again).sum() > 1 and (paced := pace(stamps[rows])).bunched:
        as_stated = source.rate and abs(paced.rate / source.rate - 1) < TOLERANCE
        if as_stated or pace(stamps[rows[~again]]).bunched:
            return rows
    study.leave_out(sheet, rows[again], "rows with a repeated time")
    return rows[~again]


def _paced(source: Source, sheet: Sheet, stamps: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give rows that share a stamp, or were stamped in packets, the times they were taken at."""
    if len(stamps) < 2:
        return stamps
    again = np.diff(stamps, prepend=-np.inf) == 0
    if again.any() and source.repeats == "spread" and source.rate:
        time = stamps + (np.arange(len(stamps)) - np.searchsorted(stamps, stamps)) / source.rate
        if (np.diff(time) > 0).all() and (again[1:].all() or not pace(stamps[~again]).bunched):
            return time
    slow = mean_step(stamps) > SLOWEST or getattr(source, "around", None)
    if again[1:].all() or (again.any() and slow and not source.repeats):
        raise sheet.error(
            rows[again.argmax()],
            str(source.time),
            "the time repeats; set 'repeats' to \"first\" to keep one row of each time, or to "
            "\"spread\", with 'rate', if the stamps are coarser than the samples",
        )
    if slow and not again.any():
        return stamps
    if again.any() and not source.repeats:
        _refuse_copies(source, sheet, again, rows)
        _refuse_interleaved(source, sheet, again, rows)
    paced = pace(stamps)
    crowded = source.rate and again.any() and source.rate * mean_step(stamps) < 1 - TOLERANCE
    if crowded and (not paced.bunched or paced.rate * (1 - TOLERANCE) > (source.rate or 0)):
        problem = f"more rows share a time than fit at {source.rate:g} Hz; correct 'rate'"
        raise sheet.error(rows[again.argmax()], str(source.time), problem)
    return paced.time


def _refuse_copies(source: Source, sheet: Sheet, again: np.ndarray, rows: np.ndarray) -> None:
    """Stop where the rows that repeat a time also repeat all values, too often to be chance."""
    part = slice(max(again.argmax() - SEARCHED // 2, 0), again.argmax() + SEARCHED // 2)
    cells = sheet.cells.take(rows[part]).drop_columns(sheet.find(str(source.time)))
    same, tied = np.ones(len(cells) - 1, dtype=bool), again[part][1:]
    for column in cells.columns:
        same &= np.diff(pd.factorize(column.to_pandas())[0]) == 0
    if not tied.all() and same[tied].all() and same[~tied].mean() ** tied.sum() < 1e-3:
        raise sheet.error(
            rows[again.argmax()],
            str(source.time),
            "the row repeats the one before it; set 'repeats' to \"first\" to drop such copies, "
            'or to "spread" if each is a sample',
        )


def _refuse_interleaved(source: Source, sheet: Sheet, again: np.ndarray, rows: np.ndarray) -> None:
    """Stop where a column shows that each time has the rows of several drivers or sensors."""
    group = np.cumsum(~again[:SEARCHED])
    if again[:SEARCHED].mean() < 0.3 or group[-1] < 3:
        return
    top, largest = sheet.cells.take(rows[:SEARCHED]), np.bincount(group).max()
    for name in sheet.columns:
        codes, distinct = pd.factorize(top[name].to_pandas(), use_na_sentinel=False)
        if len(distinct) == largest and len(set(zip(group, codes))) == len(group):
            raise sheet.error(
                rows[again.argmax()],
                str(source.time),
                f"each time has a row for every value of '{name}'; if that tells drivers or drives "
                "apart, set 'subject' or 'recording' to it; if the rows are one sensor's samples, "
                "set 'repeats' to \"spread\"",
            )
