"""Labelling data as it comes in."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cabinbench.data.batch import TICK
from cabinbench.data.recordings import Recording
from cabinbench.data.signals import Signal
from cabinbench.data.streams import Stream
from cabinbench.data.windows import segments, window_starts
from cabinbench.errors import InputError, unknown
from cabinbench.models import conforming, ranges
from cabinbench.models.buffers import BUFFERS, Buffer
from cabinbench.models.manifest import Layout, ModelInputs
from cabinbench.models.resampling import reach

# Labels the windows that begin at these times, in these streams.
Label = Callable[[Mapping[str, Stream], np.ndarray], pd.DataFrame]


class LiveStream:
    """One recording, pushed piece by piece; `Predictor.stream` makes it.

    It keeps only what its next windows need: the window, and the `margins` before and after it.
    """

    def __init__(
        self,
        inputs: ModelInputs,
        margins: Mapping[str, tuple[float, float]],
        label: Label,
        *,
        wait: float,
        rates: Mapping[str, float],
        checked: bool,
    ) -> None:
        if not inputs.window:
            raise InputError("this model has no window, so a stream needs one: set --window")
        if endless := [name for name, both in margins.items() if np.isinf(both).any()]:
            raise InputError(
                f"the model needs whole recordings of '{endless[0]}', so it cannot stream"
            )
        if not wait >= 0 or not all(rate > 0 for rate in rates.values()):
            raise InputError("a stream's wait must be 0 seconds or more, and its rates above 0")
        if strangers := sorted(set(rates) - set(inputs.modalities)):
            raise InputError(unknown("modality", strangers[0], inputs.modalities))
        self._window, self._step = inputs.window, inputs.step or inputs.window
        self._margins, self._label, self._wait = margins, label, wait
        self._buffers = {
            name: BUFFERS[layout.kind](name, layout, inputs.window, rates.get(name))
            for name, layout in inputs.modalities.items()
        }
        self._watches = {
            name: _RangeWatch(name, layout)
            for name, layout in inputs.modalities.items()
            if checked and layout.ranges
        }
        self._nothing = label({}, np.empty(0))
        self._now = -np.inf  # what the modality that is furthest ahead says
        # Where the present stretch without a gap began, and how many of its windows are out.
        self._origin, self._count = -np.inf, 0
        self._labelled, self._closed = -np.inf, False

    def push(self, modality: str, time: Any, values: Any = None) -> pd.DataFrame:
        """Add samples at `time`, in seconds, and return the windows that they finish.

        `values` is a DataFrame of a signal's channels, a DataFrame with each event's `end` and
        `type`, the samples of a sound, or pictures. Without `values`, it says that nothing of
        this modality from before `time` is still to come, so that no window waits for it.
        """
        if self._closed:
            raise InputError("this stream is closed")
        if modality not in self._buffers:
            raise InputError(unknown("modality", modality, self._buffers))
        buffer, time = self._buffers[modality], _seconds(time, modality)
        if values is None:
            buffer.complete, buffer.heard = time.max(initial=buffer.complete), True
        else:
            buffer.add(time, values, self._labelled)
        # A push counts from its first sample, so that a long one makes no other modality late.
        self._now = max(self._now, time[0]) if len(time) else self._now
        return self._advance(min(map(self._known, self._buffers.values())))

    def close(self) -> pd.DataFrame:
        """End the recording, and return the windows that were still waiting."""
        if self._closed:
            return self._nothing.copy()
        found = self._advance(np.inf)
        self._closed = True
        for watch in self._watches.values():
            watch.check()
        return found

    def _known(self, buffer: Buffer) -> float:
        """The time up to which windows have all that they need, or will get, of a modality."""
        own = buffer.complete if buffer.is_ready else -np.inf
        return max(own, self._now - self._wait) - self._reach(buffer)[1]

    def _reach(self, buffer: Buffer) -> tuple[float, float]:
        before, after = self._margins[buffer.name]
        if buffer.rate and (rate := conforming.new_rate(buffer.layout, buffer.rate)):
            return before + reach(buffer.rate, rate), after + reach(buffer.rate, rate)
        return before, after

    def _advance(self, known: float) -> pd.DataFrame:
        if (
            known < self._origin + self._count * self._step + self._window - TICK
            or known == -np.inf
        ):
            return self._nothing.copy(deep=False)
        self._closed = True  # until this has gone well, since a refusal holds for what follows too
        streams = self._streams(known)
        starts = self._starts(streams, known)
        for name, watch in self._watches.items():
            watch.add(streams.get(name), known)
        found = self._label(streams, starts) if len(starts) else self._nothing.copy(deep=False)
        for buffer in self._buffers.values():
            buffer.forget(known - self._window - self._step - self._reach(buffer)[0] - 1)
        self._closed = False
        return found

    def _streams(self, known: float) -> dict[str, Stream]:
        streams = {}
        for name, buffer in self._buffers.items():
            if (stream := buffer.stream(known + self._reach(buffer)[1])) is not None:
                streams[name] = conforming.conform(stream, buffer.layout, f"'{name}'")
        return streams

    def _starts(self, streams: Mapping[str, Stream], known: float) -> np.ndarray:
        """The new windows that end by `known`, placed as in a whole recording."""
        found = [np.empty(0)]
        for start, end, _ in segments(Recording("", streams, None)):
            reached = self._origin + max(self._count - 1, 0) * self._step
            if end <= reached or start > known:
                continue
            if start > reached + TICK:
                self._origin, self._count = start, 0
            first = self._origin + self._count * self._step
            count = len(window_starts(first, min(end, known), self._window, self._step))
            found.append(self._origin + self._step * np.arange(self._count, self._count + count))
            self._count += count
        starts = np.concatenate(found)
        if len(starts):
            self._labelled = starts[-1] + self._window
            if silent := [name for name, buffer in self._buffers.items() if not buffer.heard]:
                raise InputError(
                    f"the model needs '{silent[0]}', and none was pushed; to go on without it, "
                    f"push('{silent[0]}', time) with no values"
                )
        return starts


class _RangeWatch:
    """Checks the beginning of a signal as `predict` checks a recording, once it is long enough."""

    def __init__(self, name: str, layout: Layout) -> None:
        self._name, self._layout = name, layout
        lengths = (each.points for known in layout.ranges.values() for each in known.stretches)
        longest = max(lengths, default=0)
        # No sooner: a drive may begin with a car that stands.
        self._due = [longest // 4, longest]
        self._parts: list[np.ndarray] = []
        self._points, self._until = 0, -np.inf

    def add(self, signal: Stream | None, known: float) -> None:
        if not self._due or not isinstance(signal, Signal):
            return
        new = signal.values[slice(*np.searchsorted(signal.time, [self._until, known]))]
        if len(new):
            self._parts.append(new.copy())
        self._points, self._until = self._points + len(new), max(self._until, known)
        while self._due and self._points >= self._due[0]:
            self.check(self._due.pop(0))
        if not self._due:
            self._parts.clear()

    def check(self, points: int | None = None) -> None:
        if self._parts:
            values, layout = np.vstack(self._parts)[:points], self._layout
            ranges.check(layout.ranges, values, layout.names, f"'{self._name}' of the stream")


def _seconds(time: Any, modality: str) -> np.ndarray:
    given = np.atleast_1d(time)
    if (
        given.ndim != 1
        or (len(given) and given.dtype.kind not in "iuf")
        or not np.isfinite(given := given.astype(float)).all()
    ):
        raise InputError(f"the times of '{modality}' must be numbers of seconds, with none missing")
    return given
