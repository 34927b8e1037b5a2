"""What shows only across rows: the leak gap, components' effects, and means over tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from cabinbench.reporting.statistics.tables import (
    BoardRow,
    BoardTable,
    Bounds,
    finished,
    grouped,
)
from cabinbench.store.records import ACCESS_LEVELS, Access, widest

Pair = tuple[BoardRow, BoardRow]


@dataclass
class Difference:
    """The mean change in macro-F1 from the first row of each pair to the second."""

    change: float
    interval: Bounds | None  # None, like `p`, where there are too few units
    p: float | None


@dataclass
class LeakGap:
    """The pipelines that ran on the same samples under an honest and a leaky split."""

    honest: BoardTable
    leaky: BoardTable
    pairs: list[Pair]  # honest and leaky; the best leaky score comes first

    @property
    def headline(self) -> float:
        """The gap of the pipeline that scores best under the leaky split."""
        honest, leaky = self.pairs[0]
        return leaky.macro_f1 - honest.macro_f1


@dataclass
class Effect:
    """What happens to macro-F1 when `value` replaces `baseline` and all else is equal."""

    axis: str
    value: str
    baseline: str
    pairs: list[Pair]  # with the baseline, and with the value
    difference: Difference

    @property
    def value_access(self) -> Access:
        """The access that the value itself brings; "inductive" if it widens that of no pair."""
        return _added_access(self.pairs)

    @property
    def baseline_access(self) -> Access:
        return _added_access([(new, old) for old, new in self.pairs])


@dataclass
class MeanRanks:
    """The pipelines that finished on each of several datasets under one protocol."""

    tables: list[BoardTable]
    pipelines: list[tuple[float, list[BoardRow]]]  # the mean rank, and the row in each table


@dataclass
class PipelineOverSplits:
    """A pipeline's row in each of several splits, with equal seeds; None where it did not run."""

    rows: list[BoardRow | None]

    @property
    def present(self) -> list[BoardRow]:
        return [row for row in self.rows if row]

    def scores(self, name: str) -> list[float | None]:
        return [row.scores.get(name) if row else None for row in self.rows]

    def mean(self, name: str) -> float | None:
        """None unless it finished in every split."""
        found = [score for score in self.scores(name) if score is not None]
        return fmean(found) if len(found) == len(self.rows) else None


@dataclass
class RepeatedSplits:
    """The tables of one protocol under several split seeds, and their pipelines, best first."""

    tables: list[BoardTable]
    pipelines: list[PipelineOverSplits]


def difference(table: BoardTable, pairs: Sequence[Pair]) -> Difference:
    """Test the mean difference of rows that were all scored on the units of `table`."""
    change = fmean(new.macro_f1 - old.macro_f1 for old, new in pairs)
    if not table.test.usable:
        return Difference(change, None, None)
    by_unit = np.mean([new.contributions - old.contributions for old, new in pairs], axis=0)
    return Difference(change, table.test.interval(by_unit), table.test.p_value(by_unit))


def leak_gaps(tables: list[BoardTable]) -> list[LeakGap]:
    real = [table for table in tables if not table.record["shuffled"] and table.ranked]
    found = []
    for leaky in (table for table in real if table.record["leaky"]):
        own = leaky.record
        rivals = (t for t in real if t.record["data"] == own["data"] and t.record["leaky"] is False)
        for splits in grouped((design(table), table) for table in rivals).values():
            honest = min(splits, key=lambda t: t.record["split_seed"] != own["split_seed"])
            twins = _by_pipeline(honest.ranked)
            pairs = grouped(
                (row.access, (twins[pipeline], row))
                for pipeline, row in _by_pipeline(leaky.ranked).items()
                if pipeline in twins
            )
            found += [LeakGap(honest, leaky, alike) for alike in pairs.values()]
    return found


def effects(table: BoardTable) -> list[Effect]:
    rows = list(_by_pipeline(table.ranked).values())
    found = []
    for axis in rows[0].defaults if rows else ():
        values = grouped((row.axes[axis], row) for row in rows)
        if len(values) < 2:
            continue
        baseline = min(values, key=lambda v: (v != rows[0].defaults[axis], -len(values[v]), v))
        twins = {row.pipeline(but=axis): row for row in values.pop(baseline)}
        changes = []
        for value, users in values.items():
            if pairs := [(twins[p], r) for r in users if (p := r.pipeline(but=axis)) in twins]:
                changes.append(Effect(axis, value, baseline, pairs, difference(table, pairs)))
        found += sorted(changes, key=lambda effect: -effect.difference.change)
    return found


def _added_access(pairs: list[Pair]) -> Access:
    level = ACCESS_LEVELS.index
    return widest(new.access for old, new in pairs if level(new.access) > level(old.access))


def design(table: BoardTable) -> tuple[str, str, int, bool]:
    """What tables share if they differ only in their split seed."""
    record = table.record
    return record["data"], record["protocol"], len(record["folds"]), record["shuffled"]


def repeated_splits(tables: list[BoardTable]) -> list[RepeatedSplits]:
    designs = grouped(
        (design(table), table)
        for table in tables
        if _depends_on_split_seed(table) and not table.record["shuffled"] and not table.is_stale
    )
    found = []
    for splits in (splits for splits in designs.values() if len(splits) > 1):
        ran = [
            grouped(((r.pipeline(), *r.record["seeds"]), r) for r in table.rows if not r.stale)
            for table in splits
        ]
        pipelines = [
            PipelineOverSplits([rows[key][0] if key in rows else None for rows in ran])
            for key in dict.fromkeys(key for rows in ran for key in rows)
        ]
        pipelines.sort(key=lambda pipeline: -(pipeline.mean("macro_f1") or -1))
        levels = grouped((widest(row.access for row in p.present), p) for p in pipelines)
        found += [RepeatedSplits(splits, levels[each]) for each in ACCESS_LEVELS if each in levels]
    return found


def _depends_on_split_seed(table: BoardTable) -> bool:
    protocol, record = table.record["protocol"].partition("[")[0], table.record
    if protocol == "subject":
        return len(record["folds"]) != record["subjects"]
    return protocol in ("random", "recording")


def mean_ranks(tables: list[BoardTable]) -> list[MeanRanks]:
    """Average pipelines' ranks over datasets. Each counts once, however many splits it has."""
    contests = grouped(
        ((table.record["protocol"], access), (table, pipelines))
        for table in tables
        for access, rows in table.by_access().items()
        if not table.record["shuffled"] and len(pipelines := _by_pipeline(finished(rows))) > 1
    )
    found = []
    for entries in contests.values():
        common = [p for p in entries[0][1] if all(p in rows for _, rows in entries)]
        ranks = grouped(
            (table.record["data"], _ranks(np.array([rows[p].macro_f1 for p in common])))
            for table, rows in entries
        )
        if len(ranks) > 1 and len(common) > 1:
            means = np.mean([np.mean(splits, axis=0) for splits in ranks.values()], axis=0)
            placed = [
                (float(means[i]), [rows[common[i]] for _, rows in entries])
                for i in means.argsort(stable=True)
            ]
            found.append(MeanRanks([table for table, _ in entries], placed))
    return found


def _ranks(scores: np.ndarray) -> np.ndarray:
    """1 for the best; equal scores share the mean of their places."""
    return (scores > scores[:, None]).sum(1) + ((scores == scores[:, None]).sum(1) + 1) / 2


def _by_pipeline(rows: list[BoardRow]) -> dict[tuple[str, ...], BoardRow]:
    """The row of each pipeline. Where merged folders hold a pipeline twice, the better row."""
    return {key: copies[0] for key, copies in grouped((r.pipeline(), r) for r in rows).items()}
