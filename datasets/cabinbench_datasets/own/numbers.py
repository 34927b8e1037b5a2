"""Cells as numbers, with a decimal point or comma, and never a guess between the two."""

from collections.abc import Sequence
from dataclasses import replace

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
    """These columns as a matrix, with NaN for what is missing."""
    names = [sheet.find(name) for name in names]
    mark = sheet.format.decimal or _decimal_mark(sheet, names)
    values = np.empty((len(names), len(sheet)))
    for row, name in zip(values, names):
        row[:] = _column(sheet, name, mark, advice)
        sheet.refuse(np.isinf(row), name, f"is not finite; {advice}")
    if codes := [code for code in sheet.format.missing if not isinstance(code, str)]:
        values[np.isin(values, codes)] = np.nan
    return values.T


def _column(sheet: Sheet, name: str, mark: str, advice: str) -> np.ndarray:
    cells = sheet.cells[name]
    if _typed(cells):
        return cells.cast(pa.float64(), safe=False).to_numpy()
    absent = pa.array(["", "NA", *sheet.format.missing_words])
    if mark == "." and cells.type == pa.string():
        try:
            # Nearly every file ends here, so the spellings below cost it nothing.
            return _floats(pc.if_else(pc.is_in(cells, absent), None, cells))
        except pa.ArrowInvalid:
            pass
    cells = pc.utf8_lower(sheet.text(name))
    absent = pa.array([*NO_NUMBER, *(word.lower() for word in sheet.format.missing_words)])
    cells = pc.if_else(pc.is_in(cells, absent), None, cells)
    for word, digit in {"true": "1", "false": "0"}.items():
        cells = pc.if_else(pc.equal(cells, word), digit, cells)
    wrong = pc.invert(pc.match_substring_regex(cells, NUMBER[mark])).fill_null(False).to_numpy()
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


def _floats(cells: pa.ChunkedArray) -> np.ndarray:
    return cells.cast(pa.float64()).to_numpy()


def _decimal_mark(sheet: Sheet, names: Sequence[str]) -> str:
    """The mark of the first cell that reads only one way, which then holds for the file."""
    texts = [name for name in names if not _typed(sheet.cells[name])]
    top = replace(sheet, cells=sheet.cells[:100], rows=sheet.rows[:100])
    for part in (top, sheet):
        for name in texts:
            cells = part.text(name)
            cells = cells.filter(pc.match_substring_regex(cells, "[.,]"))
            point, comma = (pc.match_substring_regex(cells, NUMBER[mark]) for mark in ".,")
            if len(clear := point.filter(pc.xor(point, comma))):
                sheet.format = replace(sheet.format, decimal="." if clear[0].as_py() else ",")
                return str(sheet.format.decimal)
    # Semicolons come from countries where a point may group thousands.
    doubtful = r"^[-+−]?\d+[.,]\d+$" if sheet.format.separator == ";" else r"^[-+−]?\d+,\d+$"
    for name in texts:
        sheet.refuse(
            pc.match_substring_regex(sheet.text(name), doubtful).fill_null(False).to_numpy(),
            name,
            'may have decimals or thousands; set \'decimal\' to "." or ","',
        )
    return "."
