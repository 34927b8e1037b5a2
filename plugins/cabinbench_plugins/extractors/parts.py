"""Reading a signal that a preprocessor has split into parts, such as `hand_tonic`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from cabinbench import InputError, Signals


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
    values = np.ascontiguousarray(batch.values[:, list(batch.channels).index(channel)], dtype=float)
    return PartStats(*_moments(np.asarray(batch.time, dtype=float), values, batch.lo, batch.hi))


@njit(cache=True, nogil=True)
def _moments(time: np.ndarray, values: np.ndarray, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
    """One pass over each window, and no sorting: several times quicker than `window_stats`."""
    out = np.full((4, len(lo)), np.nan)
    for row in range(len(lo)):
        clock, own = time[lo[row] : hi[row]], values[lo[row] : hi[row]]
        n, first, sx, st, sxx, stt, sxt = 0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(len(own)):
            if abs(own[i]) < np.inf:
                first = first if n else own[i]
                x, t = own[i] - first, clock[i] - clock[0]
                n, sx, st, sxx, stt, sxt = (
                    n + 1,
                    sx + x,
                    st + t,
                    sxx + x * x,
                    stt + t * t,
                    sxt + x * t,
                )
        out[0, row] = n
        if n:
            out[1, row] = first + sx / n
        if n * stt > st * st and n > 1:
            out[2, row] = np.sqrt(max(sxx - sx * sx / n, 0) / (n - 1))
            out[3, row] = (n * sxt - sx * st) / (n * stt - st * st)
    return out
