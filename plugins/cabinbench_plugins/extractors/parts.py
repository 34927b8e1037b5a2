"""Reading a signal that a preprocessor has split into parts, such as `hand_tonic`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cabinbench import InputError, Signals
from cabinbench_plugins.extractors.window_stats import WindowStats


class PartStats(NamedTuple):
    """For each window, of the values that are not missing."""

    n: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    slope: np.ndarray


def with_parts(batch: Signals, parts: Sequence[str], maker: str) -> list[str]:
    """The names of the channels that the preprocessor `maker` has split into these parts."""
    stems = [name.removesuffix(f"_{parts[0]}") for name in batch.channels]
    if found := [s for s in stems if all(f"{s}_{part}" in batch.channels for part in parts)]:
        return found
    raise InputError(
        f"no channel ends in _{parts[0]}: this extractor reads what the preprocessor {maker} gives"
    )


def part_stats(batch: Signals, channel: str) -> PartStats:
    stats = WindowStats(stats=("count", "mean", "std", "slope"), channels=(channel,))
    return PartStats(*stats.transform(batch).values.T)
