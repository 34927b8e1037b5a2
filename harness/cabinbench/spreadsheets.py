"""Handing a table to other tools."""

import re
import sys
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
    """As Parquet or CSV, by the file's name; without one, as CSV on standard output."""
    if (suffix := sheet_type(path)) == ".csv":
        texts = {name: table[name].map(inert) for name in table.select_dtypes("str")}
        table = table.assign(**texts).rename(columns=inert)
    if path is None:
        table.to_csv(sys.stdout, index=False)
        return
    with atomic(path) as draft:
        (table.to_csv if suffix == ".csv" else table.to_parquet)(draft, index=False)
