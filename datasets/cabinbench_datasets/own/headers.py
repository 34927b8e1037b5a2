"""Find a table's column names among its first rows, and the row where its data begin."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cabinbench import InputError
from cabinbench_datasets.own.format import NO_VALUE, Format
from cabinbench_datasets.own.sheet import MARKER, folded, tidy

TITLE_ROWS = 100
# Not the id "#12", nor a spreadsheet's #N/A or #DIV/0!.
COMMENT = re.compile(rf"(?!#N/A|#[A-Z/0]+[!?]){MARKER}(?![\d,;\t|]|-\d)")
QUOTED_LIST = re.compile(r'\[(?:\s*"[^"]*"\s*,?)+\s*\]')
NUMERIC = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")

Rows = Sequence[Sequence[str]]


class Fit(NamedTuple):
    """How much a row looks like the header. The greater fit is the better."""

    wanted: int = 0
    words: int = 0
    uncommented: bool = False


class Header(NamedTuple):
    """The column names, the number of rows above the data, and the units that some columns have."""

    names: Sequence[str]
    height: int
    units: dict[str, str]


def best_row(rows: Rows, format: Format, wanted: Sequence[str]) -> tuple[Fit, int]:
    """Return the fit and place of the first row with the most wanted names, then the most words."""
    names, width = {_bare(name) for name in wanted}, usual_width(rows)

    def fit(place: int) -> Fit:
        row, words = rows[place], {_bare(cell) for cell in rows[place] if _is_word(cell)}
        # Almost any sentence has more words than a header split at its spaces.
        if (is_comment(row) or format.separator == " ") and filled_width(row) != width:
            return Fit(len(names & words))
        if is_comment(row) and re.search("[=:] ", row[0]):
            return Fit(len(names & words))  # a setting, as in "%Board = Cyton, Daisy"
        return Fit(len(names & words), len(words), not is_comment(row))

    start = _preamble(rows)
    places = [format.header - 1] if format.header else range(start - TITLE_ROWS, start + TITLE_ROWS)
    fits = [(fit(place), place) for place in places if 0 <= place < len(rows)]
    return max(fits, key=lambda pair: pair[0], default=(Fit(), len(rows)))


def find_header(
    path: Path, rows: Rows, format: Format, wanted: Sequence[str], text: str = ""
) -> Header:
    """Return the header of a table that begins with these rows, which were split from `text`."""
    fit, place = best_row(rows, format, wanted)
    if format.header and place < len(rows):
        names, height = format.names or rows[place], place + 1
    elif format.names:
        names, height = format.names, _preamble(rows)
    elif fit.words or fit.wanted:
        names, height = rows[place], place + 1
    else:
        height = _preamble(rows)
        names = _listed_names(text.splitlines()[:height], usual_width(rows))
    if not names:
        raise InputError(
            f"{path} has no row of column names; list them in 'names', "
            "or set 'header' to that row's number"
        )
    if format.names and rows[height:] and len(names) > (width := max(map(len, rows[height:]))):
        raise InputError(f"{path}: 'names' lists {len(names)} columns, but the rows have {width}")
    if format.names or not _are_units(rows[height : height + 2], format):
        return Header(names, height, {})
    units = {tidy(name): unit.strip(" []") for name, unit in zip(names, rows[height])}
    # A row in `skip_rows` is counted where the others are.
    return Header(names, height + (height + 1 not in format.skip_rows), units)


def is_comment(row: Sequence[str]) -> bool:
    """Return whether a row begins as a comment does, which a header or an id may too."""
    return bool(row and COMMENT.match(row[0]) and (len(row) == 1 or row[0].strip("#%/` ")))


def filled_width(row: Sequence[str]) -> int:
    """Count the cells up to the last one that is filled."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def usual_width(rows: Rows) -> int:
    """Return the most frequent number of cells in a row; the last row settles a tie."""
    widths = Counter(filled_width(row) for row in reversed(rows) if not is_comment(row))
    del widths[0]
    return max(widths, key=widths.__getitem__, default=0)


def _bare(name: str) -> str:
    return folded(re.sub(f"^{MARKER}", "", name))


def _is_word(cell: str) -> bool:
    lettered = re.match(r"\W*[^\W\d]|\d+[\W_]*[^\W\d]{2}", cell)
    return bool(lettered) and folded(cell).lstrip("+-") not in (*NO_VALUE, "inf", "true", "false")


def _preamble(rows: Rows) -> int:
    """Count the comments and empty rows at the top."""
    data = (place for place, row in enumerate(rows) if filled_width(row) and not is_comment(row))
    return next(data, len(rows))


def _listed_names(comments: Sequence[str], width: int) -> Sequence[str]:
    """Return the one list in the comments, written as in JSON, that has a name for each column."""
    lists = (re.findall('"([^"]*)"', each) for each in QUOTED_LIST.findall("\n".join(comments)))
    fitting = {tuple(names) for names in lists if len(set(names)) == len(names) == width}
    return fitting.pop() if len(fitting) == 1 else ()


def _are_units(rows: Rows, format: Format) -> bool:
    """Return whether the first of two rows has words above the numbers of the second."""
    if len(rows) < 2 or is_comment(rows[0]):
        return False
    absent = {"", *map(folded, format.missing_words)}
    pairs = [(above, below) for above, below in zip(*rows) if folded(above) not in absent]
    numbers = sum(bool(NUMERIC.fullmatch(below.strip())) for _, below in pairs)
    units = (
        not re.match(r"[-+−.,]?\d(?!/[^\W\d])", above.strip()) and re.match(r"\s*[-+−.]?\d", below)
        for above, below in pairs
    )
    return numbers > 1 and any(_is_word(above) for above, _ in pairs) and all(units)
