"""The one table reader: delimited text, workbooks and Parquet, with the header found by name."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cabinbench import InputError, unknown
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.numbers import clear_mark
from cabinbench_datasets.own.sheet import Sheet, folded, tidy

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SEPARATORS = "\t;,|"
TITLE_ROWS = 100
UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")

Rows = Sequence[Sequence[str]]
Chooser = Callable[[Sheet], Sequence[str]]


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
        sheet = _delimited(path, format, wanted, numeric)
    return _named_columns(_data_rows(sheet))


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
    fits = {name: _header(rows, format, wanted) for name, rows in sheets.items()}
    named = {name: (found, words > 0) for name, ((found, words), _) in fits.items()}
    best = [name for name in named if named[name] == max(named.values())]
    if len(best) > 1:
        raise InputError(f"{path}: the table could be on any of the sheets {best}; set 'sheet'")
    return _from_rows(path, format, sheets[best[0]], fits[best[0]][1])


def _cell(value: object, mark: str) -> str:
    """A workbook's cell as text, so that a column may mix true numbers with typed ones."""
    if not isinstance(value, float):
        return str(value)
    text = repr(value).removesuffix(".0")
    # Three decimals would look like a group of thousands.
    return (text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text).replace(".", mark)


def _delimited(path: Path, format: Format, wanted: Sequence[str], numeric: Chooser | None) -> Sheet:
    if format.separator is not None and len(format.separator) != 1:
        raise InputError(f"'separator' must be one character, not {format.separator!r}")
    top = _decoded(path, format.encoding, 2**20)
    count = (format.header or 0) + TITLE_ROWS
    heads = {mark: _split(top, mark, count) for mark in format.separator or SEPARATORS}
    fits = {mark: _header(rows, format, wanted) for mark, rows in heads.items()}
    separator = max(fits, key=lambda mark: fits[mark][0])
    format, header = replace(format, separator=separator), fits[separator][1]
    head = heads[separator]
    names = _names(path, head, header)
    if not any("\n" in cell for row in head[: header + 1] for cell in row):
        # From the fastest way to read the rows to the most forgiving; all give the same values.
        if numeric:
            with suppress(pa.ArrowInvalid, UnicodeError, InputError):
                first = _named_columns(_from_rows(path, format, head, header))
                columns = numeric(first)
                settled = replace(format, decimal=clear_mark(first, columns))
                if settled.decimal or separator == ",":
                    return _even_rows(path, settled, names, header, columns)
        with suppress(pa.ArrowInvalid, UnicodeError):
            return _even_rows(path, format, names, header, ())
    rows = _all_rows(path, _decoded(path, format.encoding), separator)
    return _from_rows(path, format, rows, header)


def _decoded(path: Path, encoding: str, size: int = -1) -> str:
    """The file's text, or that of its first `size` bytes."""
    try:
        with path.open("rb") as file:
            text = codecs.getincrementaldecoder(encoding)().decode(file.read(size), final=size < 0)
        return text.removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, row {line}: the text is not {encoding}; set 'encoding', for example to "
            "cp1252 (Western Windows), gb18030 (Chinese Windows) or utf-16 (Excel's Unicode text)"
        ) from None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{path}: 'encoding' does not suit it: {error}") from None


def _split(text: str, separator: str, count: int) -> Rows:
    """The first rows, as far as this separator can split them."""
    rows: list[list[str]] = []
    lines = io.StringIO(text, newline="")
    with suppress(csv.Error):
        rows += islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), count)
    return rows


def _even_rows(
    path: Path,
    format: Format,
    names: Sequence[str],
    header: int,
    numeric: Sequence[str],
) -> Sheet:
    """Rows that are all as long as the header and plainly quoted; others raise `ArrowInvalid`."""
    types = {
        str(place): pa.float64() if tidy(name) in numeric else pa.string()
        for place, name in enumerate(names)
    }
    cells = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(
            column_names=list(types),
            skip_rows=header + 1,
            encoding=format.encoding,
        ),
        pyarrow.csv.ParseOptions(delimiter=format.separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            null_values=["", "NA", *format.missing_words],
            decimal_point=format.decimal or ".",
        ),
    )
    # A quote that follows a space, or is never closed, leaves one of these inside a cell.
    for column in (column for column in cells.columns if column.type == pa.string()):
        written = b"".join(chunk.buffers()[2] or b"" for chunk in column.chunks)
        if b'"' in written or b"\n" in written:
            raise pa.ArrowInvalid("irregular quotes")
    return Sheet(path, cells.rename_columns(names), header + 2 + np.arange(len(cells)), format)


def _all_rows(path: Path, text: str, separator: str) -> Rows:
    rows: list[list[str]] = []
    # Spaces after a closing quote are harmless, but the strict reader would refuse them.
    lines = io.StringIO(re.sub(rf'" +(?=[{re.escape(separator)}\r\n]|$)', '"', text), newline="")
    try:
        rows += csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error as error:
        raise InputError(f"{path}, row {len(rows) + 1}: a quote is unbalanced ({error})") from None
    return rows


def _header(rows: Rows, format: Format, wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """How well the header fits, and its place: the first row with most wanted names, then words."""
    names = set(map(folded, wanted))

    def fit(place: int) -> tuple[int, int]:
        cells = [folded(cell) for cell in rows[place] if re.match(r"\W*[^\W\d]", cell)]
        return len(names & set(cells)), len(set(cells))

    places = [format.header - 1] if format.header else range(TITLE_ROWS)
    fits = [(fit(place), place) for place in places if 0 <= place < len(rows)]
    return max(fits, key=lambda pair: pair[0], default=((0, 0), len(rows)))


def _names(path: Path, rows: Rows, header: int) -> Sequence[str]:
    if header >= len(rows) or not any(char.isalpha() for cell in rows[header] for char in cell):
        raise InputError(f"{path} has no row of column names; 'header' gives that row's number")
    return rows[header]


def _from_rows(path: Path, format: Format, rows: Rows, header: int) -> Sheet:
    names = _names(path, rows, header)
    for number, row in enumerate(rows[header + 1 :], header + 2):
        if "".join(row[len(names) :]).strip() and not _skipped(number, len(rows), format):
            raise InputError(
                f"{path}, row {number}: {len(row)} cells under {len(names)} column names; "
                "quote the cell that holds a separator, or list the row in 'skip_rows'"
            )
    columns = islice(zip_longest(*rows[header:], fillvalue=""), len(names))
    cells = pa.table([pa.array(column[1:], pa.string()) for column in columns], names=list(names))
    return Sheet(path, cells, header + 2 + np.arange(len(cells)), format)


def _skipped(number: int, last: int, format: Format) -> bool:
    return number in format.skip_rows or number - last - 1 in format.skip_rows


def _blank(column: pa.ChunkedArray) -> np.ndarray:
    if column.type == pa.string():
        column = pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), ""), None, column)
    return column.is_null().to_numpy()


def _data_rows(sheet: Sheet) -> Sheet:
    """Without empty rows, those in `skip_rows`, and headers repeated by joining files."""
    empty = np.ones(len(sheet), dtype=bool)
    for column in sheet.cells.columns:
        if empty.any():
            empty[empty] = _blank(column.filter(empty))
    sheet = replace(sheet.take(~empty), empty_rows=sheet.rows[empty])
    if not len(sheet):
        return sheet
    last = int(sheet.rows[-1])
    listed = [number if number > 0 else last + 1 + number for number in sheet.format.skip_rows]
    sheet = sheet.leave_out(np.isin(sheet.rows, listed), "rows in skip_rows")
    repeated = np.ones(len(sheet), dtype=bool)
    for name, column in zip(sheet.columns, sheet.cells.columns):
        if repeated.any():
            repeated &= column.type == pa.string() and pc.equal(column, name).fill_null(False)
    return sheet.leave_out(repeated, "repeated header rows")


def _named_columns(sheet: Sheet) -> Sheet:
    """A column without a name holds row numbers, as R and pandas write: they give labels away."""
    names = [tidy(name) for name in sheet.columns]
    kept = [place for place, name in enumerate(names) if not UNNAMED.fullmatch(name)]
    others = set(range(len(names))) - set(kept)
    filled = sum(not _blank(sheet.cells[place]).all() for place in others)
    sheet.dropped += Counter({"columns without a name": filled})
    names = [names[place] for place in kept]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{sheet.path}: several columns are named '{twice[0]}'; rename one")
    return replace(sheet, cells=sheet.cells.select(kept).rename_columns(names))
