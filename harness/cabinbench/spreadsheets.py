"""Handing a table to other tools."""

import re
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cabinbench.errors import InputError, unknown
from cabinbench.files import atomic

if TYPE_CHECKING:
    import pandas as pd

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. A number is none."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not NUMBER.fullmatch(cell.strip()) else cell


def sheet_type(path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ".csv"
    if suffix not in (".csv", ".parquet"):
        raise InputError(unknown("type of output", suffix, (".csv", ".parquet")))
    return suffix


def write_table(table: "pd.DataFrame", path: Path | None) -> None:
    """Write Parquet or CSV, by the file's name; without one, CSV on standard output."""
    if path is None:
        _inert_table(table).to_csv(sys.stdout, index=False)
        return
    is_csv = sheet_type(path) == ".csv"
    with atomic(path) as draft:
        (_inert_table(table).to_csv if is_csv else table.to_parquet)(draft, index=False)


def write_live(parts: "Iterable[pd.DataFrame]", path: Path | None) -> None:
    """Write a CSV table part by part, so that each row can be read as soon as it is known."""
    if sheet_type(path) != ".csv":
        raise InputError("a stream is written as it comes, so its output must be a .csv file")
    with ExitStack() as stack:
        file = None
        for part in parts:
            if header := file is None:
                file = (
                    stack.enter_context(path.open("w", encoding="utf-8", newline=""))
                    if path
                    else sys.stdout
                )
            if file and (header or len(part)):
                _inert_table(part).to_csv(file, index=False, header=header)
                file.flush()


def _inert_table(table: "pd.DataFrame") -> "pd.DataFrame":
    texts = {name: table[name].map(inert) for name in table.select_dtypes("str")}
    return table.assign(**texts).rename(columns=inert)
