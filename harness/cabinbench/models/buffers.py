"""The recent past of each modality of a live stream."""

from typing import Any

import numpy as np
import pandas as pd

from cabinbench.data.audio import Sound
from cabinbench.data.batch import TICK
from cabinbench.data.events import EventLog
from cabinbench.data.images import Frames
from cabinbench.data.signals import JITTER, Signal
from cabinbench.errors import InputError
from cabinbench.models.conforming import places, usual_rate
from cabinbench.models.manifest import Layout

# Kept on either side of what the windows need: gaps are told by the samples around them.
SPARE = 8


class Buffer:
    """Samples in order of time. Nothing from before `complete` is still to come.

    Without a `rate`, it is measured on the first `window` seconds.
    """

    def __init__(self, name: str, layout: Layout, window: float, rate: float | None) -> None:
        self.name, self.layout, self.window, self.rate = name, layout, window, rate
        self.complete, self.heard = -np.inf, False
        self._times: list[np.ndarray] = []
        self._values: list[np.ndarray] = []

    @property
    def is_ready(self) -> bool:
        """Whether its rate is known, or it has no samples to have one."""
        return self.rate is not None or not self._times

    def add(self, time: np.ndarray, values: Any, labelled: float) -> None:
        """Take new samples, or change nothing and raise. Windows up to `labelled` are out."""
        rows = self._rows(values, time)
        if len(rows) != len(time):
            raise InputError(f"'{self.name}' has {len(time)} times for {len(rows)} samples")
        if len(time):
            self._check_order(time)
            if time.min() < labelled - TICK:
                raise InputError(
                    f"'{self.name}' at {time.min():.3f} s comes too late: the windows up to "
                    f"{labelled:.3f} s were labelled without it. Push it sooner, or raise `wait`"
                )
            self._times.append(time)
            self._values.append(rows)
            self.complete = max(self.complete, time.max())
            if self.rate is None and time[-1] >= self._times[0][0] + self.window - TICK:
                self._measure_rate()
        self.heard = True

    def stream(self, until: float) -> Any:
        """Return what is held, up to a little past this time; or None."""
        if not self._times:
            return None
        if self.rate is None:
            self._measure_rate()
        time, values = self._joined()
        end = np.searchsorted(time, until) + SPARE
        # One lone sample has no rate.
        rate = self.rate or (self.layout.rates or (1 / self.window,))[0]
        return self._stream(time[:end], values[:end], rate)

    def forget(self, before: float) -> None:
        if self._times and self.rate is not None:
            time, values = self._joined()
            first = max(np.searchsorted(time, before) - SPARE, 0)
            self._times, self._values = [time[first:].copy()], [values[first:].copy()]

    def _joined(self) -> tuple[np.ndarray, np.ndarray]:
        if len(self._times) > 1:
            self._times, self._values = (
                [np.concatenate(self._times)],
                [np.concatenate(self._values)],
            )
        return self._times[0], self._values[0]

    def _check_order(self, time: np.ndarray) -> None:
        earlier = np.concatenate([[self.complete], time[:-1]])
        if (back := np.flatnonzero(time < earlier)).size:
            raise InputError(
                f"the time of '{self.name}' runs backwards, from {earlier[back[0]]:.3f} to "
                f"{time[back[0]]:.3f} s; a new recording needs a new stream"
            )

    def _measure_rate(self) -> None:
        time = self._joined()[0]
        steps = np.diff(time[: np.searchsorted(time, time[0] + self.window - TICK) + 1])
        if not steps.any():
            return
        median = np.median(steps)
        # Samples that come in packets have no regular step, and only their mean is right.
        regular = np.abs(steps - median) < median / 2
        usual = steps[regular if regular.mean() > 0.6 else steps <= max(1.5 * median, JITTER)]
        self.rate = usual_rate(self.layout, float(f"{1 / (usual.mean() or steps.mean()):.6g}"))

    def _rows(self, values: Any, time: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _stream(self, time: np.ndarray, values: np.ndarray, rate: float) -> Any:
        raise NotImplementedError


class SignalBuffer(Buffer):
    def _rows(self, values: Any, time: np.ndarray) -> np.ndarray:
        names = self.layout.names
        frame = _frame(values, self.name, names)
        if frame.columns.tolist() != names:
            frame = frame.iloc[:, places(self.name, names, list(map(str, frame.columns)))]
        try:
            return frame.to_numpy(float, copy=True)
        except (TypeError, ValueError) as error:
            raise InputError(f"'{self.name}' has a value that is no number: {error}") from None

    def _stream(self, time: np.ndarray, values: np.ndarray, rate: float) -> Signal:
        return Signal(time, values, self.layout.names, rate)


class FrameBuffer(Buffer):
    def _rows(self, values: Any, time: np.ndarray) -> np.ndarray:
        # A camera's driver often reuses its array.
        pictures = [each.copy() if isinstance(each, np.ndarray) else each for each in values]
        return np.fromiter(pictures, object, len(pictures))

    def _stream(self, time: np.ndarray, values: np.ndarray, rate: float) -> Frames:
        return Frames(time, list(values), rate)


class SoundBuffer(Buffer):
    def _rows(self, values: Any, time: np.ndarray) -> np.ndarray:
        return np.array(values)

    def _check_order(self, time: np.ndarray) -> None:
        super()._check_order(time)
        joined = np.concatenate([*(each[-1:] for each in self._times[-1:]), time])
        if (gaps := np.flatnonzero(np.diff(joined) > JITTER)).size:
            raise InputError(
                f"'{self.name}' has a gap after {joined[gaps[0]]:.3f} s, and sound can have none; "
                "fill it with silence, or begin a new stream"
            )

    def _stream(self, time: np.ndarray, values: np.ndarray, rate: float) -> Sound:
        return Sound(values, round(rate), float(time[0]))


class EventBuffer(Buffer):
    """Events by their start. They may come out of order, until their window is labelled."""

    def __init__(self, name: str, layout: Layout, window: float, rate: float | None) -> None:
        super().__init__(name, layout, window, rate=1.0)

    def stream(self, until: float) -> EventLog:
        if not self._times:
            return EventLog(np.empty(0), np.empty(0), np.empty(0, dtype=str))
        start, rows = self._joined()
        return EventLog(start, rows[:, 0].astype(float), rows[:, 1].astype(str))

    def forget(self, before: float) -> None:
        if self._times:
            start, rows = self._joined()
            kept = rows[:, 0] >= before
            # With events alone, these two are the ends of the recording.
            kept[[start.argmin(), rows[:, 0].argmax()]] = True
            self._times, self._values = [start[kept]], [rows[kept]]

    def _check_order(self, time: np.ndarray) -> None:
        pass

    def _rows(self, values: Any, time: np.ndarray) -> np.ndarray:
        frame = _frame(values, self.name, ["end", "type"])
        end, kind = frame.to_numpy(object)[:, places(self.name, ["end", "type"], list(frame))].T
        end = pd.to_numeric(end, errors="coerce")
        if len(end) == len(time) and not (end >= time).all():
            raise InputError(f"an event of '{self.name}' has no end, or ends before it starts")
        return np.column_stack([end.astype(object), kind])


def _frame(values: Any, modality: str, names: list[str]) -> pd.DataFrame:
    if not isinstance(values, pd.DataFrame):
        raise InputError(f"'{modality}' takes a DataFrame with the columns {', '.join(names)}")
    return values


BUFFERS = {
    "signal": SignalBuffer,
    "events": EventBuffer,
    "audio": SoundBuffer,
    "image": FrameBuffer,
}
