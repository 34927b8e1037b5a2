"""The report: one HTML file that holds its data, style and script. Its files are in `page/`."""

from base64 import b64encode
from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined

from cabinbench.reporting.render import naming, sections, text
from cabinbench.reporting.render.details import details
from cabinbench.reporting.render.records import section_csv
from cabinbench.reporting.render.strings import flagged, pieces, slug
from cabinbench.reporting.statistics.comparisons import (
    LeakGap,
    leak_gaps,
    mean_ranks,
)
from cabinbench.reporting.statistics.tables import Board, BoardRow, grouped

# Why a split is leaky, by the audit's check.
LEAK_REASONS = {
    "subjects": "the same drivers are in training and in the test",
    "overlap": "test windows overlap training windows",
    "duplicates": "test samples have copies in training",
}


def report(board: Board) -> str:
    rankings, rows = [], {}
    uses: Counter[str] = Counter()
    for table in board.tables:
        for level in table.by_access().values():
            section = sections.ranking_section(table, level, board.shown)
            rankings.append({"table": table, "section": section, "effects": []})
            for row, label in zip(level, naming.labels(level)):
                uses[row_id := row.record["id"]] += 1  # a row's versions share its id
                key = row_id if uses[row_id] == 1 else f"{row_id}-{uses[row_id]}"
                about = {"key": key, "label": label, "table": section.heading}
                rows[row] = about | details(table, row)
        rankings[-1]["effects"] = sections.effect_sections(table)
    # Each dataset's first gap opens the report, the widest on top; further ones follow the tables.
    gaps = grouped((gap.honest.record["data"], gap) for gap in leak_gaps(board.tables)).values()
    closing = [sections.mean_rank_section(contest) for contest in mean_ranks(board.tables)]
    closing += [sections.gap_section(gap) for own in gaps for gap in own[1:]]
    numbers = {row: str(number) for number, row in enumerate(rows)}

    def row_numbers(behind: list[BoardRow]) -> str:
        return " ".join(numbers[row] for row in behind)

    return (
        _templates()
        .get_template("report.html")
        .render(
            sources={table.dataset_title: table.record for table in board.tables},
            leaks=list(
                map(_leak_card, sorted((own[0] for own in gaps), key=lambda g: -g.headline))
            ),
            means=sections.opening_sections(board),
            rankings=rankings,
            closing=closing,
            unloaded=sections.unloaded_sections(board.unloaded),
            rows=list(rows.values()),
            row_numbers=row_numbers,
        )
    )


def fragment(board: Board) -> str:
    """The tables alone, as HTML without a script, for a notebook."""
    return _templates().get_template("notebook.html").render(sections=sections.sections(board))


def _leak_card(gap: LeakGap) -> dict[str, object]:
    checks = {finding["check"] for finding in gap.leaky.record["audit"]}
    reasons = [reason for check, reason in LEAK_REASONS.items() if check in checks]
    flags = sections.flags_of([gap.leaky], [row for _, row in gap.pairs])
    return {
        "gap": gap,
        "about": flagged(f"{gap.leaky.title} against {gap.honest.record['protocol']}", flags),
        "section": sections.gap_section(gap),
        "labels": naming.labels([row for row, _ in gap.pairs]),
        "reason": ", and ".join(reasons) or "training and test samples are not independent",
    }


def _templates() -> Environment:
    loader = PackageLoader("cabinbench.reporting.render", "page")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # and keys keep their order
    pages.filters["pieces"], pages.filters["file_name"] = pieces, slug
    pages.filters["csv_url"] = lambda section: _data_url("text/csv", section_csv(section))
    pages.filters["latex_url"] = lambda section: _data_url("text/x-tex", text.latex([section]))
    return pages


def _data_url(media_type: str, content: str) -> str:
    return f"data:{media_type};charset=utf-8;base64,{b64encode(content.encode()).decode()}"
