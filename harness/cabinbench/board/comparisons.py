"""What shows only across rows: the leak gap, components' effects, and means over tables."""

from dataclasses import dataclass
from itertools import product
from statistics import fmean

import numpy as np

from cabinbench.board.results import DEFAULTS, PIPELINE_AXES, Row, Table, grouped


@dataclass
class Gap:
    """The pipelines that ran on the same samples under an honest and a leaky split."""

    honest: Table
    leaky: Table
    pairs: list[tuple[Row, Row]]  # honest and leaky; the best leaky score comes first

    @property
    def headline(self) -> float:
        """The gap of the pipeline that someone who trusted the leaky split would report."""
        honest, leaky = self.pairs[0]
        return leaky.macro_f1 - honest.macro_f1


@dataclass
class Effect:
    """The mean change in macro-F1 when `value` replaces `baseline` and all else is equal."""

    axis: str
    value: str
    baseline: str
    change: float
    interval: tuple[float, float] | None
    pairs: int
    transductive: bool


@dataclass
class MeanRanks:
    """The pipelines that finished on each of several datasets under one protocol."""

    tables: list[Table]
    rows: list[tuple[float, Row]]


@dataclass
class Repeats:
    """The pipelines that finished under each split seed of one protocol, best first."""

    tables: list[Table]
    rows: list[list[Row]]  # by pipeline and table


def gaps(tables: list[Table]) -> list[Gap]:
    real = [table for table in tables if not table.record["shuffled"]]
    found = []
    for honest, leaky in product(real, real):
        a, b = honest.record, leaky.record
        if a["data"] == b["data"] and a["leaky"] is False and b["leaky"]:
            twins = _pipelines(honest.ranked)
            pairs = grouped(
                (row.record["access"], (twins[pipeline], row))
                for pipeline, row in _pipelines(leaky.ranked).items()
                if pipeline in twins
            )
            found += [Gap(honest, leaky, alike) for alike in pairs.values()]
    return found


def effects(table: Table) -> list[Effect]:
    rows = list(_pipelines(table.ranked).values())
    found = []
    for axis in PIPELINE_AXES:
        values = grouped((row.axes[axis], row) for row in rows)
        if len(values) < 2:
            continue
        baseline = min(values, key=lambda v: (v != DEFAULTS[axis], -len(values[v]), v))
        twins = {row.pipeline(but=axis): row for row in values.pop(baseline)}
        changes = []
        for value, users in values.items():
            if pairs := [(twins[p], r) for r in users if (p := r.pipeline(but=axis)) in twins]:
                changes.append(_effect(table, axis, value, baseline, pairs))
        found += sorted(changes, key=lambda effect: -effect.change)
    return found


def _effect(
    table: Table, axis: str, value: str, baseline: str, pairs: list[tuple[Row, Row]]
) -> Effect:
    change = fmean(new.macro_f1 - old.macro_f1 for old, new in pairs)
    draws = np.mean([new.draws - old.draws for old, new in pairs], axis=0)
    interval = table.bootstrap.interval(change, draws) if table.bootstrap.usable else None
    transductive = any(row.record["access"] == "transductive" for pair in pairs for row in pair)
    return Effect(axis, value, baseline, change, interval, len(pairs), transductive)


def repeats(tables: list[Table]) -> list[Repeats]:
    designs = grouped(
        ((t.record["data"], t.record["dataset"], t.record["protocol"], len(t.record["folds"])), t)
        for t in tables
        if not t.record["shuffled"]
    )
    found = []
    for splits in (splits for splits in designs.values() if len(splits) > 1):
        finished = [_pipelines(table.ranked) for table in splits]
        common = [
            [own[p] for own in finished] for p in finished[0] if all(p in f for f in finished)
        ]
        common.sort(key=lambda alike: -mean_score(alike, "macro_f1"))
        by_access = grouped((alike[0].record["access"], alike) for alike in common)
        found += [Repeats(splits, by_access[access]) for access in sorted(by_access)]
    return found


def mean_score(rows: list[Row], name: str) -> float:
    return fmean(row.scores[name] or 0.0 for row in rows)


def mean_ranks(tables: list[Table]) -> list[MeanRanks]:
    """Each dataset counts once, however many of its splits there are."""
    contests = grouped(
        ((table.record["protocol"], access), (table, finished))
        for table in tables
        for access, rows in table.by_access().items()
        if not table.record["shuffled"]
        and len(finished := _pipelines([row for row in rows if row.status == "ok"])) > 1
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
                (float(means[i]), entries[0][1][common[i]]) for i in means.argsort(stable=True)
            ]
            found.append(MeanRanks([table for table, _ in entries], placed))
    return found


def _ranks(scores: np.ndarray) -> np.ndarray:
    """1 for the best; equal scores share the mean of their places."""
    return (scores > scores[:, None]).sum(1) + ((scores == scores[:, None]).sum(1) + 1) / 2


def _pipelines(rows: list[Row]) -> dict[tuple[str, ...], Row]:
    """Where merged stores hold a pipeline twice, its better row stands for it."""
    return {key: copies[0] for key, copies in grouped((r.pipeline(), r) for r in rows).items()}
