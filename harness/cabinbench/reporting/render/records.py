"""The leaderboard for programs: one flat record for each row, as JSON or CSV."""

import csv
import io
import json
from typing import Any

from cabinbench.reporting.statistics.comparisons import gaps, mean_ranks, repeats
from cabinbench.reporting.statistics.ranking import ALWAYS, Board
from cabinbench.reporting.statistics.results import Row, Table
from cabinbench.spreadsheets import inert


def records(board: Board) -> list[dict[str, Any]]:
    leak_gaps: dict[Row, float] = {}
    for gap in gaps(board.tables):
        for honest, leaky in gap.pairs:
            for row in honest, leaky:
                leak_gaps.setdefault(row, leaky.macro_f1 - honest.macro_f1)
    ranks: dict[tuple, float] = {
        (table, row.access, row.pipeline()): mean
        for contest in mean_ranks(board.tables)
        for table in contest.tables
        for mean, row in contest.rows
    }
    repeated = (each for found in repeats(board.tables) for each in found.pipelines)
    means = {row: each.mean("macro_f1") for each in repeated for row in each.rows}
    placed: list[tuple[Table | None, Row]] = [(t, row) for t in board.tables for row in t.rows]
    placed += [(None, row) for row in board.unloaded]
    scores = list(dict.fromkeys([*ALWAYS, *(name for _, row in placed for name in row.scores)]))
    intervals = list(dict.fromkeys([*ALWAYS, *(n for _, row in placed for n in row.intervals)]))
    return [
        {
            "id": row.record["id"],
            "name": row.name or None,
            **row.record["axes"],
            "seed": row.record["seeds"],
            "status": row.status,
            "access": row.access,
            **_about(table),
            "rank": row.rank,
            "tied_with_leader": row.tied,
            **{name: row.scores.get(name) for name in scores},
            **{f"{name}_ci": list(row.intervals.get(name, ())) or None for name in intervals},
            "mean_over_splits": means.get(row),
            "leak_gap": leak_gaps.get(row),
            "mean_rank": ranks.get((table, row.access, row.pipeline())),
            "audit": (table.record["audit"] if table else []) + row.audit,
            "notes": row.notes,
            "error": row.error,
            "predictions": str(row.store.predictions(row.record).absolute()) if row.done else None,
        }
        for table, row in placed
    ]


def _about(table: Table | None) -> dict[str, Any]:
    return {
        "table": table and table.record["id"],
        "leaky": table and table.record["leaky"],
        "simulated": table and table.record["simulated"],
        "shuffled": table and table.record["shuffled"],
        "positive": table and table.record["positive"],
        "f1_average": table and ("weighted" if table.positive is None else "positive"),
        "ci_unit": table and table.unit,
        "ci_units": table and len(table.units),
        "caveat": table and table.record["caveat"],
    }


def as_json(board: Board) -> str:
    return json.dumps(records(board), indent=2) + "\n"


def as_csv(board: Board) -> str:
    rows = [_flat(record) for record in records(board)]
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerows([map(inert, rows[0])] if rows else [])
    writer.writerows(map(inert, row.values()) for row in rows)
    return out.getvalue()


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if name.removesuffix("_ci") in record and name.endswith("_ci"):
            flat[f"{name}_low"], flat[f"{name}_high"] = value or (None, None)
        elif name == "audit":
            flat[name] = "; ".join(finding["message"] for finding in value)
        elif name == "leaky" and value is None:
            flat[name] = "unverified"
        else:
            flat[name] = "; ".join(map(str, value)) if isinstance(value, list) else value
    return flat
