"""A device file's channels and annotations as tables, so that the keys for tables apply to them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from cabinbench import Channel, Contents, InputError, unknown
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.recordings.description import Source
from cabinbench_datasets.own.sheet import Sheet, folded, matches, tidy

ANNOTATION_COLUMNS = ("onset", "duration", "text")
OWN_TIME = "(time in the file)"


def named_channels(path: Path, contents: Contents, source: Source) -> dict[str, Channel]:
    """Return the channels of the source's `stream` by name. A repeated name gains a number."""
    channels = contents.channels
    if wanted := source.stream:
        channels = [c for c in channels if any(matches(name, wanted) for name in c.stream)]
        if not channels:
            streams = [name for channel in contents.channels for name in channel.stream]
            raise InputError(f"{path}: {unknown('stream', wanted, streams)}")
    seen: Counter[str] = Counter()
    named = {}
    for channel in channels:
        name = tidy(channel.name)
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = channel
    return named


def sample_times(path: Path, channel: Channel, count: int, rate: float | None) -> np.ndarray:
    """Return a channel's times on the file's clock. `rate` replaces the rate that it states."""
    if channel.time is not None:
        return channel.time
    if not (rate := rate or channel.rate):
        raise InputError(
            f"{path} states no rate; set 'rate' in Hz, or 'time' to a channel of times"
        )
    return channel.start + np.arange(count) / rate


def first_time(channels: Sequence[Channel]) -> float:
    starts = (c.time[0] if c.time is not None and len(c.time) else c.start for c in channels)
    return float(min(starts, default=0.0))


def names_sheet(path: Path, names: Sequence[str], format: Format) -> Sheet:
    """Return a table without rows, from which channels are chosen as any columns are."""
    return Sheet(path, pa.table([[]] * len(names), names=list(names)), np.arange(0), format)


def means_annotations(columns: Sequence[str]) -> bool:
    return bool(columns) and all(folded(name) in ANNOTATION_COLUMNS for name in columns)


def annotation_sheet(path: Path, contents: Contents, format: Format) -> Sheet:
    notes = contents.annotations
    cells = {
        "onset": pa.array([note.onset for note in notes], pa.float64()),
        "duration": pa.array([note.duration for note in notes], pa.float64()),
        "text": pa.array([note.text for note in notes], pa.string()),
    }
    sheet = Sheet(path, pa.table(cells), 1 + np.arange(len(notes)), format)
    garbled = np.array(["\ufffd" in note.text for note in notes], dtype=bool)
    sheet.refuse(garbled, "text", f"is not {format.encoding}; set 'encoding', as to \"latin-1\"")
    return sheet


def channel_sheet(path: Path, contents: Contents, source: Source, columns: Sequence[str]) -> Sheet:
    """Return the channels that are as long as the first of `columns`, a row per sample."""
    channels = named_channels(path, contents, source)
    named = [name for name in columns if name != OWN_TIME]
    lead = channels[names_sheet(path, list(channels), source.plain()).select(named or ["*"])[0]]
    count = len(lead.read())
    cells = {
        name: pa.array(values, from_pandas=True)
        for name, channel in channels.items()
        if not channel.status or folded(name) in map(folded, named)
        if len(values := channel.read()) == count
    }
    if OWN_TIME in columns:
        cells[OWN_TIME] = pa.array(sample_times(path, lead, count, source.rate))
    units = {name: channel.unit for name, channel in channels.items()}
    return Sheet(path, pa.table(cells), 1 + np.arange(count), source.plain(), units=units)
