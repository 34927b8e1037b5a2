"""A row's stored replays, and the scores of their alarms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cabinbench.reporting.statistics.predictions import read_parquet
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable, Bounds, GroupScores
from cabinbench.store.alarms import THRESHOLDS, AlarmRule, Timeline
from cabinbench.store.records import FoldRecord

ALARM_COLUMNS = ("event_recall", "false_alarms_per_hour", "delay_s", "time_in_alarm")


@dataclass(frozen=True, eq=False)
class StoredReplay:
    """One fold's replay. `names` and `units` have an entry for each recording."""

    seed: int
    rule: AlarmRule
    timeline: Timeline
    alarm: np.ndarray
    names: np.ndarray
    units: np.ndarray


def replays(row: BoardRow, table: BoardTable) -> list[StoredReplay]:
    """The replay of each fold and seed, or none unless all of them have alarms."""
    if not row.store or not all(fold.get("replay", {}).get("rule") for fold in row.folds):
        return []
    return [_read(row, table, fold) for fold in row.folds]


def alarm_scores(row: BoardRow, table: BoardTable) -> GroupScores:
    """The mean scores over seeds, each with its folds pooled, and their intervals."""
    scores: dict[str, float | Bounds | None] = dict.fromkeys(ALARM_COLUMNS)
    if not (found := replays(row, table)):
        return scores
    drawn = table.bootstrap.weights
    weights = np.column_stack([np.ones(len(drawn)), drawn])
    for name, values in zip(ALARM_COLUMNS, _mean_scores(found, weights)):
        if not np.isnan(estimate := float(values[0])):
            scores[name] = estimate
            # A draw without any event, or any that was caught, has no score.
            draws = np.resize(values[1:][~np.isnan(values[1:])], len(values) - 1)
            if table.bootstrap.usable:
                scores[f"{name}_ci"] = table.bootstrap.interval(estimate, draws)
    return scores


def trade_off(found: Sequence[StoredReplay], units: int) -> list[tuple[float, float]]:
    """False alarms an hour and event recall: of the rules, and then with each other threshold."""

    def point(variants: Sequence[StoredReplay]) -> tuple[float, float]:
        recall, false_alarms, *_ = _mean_scores(variants, np.ones((units, 1)))[:, 0].tolist()
        return false_alarms, recall

    def moved(replay: StoredReplay, on: float) -> StoredReplay:
        rule = AlarmRule(on, on * replay.rule.off / replay.rule.on, replay.rule.hold)
        return replace(replay, alarm=replay.timeline.alarms(rule))

    others = ([moved(replay, on) for replay in found] for on in reversed(THRESHOLDS))
    return [point(found), *map(point, others)]


def _mean_scores(found: Sequence[StoredReplay], weights: np.ndarray) -> np.ndarray:
    seeds = ([each for each in found if each.seed == seed] for seed in {r.seed for r in found})
    return np.asarray(np.mean([pooled_scores(own, weights) for own in seeds], axis=0))


@np.errstate(invalid="ignore", divide="ignore")
def pooled_scores(folds: Sequence[StoredReplay], weights: np.ndarray) -> np.ndarray:
    """The `ALARM_COLUMNS` under each column of `weights`, which says how often each unit counts."""
    timeline = Timeline.joined([fold.timeline for fold in folds])
    tally = timeline.tally(np.concatenate([fold.alarm for fold in folds]))
    recordings = weights[np.concatenate([fold.units for fold in folds])]
    events, caught = recordings[timeline.event_recording], ~np.isnan(tally.delays)
    other_s = tally.other_s @ recordings
    return np.array(
        [
            events[caught].sum(0) / events.sum(0),
            3600 * (tally.false_alarms @ recordings) / other_s,
            _medians(tally.delays[caught], events[caught]),
            tally.other_in_alarm_s @ recordings / other_s,
        ]
    )


def _medians(values: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """The median of the values, repeated as often as each column of `repeats` says."""
    order, half = np.argsort(values), repeats.sum(0) / 2
    reached, ordered = repeats[order].cumsum(0), np.append(values[order], np.nan)
    return np.asarray(ordered[(reached < half).sum(0)] + ordered[(reached <= half).sum(0)]) / 2


def _read(row: BoardRow, table: BoardTable, fold: FoldRecord) -> StoredReplay:
    assert row.store
    positive, unit = table.record["positive"], table.units.kind
    windows, stretches = (
        read_parquet(
            row.store.fold_file(row.record, part, fold["seed"], fold["fold"]), None, []
        ).to_pandas()
        for part in ("replay", "stretches")
    )
    p, events = windows[f"p_{positive}"].to_numpy(), stretches[stretches["true"] == positive]
    firsts = windows.drop_duplicates("recording")
    return StoredReplay(
        fold["seed"],
        AlarmRule(**fold["replay"]["rule"] or {}),
        Timeline.of(windows, p, events, fold["replay"]["step"]),
        windows["alarm"].to_numpy(),
        firsts["recording"].to_numpy(str),
        table.labels.units_of(firsts[unit].to_numpy(str)),
    )
