"""The leaderboard of stores and published folders: as a DataFrame, as text, or as figures."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cabinbench.errors import InputError, unknown
from cabinbench.reporting import columns
from cabinbench.reporting.render import records, text
from cabinbench.reporting.render.sections import sections
from cabinbench.reporting.statistics.ranking import rank

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("table", "md", "csv", "json", "latex", "html")


def leaderboard(
    *folders: str | Path, metrics: Sequence[str] = (), tables: Collection[str] | None = None
) -> "pd.DataFrame":
    """The rows of these stores or published folders, best first within each table and access.

    `metrics` adds columns, and `tables` keeps only the tables with these ids.
    """
    from cabinbench.reporting.render.notebook import LeaderboardFrame

    return LeaderboardFrame.of(rank(folders, metrics, tables))


def validate(format: str, metrics: Sequence[str]) -> None:
    """Refuse an unknown format or column, before any work is done."""
    columns.chosen(metrics)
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

        return report(rank(folders, [*columns.IN_THE_REPORT, *columns.chosen(metrics)], tables))
    board = rank(folders, metrics, tables)
    match format:
        case "json":
            return records.as_json(board)
        case "csv":
            return records.as_csv(board)
        case "md":
            return text.markdown(sections(board))
        case "latex":
            return text.latex(sections(board))
    return text.terminal(sections(board), width)


def figures(
    *folders: str | Path, output: str | Path, format: str = "svg", rows: Collection[str] = ()
) -> list[Path]:
    """Write the report's figures into the folder `output`, as "svg" or "pdf".

    Confusion matrices, curves and the like are those of each leader, or of the `rows` named by id.
    """
    from cabinbench.reporting.render.plots import export

    if format not in ("svg", "pdf"):
        raise InputError(unknown("figure format", format, ("svg", "pdf")))
    return export(rank(folders, ["cost"]), Path(output), format, rows)
