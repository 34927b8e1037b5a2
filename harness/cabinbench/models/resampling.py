"""Bringing a signal to the rate that a model was trained on."""

import math
from collections.abc import Collection

import numpy as np

from cabinbench.data.batch import TICK
from cabinbench.data.signals import Signal

# Each side of the filter, in periods of the slower of the two rates.
LOBES = 8
CHUNK = 1 << 20  # numbers handled at a time


def reach(rate: float, new_rate: float) -> float:
    """Return how many seconds of input, before and after a new point, decide its value."""
    return LOBES / min(rate, new_rate)


def resample(signal: Signal, rate: float, stepped: Collection[str] = ()) -> Signal:
    """Return the signal at `rate`, low-passed at half of the slower rate by a windowed sinc.

    New points lie on multiples of `1 / rate`, so any part of a signal gives the same points as
    the whole. Gaps stay gaps, and a point whose nearest neighbour is missing is missing. The
    `stepped` channels, such as a gear, take that neighbour's value.
    """
    ticks = [
        np.arange(math.ceil((start - TICK) * rate), math.ceil((end - TICK) * rate))
        for start, end in signal.covered().tolist()
    ]
    time = np.concatenate([np.empty(0), *ticks]) / rate
    values = np.empty((len(time), len(signal.channels)))
    smooth = np.array([name not in stepped for name in signal.channels])
    width = reach(signal.rate, rate)
    size = max(1, CHUNK // math.ceil(2 * width * signal.rate * len(signal.channels) + 1))
    for at in range(0, len(time), size):
        values[at : at + size] = _filtered(signal, time[at : at + size], width, smooth)
    return Signal(time, values, signal.channels, rate)


def _filtered(signal: Signal, time: np.ndarray, width: float, smooth: np.ndarray) -> np.ndarray:
    lo, hi = np.searchsorted(signal.time, [time - width, time + width])
    points = lo[:, None] + np.arange(max((hi - lo).max(), 1))
    inside = points < hi[:, None]
    points = points.clip(max=len(signal.time) - 1)
    offsets = np.where(inside, (signal.time[points] - time[:, None]) / width, 1.0)
    weights = np.sinc(LOBES * offsets) * (1 + np.cos(np.pi * offsets))
    nearest = signal.values[points[np.arange(len(time)), np.abs(offsets).argmin(axis=1)]]
    # Filtering the differences from the nearest point keeps a constant exactly constant.
    with np.errstate(invalid="ignore"):
        differences = signal.values[points] - nearest[:, None]
    known = np.isfinite(differences)
    totals = np.einsum("pt,ptc->pc", weights, known)
    sums = np.einsum("pt,ptc->pc", weights, np.where(known, differences, 0))
    # Among many missing points, the weights that are left can cancel.
    steady = smooth & (totals > np.einsum("pt,ptc->pc", np.abs(weights), known) / 4)
    return nearest + np.divide(sums, totals, out=np.zeros_like(sums), where=steady)
