"""Which of a file's columns or channels a modality takes, and the cleaning of their values."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cabinbench import InputError
from cabinbench_datasets.own.recordings.description import Modality
from cabinbench_datasets.own.recordings.study import Study, known_name
from cabinbench_datasets.own.sheet import Sheet, folded


def chosen_channels(study: Study, name: str, sheet: Sheet, others: Sequence[str]) -> dict[str, str]:
    """Return each channel's name and column. A wildcard never takes one of the `others`."""
    modality, labels = study.description.modalities[name], study.description.labels
    if isinstance(modality.channels, dict):
        channels = {channel: sheet.find(column) for channel, column in modality.channels.items()}
    else:
        patterns = modality.channels or ["*"]
        barred = set(map(folded, [*others, *modality.where])) - set(map(folded, patterns))
        dropped = sheet.select(modality.drop)
        columns = [
            c for c in sheet.select(patterns) if folded(c) not in barred and c not in dropped
        ]
        spellings = Counter(map(folded, sheet.columns))
        # Columns that differ only in case keep their own spelling, in every file.
        channels = {
            column
            if spellings[folded(column)] > 1
            else study.spelt(f"channel of {name}", column): column
            for column in columns
        }
    if not channels:
        raise InputError(f"{sheet.path}: no column is left to be a channel of {name}")
    label = folded(labels.column or "") if labels else ""
    if label in map(folded, others) and label in map(folded, channels.values()):
        raise InputError(f"{sheet.path}: '{label}' holds the label, so it cannot be a channel")
    return channels


def clean(values: Sequence[np.ndarray], channels: Sequence[str], modality: Modality) -> None:
    """Apply `valid` and `scale` in place to `values`, which holds an array for each channel."""
    for channel, valid in modality.valid.items():
        column = values[known_name("channel in 'valid'", channel, channels)]
        column[~valid.holds(column)] = np.nan
    for channel, factor in modality.scale.items():
        values[known_name("channel in 'scale'", channel, channels)][:] *= factor
