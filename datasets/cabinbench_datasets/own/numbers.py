"""Cells as numbers, with a decimal point or comma, and never a guess between the two."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cabinbench_datasets.own.sheet import Sheet

SPACES = r"[ '’\x{a0}\x{202f}\x{2009}]"
GROUPING = {".": ",", ",": "."}
NUMBER = {
    mark: rf"^[-+−]?((\d+|[1-9]\d{{0,2}}(([{group}]|{SPACES})\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?$"
    for mark, group in GROUPING.items()
}
NO_NUMBER = (".", "-", "–", "—", "none")
ADVICE = "list it in 'missing' if it means no value, or leave out the column or the row"


def numbers(sheet: Sheet, names: Sequence[str], advice: str = ADVICE) -> np.ndarray:
    """Return these columns as a matrix; what is empty, infinite or coded as missing is NaN."""
    names = [sheet.find(name) for name in names]
    mark = decimal_mark(sheet, names)
    values = np.empty((len(names), len(sheet)))
    for row, name in zip(values, names):
        _fill(row, sheet, name, mark, advice)
        if (infinite := np.isinf(row)).any():
            sheet.dropped["infinite values, read as missing"] += int(infinite.sum())
            row[infinite] = np.nan
        if codes := sheet.format.missing_codes:
            row[np.isin(row, codes)] = np.nan
    return values.T


def as_written(sheet: Sheet, name: str, mark: str, advice: str) -> np.ndarray:
    """Return one column, in which a numeric code for missing is a number like any other."""
    values = np.empty(len(sheet))
    _fill(values, sheet, name, mark, advice)
    sheet.refuse(np.isinf(values), name, f"is not finite; {advice}")
    return values


def _fill(values: np.ndarray, sheet: Sheet, name: str, mark: str, advice: str) -> None:
    """Write a column into `values` a chunk at a time, which saves a copy of the whole."""
    at = 0
    for chunk in _column(sheet, name, mark, advice).chunks:
        values[at : at + len(chunk)] = chunk.to_numpy(zero_copy_only=False)
        at += len(chunk)


def _column(sheet: Sheet, name: str, mark: str, advice: str) -> pa.ChunkedArray:
    cells = sheet.cells[name]
    if _typed(cells):
        return cells.cast(pa.float64(), safe=False)
    if cells.type == pa.string():
        # Nearly every file ends here, so the spellings below cost it nothing.
        absent = pa.array(["", "NA", *sheet.format.missing_words])
        cells = pc.if_else(pc.is_in(cells, absent), None, cells)
        with suppress(pa.ArrowInvalid):
            if mark == ".":
                return _floats(cells)
            if not pc.any(pc.match_substring(cells, ".")).as_py():
                return _floats(pc.replace_substring(cells, ",", "."))
    cells = pc.utf8_lower(sheet.text(name))
    absent = pa.array([*NO_NUMBER, *(word.lower() for word in sheet.format.missing_words)])
    cells = pc.if_else(pc.is_in(cells, absent), None, cells)
    for word, digit in {"true": "1", "false": "0"}.items():
        cells = pc.if_else(pc.equal(cells, word), digit, cells)
    cells = pc.replace_substring(cells, "∞", "inf")
    readable = pc.match_substring_regex(cells, f"{NUMBER[mark]}|^[-+−]?inf(inity)?$")
    wrong = pc.invert(readable).fill_null(False).to_numpy()
    if (
        wrong.any()
        and pc.match_substring_regex(cells[int(wrong.argmax())], NUMBER[GROUPING[mark]]).as_py()
    ):
        advice = f"the decimal mark here is '{mark}', and 'decimal' sets it for the whole file"
    sheet.refuse(wrong, name, f"is not a number; {advice}")
    cells = pc.replace_substring_regex(cells, f"[{GROUPING[mark]}]|{SPACES}", "")
    return _floats(pc.replace_substring(pc.replace_substring(cells, mark, "."), "−", "-"))


def _typed(cells: pa.ChunkedArray) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(is_kind(cells.type) for is_kind in kinds)


def _floats(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells.cast(pa.float64())


def clear_mark(sheet: Sheet, names: Sequence[str]) -> Literal[".", ","] | None:
    """Return the option `decimal`, or else the mark of the first cell that reads only one way."""
    if sheet.format.decimal:
        return sheet.format.decimal
    top = replace(sheet, cells=sheet.cells[:100], rows=sheet.rows[:100])
    for part in (top, sheet):
        for name in (name for name in names if not _typed(sheet.cells[name])):
            cells = part.text(name)
            cells = cells.filter(pc.match_substring_regex(cells, "[.,]"))
            point, comma = (pc.match_substring_regex(cells, NUMBER[mark]) for mark in ".,")
            if len(clear := point.filter(pc.xor(point, comma))):
                return "." if clear[0].as_py() else ","
    return None


def decimal_mark(sheet: Sheet, names: Sequence[str]) -> str:
    """Return the decimal mark of these columns, and make it the file's."""
    if mark := clear_mark(sheet, names):
        sheet.format = replace(sheet.format, decimal=mark)
        return mark
    # Semicolons come from countries where a point may group thousands.
    doubtful = r"^[-+−]?\d+[.,]\d+$" if sheet.format.separator == ";" else r"^[-+−]?\d+,\d+$"
    for name in (name for name in names if not _typed(sheet.cells[name])):
        sheet.refuse(
            pc.match_substring_regex(sheet.text(name), doubtful).fill_null(False).to_numpy(),
            name,
            'may have decimals or thousands; set \'decimal\' to "." or ","',
        )
    return "."
