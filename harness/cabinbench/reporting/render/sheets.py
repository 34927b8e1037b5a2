"""The leaderboard for people: what each table says, whatever its format."""

import re
import textwrap
from dataclasses import dataclass, field

from cabinbench.reporting.render import naming
from cabinbench.reporting.statistics.bootstrap import ENOUGH
from cabinbench.reporting.statistics.comparisons import (
    Gap,
    MeanRanks,
    Repeats,
    effects,
    gaps,
    mean_ranks,
    repeats,
)
from cabinbench.reporting.statistics.ranking import ALWAYS, Board
from cabinbench.reporting.statistics.results import Row, Table, grouped

HEADINGS = {
    "macro_f1": "macro-F1",
    "f1": "F1",
    "fit_s": "fit s",
    "predict_ms": "predict ms",
    "peak_mb": "peak MB",
}
TIED = "*"


@dataclass
class Sheet:
    """Columns of text between a title and notes."""

    title: str
    flags: list[str]
    lead: str
    names: dict[str, list[str]]  # columns of words, which may wrap
    numbers: dict[str, list[str]]
    ranks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def heading(self) -> str:
        return f"{self.title} ({', '.join(self.flags)})" if self.flags else self.title


def sheets(board: Board) -> list[Sheet]:
    found = list(map(repeats_sheet, repeats(board.tables)))
    for table in board.tables:
        found += [
            ranking_sheet(table, r, "id" in board.metrics) for r in table.by_access().values()
        ]
        found += effect_sheets(table)
    found += map(mean_rank_sheet, mean_ranks(board.tables))
    found += map(gap_sheet, gaps(board.tables))
    return found + unloaded_sheets(board.unloaded)


def ranking_sheet(table: Table, rows: list[Row], ids: bool = False) -> Sheet:
    record = table.record
    ranked = [row for row in rows if row.status == "ok"]
    numbers = {}
    for name in dict.fromkeys(["macro_f1", *(name for row in ranked for name in row.scores)]):
        numbers[heading(name)] = [number(name, row.scores.get(name)) for row in rows]
        if name == "macro_f1" and any(row.intervals for row in rows):
            numbers["95% interval"] = [_interval(row.intervals.get(name)) for row in rows]
    marks = len(ranked) > 1
    ranks = [f"{r.rank}{TIED * bool(marks and r.tied)}" if r.rank else r.status for r in rows]
    size = f"{record['samples']:,} samples"
    if record["subjects"]:
        size += f" of {_count(record['subjects'], 'subject')}"
    lead = f"{size}, {_count(len(record['folds']), 'fold')}. {naming.shared(rows)}".strip()
    flags, names = flags_of([table], rows), naming.columns(rows, ids)
    warnings, notes = _warnings(table, rows), _notes(table, rows)
    return Sheet(table.name, flags, lead, names, numbers, ranks, warnings, notes)


def _warnings(table: Table, rows: list[Row]) -> list[str]:
    record, n = table.record, len(table.units)
    said = []
    if record["leaky"]:
        said.append("Leaky: these scores do not hold for unseen drivers.")
    elif record["leaky"] is None:
        said.append("Unverified: without subject ids, a driver may be on both sides of a split.")
    if record["shuffled"]:
        said.append("Control: the labels were shuffled, so a score above chance means a leak.")
    said += [f"Audit: {finding['message']}" for finding in record["audit"]]
    said += _by_row("Audit", rows, [[finding["message"] for finding in r.audit] for r in rows])
    effective = round(table.bootstrap.effective)
    uneven = f", so uneven in size that they count as {effective}" if effective < n / 2 else ""
    few = f"Too few {table.unit}s ({n}{uneven})"
    if not table.bootstrap.usable:
        said.append(f"{few} for intervals or tests.")
    elif n < ENOUGH or (uneven and effective < ENOUGH):
        said.append(f"{few} to trust the intervals and tests; they need {ENOUGH}.")
    for status in "failed", "partial", "stale":
        errors = [[row.error or ""] if row.status == status else [] for row in rows]
        said += _by_row(status.capitalize(), rows, errors)
    return said


def _notes(table: Table, rows: list[Row]) -> list[str]:
    record = table.record
    scores = {name for row in rows for name in row.scores}
    key = []
    if scores:
        f1 = "weighted by support" if table.positive is None else f"that of '{record['positive']}'"
        key.append(f"F1 is {f1}.")
    if any(row.intervals for row in rows):
        key.append(f"Intervals resample {len(table.units):,} {table.unit}s.")
    if sum(row.tied is not None for row in rows) > 1:
        key.append(f"{TIED} cannot be told from the leader.")
    if any(name.startswith("without_") for name in scores):
        key.append("'without' is macro-F1 with that modality blanked at test time.")
    if "fit_s" in scores:
        key.append("Fit time is per fold, prediction time per sample; shared stages count in full.")
    if rows[0].access == "transductive":
        key.append("Transductive rows saw unlabelled test data, and are ranked apart.")
    notes = [*naming.legend(rows), " ".join(key), record["caveat"]]
    notes += _by_row("Note", rows, [row.notes for row in rows])
    return [note for note in notes if note]


def _by_row(kind: str, rows: list[Row], messages: list[list[str]]) -> list[str]:
    """Say each message once, with the rows that it is about."""
    axes, labels = naming.varying(rows), dict(zip(rows, naming.labels(rows)))
    said = []
    for message, about in grouped((m, r) for r, own in zip(rows, messages) for m in own).items():
        common = [axis for axis in axes if axis not in naming.varying(about)]
        alike = [r for r in rows if all(r.axes[a] == about[0].axes[a] for a in common)]
        if len(about) == len(rows):
            said.append(f"{kind}: {message}")
        elif len(alike) == len(about) and not any(row.name for row in about):
            said.append(f"{kind} ({naming.label(about[0], common)}): {message}")
        else:
            more = f"; {len(about) - 3} more" if len(about) > 3 else ""
            said.append(f"{kind} ({'; '.join(labels[row] for row in about[:3])}{more}): {message}")
    return said


def effect_sheets(table: Table) -> list[Sheet]:
    # With one axis, the effects would only repeat the table.
    if (
        table.record["shuffled"]
        or len(naming.varying(table.ranked)) < 2
        or not (found := effects(table))
    ):
        return []
    names = {
        "axis": [effect.axis for effect in found],
        "component": [effect.value + " (transductive)" * effect.transductive for effect in found],
        "instead of": [effect.baseline for effect in found],
    }
    numbers = {
        "change": [f"{effect.change:+.3f}" for effect in found],
        "95% interval": [_interval(effect.interval, "+") for effect in found],
        "pairs": [str(effect.pairs) for effect in found],
    }
    lead = "Mean change in macro-F1 with the other axes held equal. Each interval stands alone."
    return [Sheet(f"Effects on {table.name}", table.flags, lead, names, numbers)]


def gap_sheet(gap: Gap) -> Sheet:
    rows = [row for row, _ in gap.pairs]
    numbers = {
        "honest": [f"{row.macro_f1:.3f}" for row in rows],
        "leaky": [f"{row.macro_f1:.3f}" for _, row in gap.pairs],
        "gap": [f"{b.macro_f1 - a.macro_f1:+.3f}" for a, b in gap.pairs],
    }
    splits = [t.name.removeprefix(f"{t.record['dataset']}, ") for t in (gap.honest, gap.leaky)]
    lead = f"Macro-F1 under {splits[0]} (honest) and {splits[1]} (leaky). {naming.shared(rows)}"
    title, flags = f"Leak gap on {gap.honest.record['dataset']}", flags_of([gap.honest], rows)
    return Sheet(title, flags, lead.strip(), naming.columns(rows), numbers)


def repeats_sheet(found: Repeats) -> Sheet:
    rows, record = [each.row for each in found.pipelines], found.tables[0].record
    numbers = {
        heading(name): [number(name, each.mean(name)) for each in found.pipelines]
        for name in ALWAYS
    }
    numbers["macro-F1 by split"] = [
        " ".join(number("macro_f1", score) for score in each.scores("macro_f1"))
        for each in found.pipelines
    ]
    warnings = [
        warning
        for table, *own in zip(found.tables, *(each.rows for each in found.pipelines))
        for warning in _warnings(table, list(filter(None, own)))
    ]
    seeds = ", ".join(str(table.record["split_seed"]) for table in found.tables)
    lead = f"Split seeds {seeds}; a mean needs them all. {naming.shared(rows)}"
    return Sheet(
        f"{record['dataset']}, protocol {record['protocol']}, mean over splits",
        flags_of(found.tables, rows),
        lead.strip(),
        naming.columns(rows),
        numbers,
        warnings=list(dict.fromkeys(warnings)),
        notes=list(filter(None, [*naming.legend(rows), record["caveat"]])),
    )


def mean_rank_sheet(contest: MeanRanks) -> Sheet:
    rows = [row for _, row in contest.rows]
    datasets = ", ".join(dict.fromkeys(table.record["dataset"] for table in contest.tables))
    return Sheet(
        f"Mean ranks, protocol {contest.tables[0].record['protocol']}",
        flags_of(contest.tables, rows),
        f"By macro-F1, among the pipelines that finished on each of {datasets}.",
        naming.columns(rows),
        {"mean rank": [f"{mean:.2f}" for mean, _ in contest.rows]},
    )


def unloaded_sheets(rows: list[Row]) -> list[Sheet]:
    causes = grouped(((row.axes["dataset"], row.error), row) for row in rows)
    return [
        Sheet(dataset, ["failed"], f"{_count(len(lost), 'row')} did not run: {error}", {}, {})
        for (dataset, error), lost in causes.items()
    ]


def plain(text: str) -> str:
    """One line, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def pieces(name: str) -> list[str]:
    """A component's name, cut where a line may break."""
    return re.split(r"(?<=[ ,+&\[])", name)


def wrap(name: str, width: int) -> str:
    lines = [""]
    for piece in pieces(name):
        if lines[-1] and len((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(part for line in lines for part in textwrap.wrap(line, width))


def heading(name: str) -> str:
    kind, _, rest = name.partition("_")
    return HEADINGS.get(name, f"{kind} {rest}".strip())


def number(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    if name in ("fit_s", "predict_ms", "peak_mb"):
        decimals = sum(value < limit for limit in (100, 10, 1, 0.01))
        return f"{value:,.{decimals}f}"
    return f"{value:.3f}"


def _interval(interval: tuple[float, float] | None, sign: str = "") -> str:
    return f"[{interval[0]:{sign}.3f}, {interval[1]:{sign}.3f}]" if interval else "-"


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def flags_of(tables: list[Table], rows: list[Row]) -> list[str]:
    flags = list(dict.fromkeys(flag for table in tables for flag in table.flags))
    return flags + [rows[0].access] * (rows[0].access != "inductive")
