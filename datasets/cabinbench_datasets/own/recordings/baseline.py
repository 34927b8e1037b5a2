"""The opening stretch of a recording, set aside as its driver's calibration recording."""

from dataclasses import replace

import numpy as np

from cabinbench import EventLog, Frames, Interval, Recording, Signal
from cabinbench_datasets.own.recordings.streams import Stream


def split_opening(
    recording: Recording, extent: tuple[float, float], seconds: float
) -> tuple[Recording, Recording]:
    """Return the first `seconds` without labels, and the recording labelled only after them."""
    cut, labels = extent[0] + seconds, recording.labels or []
    if isinstance(labels, str):
        labels = [Interval(*extent, labels)]
    later = [
        span._replace(start=max(span.start, cut))
        for span in labels
        if min(span.end, extent[1]) > cut
    ]
    streams = {
        name: early for name, stream in recording.streams.items() if (early := _before(stream, cut))
    }
    opening = replace(recording, name=f"{recording.name} (baseline)", streams=streams, labels=None)
    return opening, replace(recording, labels=later)


def _before(stream: Stream, cut: float) -> Stream | None:
    if isinstance(stream, EventLog):
        early = stream.start < cut
        return EventLog(stream.start[early], np.minimum(stream.end[early], cut), stream.type[early])
    if isinstance(stream, Signal | Frames):
        # A sample that rounding puts just before the cut belongs after it.
        count = int(np.searchsorted(stream.time, cut - 1e-6))
        if isinstance(stream, Signal):
            return replace(stream, time=stream.time[:count], values=stream.values[:count])
        return replace(stream, time=stream.time[:count], pictures=stream.pictures[:count])
    return replace(stream, span=(0.0, cut - stream.start)) if stream.start < cut else None
