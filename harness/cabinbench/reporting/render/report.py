"""The report: one HTML file that holds its data, figures, style and script."""

from base64 import b64encode
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cabinbench.reporting.render import naming, plots, sheets
from cabinbench.reporting.render.exhibits import command, exhibits
from cabinbench.reporting.statistics.comparisons import gaps, mean_ranks, repeats
from cabinbench.reporting.statistics.ranking import Board
from cabinbench.reporting.statistics.results import Row, Table, grouped


def report(board: Board) -> str:
    details: list[dict[str, Any]] = []
    rankings = []
    for table in board.tables:
        for rows in table.by_access().values():
            sheet = sheets.ranking_sheet(table, rows, "id" in board.metrics)
            drawn = plots.table_plots(table, [row for row in rows if row.status == "ok"])
            rankings.append(
                {
                    "table": table,
                    "sheet": sheet,
                    "first": len(details),
                    "figures": {n: _image(p) for n, p in drawn.items() if len(rows) > 1},
                    "effects": [],
                }
            )
            for row, label in zip(rows, naming.labels(rows)):
                details.append({"title": label, "table": sheet.heading, **_details(table, row)})
        rankings[-1]["effects"] = sheets.effect_sheets(table)
    # Each dataset's first gap opens the report, the widest on top; further ones follow the tables.
    found = grouped((gap.honest.record["data"], gap) for gap in gaps(board.tables)).values()
    opening = sorted((own[0] for own in found), key=lambda gap: -gap.headline)
    leaks = [
        {
            "gap": gap,
            "sheet": sheets.gap_sheet(gap),
            "label": naming.labels([row for row, _ in gap.pairs])[0],
            "figure": _image(partial(plots.leak_gap, gap)),
        }
        for gap in opening
    ]
    closing = [sheets.mean_rank_sheet(contest) for contest in mean_ranks(board.tables)]
    closing += [sheets.gap_sheet(gap) for own in found for gap in own[1:]]
    loader = PackageLoader("cabinbench.reporting.render", "page")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters["pieces"] = sheets.pieces
    return pages.get_template("report.html").render(
        datasets=list(dict.fromkeys(table.record["dataset"] for table in board.tables)),
        leaks=leaks,
        means=list(map(sheets.repeats_sheet, repeats(board.tables))),
        rankings=rankings,
        closing=closing,
        unloaded=sheets.unloaded_sheets(board.unloaded),
        sources={table.record["dataset"]: table.record for table in board.tables},
        details=details,
    )


def _image(plot: plots.Plot) -> str:
    return "data:image/svg+xml;base64," + b64encode(plots.draw(plot, "svg")).decode()


def _details(table: Table, row: Row) -> dict[str, Any]:
    """What opens with a row."""
    scores = {}
    for name, value in row.scores.items():
        interval = row.intervals.get(name)
        scores[sheets.heading(name)] = [
            sheets.number(name, value),
            f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else "",
        ]
    facts = {"row id": row.record["id"], "paths start at": row.record["base"]}
    facts |= {name: _text(value) for name, value in row.record["provenance"].items()}
    failures = [fold.get("traceback", "") for fold in row.folds if fold["status"] == "failed"]
    return {
        "scores": list(scores.items()),
        "warnings": [text for text in (row.error, *(f["message"] for f in row.audit)) if text],
        "notes": row.notes,
        "traceback": next(iter(failures), ""),
        "exhibits": exhibits(table, row),
        "command": command(row),
        "lists": [
            ("Chosen by tuning, fold by fold", _chosen(row)),
            ("Parameters in the first fold", _parameters(row)),
            ("Seconds to fit one fold", _stage_costs(row)),
            ("Provenance", list(facts.items())),
        ],
    }


def _chosen(row: Row) -> list[tuple[str, str]]:
    studies = [study for fold in row.folds if (study := fold.get("tuning"))]
    chosen = grouped(item for study in studies for item in study["chosen"].items())
    return [(name, _text(values)) for name, values in chosen.items()]


def _parameters(row: Row) -> list[tuple[str, str]]:
    stages = row.folds[0].get("parameters", ()) if row.folds else ()
    return [(stage["component"], _text(stage["params"])) for stage in stages if stage["params"]]


def _stage_costs(row: Row) -> list[tuple[str, str]]:
    costs = (cost for fold in row.folds for cost in fold.get("costs", ()))
    stages = grouped((f"{cost['stage']}: {cost['component']}", cost["fit_s"]) for cost in costs)
    return [(name, sheets.number("fit_s", sum(s) / row.done)) for name, s in stages.items()]


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_text(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
