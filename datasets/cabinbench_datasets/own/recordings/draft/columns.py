"""Guess from a table's column names and cells what it is, and which keys describe it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cabinbench import InputError
from cabinbench_datasets.own.labels import refuse_ratings
from cabinbench_datasets.own.numbers import numbers
from cabinbench_datasets.own.recordings.clocks import too_slow
from cabinbench_datasets.own.sheet import Sheet, spaced_words
from cabinbench_datasets.own.times import (
    holds_numbers,
    likely_unit,
    named_unit,
    seconds,
)

# Each must fit a whole name, in which words are lower case and a space apart.
NAMES = {
    "subject": r"(subject|subj|driver|participant|person|speaker|user|pid)( ?(id|no|number))?",
    "recording": r"(recording|drive|session|trial|run|trip|scenario)( ?(id|no|number|name))?",
    "time": r".*(time|stamp).*|(t|clock|date|unix|epoch|elapsed|secs?|seconds|ms|millis)( \w+)?",
    "start": r"(t |time )?(start|from|onset|begin)( ?time\w*)?( \w+)?",
    "end": r"(t |time )?(end|to|stop|offset)( ?time\w*)?( \w+)?",
    "duration": r"(duration|dur)( \w+)?",
    "label": r"(\w+ )?(label|class|state|condition|task|emotion|kss|rating|target|segment)",
    "type": r"(\w+ )?(type|event|kind|marker|text|name)",
    "counter": r"(frame|index|sample|row|count|counter|nseq)( ?(id|no|number|index))?",
}
EVENT_TYPES = r"(?i)fix|sacc|blink|beat"


@dataclass
class Guess:
    """What a group of files is, the keys that say so, and remarks on the doubtful keys.

    `label` is the column of a log that seems to hold each row's class.
    """

    role: Literal["modality", "labels", "info"] = "modality"
    keys: dict[str, Any] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)
    label: str | None = None

    def without_clock(self) -> None:
        self.keys["rate"] = 1
        self.remarks["rate"] = "the files hold no times: set the true rate in Hz"


def named(columns: list[str], role: str) -> list[str]:
    """Return the columns whose names suit a role."""
    return [column for column in columns if re.fullmatch(NAMES[role], spaced_words(column))]


def guess_table(sheet: Sheet, in_path: set[str]) -> Guess:
    """Guess what a table is. `in_path` has the ids that its path already gives."""
    first = {role: next(iter(named(sheet.columns, role)), None) for role in NAMES}
    ids = {r: column for r in ("subject", "recording") if r not in in_path and (column := first[r])}
    guess, label = Guess(keys=dict(ids)), first["label"]
    if first["start"] and (first["end"] or first["duration"]):
        last = "end" if first["end"] else "duration"
        guess.keys |= {"start": first["start"], last: first[last]}
        _add_unit(guess, sheet, str(first["start"]))
        texts = [c for c in sheet.columns if c not in guess.keys.values() and _is_text(sheet, c)]
        kind = label or first["type"] or next(iter(texts), None)
        if kind and (label or not sheet.names(kind).str.match(EVENT_TYPES).any()):
            return _labels(guess, sheet, kind)
        guess.keys |= {"type": kind} if kind else {}
        return guess
    time = _time_column(sheet)
    if not time and ids and len(sheet) == len(set(zip(*map(sheet.names, ids.values())))):
        guess.role = "info"
        return _labels(guess, sheet, label) if label else guess
    if time:
        guess.keys["time"] = time
        _add_unit(guess, sheet, time)
    else:
        guess.without_clock()
    others = [column for column in sheet.columns if column not in (*ids.values(), time, label)]
    # Counters and further clocks follow the study's script, and so give the labels away.
    giveaways = [c for role in ("subject", "recording", "counter") for c in named(others, role)]
    giveaways += [column for column in named(others, "time") if _rises(sheet, column)]
    drop = [column for column in others if column in giveaways or _is_text(sheet, column)]
    if label and time and drop == others:
        return _labels(guess, sheet, label)
    if drop:
        guess.keys["drop"], guess.remarks["drop"] = drop, "text, ids, counters and clocks"
    if time and not ids and (np.diff(_times(sheet, time)) < 0).any():
        guess.keys["sort"], guess.remarks["sort"] = True, "some rows are out of order"
    guess.label = label
    return guess


def label_keys(sheet: Sheet, column: str) -> dict[str, Any]:
    """Return the keys for a column of labels; many ratings are split at their median."""
    try:
        refuse_ratings(sheet.names(column).dropna().unique(), column)
    except InputError:
        middle = float(np.nanmedian(numbers(sheet, [column])))
        return {"column": column, "bins": {"low": [-np.inf, middle], "high": [middle, np.inf]}}
    return {"column": column}


def _labels(guess: Guess, sheet: Sheet, column: str) -> Guess:
    guess.role = "labels"
    guess.keys |= label_keys(sheet, column)
    return guess


def _is_text(sheet: Sheet, column: str) -> bool:
    with suppress(InputError):
        numbers(sheet, [column])
        return False
    return True


def _times(sheet: Sheet, column: str) -> np.ndarray:
    """Return a column's times in any unit, or none if it holds something else."""
    with suppress(InputError):
        times = seconds(sheet, column, "ns")
        return times[~np.isnan(times)]
    return np.empty(0)


def _rises(sheet: Sheet, column: str) -> bool:
    steps = np.diff(_times(sheet, column))
    return bool((steps > 0).sum() > 9 * (steps < 0).sum())


def _time_column(sheet: Sheet) -> str | None:
    """Return the finest rising column that is named like a clock, else a first one of dates."""
    rising = [column for column in named(sheet.columns, "time") if _rises(sheet, column)]
    if not rising:
        return next((c for c in sheet.columns[:1] if _is_text(sheet, c) and _rises(sheet, c)), None)
    return max(rising, key=lambda column: len(np.unique(_times(sheet, column))))


def _add_unit(guess: Guess, sheet: Sheet, column: str) -> None:
    if not holds_numbers(sheet, column) or not len(counts := _times(sheet, column) * 1e9):
        return
    if unit := named_unit(sheet, column):
        guess.keys |= {"time_unit": unit} if unit != "s" else {}
        return
    unit = likely_unit(float(np.abs(counts).max()))
    if unit == "s" and "time" in guess.keys and too_slow(counts):
        unit = "us" if too_slow(counts / 1000) else "ms"
    if unit != "s":
        guess.keys["time_unit"], guess.remarks["time_unit"] = unit, "guessed from the numbers"
