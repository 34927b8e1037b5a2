"""Things that start and end, such as blinks: a modality of kind `events`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cabinbench.data.batch import TICK, Batch, ranges


@dataclass(frozen=True, eq=False)
class EventLog:
    """A recording's events: each one's `start` and `end` in seconds, and its `type` by name."""

    start: np.ndarray
    end: np.ndarray
    type: np.ndarray


@dataclass(frozen=True, eq=False)
class Events(Batch):
    """Windows of events. Those of sample `i` are at `offsets[i]:offsets[i + 1]`.

    `start` and `end` count from the window's start and are clipped to its `duration`; `codes`
    index `types`. A window without events is present if the sensor `recorded` then.
    """

    start: np.ndarray
    end: np.ndarray
    codes: np.ndarray
    types: Sequence[str]
    offsets: np.ndarray
    duration: np.ndarray
    recorded: np.ndarray

    kind = "events"

    @classmethod
    def cut(
        cls, pieces: Sequence[tuple[EventLog | None, np.ndarray, np.ndarray]], types: Sequence[str]
    ) -> Self:
        """Cut windows out of recordings, each given as its log and their starts and ends."""
        parts = [_windows(log, start, end, types) for log, start, end in pieces]
        start, end, codes, counts, duration, recorded = map(np.concatenate, zip(*parts))
        return cls(start, end, codes, types, np.r_[0, counts.cumsum()], duration, recorded)

    def __len__(self) -> int:
        return len(self.duration)

    def __getitem__(self, row: int) -> EventLog | None:
        if not self.recorded[row]:
            return None
        own = slice(self.offsets[row], self.offsets[row + 1])
        return EventLog(self.start[own], self.end[own], np.asarray(self.types)[self.codes[own]])

    @property
    def present(self) -> np.ndarray:
        return self.recorded

    @property
    def rows(self) -> np.ndarray:
        """The sample that each event belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def take(self, rows: np.ndarray) -> Self:
        lo, hi = self.offsets[:-1][rows], self.offsets[1:][rows]
        chosen = replace(self, duration=self.duration[rows], recorded=self.recorded[rows])
        return chosen.keep(ranges(lo, hi), hi - lo)

    def blank(self) -> Self:
        absent = replace(self, recorded=np.zeros(len(self), dtype=bool))
        return absent.keep(np.arange(0), np.zeros(len(self), dtype=int))

    def tail(self, seconds: float) -> Self:
        duration, rows = np.minimum(self.duration, seconds), self.rows
        shift = (self.duration - duration)[rows]
        start, end = self.start - shift, self.end - shift
        inside = np.flatnonzero(_reaches_in(start, end))
        moved = replace(self, start=start.clip(0), end=end.clip(0), duration=duration)
        return moved.keep(inside, np.bincount(rows[inside], minlength=len(self)))

    def retyped(self, types: Sequence[str]) -> Self:
        """With codes that index these types. An event of another type is dropped."""
        places = {name: place for place, name in enumerate(types)}
        codes = np.array([places.get(name, -1) for name in self.types], dtype=np.intp)[self.codes]
        known = np.flatnonzero(codes >= 0)
        counts = np.bincount(self.rows[known], minlength=len(self))
        return replace(self, codes=codes, types=types).keep(known, counts)

    def keep(self, events: np.ndarray, counts: np.ndarray) -> Self:
        """Keep only these events, of which `counts` belong to each sample."""
        start, end, codes = self.start[events], self.end[events], self.codes[events]
        return replace(self, start=start, end=end, codes=codes, offsets=np.r_[0, counts.cumsum()])


def _reaches_in(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Whether an event lasts past time 0, or is an instant at it."""
    return (end > TICK) | (start > -TICK)


def _windows(
    log: EventLog | None, start: np.ndarray, end: np.ndarray, types: Sequence[str]
) -> tuple[np.ndarray, ...]:
    recorded = np.full(len(start), log is not None)
    log = log or EventLog(np.empty(0), np.empty(0), np.empty(0, dtype=str))
    order = np.argsort(log.start, kind="stable")
    order = order[np.isin(np.asarray(log.type, dtype=str)[order], np.asarray(types, dtype=str))]
    begins, ends = log.start[order], log.end[order]
    codes = np.searchsorted(np.asarray(types, dtype=str), np.asarray(log.type, dtype=str)[order])
    hi = np.searchsorted(begins, end - TICK)
    lo = np.minimum(np.searchsorted(np.maximum.accumulate(ends), start - TICK), hi)
    events, rows = ranges(lo, hi), np.repeat(np.arange(len(start)), hi - lo)
    inside = _reaches_in(begins[events] - start[rows], ends[events] - start[rows])
    events, rows, duration = events[inside], rows[inside], (end - start).round(6)
    clipped = [(times[events] - start[rows]).clip(0, duration[rows]) for times in (begins, ends)]
    return *clipped, codes[events], np.bincount(rows, minlength=len(start)), duration, recorded
