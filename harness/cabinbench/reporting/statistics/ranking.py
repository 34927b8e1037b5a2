"""Score each finished row, and order the rows of each table."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from cabinbench.reporting import columns
from cabinbench.reporting.statistics.merging import merge
from cabinbench.reporting.statistics.paired import PairedTest
from cabinbench.reporting.statistics.tables import Board, BoardRow, BoardTable, finished
from cabinbench.store.metrics import METRICS, score
from cabinbench.store.records import ACCESS_LEVELS


def rank(
    folders: Sequence[str | Path], extra: Sequence[str] = (), only: Collection[str] | None = None
) -> Board:
    """The leaderboard of these folders, with `extra` columns, for `only` these table ids."""
    shown = columns.chosen(extra)
    tables, unloaded = merge(folders, only)
    if any(row.is_replayed for table in tables for row in table.ranked):
        shown = columns.chosen(["alarms", *shown])
    for table in tables:
        for row in table.ranked:
            _score(row, table, shown)
        table.rows.sort(key=_order)
        for rows in table.by_access().values():
            if ranked := finished(rows):
                _place(ranked, table.test)
    return Board(tables, unloaded, shown)


def _score(row: BoardRow, table: BoardTable, shown: Sequence[str]) -> None:
    """Pool and score each seed's folds, and average the seeds' scores."""
    if row.store:
        row.counts = table.predictions(row).counts()
    row.contributions = table.test.contributions(row.counts)
    pooled, resampled = row.counts.sum(1), table.bootstrap.resample(row.counts)
    for name in shown:
        if name == "weighted_kappa" and not table.record["ordered"]:
            row.scores[name] = None
        elif name in METRICS:
            row.scores[name] = estimate = float(score(name, pooled, table.positive).mean())
            if table.bootstrap.usable:
                draws = score(name, resampled, table.positive).mean(0)
                row.intervals[name] = table.bootstrap.interval(estimate, draws)
        elif name in columns.GROUPS:
            for column, value in columns.group_scores(name, row, table).items():
                if isinstance(value, tuple | list):  # JSON has made a list of a published one
                    row.intervals[column.removesuffix("_ci")] = value[0], value[1]
                else:
                    row.scores[column] = value


def _order(row: BoardRow) -> tuple[int, float, tuple[str, ...]]:
    return ACCESS_LEVELS.index(row.access), -row.macro_f1 if row.scores else 1, row.pipeline()


def _place(rows: list[BoardRow], test: PairedTest) -> None:
    """Number rows that are sorted best first, and test them. Equal scores share a rank."""
    first: dict[float, int] = {}
    for place, row in enumerate(rows, 1):
        row.rank = first.setdefault(row.macro_f1, place)
    if test.usable:
        for row, tied in zip(rows, test.tied(np.array([row.contributions for row in rows]))):
            row.tied = bool(tied)
