"""Finding the cells that hold a logger's code for "no value" in place of a measurement."""

from typing import NamedTuple

import numpy as np

from cabinbench.data.batch import Batch
from cabinbench.data.signals import Signals
from cabinbench.data.table import Table

# Runs of nines, and the limits of integer types.
NINES = [float("9" * digits + tail) for digits in range(2, 11) for tail in ("", ".9", ".99")]
CODES = [*NINES, *(2.0**bits - cut for bits in (15, 16, 31, 32) for cut in (0, 1, 2)), 255]
HUGE = 1e30
# How many times as far from the median as all the rest a cell must lie: if it holds one of the
# codes, and if it holds any other value. Even a Cauchy column has the latter once in a thousand.
FAR_FOR_CODE, FAR = 3, 1000
MAX_SHARE = 0.02  # of a column's cells that may lie that far without being a code
MIN_CELLS = 10


class Outlier(NamedTuple):
    """A column's `cells` that lie far outside the rest, which run from `low` to `high`.

    The farthest of them holds `value`, and belongs to the sample with the number `sample`.
    """

    sample: int
    column: str
    value: float
    cells: int
    low: float
    high: float


def outliers(batch: Batch) -> list[Outlier]:
    """One for each column or channel that has such cells."""
    if isinstance(batch, Table):
        found = map(_outlier, batch.values.T, batch.columns)
        return [each for each in found if each]
    if not isinstance(batch, Signals) or not batch.values.size:
        return []
    # Spikes are a signal's nature and sorting it is slow, so only codes are looked for.
    ends = np.array([np.fmin.reduce(batch.values), np.fmax.reduce(batch.values)])
    in_windows = []
    for channel in np.flatnonzero(_coded(ends).any(axis=0)).tolist():
        if at := _outlier(batch.values[:, channel], batch.channels[channel]):
            windows = np.flatnonzero((batch.lo <= at.sample) & (at.sample < batch.hi))
            in_windows += [at._replace(sample=int(window)) for window in windows[:1]]
    return in_windows


def _coded(values: np.ndarray) -> np.ndarray:
    return (abs(values) >= HUGE) | np.isin(abs(values), CODES)


def _outlier(cells: np.ndarray, column: str) -> Outlier | None:
    values = np.sort(cells)
    values = values[: np.searchsorted(values, np.nan)]
    has_code = len(values) > 0 and _coded(values[[0, -1]]).any()
    # A code may fill most of a column, so the median is that of the other cells.
    rest = values[~_coded(values)] if has_code else values
    if len(rest) < MIN_CELLS:
        return None
    centre, most = rest[len(rest) // 2], max(int(MAX_SHARE * len(rest)), 1)
    reach = np.sort(abs(np.r_[rest[: most + 1], rest[-most - 1 :]] - centre))[-most - 1 :]
    # Rounding errors around a constant are no spread.
    jumps = (reach[1:] > FAR * reach[:-1]) & (reach[:-1] > 1e-9 * max(abs(centre), 1e-3))
    if not (has_code or jumps.any()):
        return None
    limit, distance = reach[jumps.argmax() if jumps.any() else -1], abs(cells - centre)
    # Beside one other value, a code is a flag's "on".
    far = (distance > FAR_FOR_CODE * limit) & ((limit > 0) | (abs(cells) >= HUGE))
    if not far.any():
        return None
    row, others = int(np.nanargmax(distance)), cells[~far]
    span = float(np.nanmin(others)), float(np.nanmax(others))
    return Outlier(row, column, float(cells[row]), int(far.sum()), *span)
