"""Cells as seconds: plain numbers, clock readings, or dates counted from 1970."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from cabinbench import InputError
from cabinbench_datasets.own.numbers import as_written, decimal_mark
from cabinbench_datasets.own.sheet import Sheet, folded, spaced_words

UNITS = {"day": 86400.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
CLOCK = r"(?i)^(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)\s*(?:([ap])m)?$"
DATE = r"\d[-/.年]\w+[-/.月]\d|\d:\d|\d,? [^\W\d]{3,}\.?,? \d|^[^\W\d]{3,}\.? \d+,? \d"
# How headers name a unit. A bare "min" more often stands for a minimum.
UNIT_WORDS = {
    "ms": r"ms|msecs?|millis|milli ?sec(ond)?s?",
    "us": r"[uμ]s|[uμ]secs?|micros|micro ?sec(ond)?s?",
    "ns": r"ns|nsecs?|nanos|nano ?sec(ond)?s?",
    "min": r"mins|minutes?|(?<=time )min|(?<=duration )min|(?<=unit )min",
    "day": r"days|(?<=unit )d",
    "s": r"s|secs?|seconds?",
}
LATEST = 1e11  # seconds from 1970, in the year 5138


def seconds(sheet: Sheet, name: str, unit: str | None = None) -> np.ndarray:
    """Return a column of times, NaN where it is empty. `unit` replaces the option `time_unit`."""
    name = sheet.find(name)
    cells = sheet.cells[name]
    if pa.types.is_duration(cells.type):
        return cells.to_pandas().dt.total_seconds().to_numpy()
    if pa.types.is_timestamp(cells.type):
        return _since_1970(pd.to_datetime(cells.to_pandas(), utc=True))
    if holds_numbers(sheet, name):
        return _counts(sheet, name, unit or sheet.format.time_unit)
    text = _written(sheet, name)
    first = text.dropna().iloc[0] if text.notna().any() else ""
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    if re.match(CLOCK, first.replace(",", ".")) and not sheet.format.date_format:
        return _clock(sheet, name, text)
    return _dates(sheet, name, text)


def holds_numbers(sheet: Sheet, name: str) -> bool:
    """Return whether a column of times has plain numbers, to which `time_unit` applies."""
    if sheet.format.date_format or pa.types.is_temporal(sheet.cells[sheet.find(name)].type):
        return False
    top = _written(replace(sheet, cells=sheet.cells[:100]), name).dropna()
    text = top if len(top) else _written(sheet, name).dropna()
    first = text.iloc[0] if len(text) else ""
    return bool(re.fullmatch(r"\d{1,3}(\.\d{3})+(,\d+)?", first) or not re.search(DATE, first))


def named_unit(sheet: Sheet, name: str) -> str | None:
    """Return the unit of time that a column's header names, as in `time_ms` or `Time [min]`."""
    name = sheet.find(name)
    for words in (folded(f"unit {sheet.unit(name)}"), spaced_words(name)):
        for unit, spellings in UNIT_WORDS.items():
            if re.search(rf"\b({spellings})\b", words):
                return unit
    return None


def likely_unit(count: float) -> str:
    """Return the largest unit in which a count since 1970 falls within this age."""
    return next((unit for unit in ("s", "ms", "us") if count * UNITS[unit] < LATEST), "ns")


def _written(sheet: Sheet, name: str) -> pd.Series:
    text = pd.Series(sheet.text(name), dtype="str")
    return text.mask(text.str.lower().isin([word.lower() for word in sheet.format.missing_words]))


def _counts(sheet: Sheet, name: str, unit: str | None) -> np.ndarray:
    """Convert plain numbers. Without a unit they are seconds, unless the file speaks against it."""
    advice = "a time is a number, a clock reading or a date"
    plain = as_written(sheet, name, decimal_mark(sheet, [name]), advice)
    named = named_unit(sheet, name)
    if not unit and named not in (None, "s"):
        raise InputError(
            f"{sheet.path}: the header of column '{name}' suggests that its times are not "
            f'seconds; set \'time_unit\' to "{named}", or to "s" if they are'
        )
    if not unit and not named and _like_serial_dates(plain):
        advice = 'set \'time_unit\' to "day" or "s"'
        sheet.refuse(~np.isnan(plain), name, f"may be a spreadsheet's date; {advice}")
    times = plain * UNITS[unit or "s"]
    if (late := np.abs(times) > LATEST).any():
        likely = likely_unit(abs(plain[late.argmax()]))
        problem = f"is thousands of years in {unit or 's'}; set 'time_unit', likely to \"{likely}\""
        sheet.refuse(late, name, problem)
    return times


def _like_serial_dates(times: np.ndarray) -> bool:
    """Return whether these are a spreadsheet's days from 2000 to 2100, too close for seconds."""
    if (
        not 36_526
        <= np.fmin.reduce(times, initial=np.inf)
        <= np.fmax.reduce(times, initial=0)
        < 73_051
    ):
        return False
    steps = np.diff(np.unique(times[~np.isnan(times)]))
    return bool(len(steps) and np.median(steps) < 2e-4)


def _clock(sheet: Sheet, name: str, text: pd.Series) -> np.ndarray:
    parts = text.str.extract(CLOCK)
    sheet.refuse((text.notna() & parts[2].isna()).to_numpy(), name, "is not a clock reading")
    # Only seconds have decimals, so 12:30.5 is clear where 12:30 is not.
    short = parts[0].isna() & text.notna()
    if not parts[2][short].str.contains(".", regex=False).any():
        advice = 'set \'date_format\' to "%M:%S" or "%H:%M"'
        sheet.refuse(short.to_numpy(), name, f"may be minutes or hours; {advice}")
    hours = parts[0].fillna("0").astype(float)
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * (parts[3].str.lower() == "p"))
    return (hours * 3600 + parts[1].astype(float) * 60 + parts[2].astype(float)).to_numpy()


def _dates(sheet: Sheet, name: str, text: pd.Series) -> np.ndarray:
    given = sheet.format.date_format
    layouts = [given] if given else _layouts(text.dropna().iloc[0])
    readings = [_parsed(text, layout) for layout in layouts]
    unread = [text.notna().to_numpy() & np.isnan(reading) for reading in readings]
    whole = [reading for reading, wrong in zip(readings, unread) if not wrong.any()]
    advice = "set 'date_format', as in \"%d/%m/%Y %H:%M:%S\""
    if not whole:
        sheet.refuse(min(unread, key=np.sum), name, f"cannot be read as a date; {advice}")
    differs = np.abs(whole[0] - whole[-1]) > 0
    sheet.refuse(differs, name, f"may have the day or the month first; {advice}")
    return whole[0]


def _layouts(example: str) -> list[str]:
    if re.match(r"\d{4}-\d\d-\d\d", example) and not example.lower().endswith("m"):
        return ["ISO8601"]
    # Nobody writes the day between the year and the month, or the month first with points.
    orders = [False] if re.match(r"\d{4}", example) else [True, False]
    orders = [True] if re.match(r"\d\d?\.", example) else orders
    with warnings.catch_warnings(action="ignore"):
        layouts = [guess_datetime_format(example, dayfirst=order) for order in orders]
    return [layout.removesuffix(".%f") for layout in layouts if layout] or ["ISO8601"]


def _parsed(text: pd.Series, layout: str) -> np.ndarray:
    stamps = pd.to_datetime(text, format=layout, errors="coerce", utc=True)
    times = _since_1970(stamps)
    if layout.endswith("%S") and np.isnan(times).any():
        # Writers leave out the fraction of a whole second.
        finer = pd.to_datetime(text, format=f"{layout}.%f", errors="coerce", utc=True)
        times = np.where(np.isnan(times), _since_1970(finer), times)
    dated = layout == "ISO8601" or re.search("%[dj]", layout)
    return times if dated else times - pd.Timestamp("1900").timestamp()


def _since_1970(stamps: pd.Series) -> np.ndarray:
    return ((stamps - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(seconds=1)).to_numpy()
