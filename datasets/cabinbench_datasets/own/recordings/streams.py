"""A modality's files as streams: signals, events, sound and frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cabinbench import EventLog, Frames, InputError, Signal, Sound
from cabinbench_datasets.own.numbers import decimal_mark, numbers
from cabinbench_datasets.own.recordings.channels import chosen_channels, clean
from cabinbench_datasets.own.recordings.clocks import spans, timed, usual_rate
from cabinbench_datasets.own.recordings.conditions import holding
from cabinbench_datasets.own.recordings.description import Labels, Modality
from cabinbench_datasets.own.recordings.devices import device_signals
from cabinbench_datasets.own.recordings.patterns import Found
from cabinbench_datasets.own.recordings.study import Key, Study
from cabinbench_datasets.own.sheet import Sheet
from cabinbench_datasets.own.times import UNITS

ADVICE = (
    "list the column in 'drop' if it is no channel, the value in 'missing' if it means "
    "no value, or the row in 'skip_rows'"
)

Stream = Signal | EventLog | Sound | Frames


def read_streams(study: Study, name: str, file: Found) -> Iterator[tuple[Key, str, Stream]]:
    """Yield a modality's streams in one file, each with its recording and its name."""
    modality, labelling = study.description.modalities[name], study.description.label_columns
    kind, key = study.reader(file, modality).kind, study.key(file.fields)
    if modality.start:
        yield from ((key, name, log) for key, log in _events(study, name, file))
    elif kind == "table" or (kind == "signal" and modality.named_channels):
        yield from ((key, name, signal) for key, signal in _signals(study, name, file, labelling))
    elif kind == "signal":
        for part, signal in device_signals(study, name, file, labelling).items():
            yield key, part, signal
    else:
        yield key, name, _media(study, modality, file)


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


def _media(study: Study, modality: Modality, file: Found) -> Stream:
    contents = study.contents(file, modality)
    offset = study.offset(study.key(file.fields), modality)
    if (frames := contents.frames) and modality.track != "sound":
        if modality.rate:
            time = np.arange(len(frames.time)) / modality.rate
            frames = replace(frames, time=time, rate=modality.rate)
        return replace(frames, time=frames.time + offset)
    if not contents.sound or modality.track == "frames":
        raise InputError(f"{file.path} has no {modality.track or 'sound'}")
    return replace(contents.sound, start=contents.sound.start + offset)


def _events(study: Study, name: str, file: Found) -> Iterator[tuple[Key, Stream]]:
    modality = study.on_own_clock(file, study.description.modalities[name])
    sheet = study.sheet(file, modality, [])
    kept = holding(sheet, modality.where)
    types = np.full(len(sheet), name, dtype=object)
    labels = study.description.labels
    shared = labels and labels.start and labels.patterns == modality.patterns
    if labels and shared and (not modality.where or (kept & _labelling_rows(sheet, labels)).any()):
        raise InputError(
            f"{file.path} holds the labels, so its rows cannot also be events, unless 'where' "
            "tells the two apart"
        )
    if modality.type:
        written = sheet.names(modality.type)
        sheet.refuse(
            written.isna().to_numpy() & kept, modality.type, "leaves the event's type unknown"
        )
        spelling = {
            text: study.spelt(f"type of {name}", text) for text in written.dropna().unique()
        }
        types = written.map(spelling).to_numpy()
    for key, rows, start, end in spans(study, file, modality, sheet):
        own = kept[rows]
        yield key, EventLog(start[own], end[own], types[rows[own]].astype(str))


def _labelling_rows(sheet: Sheet, labels: Labels) -> np.ndarray:
    ruled = [holding(sheet, rule.where) for rule in labels.rules]
    return holding(sheet, labels.where) & (np.any(ruled, axis=0) if ruled else True)


def _signals(
    study: Study, name: str, file: Found, labelling: Sequence[str]
) -> Iterator[tuple[Key, Stream]]:
    modality = study.description.modalities[name]
    listed = modality.channels or []
    wanted = [*(listed.values() if isinstance(listed, dict) else listed), *modality.where]
    sheet = study.sheet(file, modality, wanted)
    channels = chosen_channels(study, name, sheet, [*modality.named, *labelling])
    study.declare_units(name, list(channels))
    decimal_mark(
        sheet, [*channels.values(), *sheet.select([modality.time] if modality.time else [])]
    )
    values = numbers(sheet, list(channels.values()), ADVICE)
    empty = np.isnan(values).all(axis=1)
    for (channel, column), own in zip(channels.items(), values.T):
        own *= study.conversion(file.path, name, channel, sheet.unit(column))
    clean(list(values.T), list(channels), modality)
    values[~holding(sheet, modality.where)] = np.nan
    for key, rows, time in timed(study, file, modality, sheet, empty):
        if len(time) < (1 if modality.rate else 2):
            study.dropped[f"logs of {name} that are too short to have a rate"] += 1
        else:
            yield key, Signal(time, values[rows], list(channels), modality.rate or usual_rate(time))
