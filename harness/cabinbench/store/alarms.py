"""Alarms: the rule that raises them from probabilities, and how they are counted against events.

A decision is made at each window's end, and holds for one step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

SHORTEST_EVENT = 10.0  # seconds
GRACE = 10.0  # seconds after an event in which an alarm may begin without being false
TICK = 1e-6

# What `choose_rule` tries. Some classifiers are sure of everything, hence the thresholds near 1.
THRESHOLDS = (*(n / 20 for n in range(1, 19)), 0.93, 0.95, 0.97, 0.99, 0.999, 0.9999, 0.999999)
OFF_SHARES = (1.0, 0.7, 0.4, 0.15)  # of the threshold
HOLDS = (0, 1, 2, 4, 8)  # in steps
# An alarm that never ends is false only once, so a rule may sound for this share of other time.
MOST_IN_ALARM = 0.05


@dataclass(frozen=True)
class AlarmRule:
    """Sound once the probability has been `on` or more for `hold` seconds; stop below `off`."""

    on: float
    off: float
    hold: float

    def states(
        self,
        time: np.ndarray,
        p: np.ndarray,
        first: np.ndarray,
        known: Sequence[bool] | np.ndarray = (),
    ) -> np.ndarray:
        """Whether the alarm is on after each decision. A probability of NaN turns it off.

        It starts afresh at each `first` decision. `known` has the states of the earliest ones.
        """
        rows, above = np.arange(len(p)), p >= self.on
        since = np.maximum.accumulate(np.where(first | ~np.roll(above, 1), rows, 0))
        raised = above & (time - time[since] >= self.hold - TICK)
        decided = raised | first | ~(p >= self.off)
        raised[: len(known)], decided[: len(known)] = known, True
        return np.asarray(raised[np.maximum.accumulate(np.where(decided, rows, 0))])


def first_decisions(recording: np.ndarray, time: np.ndarray, step: float) -> np.ndarray:
    """Which decisions begin a recording, or follow a gap in it."""
    first = np.ones(len(time), dtype=bool)
    first[1:] = (recording[1:] != recording[:-1]) | (np.diff(time) > step + TICK)
    return first


@dataclass(frozen=True, eq=False)
class Tally:
    """How alarms did. Other time is outside events and the `GRACE` after them."""

    delays: np.ndarray  # of each event, in seconds; NaN if it was missed
    false_alarms: np.ndarray  # of each recording, like the next two
    other_s: np.ndarray
    other_in_alarm_s: np.ndarray


@dataclass(frozen=True, eq=False)
class Timeline:
    """Decisions and events of recordings numbered from 0, each in order of recording and time."""

    recording: np.ndarray
    time: np.ndarray
    p: np.ndarray  # of the positive class
    step: float
    event_recording: np.ndarray
    event_start: np.ndarray
    event_end: np.ndarray

    @classmethod
    def of(
        cls, windows: "pd.DataFrame", p: np.ndarray, positive: "pd.DataFrame", step: float
    ) -> Timeline:
        """From tables of windows and of `positive` stretches: `recording`, `start` and `end`."""
        numbers, names = windows["recording"].factorize()
        events = positive[positive["end"] - positive["start"] >= SHORTEST_EVENT - TICK]
        edges = (events[edge].to_numpy(float) for edge in ("start", "end"))
        owners = names.get_indexer(events["recording"])
        return cls(numbers, windows["end"].to_numpy(float), p, step, owners, *edges)

    @classmethod
    def joined(cls, parts: Sequence[Timeline]) -> Timeline:
        """The recordings of several timelines, one after another."""
        offsets = np.cumsum([0, *(part.recordings for part in parts)])
        columns = (
            (t.recording + at, t.time, t.p, t.event_recording + at, t.event_start, t.event_end)
            for t, at in zip(parts, offsets)
        )
        recording, time, p, *events = map(np.concatenate, zip(*columns))
        return cls(recording, time, p, parts[0].step, *events)

    @cached_property
    def recordings(self) -> int:
        return int(self.recording.max(initial=-1)) + 1

    @cached_property
    def first(self) -> np.ndarray:
        return first_decisions(self.recording, self.time, self.step)

    def alarms(self, rule: AlarmRule) -> np.ndarray:
        return rule.states(self.time, self.p, self.first)

    def tally(self, alarm: np.ndarray) -> Tally:
        """Count the alarms of these states."""
        (lo, hi), (other, outside) = self._during_events, self._other_time
        sounding = np.append(np.flatnonzero(alarm), len(alarm))
        earliest = sounding[np.searchsorted(sounding, lo)]
        delays = (self.time.take(earliest, mode="clip") - self.event_start).clip(0)
        begins = alarm & (self.first | ~np.roll(alarm, 1))

        def by_recording(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(self.recording[rows], weights, self.recordings)

        return Tally(
            np.where(earliest < hi, delays, np.nan),
            by_recording(begins & outside),
            np.bincount(self.recording, other, self.recordings),
            by_recording(alarm, other[alarm]),
        )

    @cached_property
    def _during_events(self) -> tuple[np.ndarray, np.ndarray]:
        """For each event, the range of the decisions that hold at some time within it."""
        return self._rows(self.event_start - self.step + TICK), self._rows(self.event_end - TICK)

    @cached_property
    def _other_time(self) -> tuple[np.ndarray, np.ndarray]:
        """The seconds of other time that each decision holds for, and whether it is made in it."""
        other, outside = np.full(len(self.time), self.step), np.ones(len(self.time), dtype=bool)
        # A grace ends where the next event begins, so that no second is taken off twice.
        is_last = np.diff(self.event_recording, append=-1) != 0
        following = np.where(is_last, np.inf, np.roll(self.event_start, -1))
        ends = np.minimum(self.event_end + GRACE, following)
        events = self.event_start, ends, self._during_events[0], self._rows(ends - TICK)
        for start, end, lo, hi in zip(*events):
            time = self.time[lo:hi]
            other[lo:hi] -= np.minimum(time + self.step, end) - np.maximum(time, start)
            outside[lo:hi] &= time < start - TICK
        return other.clip(0), outside

    def _rows(self, times: np.ndarray) -> np.ndarray:
        """For each event, the first decision of its recording that is not before its time."""
        # Complex numbers sort by their real part first.
        return np.searchsorted(self.recording + 1j * self.time, self.event_recording + 1j * times)


def choose_rule(timeline: Timeline, per_hour: float) -> tuple[AlarmRule, bool]:
    """The rule that catches most events, and then soonest, within a budget of false alarms.

    The count must stay a standard error below the budget, since the best of many rules is a lucky
    one. The flag says whether the rule does so and catches anything. If none keeps to the
    budget, it is the one that comes nearest.
    """

    def rank(rule: AlarmRule) -> tuple[float, ...]:
        tally = timeline.tally(timeline.alarms(rule))
        false, other = tally.false_alarms.sum(), tally.other_s.sum()
        too_long = max(tally.other_in_alarm_s.sum() - MOST_IN_ALARM * other, 0)
        too_many = max(false + np.sqrt(false) - per_hour * other / 3600, 0)
        missed, delay = np.isnan(tally.delays).sum(), np.nansum(tally.delays)
        return too_long, too_many, missed, delay, false, tally.other_in_alarm_s.sum()

    ranks = {
        (rule := AlarmRule(on, round(on * share, 6), steps * timeline.step)): rank(rule)
        for on, share, steps in product(reversed(THRESHOLDS), OFF_SHARES, HOLDS)
    }
    best = min(ranks, key=ranks.__getitem__)
    too_long, too_many, missed, *_ = ranks[best]
    return best, not too_long and not too_many and missed < len(timeline.event_start)
