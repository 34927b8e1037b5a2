"""The sentences below a table: warnings, notes, and whether the leader beats the second row."""

from collections.abc import Sequence

import numpy as np

from cabinbench.reporting import columns
from cabinbench.reporting.render import naming
from cabinbench.reporting.statistics.bootstrap import ENOUGH
from cabinbench.reporting.statistics.comparisons import difference
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable, finished, grouped

TIED = "*"
ACCESS_NOTES = {
    "causal": "Causal rows also read the seconds before each window, and are ranked apart.",
    "transductive": "Transductive rows saw unlabelled test data, and are ranked apart.",
}


def table_warnings(table: BoardTable) -> list[str]:
    """What limits every score of a table, apart from the audit's findings."""
    record, said = table.record, []
    if record["leaky"]:
        said.append("Leaky: these scores do not hold for unseen drivers.")
    elif record["leaky"] is None:
        said.append("Unverified: without subject ids, a driver may be on both sides of a split.")
    if record["shuffled"]:
        said.append("Control: the labels were shuffled, so a score above chance means a leak.")
    return said + (_too_few_units(table) if table.ranked else [])


def _too_few_units(table: BoardTable) -> list[str]:
    n, effective = table.units.count, round(table.bootstrap.effective)
    uneven = effective < len(table.units.sizes) / 2
    detail = f", so uneven in size that they count as {effective}" if uneven else ""
    few = f"Too few {table.units.kind}s ({n}{detail})"
    if not table.bootstrap.usable:
        return [f"{few} for intervals or tests."]
    if not table.test.usable:
        return [f"{few} for tests, or to trust the intervals; they need {ENOUGH}."]
    if n < ENOUGH or (uneven and effective < ENOUGH):
        return [f"{few} to trust the intervals and tests; they need {ENOUGH}."]
    return []


def audit(table: BoardTable, rows: list[BoardRow]) -> list[str]:
    """The audit's findings, each once. Those on the whole table go with its first access level."""
    general = list(dict.fromkeys(finding["message"] for finding in table.record["audit"]))
    if rows[0] is table.rows[0]:
        said = [f"Audit: {message}" for message in general]
    else:
        said = audit_pointer([table], f"the {table.rows[0].access} rows")
    own = [[f["message"] for f in row.audit if f["message"] not in general] for row in rows]
    return said + _by_row("Audit", rows, own)


def audit_pointer(tables: list[BoardTable], where: str, rows: Sequence[BoardRow] = ()) -> list[str]:
    """Name the checks that found something, for a section that does not repeat the findings."""
    audits = [table.record["audit"] for table in tables] + [row.audit for row in rows]
    checks = ", ".join(dict.fromkeys(finding["check"] for found in audits for finding in found))
    return [f"Audit: there are findings ({checks}); see {where}."] if checks else []


def unfinished(rows: list[BoardRow]) -> list[str]:
    """Why each row without a score has none."""
    said = []
    for status in "failed", "partial", "stale":
        errors = [[row.error or ""] if row.status == status else [] for row in rows]
        said += _by_row(status.capitalize(), rows, errors)
    return said


def notes(table: BoardTable, rows: list[BoardRow], shown: Sequence[str]) -> list[str]:
    """How to read a ranking, and the components' own remarks."""
    ranked, key = finished(rows), []
    if ranked:
        positive = table.record["positive"]
        f1 = "weighted by support" if positive is None else f"that of '{positive}'"
        key.append(f"F1 is {f1}.")
        if table.bootstrap.usable:
            key.append(f"Intervals resample {table.units.count:,} {table.units.kind}s.")
        if has_ties(rows):
            key.append(f"{TIED} cannot be told from the leader.")
        key += [columns.GROUPS[name].note for name in shown if name in columns.GROUPS]
    key.append(ACCESS_NOTES.get(rows[0].access, ""))
    said = [*naming.legend(rows), " ".join(filter(None, key)), table.record["caveat"]]
    said += _by_row("Note", rows, [row.notes for row in rows])
    untimed = ["fit time leaves out the search, which was not timed"] * ("cost" in shown)
    said += _by_row("Note", rows, [untimed if row.search_is_untimed else [] for row in rows])
    versions = [mixed_versions(table, row) for row in ranked]
    said += _by_row("Made with", ranked, [[text] if text else [] for text in versions])
    return [note for note in said if note]


def mixed_versions(table: BoardTable, row: BoardRow) -> str:
    """The row's versions of those libraries in which the table's rows differ."""
    libraries = (name for name in table.mixed_libraries if name in row.versions)
    return ", ".join(f"{name} {row.versions[name]}" for name in libraries)


def has_ties(rows: list[BoardRow]) -> bool:
    """Whether any row but the leader itself cannot be told from the leader."""
    return sum(bool(row.tied) for row in rows) > 1


def verdict(table: BoardTable, pipelines: list[list[BoardRow]]) -> str:
    """Whether the leader beats the second, and by how much.

    `pipelines` come best first, each with its finished row in every split.
    """
    if len(pipelines) < 2:
        return ""
    leader, second, *_ = naming.labels([rows[0] for rows in pipelines])
    found = difference(table, list(zip(pipelines[1], pipelines[0])))
    if not found.change:
        return f"{leader} and {second} have the same macro-F1."
    margin = f"by {found.change:.3f}" if found.change >= 0.0005 else "by less than 0.001"
    margin += " macro-F1"
    if not found.interval:
        return f"{leader} leads {second} {margin}, on too few {table.units.kind}s to test it."
    margin += " (95% interval {:+.3f} to {:+.3f})".format(*found.interval)
    tied = _tied(table, pipelines)
    if not tied[1]:
        but = ", but cannot be told from a row further down" * any(tied[2:])
        return f"{leader} beats {second} {margin}{but}."
    picked = f", as it is the best of {len(pipelines)} rows" * (found.interval[0] > 0)
    return f"{leader} leads {second} {margin}, which may be chance{picked}."


def _tied(table: BoardTable, pipelines: list[list[BoardRow]]) -> list[bool]:
    if len(pipelines[0]) == 1:
        return [bool(row.tied) for (row,) in pipelines]
    means = np.mean([[row.contributions for row in rows] for rows in pipelines], axis=1)
    return table.test.tied(means).tolist()


def _by_row(kind: str, rows: list[BoardRow], messages: list[list[str]]) -> list[str]:
    """Say each message once, with the rows that it is about."""
    if not any(messages):
        return []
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
