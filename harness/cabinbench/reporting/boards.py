"""The leaderboard: scores, intervals and comparisons, computed from stores alone.

results -> predictions -> ranking (bootstrap) -> comparisons -> records | sheets -> text | report
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cabinbench.errors import InputError, unknown
from cabinbench.reporting.render import records, sheets, text
from cabinbench.reporting.statistics.ranking import columns, rank

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("table", "md", "csv", "json", "latex", "html")


def leaderboard(
    *folders: str | Path, metrics: Sequence[str] = (), tables: Collection[str] | None = None
) -> "pd.DataFrame":
    """The rows of these stores, best first within each table and access."""
    import pandas as pd

    return pd.DataFrame(records.records(rank(folders, metrics, tables)))


def validate(format: str, metrics: Sequence[str]) -> None:
    columns(metrics)
    if format not in FORMATS:
        raise InputError(unknown("format", format, FORMATS))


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
    validate(format, metrics)
    if format == "html":
        from cabinbench.reporting.render.report import report

        return report(rank(folders, ["robustness", "cost", *metrics], tables))
    board = rank(folders, metrics, tables)
    match format:
        case "json":
            return records.as_json(board)
        case "csv":
            return records.as_csv(board)
        case "md":
            return text.markdown(sheets.sheets(board))
        case "latex":
            return text.latex(sheets.sheets(board))
    return text.terminal(sheets.sheets(board), width)


def figures(
    *folders: str | Path, output: str | Path, format: str = "svg", rows: Collection[str] = ()
) -> list[Path]:
    """Write the report's figures into the folder `output`, as "svg" or "pdf".

    Confusion matrices, curves and the like are those of each leader, or of the `rows` named by id.
    """
    from cabinbench.reporting.render.plots import export

    if format not in ("svg", "pdf"):
        raise InputError(unknown("figure format", format, ("svg", "pdf")))
    return export(rank(folders, ["cost"], None), Path(output), format, rows)
