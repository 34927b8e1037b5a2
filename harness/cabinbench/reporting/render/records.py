"""The leaderboard for programs: one flat record for each row, as JSON or CSV."""

import csv
import io
import json
from collections.abc import Iterable
from pathlib import Path

from cabinbench.reporting.columns import ALWAYS
from cabinbench.reporting.render.remarks import mixed_versions
from cabinbench.reporting.render.sections import Section
from cabinbench.reporting.statistics.comparisons import leak_gaps, mean_ranks, repeated_splits
from cabinbench.reporting.statistics.tables import Board, BoardRow, BoardTable, distinct_findings
from cabinbench.spreadsheets import inert

Record = dict[str, object]


def records(board: Board) -> list[Record]:
    gaps: dict[BoardRow, float] = {}
    for gap in leak_gaps(board.tables):
        for honest, leaky in gap.pairs:
            for row in honest, leaky:
                gaps.setdefault(row, leaky.macro_f1 - honest.macro_f1)
    contestants = (each for contest in mean_ranks(board.tables) for each in contest.pipelines)
    ranks = {row: mean for mean, rows in contestants for row in rows}
    repeated = (each for found in repeated_splits(board.tables) for each in found.pipelines)
    means = {row: each.mean("macro_f1") for each in repeated for row in each.present}
    placed: list[tuple[BoardTable | None, BoardRow]] = [
        (t, r) for t in board.tables for r in t.rows
    ]
    placed += [(None, row) for row in board.unloaded]
    scores = list(dict.fromkeys([*ALWAYS, *(name for _, row in placed for name in row.scores)]))
    intervals = list(dict.fromkeys([*ALWAYS, *(n for _, row in placed for n in row.intervals)]))
    return [
        {
            "id": row.record["id"],
            "name": row.name or None,
            **row.record["axes"],
            "from_recipe": row.from_recipe,
            "seed": row.record["seeds"],
            "status": row.status,
            "access": row.access,
            **_about_table(table),
            "rank": row.rank,
            "tied_with_leader": row.tied,
            **{name: row.scores.get(name) for name in scores},
            **{f"{name}_ci": list(row.intervals.get(name, ())) or None for name in intervals},
            "mean_over_splits": means.get(row),
            "leak_gap": gaps.get(row),
            "mean_rank": ranks.get(row),
            "audit": distinct_findings((table.record["audit"] if table else []) + row.audit),
            "notes": row.notes + (table.unmerged if table else []),
            "versions": (table and mixed_versions(table, row)) or None,
            "error": row.error,
            "predictions": _predictions_folder(row),
            "replay": _replay_folder(row),
        }
        for table, row in placed
    ]


def _about_table(table: BoardTable | None) -> Record:
    units = table.units if table else None
    return {
        "table": table and table.record["id"],
        "dataset_name": table and table.dataset_title,
        "leaky": table and table.record["leaky"],
        "simulated": table and table.record["simulated"],
        "shuffled": table and table.record["shuffled"],
        "positive": table and table.record["positive"],
        "f1_average": table and ("weighted" if table.positive is None else "positive"),
        "ci_unit": units and units.kind,
        "ci_units": units and units.count,
        "caveat": table and table.record["caveat"],
    }


def _predictions_folder(row: BoardRow) -> str | None:
    return str(row.store.predictions(row.record).absolute()) if row.store and row.done else None


def _replay_folder(row: BoardRow) -> str | None:
    folder = _predictions_folder(row)
    return str(Path(folder).with_name("replay")) if folder and row.is_replayed else None


def as_json(board: Board) -> str:
    return json.dumps(records(board), indent=2) + "\n"


def as_csv(board: Board) -> str:
    rows = [_flat(record) for record in records(board)]
    return _csv(map(inert, line) for line in [*rows[:1], *(row.values() for row in rows)])


def section_csv(section: Section) -> str:
    """One section's table. Each line carries the heading, so that its flags travel with it."""
    words = {"table": [section.heading] * len(section.rows)} | section.columns
    cells = [
        [inert(name), *(column if name in section.numbers else map(inert, column))]
        for name, column in words.items()
    ]
    return _csv(zip(*cells))


def _csv(lines: Iterable[Iterable[object]]) -> str:
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(lines)
    return out.getvalue()


def _flat(record: Record) -> Record:
    """A record with one plain value in each cell."""
    flat: Record = {}
    for name, value in record.items():
        if name.removesuffix("_ci") in record and name.endswith("_ci"):
            low, high = value if isinstance(value, list) else (None, None)
            flat |= {f"{name}_low": low, f"{name}_high": high}
        elif isinstance(value, list):
            items = (item["message"] if name == "audit" else str(item) for item in value)
            flat[name] = "; ".join(items)
        else:
            flat[name] = "unverified" if name == "leaky" and value is None else value
    return flat
