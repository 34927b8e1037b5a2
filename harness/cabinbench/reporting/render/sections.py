"""The leaderboard for people: what each of its sections says, whatever the format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isnan

from cabinbench.reporting import columns
from cabinbench.reporting.render import naming, remarks
from cabinbench.reporting.render.strings import bracketed, counted, flagged
from cabinbench.reporting.statistics.comparisons import (
    LeakGap,
    MeanRanks,
    RepeatedSplits,
    effects,
    leak_gaps,
    mean_ranks,
    repeated_splits,
)
from cabinbench.reporting.statistics.suite import RecipeSuite, is_baseline, recipe_suite
from cabinbench.reporting.statistics.tables import Board, BoardRow, BoardTable, finished, grouped
from cabinbench.reporting.statistics.titles import short_title
from cabinbench.store.records import Access, widest

Columns = dict[str, list[str]]  # the cells under each heading


@dataclass
class Section:
    """A title, a table of text, and the sentences below it."""

    title: str
    flags: list[str]
    lead: str
    names: Columns  # of words, which may wrap
    numbers: Columns
    rows: list[list[BoardRow]]  # those behind each line of the table
    ranks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    verdict: str = ""

    @property
    def heading(self) -> str:
        return flagged(self.title, self.flags)

    @property
    def columns(self) -> Columns:
        return ({"#": self.ranks} if self.ranks else {}) | self.names | self.numbers

    @property
    def closing(self) -> list[str]:
        """The notes, and then the verdict."""
        return [*self.notes, self.verdict] if self.verdict else self.notes


def sections(board: Board) -> list[Section]:
    found = opening_sections(board)
    for table in board.tables:
        found += [ranking_section(table, rows, board.shown) for rows in table.by_access().values()]
        found += effect_sections(table)
    found += map(mean_rank_section, mean_ranks(board.tables))
    found += map(gap_section, leak_gaps(board.tables))
    return found + unloaded_sections(board.unloaded)


def opening_sections(board: Board) -> list[Section]:
    """The summaries that come before the tables: recipes by tasks, and means over splits."""
    suite = recipe_suite(board.tables)
    means = map(splits_section, repeated_splits(board.tables))
    return [suite_section(suite), *means] if suite else list(means)


def suite_section(suite: RecipeSuite) -> Section:
    entries, tables = suite.entries, [table for task in suite.tasks for table in task]
    firsts = [entry.rows[0] for entry in entries]
    labels = ["baseline" if is_baseline(r) else n for r, n in zip(firsts, naming.labels(firsts))]
    numbers = {
        task[0].dataset_title: ["-" if isnan(score) else f"{score:.3f}" for score in scores]
        for task, scores in zip(suite.tasks, zip(*(entry.scores for entry in entries)))
    }
    numbers["mean rank"] = ["-" if e.rank is None else f"{e.rank:.2f}" for e in entries]
    numbers["mean gain"] = ["-" if e.gain is None else f"{e.gain:+.3f}" for e in entries]
    numbers["95% interval"] = [bracketed(entry.interval, "+") for entry in entries]
    note = (
        "The baseline is the default pipeline, and the interval is Student's over the tasks. "
        "A rank is among the rows that see no more of the test driver. "
        "A rank and a gain need a score on every task."
    )
    return Section(
        "Recipes by tasks",
        flags_of(tables, firsts[:1]),  # the first row has the narrowest access
        "Macro-F1, and the mean gain over the baseline.",
        {"recipe": [flagged(name, _access_flags(e.access)) for name, e in zip(labels, entries)]},
        numbers,
        [entry.rows for entry in entries],
        notes=[note],
    )


def ranking_section(table: BoardTable, rows: list[BoardRow], shown: Sequence[str]) -> Section:
    """The rows of one table and access level."""
    record, ranked = table.record, finished(rows)
    numbers = {}
    for name in dict.fromkeys(["macro_f1", *(name for row in ranked for name in row.scores)]):
        numbers[columns.heading(name)] = [columns.row_cell(name, row) for row in rows]
        if name == "macro_f1" and any(row.intervals for row in rows):
            numbers["95% interval"] = [bracketed(row.intervals.get(name)) for row in rows]
    size = counted(record["samples"], "sample")
    if record["subjects"]:
        size += f" of {counted(record['subjects'], 'subject')}"
    star = remarks.TIED * remarks.has_ties(rows)
    warnings = [*remarks.table_warnings(table), *table.unmerged]
    warnings += remarks.audit(table, rows) + remarks.unfinished(rows)
    return Section(
        table.title,
        flags_of([table], rows),
        f"{size}, {counted(len(record['folds']), 'fold')}. {naming.shared(rows)}".strip(),
        naming.columns(rows, ids="id" in shown),
        numbers,
        [[row] for row in rows],
        [f"{row.rank}{star * bool(row.tied)}" if row.rank else row.status for row in rows],
        warnings,
        remarks.notes(table, rows, shown),
        remarks.verdict(table, [[row] for row in ranked]),
    )


def effect_sections(table: BoardTable) -> list[Section]:
    # With one axis, the effects would only repeat the table.
    if (
        table.record["shuffled"]
        or len(naming.varying(table.ranked)) < 2
        or not (found := effects(table))
    ):
        return []
    names = {
        "axis": [effect.axis for effect in found],
        "component": [flagged(e.value, _access_flags(e.value_access)) for e in found],
        "instead of": [flagged(e.baseline, _access_flags(e.baseline_access)) for e in found],
    }
    numbers = {
        "change": [f"{effect.difference.change:+.3f}" for effect in found],
        "95% interval": [bracketed(effect.difference.interval, "+") for effect in found],
        "pairs": [str(len(effect.pairs)) for effect in found],
    }
    lead = "Mean change in macro-F1 with the other axes held equal. Each interval stands alone."
    flags = flags_of([table], table.ranked[:1])  # the first row has the narrowest access
    rows = [[new for _, new in effect.pairs] for effect in found]
    return [Section(f"Effects on {table.title}", flags, lead, names, numbers, rows)]


def gap_section(gap: LeakGap) -> Section:
    rows, dataset = [row for row, _ in gap.pairs], gap.honest.dataset_title
    numbers = {
        "honest": [f"{row.macro_f1:.3f}" for row in rows],
        "leaky": [f"{row.macro_f1:.3f}" for _, row in gap.pairs],
        "gap": [f"{leaky.macro_f1 - honest.macro_f1:+.3f}" for honest, leaky in gap.pairs],
    }
    splits = [table.title.removeprefix(f"{dataset}, ") for table in (gap.honest, gap.leaky)]
    lead = f"Macro-F1 under {splits[0]} (honest) and {splits[1]} (leaky). {naming.shared(rows)}"
    return Section(
        f"Leak gap on {dataset}",
        flags_of([gap.honest], rows),
        lead.strip(),
        naming.columns(rows),
        numbers,
        list(map(list, gap.pairs)),
    )


def splits_section(found: RepeatedSplits) -> Section:
    """The mean scores over several split seeds."""
    first, pipelines = found.tables[0], found.pipelines
    rows = [pipeline.present[0] for pipeline in pipelines]
    every_row = [row for pipeline in pipelines for row in pipeline.present]
    numbers = {
        columns.heading(name): [columns.cell(name, each.mean(name)) for each in pipelines]
        for name in columns.ALWAYS
    }
    numbers["macro-F1 by split"] = [
        " ".join(columns.cell("macro_f1", score) for score in each.scores("macro_f1"))
        for each in pipelines
    ]
    warnings = [warning for table in found.tables for warning in remarks.table_warnings(table)]
    warnings += remarks.audit_pointer(found.tables, "each split's table", every_row)
    for split in zip(*(pipeline.rows for pipeline in pipelines)):
        warnings += remarks.unfinished([row for row in split if row])
    seeds = ", ".join(str(table.record["split_seed"]) for table in found.tables)
    complete = [each.present for each in pipelines if each.mean("macro_f1") is not None]
    return Section(
        f"{first.dataset_title}, protocol {first.record['protocol']}, mean over splits",
        flags_of(found.tables, every_row),
        f"Split seeds {seeds}; a mean needs them all. {naming.shared(rows)}".strip(),
        naming.columns(rows),
        numbers,
        [pipeline.present for pipeline in pipelines],
        warnings=list(dict.fromkeys(warnings)),
        notes=list(filter(None, [*naming.legend(rows), first.record["caveat"]])),
        verdict=remarks.verdict(first, complete),
    )


def mean_rank_section(contest: MeanRanks) -> Section:
    rows = [own[0] for _, own in contest.pipelines]
    datasets = ", ".join(dict.fromkeys(table.dataset_title for table in contest.tables))
    return Section(
        f"Mean ranks, protocol {contest.tables[0].record['protocol']}",
        flags_of(contest.tables, rows),
        f"By macro-F1, among the pipelines that finished on each of {datasets}.",
        naming.columns(rows),
        {"mean rank": [f"{mean:.2f}" for mean, _ in contest.pipelines]},
        [own for _, own in contest.pipelines],
    )


def unloaded_sections(rows: list[BoardRow]) -> list[Section]:
    causes = grouped(((short_title(row.axes["dataset"]), row.error), row) for row in rows)
    return [
        Section(title, ["failed"], f"{counted(len(lost), 'row')} did not run: {error}", {}, {}, [])
        for (title, error), lost in causes.items()
    ]


def flags_of(tables: list[BoardTable], rows: list[BoardRow]) -> list[str]:
    """The marks of these tables, and the access of these rows unless it is inductive."""
    flags = list(dict.fromkeys(flag for table in tables for flag in table.flags))
    return flags + _access_flags(widest(row.access for row in rows))


def _access_flags(access: Access) -> list[str]:
    return [] if access == "inductive" else [access]
