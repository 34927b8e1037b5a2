"""Where the windows of a recording lie: within one label, and never across a gap."""

from collections.abc import Iterable

import numpy as np

from cabinbench.data.batch import TICK
from cabinbench.data.events import EventLog
from cabinbench.data.recordings import Interval, Recording
from cabinbench.errors import InputError


def segments(recording: Recording) -> list[Interval]:
    """The stretches of one label during which some modality was recorded."""
    labels, covered = recording.labels, _covered(recording)
    if labels is None or isinstance(labels, str):
        return [Interval(start, end, labels or "") for start, end in covered]
    return [
        Interval(max(first, start), min(last, end), label)
        for start, end, label in _joined(labels, recording)
        for first, last in covered
        if max(first, start) < min(last, end) - TICK
    ]


def window_starts(start: float, end: float, window: float, step: float) -> np.ndarray:
    count = int(np.floor((end - start - window + TICK) / step)) + 1
    return start + step * np.arange(max(count, 0))


def _covered(recording: Recording) -> list[tuple[float, float]]:
    streams = recording.streams.values()
    spans = [stream.covered() for stream in streams if not isinstance(stream, EventLog)]
    if not spans:
        # A pause between events is no gap.
        logs = [log for log in streams if isinstance(log, EventLog) and len(log.start)]
        if logs and not (recording.labels is None or isinstance(recording.labels, str)):
            return [(-np.inf, np.inf)]
        times = [float(at) for log in logs for at in (log.start.min(), log.end.max())]
        return [(min(times), max(times))] if times else []
    stretches = (Interval(start, end, "") for start, end in np.vstack(spans).tolist())
    return [(start, end) for start, end, _ in _joined(stretches, recording)]


def _joined(intervals: Iterable[Interval], recording: Recording) -> list[Interval]:
    """The intervals in order, with touching ones of one label made one."""
    joined: list[Interval] = []
    for start, end, label in sorted(intervals):
        last = joined[-1] if joined else None
        if last and last.label == label and start <= last.end + TICK:
            joined[-1] = Interval(last.start, max(last.end, end), label)
        elif last and start < last.end - TICK:
            whose = f" of {recording.subject}" if recording.subject else ""
            raise InputError(
                f"recording {recording.name}{whose} is both '{last.label}' and '{label}' "
                f"at {start:g} s"
            )
        else:
            joined.append(Interval(float(start), float(end), label))
    return joined
