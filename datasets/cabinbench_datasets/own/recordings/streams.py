"""A modality's files as streams: signals, events, sound and frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cabinbench import EventLog, Frames, InputError, Signal, Sound, VideoFrame
from cabinbench_datasets.own.numbers import decimal_mark, numbers
from cabinbench_datasets.own.recordings.clocks import spans, timed, usual_rate
from cabinbench_datasets.own.recordings.description import Modality
from cabinbench_datasets.own.recordings.edf import EDF, channel_list, open_edf, start_time
from cabinbench_datasets.own.recordings.patterns import Found
from cabinbench_datasets.own.recordings.study import Key, Study, known_name
from cabinbench_datasets.own.sheet import Sheet, folded
from cabinbench_datasets.own.times import UNITS

AUDIO = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff")
VIDEO = (".mp4", ".m4v", ".avi", ".mov", ".mkv", ".webm", ".wmv", ".mpg")
IMAGE = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm")
ADVICE = (
    "list the column in 'drop' if it is no channel, the value in 'missing' if it means "
    "no value, or the row in 'skip_rows'"
)

Stream = Signal | EventLog | Sound | Frames


def read_streams(
    study: Study, name: str, file: Found, labelling: Sequence[str]
) -> Iterator[tuple[Key, Stream]]:
    """Each recording's stream in one file. The `labelling` columns are no channels by default."""
    modality, suffix = study.description.modalities[name], file.path.suffix.lower()
    if modality.start:
        yield from _events(study, name, file)
    elif suffix not in (*AUDIO, *VIDEO, *EDF):
        yield from _signals(study, name, file, labelling)
    else:
        key = study.key(file.fields)
        offset = study.offset(key, modality)
        if suffix in AUDIO:
            yield key, Sound(file.path, start=offset)
        elif suffix in VIDEO:
            yield key, _video(file.path, modality.rate, offset)
        else:
            yield key, _edf(study, name, file.path, offset)


def read_pictures(study: Study, key: Key, modality: Modality, files: Sequence[Found]) -> Frames:
    """A recording's image files, timed by the field `time`, or by `rate` and the field `frame`."""
    if "time" in files[0].fields:
        time = _field(files, "time") * UNITS[modality.time_unit or "s"]
    elif not modality.rate:
        raise InputError(f"{files[0].path}: set 'rate', or put {{time}} in the pattern")
    else:
        counted = "frame" in files[0].fields
        time = (_field(files, "frame") if counted else np.arange(len(files))) / modality.rate
    order = np.argsort(time, kind="stable")
    time, paths = time[order], [files[place].path for place in order]
    if (again := np.diff(time) == 0).any():
        raise InputError(f"{paths[again.argmax()]} and {paths[again.argmax() + 1]} have one time")
    rate = modality.rate or (usual_rate(time) if len(time) > 1 else 1.0)
    zero = time[0] if modality.from_first else 0
    return Frames(time - zero + study.offset(key, modality), paths, rate)


def _field(files: Sequence[Found], name: str) -> np.ndarray:
    for file in files:
        if not file.fields.get(name, "").replace(".", "", 1).isdecimal():
            raise InputError(f"{file.path}: {{{name}}} is not a number in this name")
    return np.array([float(file.fields[name]) for file in files])


def _video(path: Path, rate: float | None, offset: float) -> Frames:
    import cv2

    video = cv2.VideoCapture(str(path))
    count, rate = int(video.get(cv2.CAP_PROP_FRAME_COUNT)), rate or video.get(cv2.CAP_PROP_FPS)
    video.release()
    if count <= 0 or rate <= 0:
        raise InputError(f"{path} cannot be read as a video")
    frames = [VideoFrame(path, number) for number in range(count)]
    return Frames(offset + np.arange(count) / rate, frames, rate)


def _events(study: Study, name: str, file: Found) -> Iterator[tuple[Key, Stream]]:
    modality = study.description.modalities[name]
    sheet = study.sheet(file, modality, [])
    types = np.full(len(sheet), name, dtype=object)
    labels = study.description.labels
    if labels and labels.patterns == modality.patterns and labels.start:
        raise InputError(f"{file.path} holds the labels, so its rows cannot also be events")
    if modality.type:
        written = sheet.names(modality.type)
        sheet.refuse(written.isna().to_numpy(), modality.type, "leaves the event's type unknown")
        spelling = {text: study.spelt(f"type of {name}", text) for text in written.unique()}
        types = written.map(spelling).to_numpy()
    for key, rows, start, end in spans(study, file, modality, sheet):
        yield key, EventLog(start, end, types[rows].astype(str))


def _signals(
    study: Study, name: str, file: Found, labelling: Sequence[str]
) -> Iterator[tuple[Key, Stream]]:
    modality = study.description.modalities[name]
    listed = modality.channels or []
    sheet = study.sheet(
        file, modality, list(listed.values() if isinstance(listed, dict) else listed)
    )
    channels = _channels(study, name, sheet, [*modality.named, *labelling])
    decimal_mark(
        sheet, [*channels.values(), *sheet.select([modality.time] if modality.time else [])]
    )
    values = _cleaned(numbers(sheet, list(channels.values()), ADVICE), list(channels), modality)
    for key, rows, time in timed(study, file, modality, sheet):
        if len(time) < (1 if modality.rate else 2):
            study.dropped[f"logs of {name} that are too short to have a rate"] += 1
        else:
            yield key, Signal(time, values[rows], list(channels), modality.rate or usual_rate(time))


def _edf(study: Study, name: str, path: Path, offset: float) -> Signal:
    modality = study.description.modalities[name]
    if modality.time not in (None, "header"):
        raise InputError(f"{path}: an EDF file has no time column; 'time' can only be \"header\"")
    edf = open_edf(path, modality)
    sheet = channel_list(path, edf, modality)
    channels = _channels(study, name, sheet, [])
    signals = [edf.signals[sheet.columns.index(column)] for column in channels.values()]
    rates = {signal.sampling_frequency: signal.label for signal in signals}
    if len(rates) > 1:
        found = ", ".join(f"'{label}' at {rate:g} Hz" for rate, label in rates.items())
        raise InputError(f"{path} has {found}; make a modality of each rate, with 'channels'")
    values = np.column_stack([signal.data for signal in signals])
    values[np.isin(values, modality.missing_codes)] = np.nan
    start = offset + (start_time(path, edf) if modality.time else 0)
    values = _cleaned(values, list(channels), modality)
    return Signal.regular(values, list(channels), modality.rate or next(iter(rates)), start)


def _channels(study: Study, name: str, sheet: Sheet, others: Sequence[str]) -> dict[str, str]:
    """Each channel's name and column. A wildcard never takes one of the `others`."""
    modality, labels = study.description.modalities[name], study.description.labels
    if isinstance(modality.channels, dict):
        channels = {channel: sheet.find(column) for channel, column in modality.channels.items()}
    else:
        patterns = modality.channels or ["*"]
        barred = set(map(folded, others)) - set(map(folded, patterns))
        barred |= set(map(folded, sheet.select(modality.drop)))
        columns = [column for column in sheet.select(patterns) if folded(column) not in barred]
        channels = {study.spelt(f"channel of {name}", column): column for column in columns}
        if len(channels) < len(columns):
            raise InputError(f"{sheet.path}: two columns differ only in case; name the 'channels'")
    if not channels:
        raise InputError(f"{sheet.path}: no column is left to be a channel of {name}")
    label = folded(labels.column or "") if labels else ""
    if label in map(folded, others) and label in map(folded, channels.values()):
        raise InputError(f"{sheet.path}: '{label}' holds the label, so it cannot be a channel")
    return channels


def _cleaned(values: np.ndarray, channels: Sequence[str], modality: Modality) -> np.ndarray:
    for channel, valid in modality.valid.items():
        column = values[:, known_name("channel in 'valid'", channel, channels)]
        column[~valid.holds(column)] = np.nan
    for channel, factor in modality.scale.items():
        values[:, known_name("channel in 'scale'", channel, channels)] *= factor
    return values
