"""The leaderboard: scores, intervals and comparisons, computed from stores alone.

results -> predictions -> ranking (bootstrap) -> comparisons -> records | sheets | report
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cabinbench.board import records, text
from cabinbench.board.ranking import rank
from cabinbench.board.sheets import sheets
from cabinbench.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("table", "md", "csv", "json", "latex")


def leaderboard(
    *folders: str | Path, metrics: Sequence[str] = (), tables: Collection[str] | None = None
) -> "pd.DataFrame":
    """The rows of these stores, best first within each table and access."""
    import pandas as pd

    return pd.DataFrame(records.records(rank(folders, metrics, tables)))


def render(
    *folders: str | Path,
    format: str = "table",
    metrics: Sequence[str] = (),
    tables: Collection[str] | None = None,
    width: int | None = None,
) -> str:
    """The leaderboard as text.

    `metrics` adds columns, `tables` keeps only the tables with these ids, and `width` is the
    terminal's, for the format "table".
    """
    if format not in FORMATS:
        raise InputError(unknown("format", format, FORMATS))
    board = rank(folders, metrics, tables)
    match format:
        case "json":
            return records.as_json(board)
        case "csv":
            return records.as_csv(board)
        case "md":
            return text.markdown(sheets(board))
        case "latex":
            return text.latex(sheets(board))
    return text.terminal(sheets(board), width)
