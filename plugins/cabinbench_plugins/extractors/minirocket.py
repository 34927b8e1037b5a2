"""Features from many small convolutions, after MiniRocket (Dempster et al. 2021)."""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from typing import Annotated, Self

import numpy as np
from numba import njit
from pydantic import Field, PositiveFloat

from cabinbench import Context, Extractor, InputError, Signals, Table
from cabinbench_plugins.extractors.channels import CHUNK, Patterns, even_windows, matching
from cabinbench_plugins.threads import in_threads

TAPS = 9
# A kernel is 2 at three of its taps and -1 at the others, so it sums to 0.
PEAKS = np.array(list(combinations(range(TAPS), 3)))
KERNELS = np.eye(TAPS)[PEAKS].sum(axis=1) * 3 - 1
MOST_MIXED = 9
EXAMPLES = 256  # training windows from which the thresholds are drawn


class MiniRocket(Extractor):
    """How often each of many small convolutions of a window exceeds a threshold.

    After MiniRocket (Dempster et al. 2021). Each of the `views` sums a few random channels, and
    passes 84 fixed kernels over that at one dilation. A threshold is the kernel's response at a
    random moment of the training data. Channels are centred in each window and scaled by their
    usual spread. Dilations count points, so `rate` first averages a fast signal down to about that.
    """

    views: Annotated[int, Field(ge=1, le=1000)] = 30
    rate: PositiveFloat | None = None
    channels: Patterns | None = None

    kinds = ("signal",)

    def fit(self, batch: Signals, y: object = None, context: Context = Context()) -> Self:
        random = np.random.default_rng(context.seed)
        present = np.flatnonzero(batch.present)
        examples, lengths = self._windows(
            batch.take(np.sort(random.permutation(present)[:EXAMPLES]))
        )
        spreads = np.sqrt((examples**2).sum(axis=2) / lengths.clip(1)[:, None])
        if not (live := np.flatnonzero((spreads > 0).any(axis=0))).size:
            raise InputError("minirocket: no channel varies in a training window")
        longest = max((np.median(lengths[lengths > 0]) - 1) / (TAPS - 1), 1)
        self.dilations_ = np.geomspace(1, longest, self.views).astype(np.int64)
        self.mixes_ = np.zeros((self.views, examples.shape[1]), np.float32)
        self.thresholds_ = np.empty((self.views, len(KERNELS)), np.float32)
        for mix, thresholds, dilation in zip(self.mixes_, self.thresholds_, self.dilations_):
            count = int(2 ** random.uniform(0, np.log2(min(len(live), MOST_MIXED) + 1)))
            mixed = random.choice(live, count, replace=False)
            mix[mixed] = [1 / np.median(spread[spread > 0]) for spread in spreads.T[mixed]]
            # Where no example has all of these channels, the absent ones count as 0.
            whole = np.isfinite(spreads[:, mixed]).sum(axis=1)
            rows = random.choice(np.flatnonzero(whole == whole.max()), len(KERNELS))
            taps = dilation * (np.arange(TAPS) - TAPS // 2) + random.integers(lengths[rows, None])
            seen = examples[rows[:, None, None], mixed, taps[..., None] % examples.shape[2]]
            inside = (taps >= 0) & (taps < lengths[rows, None])
            thresholds[:] = (np.nan_to_num(seen) @ mix[mixed] * inside * KERNELS).sum(axis=1)
        return self

    def transform(self, batch: Signals, context: Context = Context()) -> Table:
        def shares(rows: np.ndarray) -> np.ndarray:
            state = self.mixes_, self.dilations_, self.thresholds_
            return _shares_above(*self._windows(batch.take(rows)), *state)

        if len(matching(batch, self.channels)) != self.mixes_.shape[1]:
            raise InputError("minirocket was fitted on another number of channels")
        found = np.vstack(list(in_threads(context.threads, shares, self._chunks(batch))))
        kernels = ["".join(map(str, peaks)) for peaks in PEAKS]
        views = (f"view{view}_every{step}" for view, step in enumerate(self.dilations_))
        return Table(found, [f"{view}_taps{kernel}" for view in views for kernel in kernels])

    def check_state(self) -> None:
        """Refuse loaded arrays with which `_shares_above` would leave its own."""
        if hasattr(self, "mixes_") and not (
            self.thresholds_.shape == (len(self.mixes_), len(KERNELS))
            and self.dilations_.shape == (len(self.mixes_),)
            and ((self.dilations_ > 0) & (self.dilations_ < 1 << 24)).all()
        ):
            raise ValueError("its dilations and thresholds do not fit each other")

    def _chunks(self, batch: Signals) -> Iterator[np.ndarray]:
        points = (batch.duration * batch.rate).max(initial=1) * len(batch.channels)
        size = max(int(4 * CHUNK / points), 1)
        yield from np.split(np.arange(len(batch)), range(size, len(batch), size))

    def _windows(self, batch: Signals) -> tuple[np.ndarray, np.ndarray]:
        """Return centred rows × channels × points, NaN for a lost channel, and their lengths."""
        channels, lengths = matching(batch, self.channels), np.zeros(len(batch), np.int64)
        pieces = []
        for place, channel in enumerate(channels):
            for rows, rate, values in even_windows(batch, channel):
                run = min(max(round(rate / (self.rate or rate)), 1), values.shape[1])
                lengths[rows] = length = values.shape[1] // run
                every = (values[:, first : length * run : run] for first in range(run))
                values = reduce(np.add, every) / run
                # From the first point, so that a constant's deviations are exactly 0.
                values -= values[:, :1].copy()
                pieces.append((rows, place, values - values.mean(axis=1, keepdims=True)))
        windows = np.full((len(batch), len(channels), lengths.max(initial=1)), np.nan, np.float32)
        for rows, place, values in pieces:
            windows[rows, place, : values.shape[1]] = values
            windows[rows, place, values.shape[1] :] = 0
        return windows, lengths


@njit(cache=True, nogil=True)
def _shares_above(
    windows: np.ndarray,
    lengths: np.ndarray,
    mixes: np.ndarray,
    dilations: np.ndarray,
    thresholds: np.ndarray,
) -> np.ndarray:
    """For each row, view and kernel, the share of the responses above the threshold."""
    out = np.full((len(windows), *thresholds.shape), np.nan)
    for row, length in enumerate(lengths):
        for view, step in enumerate(dilations):
            padded = np.zeros(length + (TAPS - 1) * step, np.float32)
            middle = padded[TAPS // 2 * step :]
            for channel in np.flatnonzero(mixes[view]):
                _add(middle, windows[row, channel, :length], mixes[view, channel])
            if not length or np.isnan(middle[0]):
                continue
            # A response is 3 × (its three peaks, less a third of all taps).
            level = np.zeros(length, np.float32)
            for tap in range(TAPS):
                _add(level, padded[tap * step :][:length], np.float32(1 / 3))
            for kernel, (i, j, k) in enumerate(PEAKS):
                a, b, c = padded[i * step :], padded[j * step :], padded[k * step :]
                bar, count = np.float32(thresholds[view, kernel] / 3), np.int32(0)
                for at in range(length):
                    count = np.int32(count + (a[at] + b[at] + c[at] - level[at] > bar))
                out[row, view, kernel] = count / length
    return out.reshape(len(windows), thresholds.size)


@njit(inline="always")
def _add(total: np.ndarray, values: np.ndarray, weight: np.float32) -> None:
    for at in range(len(values)):
        total[at] += weight * values[at]
