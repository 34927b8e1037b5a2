"""A device file's channels as signals, in one unit each, and a signal for each rate."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cabinbench import Channel, InputError, Signal
from cabinbench_datasets.own.recordings.channels import chosen_channels, clean
from cabinbench_datasets.own.recordings.clocks import usual_rate
from cabinbench_datasets.own.recordings.conditions import holding
from cabinbench_datasets.own.recordings.contents import (
    OWN_TIME,
    channel_sheet,
    named_channels,
    names_sheet,
    sample_times,
)
from cabinbench_datasets.own.recordings.patterns import Found
from cabinbench_datasets.own.recordings.study import Study


def device_signals(
    study: Study, name: str, file: Found, others: Sequence[str]
) -> dict[str, Signal]:
    """Return the modality's signal under its name, or one per rate under names such as eeg_256hz.

    Nothing is resampled, and the values are written once, into the array that is returned.
    """
    modality, path = study.description.modalities[name], file.path
    channels = _channels(study, name, file, others)
    shift, signals = study.shift(file, modality), {}
    columns: dict[str, np.ndarray] = {}
    for part, members in _parts(study, name, path, channels).items():
        lead = next(iter(members.values()))
        values = _matrix(study, name, path, members)
        time = sample_times(path, lead, len(values), modality.rate) + shift
        if len(time) < (1 if modality.rate or lead.rate else 2):
            study.dropped[f"logs of {name} that are too short to have a rate"] += 1
        else:
            rate = modality.rate or lead.rate or usual_rate(time)
            signals[part] = Signal(time, values, list(members), rate)
        columns |= dict(zip(members, values.T))
    clean(list(columns.values()), list(columns), modality)
    if modality.where and signals:
        sheet = channel_sheet(
            path, study.contents(file, modality), modality, [*modality.where, OWN_TIME]
        )
        failing, stamps = ~holding(sheet, modality.where), sheet.cells[OWN_TIME].to_numpy() + shift
        for signal in signals.values():
            latest = np.searchsorted(stamps, signal.time + 1e-7, side="right") - 1
            signal.values[failing[latest.clip(0)]] = np.nan
    return signals


def _channels(study: Study, name: str, file: Found, others: Sequence[str]) -> dict[str, Channel]:
    """Return the channels that a modality takes from a file, by their names in the study."""
    modality = study.description.modalities[name]
    known = named_channels(file.path, study.contents(file, modality), modality)
    status = [column for column, channel in known.items() if channel.status]
    sheet = names_sheet(file.path, list(known), modality.plain())
    chosen = chosen_channels(study, name, sheet, [*others, *status])
    if not modality.channels:
        study.dropped["status channels, which only 'channels' can add"] += len(status)
    study.declare_units(name, list(chosen))
    return {channel: known[column] for channel, column in chosen.items()}


def _parts(
    study: Study, name: str, path: Path, channels: Mapping[str, Channel]
) -> dict[str, dict[str, Channel]]:
    """Group the channels by rate. A channel stays in the group that its first file put it in."""
    several = len({channel.rate for channel in channels.values()}) > 1
    parts: dict[str, dict[str, Channel]] = defaultdict(dict)
    for label, channel in channels.items():
        rate = f"{channel.rate:g}hz".replace(".", "_") if channel.rate else "irregular"
        part = f"{name}_{rate}" if several else name
        if part != name and part in study.description.modalities:
            raise InputError(
                f"{path}: its channels at {rate} need the name '{part}', which is taken"
            )
        parts[study.parts[name].setdefault(label, part)][label] = channel
    for members in parts.values():
        (first, lead), *rest = members.items()
        for label, channel in rest:
            same = channel.time is lead.time or np.array_equal(channel.time, lead.time)  # type: ignore[arg-type]
            if not (same and (channel.rate, channel.start) == (lead.rate, lead.start)):
                raise _apart(path, first, label)
    return parts


def _matrix(study: Study, name: str, path: Path, channels: Mapping[str, Channel]) -> np.ndarray:
    codes, matrix = study.description.modalities[name].missing_codes, None
    for place, (label, channel) in enumerate(channels.items()):
        values = channel.read()
        if matrix is None:
            matrix = np.empty((len(values), len(channels)))
        if len(values) != len(matrix):
            raise _apart(path, next(iter(channels)), label)
        factor = study.conversion(path, name, label, channel.unit)
        if (absent := np.isinf(values) | np.isin(values, codes)).any():
            values = np.where(absent, np.nan, values)
        np.multiply(values, factor, out=matrix[:, place])
    return np.empty((0, 0)) if matrix is None else matrix


def _apart(path: Path, one: str, other: str) -> InputError:
    return InputError(
        f"{path}: '{one}' and '{other}' were not sampled together; make a modality of each, "
        "with 'channels' or 'stream'"
    )
