"""Compare two rows: their difference, a paired interval and test, and who gained and lost."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from statistics import fmean

import numpy as np

from cabinbench.errors import InputError, unknown
from cabinbench.reporting.render import naming, remarks
from cabinbench.reporting.render.sections import flags_of
from cabinbench.reporting.render.strings import counted, flagged, plain
from cabinbench.reporting.statistics.comparisons import Difference, design, difference
from cabinbench.reporting.statistics.merging import differences
from cabinbench.reporting.statistics.paired import ALPHA
from cabinbench.reporting.statistics.ranking import rank
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable, Bounds, finished, grouped
from cabinbench.store.metrics import score

Matches = dict[BoardTable, list[BoardRow]]
LISTED = 5  # subjects in a sentence


@dataclass(frozen=True)
class ComparedRow:
    label: str
    ids: list[str]  # one for each split
    access: str
    macro_f1: float


@dataclass(frozen=True, repr=False)
class Comparison:
    """Row A against row B, on the same samples and folds.

    `difference` is A's macro-F1 minus B's, `ci` its paired 95% interval, and `p` the two-sided
    p-value; `ci` and `p` are None with fewer than six subjects. `gained` and `lost` give the
    change in accuracy of each subject on whom A does better or worse, the largest first.
    """

    summary: str
    difference: float
    ci: Bounds | None
    p: float | None
    a: ComparedRow
    b: ComparedRow
    table: str
    warnings: list[str]
    gained: dict[str, float]
    lost: dict[str, float]

    def __repr__(self) -> str:
        return "\n".join(map(plain, self._lines()))

    def _repr_html_(self) -> str:
        summary, *rest = map(escape, self._lines())
        return f"<p><b>{summary}</b></p><p>{'<br>'.join(rest)}</p>"

    def _lines(self) -> list[str]:
        scores = f"{self.a.macro_f1:.3f} against {self.b.macro_f1:.3f}"
        lines = [self.summary, f"Macro-F1 is {scores} on {self.table}."]
        for word, changes in ("higher", self.gained), ("lower", self.lost):
            if changes:
                listed = [f"{name} ({change:+.3f})" for name, change in changes.items()]
                names = ", ".join(listed[:LISTED] + ["..."] * (len(listed) > LISTED))
                lines.append(f"Accuracy is {word} for {counted(len(listed), 'subject')}: {names}")
        return lines + self.warnings


def compare(*folders: str | Path, rows: Sequence[str]) -> Comparison:
    """Test whether one row is better than another on unseen drivers.

    `rows` names A and B, each by its id, its pipeline's name, or its classifier or recipe, with
    `@FOLDER` after it if several folders have it. Rows that ran under several split seeds are
    averaged over them, unless an id picks one. A folder may be a store or a published one.
    """
    if isinstance(rows, str) or len(rows) != 2:
        raise InputError("name two rows to compare, as in --row A --row B")
    every_table = rank(folders).tables
    matches = [_matches(every_table, name) for name in rows]
    tables = _shared_tables(*matches)
    a, b = ([_only(found[t], name, t) for t in tables] for found, name in zip(matches, rows))
    first, labels = tables[0], naming.labels([a[0], b[0]])
    found, changes = difference(first, list(zip(b, a))), _changes_by_subject(first, a, b)
    title = first.title
    if len(tables) > 1:
        title = f"{first.dataset_title}, protocol {first.record['protocol']}"
        title += f", mean over {len(tables)} splits"
    warnings = [warning for table in tables for warning in remarks.table_warnings(table)]
    warnings += remarks.audit_pointer(tables, "the leaderboard", a + b)
    if a[0].access != b[0].access:
        warnings.append(f"Unequal access: A is {a[0].access}, and B is {b[0].access}.")
    return Comparison(
        summary=_summary(labels[0], labels[1], found, first.units.kind),
        difference=found.change,
        ci=found.interval,
        p=found.p,
        a=_described(a, labels[0]),
        b=_described(b, labels[1]),
        table=flagged(title, flags_of(tables, a + b)),
        warnings=list(dict.fromkeys(warnings)),
        gained={name: change for name, change in reversed(changes) if change > 0},
        lost={name: change for name, change in changes if change < 0},
    )


def _matches(tables: list[BoardTable], name: str) -> Matches:
    """The finished rows that `name` can mean, by table."""
    placed = [(table, row) for table in tables for row in table.rows]
    wanted, _, folder = name.rpartition("@")
    if wanted and any(row.folder == Path(folder) for _, row in placed):
        placed, name = [(t, row) for t, row in placed if row.folder == Path(folder)], wanted
    named = [(t, row) for t, row in placed if name in (row.record["id"], row.name)]
    named = named or [
        (t, row) for t, row in placed if name in (row.method, naming.short(row.method))
    ]
    if not named:
        known = (key for _, r in placed for key in (r.record["id"], r.name or r.method))
        raise InputError(unknown("row", name, known))
    if not finished(row for _, row in named):
        row = named[0][1]
        raise InputError(f"the row '{name}' has no score, as it is {row.status}: {row.error}")
    return grouped((table, row) for table, row in named if row.status == "ok")


def _shared_tables(a: Matches, b: Matches) -> list[BoardTable]:
    """The splits of one design that hold both rows. Leaky tables and controls come last."""
    shared = [table for table in a if table in b]
    if not shared:
        apart = min((differences(x.record, y.record) for x in a for y in b), key=len)
        raise InputError(
            "the two rows were not scored on the same samples and folds, so they cannot be paired. "
            f"Their tables differ in {'; '.join(apart)}"
        )
    shared = [t for t in shared if not (t.record["leaky"] or t.record["shuffled"])] or shared
    if len({design(table) for table in shared}) > 1:
        choices = "; ".join(
            f"{a[table][0].record['id']} and {b[table][0].record['id']} on {table.title}"
            for table in shared
        )
        raise InputError(f"several tables have both rows; name them by id: {choices}")
    return shared


def _only(rows: list[BoardRow], name: str, table: BoardTable) -> BoardRow:
    if len(rows) > 1:
        several_folders = len({row.folder for row in rows}) > 1
        choices = "; ".join(
            row.record["id"] + f"@{row.folder}" * several_folders + f" ({label})"
            for row, label in zip(rows, naming.labels(rows))
        )
        raise InputError(f"'{name}' is {len(rows)} rows on {table.title}; name one: {choices}")
    return rows[0]


def _changes_by_subject(
    table: BoardTable, a: list[BoardRow], b: list[BoardRow]
) -> list[tuple[str, float]]:
    """Each subject's accuracy under A minus that under B, from the lowest up."""
    new, old = (score("accuracy", np.concatenate([r.counts for r in s]).sum(0)) for s in (a, b))
    changes = zip(table.units.subjects, (new - old).round(6).tolist())
    return sorted(changes, key=lambda item: item[1])


def _described(rows: list[BoardRow], label: str) -> ComparedRow:
    ids = [row.record["id"] for row in rows]
    return ComparedRow(label, ids, rows[0].access, fmean(row.macro_f1 for row in rows))


def _summary(a: str, b: str, found: Difference, unit: str) -> str:
    change = f"the difference in macro-F1 is {found.change:+.3f}"
    if found.interval is None or found.p is None:
        return f"Too few {unit}s to test {a} against {b}: {change}."
    outcome = "beats" if found.change > 0 else "loses to"
    interval = "95% interval {:+.3f} to {:+.3f}".format(*found.interval)
    p = "p < 0.001" if found.p < 0.001 else f"p = {found.p:.3f}"
    outcome = outcome if found.p <= ALPHA else "cannot be told from"
    return f"{a} {outcome} {b}: {change} ({interval}, {p})."
