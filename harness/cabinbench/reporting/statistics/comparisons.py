"""What shows only across rows: the leak gap, components' effects, and means over tables."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from cabinbench.reporting.statistics.results import Row, Table, grouped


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
class Repeated:
    """A pipeline with equal seeds in each of several splits; None where it did not run."""

    rows: list[Row | None]

    @property
    def row(self) -> Row:
        return next(filter(None, self.rows))

    def scores(self, name: str) -> list[float | None]:
        return [row.scores.get(name) if row else None for row in self.rows]

    def mean(self, name: str) -> float | None:
        """None unless it finished in every split."""
        found = [score for score in self.scores(name) if score is not None]
        return fmean(found) if len(found) == len(self.rows) else None


@dataclass
class Repeats:
    """The tables of one protocol under several split seeds, and their pipelines, best first."""

    tables: list[Table]
    pipelines: list[Repeated]


def gaps(tables: list[Table]) -> list[Gap]:
    real = [table for table in tables if not table.record["shuffled"]]
    found = []
    for leaky in (table for table in real if table.record["leaky"]):
        own = leaky.record
        rivals = (t for t in real if t.record["data"] == own["data"] and t.record["leaky"] is False)
        for splits in grouped(
            ((t.record["protocol"], len(t.record["folds"])), t) for t in rivals
        ).values():
            honest = min(splits, key=lambda t: t.record["split_seed"] != own["split_seed"])
            twins = _pipelines(honest.ranked)
            pairs = grouped(
                (row.access, (twins[pipeline], row))
                for pipeline, row in _pipelines(leaky.ranked).items()
                if pipeline in twins
            )
            found += [Gap(honest, leaky, alike) for alike in pairs.values()]
    return found


def effects(table: Table) -> list[Effect]:
    rows = list(_pipelines(table.ranked).values())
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
                changes.append(_effect(table, axis, value, baseline, pairs))
        found += sorted(changes, key=lambda effect: -effect.change)
    return found


def _effect(
    table: Table, axis: str, value: str, baseline: str, pairs: list[tuple[Row, Row]]
) -> Effect:
    change = fmean(new.macro_f1 - old.macro_f1 for old, new in pairs)
    draws = np.mean([new.draws - old.draws for old, new in pairs], axis=0)
    interval = table.bootstrap.interval(change, draws) if table.bootstrap.usable else None
    transductive = any(row.access == "transductive" for pair in pairs for row in pair)
    return Effect(axis, value, baseline, change, interval, len(pairs), transductive)


def repeats(tables: list[Table]) -> list[Repeats]:
    designs = grouped(
        ((t.record["data"], t.record["dataset"], t.record["protocol"], len(t.record["folds"])), t)
        for t in tables
        if _dealt(t) and not t.record["shuffled"]
    )
    found = []
    for splits in (splits for splits in designs.values() if len(splits) > 1):
        ran = [grouped(((r.pipeline(), *r.record["seeds"]), r) for r in t.rows) for t in splits]
        pipelines = [
            Repeated([rows[key][0] if key in rows else None for rows in ran])
            for key in dict.fromkeys(key for rows in ran for key in rows)
        ]
        pipelines.sort(key=lambda pipeline: -(pipeline.mean("macro_f1") or -1))
        by_access = grouped((pipeline.row.access, pipeline) for pipeline in pipelines)
        found += [Repeats(splits, by_access[access]) for access in sorted(by_access)]
    return found


def _dealt(table: Table) -> bool:
    """Whether the split seed decides what is held out together."""
    protocol, record = table.record["protocol"].partition("[")[0], table.record
    if protocol == "subject":
        return len(record["folds"]) != record["subjects"]
    return protocol in ("random", "recording")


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
