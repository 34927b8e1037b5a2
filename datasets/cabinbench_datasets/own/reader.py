"""The one table reader: delimited text, workbooks, Parquet and DataFrames."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cabinbench import InputError, unknown
from cabinbench_datasets.own.delimited import Chooser, read_delimited
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.headers import best_row, find_header
from cabinbench_datasets.own.rows import data_rows, from_rows, named_columns
from cabinbench_datasets.own.sheet import Sheet

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheet(
    path: Path, format: Format, wanted: Sequence[str] = (), numeric: Chooser | None = None
) -> Sheet:
    """Read a table. Its header is the row that names the `wanted` columns.

    `numeric` changes only the speed: shown the first rows, it names the columns that will be read
    as numbers and as nothing else.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    if path.suffix.lower() in (".parquet", ".pq"):
        sheet = _parquet(path, format)
    elif path.suffix.lower() in WORKBOOKS:
        sheet = _workbook(path, format, wanted)
    else:
        sheet = read_delimited(path, format, wanted, numeric)
    return named_columns(data_rows(sheet))


def frame_sheet(frame: pd.DataFrame, format: Format) -> Sheet:
    """Make a sheet of a DataFrame. Its rows count from 1, and a named index becomes columns."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"'data' must be a pandas DataFrame, not {type(frame).__name__}")
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    if frame.empty:
        raise InputError("'data' is empty")
    columns = [_frame_column(column, format.decimal or ".") for _, column in frame.items()]
    cells = pa.table(columns, names=list(map(str, frame.columns)))
    return named_columns(data_rows(Sheet(Path("data"), cells, 1 + np.arange(len(cells)), format)))


def _frame_column(column: pd.Series, mark: str) -> pa.Array:
    try:
        cells = pa.array(column, from_pandas=True)
    except pa.ArrowException:
        text = [_cell(value, mark) for value in column]
        cells = pa.array(text, pa.string(), mask=column.isna().to_numpy())
    return cells.cast(pa.string()) if pa.types.is_large_string(cells.type) else cells


def _parquet(path: Path, format: Format) -> Sheet:
    from pyarrow.parquet import ParquetFile

    try:
        cells = ParquetFile(path).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None
    return Sheet(path, cells, 1 + np.arange(len(cells)), format)


def _workbook(path: Path, format: Format, wanted: Sequence[str]) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            if format.sheet is not None and format.sheet not in book.sheet_names:
                raise InputError(f"{path}: {unknown('sheet', format.sheet, book.sheet_names)}")
            values = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in ([format.sheet] if format.sheet else book.sheet_names)
            }
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    mark = format.decimal or "."
    sheets = {
        name: [[_cell(value, mark) for value in row] for row in rows]
        for name, rows in values.items()
    }
    fits = {name: best_row(rows, format, wanted)[0] for name, rows in sheets.items()}
    named = {name: (fit.wanted, fit.words > 0, any(sheets[name])) for name, fit in fits.items()}
    best = [name for name in named if named[name] == max(named.values())]
    if len(best) > 1:
        raise InputError(f"{path}: the table could be on any of the sheets {best}; set 'sheet'")
    rows = sheets[best[0]]
    return from_rows(path, format, rows, find_header(path, rows, format, wanted))


def _cell(value: object, mark: str) -> str:
    """Write a cell as text, so that a column may mix true numbers with typed ones."""
    if not isinstance(value, float):
        return str(value)
    text = repr(float(value)).removesuffix(".0")
    # Three decimals would look like a group of thousands.
    return (text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text).replace(".", mark)
