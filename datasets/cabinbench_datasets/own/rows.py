"""Turn a table's rows into a sheet, and leave out the rows and columns that hold no data."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cabinbench import InputError
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.headers import COMMENT, Header, Rows, filled_width
from cabinbench_datasets.own.sheet import MARKER, Sheet, tidy

UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
TOTAL = re.compile("(grand )?totals?:?", re.IGNORECASE)


def from_rows(path: Path, format: Format, rows: Rows, header: Header) -> Sheet:
    """Make a sheet of the rows under the header. A short row is filled up with empty cells."""
    names, body, spaced = list(header.names), rows[header.height :], format.separator == " "
    for number, row in enumerate(body, header.height + 1):
        if len(row) == len(names) or {number, number - len(rows) - 1} & set(format.skip_rows):
            continue
        width = filled_width(row)
        if width > len(names) or (spaced and width and not COMMENT.match(row[0])):
            advice = "quote the cell that holds a separator"
            advice = "give every column a value" if width < len(names) else advice
            advice = "give every column a name in 'names'" if format.names else advice
            raise InputError(
                f"{path}, row {number}: {width} cells under {len(names)} column names; "
                f"{advice}, or list the row in 'skip_rows'"
            )
    columns = islice(zip_longest(names, *body, fillvalue=""), len(names))
    cells = pa.table([pa.array(column[1:], pa.string()) for column in columns], names=names)
    return Sheet(path, cells, header.height + 1 + np.arange(len(body)), format, units=header.units)


def data_rows(sheet: Sheet) -> Sheet:
    """Leave out empty rows, those in `skip_rows`, totals, repeated headers and comments."""
    empty = _blank_rows(sheet.cells.columns, np.ones(len(sheet), dtype=bool))
    sheet = replace(sheet.take(~empty), empty_rows=sheet.rows[empty])
    if not len(sheet):
        return sheet
    last = int(sheet.rows[-1])
    listed = [number if number > 0 else last + 1 + number for number in sheet.format.skip_rows]
    sheet = sheet.leave_out(np.isin(sheet.rows, listed), "rows in skip_rows")
    sheet = sheet.leave_out(_totals(sheet), "rows of totals")
    repeated = np.ones(len(sheet), dtype=bool)
    for name, column in zip(sheet.columns, sheet.cells.columns):
        if repeated.any():
            repeated &= column.type == pa.string() and pc.equal(column, name).fill_null(False)
    sheet = sheet.leave_out(repeated, "repeated header rows")
    return sheet.leave_out(_comments(sheet), "comment lines") if sheet.format.separator else sheet


def _totals(sheet: Sheet) -> np.ndarray:
    """Mark the last row if it has one word, "Total", which no row above it has."""
    found = np.zeros(len(sheet), dtype=bool)
    texts = [c for c in sheet.cells.columns if c.type == pa.string()] if len(sheet) > 2 else []
    worded = [(c, cell) for c in texts if re.match(r"\s*[^\W\d]", cell := c[-1].as_py() or "")]
    if len(worded) == 1 and TOTAL.fullmatch(tidy(worded[0][1])):
        found[-1] = pc.sum(pc.equal(*worded[0])).as_py() == 1
    return found


def _comments(sheet: Sheet) -> np.ndarray:
    """Mark the rows that begin with `#`, `%` or `//`, and then have a space or no other cell."""
    first, *others = sheet.cells.columns
    found = np.zeros(len(sheet), dtype=bool)
    if first.type == pa.string():
        marked = pc.match_substring_regex(first, f"^{MARKER}").to_numpy()
        cells = first.filter(marked).to_pylist()
        found[marked] = [bool(COMMENT.match(cell)) for cell in cells]
        spaced = np.zeros_like(found)
        spaced[marked] = [bool(re.match(rf"{MARKER} +\S", cell)) for cell in cells]
        found &= spaced | _blank_rows(others, found.copy())
    return found


def _blank_rows(columns: list[pa.ChunkedArray], among: np.ndarray) -> np.ndarray:
    """Narrow the rows marked in `among` to those that are blank in all these columns."""
    for column in columns:
        if among.any():
            among[among] = _blank(column if among.all() else column.filter(among))
    return among


def _blank(column: pa.ChunkedArray) -> np.ndarray:
    if column.type == pa.string():
        return pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True).to_numpy()
    return column.is_null().to_numpy()


def named_columns(sheet: Sheet) -> Sheet:
    """Keep a column of each name. One without a name holds row numbers, which give labels away."""
    names = [tidy(name) for name in sheet.columns]
    unnamed = {place for place, name in enumerate(names) if UNNAMED.fullmatch(name)}
    filled = sum(not _blank(sheet.cells[place]).all() for place in unnamed)
    sheet.dropped += Counter({"columns without a name": filled})
    places = {name: place for place, name in enumerate(names) if place not in unnamed}
    cells = sheet.cells.select(list(places.values())).rename_columns(list(places))
    repeated = {name for name, count in Counter(names).items() if count > 1}
    return replace(sheet, cells=cells, repeated=repeated)
