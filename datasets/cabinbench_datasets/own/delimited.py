"""Read a text table whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cabinbench import InputError
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.headers import (
    COMMENT,
    TITLE_ROWS,
    Header,
    Rows,
    best_row,
    filled_width,
    find_header,
    is_comment,
    usual_width,
)
from cabinbench_datasets.own.numbers import clear_mark
from cabinbench_datasets.own.rows import from_rows, named_columns
from cabinbench_datasets.own.sheet import MARKER, Sheet, tidy

SEPARATORS = "\t;,|"

Chooser = Callable[[Sheet], Sequence[str]]


def read_delimited(
    path: Path, format: Format, wanted: Sequence[str], numeric: Chooser | None
) -> Sheet:
    """Read the file in the fastest way that it allows. All ways give the same values."""
    format, head, header = _beginning(path, format, wanted)
    if not any("\n" in cell for row in head[: header.height] for cell in row):
        if numeric:
            with suppress(pa.ArrowInvalid, UnicodeError, InputError):
                first = named_columns(from_rows(path, format, head, header))
                columns = numeric(first)
                settled = replace(format, decimal=clear_mark(first, columns))
                if settled.decimal or format.separator == ",":
                    return _even_rows(path, settled, header, columns)
        for mend in (False, True):
            with suppress(pa.ArrowInvalid, UnicodeError):
                return _even_rows(path, format, header, (), mend)
    return from_rows(path, format, _all_rows(path, format, header), header)


def column_names(path: Path) -> Sequence[str]:
    """Return a file's column names, without reading all its rows."""
    return _beginning(path, Format(), ())[2].names


def _beginning(path: Path, format: Format, wanted: Sequence[str]) -> tuple[Format, Rows, Header]:
    """Return the format with its separator settled, the first rows, and the header."""
    if format.separator is not None and len(format.separator) != 1:
        raise InputError(f"'separator' must be one character, not {format.separator!r}")
    top = _decoded(path, format.encoding, 2**20)
    format = replace(format, separator=format.separator or _separator(top, format, wanted))
    head = _first_rows(top, str(format.separator), format)
    return format, head, find_header(path, head, format, wanted, top)


def _decoded(path: Path, encoding: str, size: int = -1) -> str:
    """Return the file's text, or that of its first `size` bytes."""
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


def _separator(top: str, format: Format, wanted: Sequence[str]) -> str:
    """Return the separator that gives the best header. Spaces count only where no other splits."""

    def merit(mark: str) -> tuple[int, bool, int, bool]:
        rows = _first_rows(top, mark, format)
        width = usual_width(rows)
        if format.names:
            return width == len(format.names), width > 1, 0, False
        fit, place = best_row(rows, replace(format, separator=mark), wanted)
        splits = width > 1 and (not fit.words or filled_width(rows[place]) > 1)
        return fit.wanted, splits, fit.words, fit.uncommented

    merits = {mark: merit(mark) for mark in SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    found, splits, *_ = merits[best]
    return " " if not splits and merit(" ")[:2] > (found, False) else best


def _split(text: str, separator: str, strict: bool, width: int = 0) -> Iterator[list[str]]:
    """Yield the rows. A comment stays one cell, unless it could be a row of `width` cells."""
    options = {"delimiter": separator, "skipinitialspace": True, "strict": strict}
    lines: Iterator[str] = io.StringIO(text, newline="")
    if separator == " ":
        # A space that does not break keeps "speed [km/h]" one name.
        lines = (re.sub(r" (?=[(\[])", "\xa0", " ".join(line.split())) + "\n" for line in lines)
    pending: list[str] = []
    # The reader asks for further lines itself where a quoted cell has several.
    rows = csv.reader(iter(lambda: pending.pop() if pending else next(lines), None), **options)  # type: ignore[arg-type]
    for line in lines:
        if COMMENT.match(line):
            yield _comment(line.rstrip("\r\n"), separator, width)
        else:
            pending.append(line)
            yield next(rows)


def _comment(line: str, separator: str, width: int) -> list[str]:
    """Split a line that begins as a comment does, in case it is the header or a row of data."""
    if separator == " ":
        marker, *cells = re.sub(f"^({MARKER}) *", r"\1 ", line).strip().split(" ")
        cells = [marker + cells[0], *cells[1:]] if cells else [marker]
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return cells if not width or (len(cells) == width and separator != " ") else ["#"]


def _first_rows(text: str, separator: str, format: Format) -> Rows:
    """Return the first rows, as far as this separator can split them."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        split = _split(text, separator, False)
        for row in split:
            rows.append(row)
            if filled_width(row) and not is_comment(row):
                rows += islice(split, (format.header or 0) + 2 * TITLE_ROWS)
                break
    return rows


def _all_rows(path: Path, format: Format, header: Header) -> Rows:
    separator, rows = str(format.separator), []
    # Spaces after a closing quote are harmless, but the strict reader would refuse them.
    after_quote = rf'" +(?=[{re.escape(separator)}\r\n]|$)'
    text = re.sub(after_quote, '"', _decoded(path, format.encoding))
    try:
        for row in _split(text, separator, True, len(header.names)):
            rows.append(row)  # the count names the row of an error
    except csv.Error as error:
        raise InputError(f"{path}, row {len(rows) + 1}: a quote is unbalanced ({error})") from None
    return rows


def _mended(path: Path, format: Format, width: int) -> bytes:
    """Return the text with single spaces as separators, and with comments as wide as rows."""
    separator, text = str(format.separator), _decoded(path, format.encoding)
    if separator == " ":
        text = "\n".join(" ".join(line.split()) for line in io.StringIO(text, newline=""))

    def widened(line: re.Match[str]) -> str:
        fits = _comment(line[0], separator, width) != ["#"]
        return line[0] if fits else "#" + separator * (width - 1)

    return re.sub(rf"(?m)^{COMMENT.pattern}[^\r\n]*", widened, text).encode()


def _even_rows(
    path: Path, format: Format, header: Header, numeric: Sequence[str], mend: bool = False
) -> Sheet:
    """Read rows that are as long as the header and plainly quoted; others raise `ArrowInvalid`."""
    types = {
        str(place): pa.float64() if tidy(name) in numeric else pa.string()
        for place, name in enumerate(header.names)
    }
    source, encoding = path, format.encoding
    if mend or format.separator == " ":
        source, encoding = pa.BufferReader(_mended(path, format, len(types))), "utf-8"
    cells = pyarrow.csv.read_csv(
        source,
        pyarrow.csv.ReadOptions(
            column_names=list(types), skip_rows=header.height, encoding=encoding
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
    rows = header.height + 1 + np.arange(len(cells))
    return Sheet(path, cells.rename_columns(list(header.names)), rows, format, units=header.units)
