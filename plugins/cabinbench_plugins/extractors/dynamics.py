"""How each channel moves within a window, at several time scales."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, combinations, pairwise, permutations
from typing import Annotated, Literal, get_args

import numpy as np
from numba import guvectorize
from pydantic import Field, PositiveFloat

from cabinbench import Context, Extractor, InputError, Signals, Table
from cabinbench_plugins.extractors.channels import Patterns, matching
from cabinbench_plugins.threads import in_threads

Part = Literal["level", "spread", "change", "shape", "rhythm", "coupling"]
PARTS = get_args(Part)
BANDS = (0, 0.1, 0.15, 0.3, 0.45, 0.6, 0.8, 1)  # their edges, as shares of the highest frequency
LAGS = (1, 2, 3, 4, 6, 8)
SHORTEST = max(LAGS) + 1
CHUNK = 1 << 16  # points at a time, which stay in the processor's cache
MOST_COUPLED = 32

Statistics = Iterator[tuple[str, np.ndarray]]


class Dynamics(Extractor):
    """Level, spread, change, shape and rhythm of each channel, and the coupling of each pair.

    Each of these `parts` is a block. Lags count points, so `rate` first averages a fast signal
    down to about that many a second. `squash` replaces x by arcsinh(x / squash), for heavy tails.
    Values that are not finite are skipped.
    """

    parts: Annotated[tuple[Part, ...], Field(min_length=1)] = PARTS
    rate: PositiveFloat | None = None
    squash: PositiveFloat | None = None
    channels: Patterns | None = None

    kinds = ("signal",)

    def transform(self, batch: Signals, context: Context = Context()) -> Table:
        channels = matching(batch, self.channels)
        self._check(len(channels))
        names = [batch.channels[channel] for channel in channels]
        values = batch.values[:, channels].T.astype(float, order="C")
        values[np.isinf(values)] = np.nan
        values = values if self.squash is None else np.arcsinh(values / self.squash)

        def describe(rows: np.ndarray, length: int, run: int) -> list[tuple[str, str, np.ndarray]]:
            points = batch.lo[rows, None, None] + np.arange(length * run).reshape(length, run)
            return self._describe(values.take(points, axis=1), names)

        groups = list(self._groups(batch, len(names))) or [(np.arange(0), 0, 1)]
        described = in_threads(context.threads, describe, *zip(*groups))
        layout = next(described)
        out = np.empty((len(layout), len(batch)))
        for (rows, *_), found in zip(groups, chain([layout], described), strict=True):
            out[:, rows] = [column for _, _, column in found]
        out[np.isinf(out)] = np.nan
        return Table(out.T, [name for _, name, _ in layout], [part for part, _, _ in layout])

    @np.errstate(invalid="ignore", divide="ignore")
    def _describe(self, runs: np.ndarray, names: list[str]) -> list[tuple[str, str, np.ndarray]]:
        """Each column's block, name and values, from channels × rows × points × run."""
        windows = Windows(mean(runs) if runs.shape[-1] > 1 else runs[..., 0])
        found: list[tuple[str, str, np.ndarray]] = [
            (part, f"{name}_{statistic}", column)
            for part in dict.fromkeys(self.parts)
            if part != "coupling"
            for statistic, columns in getattr(windows, part)()
            for name, column in zip(names, columns)
        ]
        if "coupling" in self.parts:
            found += [("coupling", *named) for named in windows.coupling(names)]
        return found

    def _groups(self, batch: Signals, channels: int) -> Iterator[tuple[np.ndarray, int, int]]:
        """Yield chunks of windows of one length: their rows, the length, and points per average."""
        runs = np.round(batch.rate / (self.rate or np.inf)).clip(1).astype(int)
        shapes = np.column_stack([(batch.hi - batch.lo) // runs, runs])
        if (runs > 1).any() and (shapes[:, 0] < 2).all():
            raise InputError(f"dynamics: a rate of {self.rate:g} leaves a window under 2 points")
        for length, run in np.unique(shapes, axis=0):
            rows = np.flatnonzero((shapes == (length, run)).all(axis=1))
            size = max(1, CHUNK // max(length * run * channels, 1))
            yield from ((rows[at : at + size], length, run) for at in range(0, len(rows), size))

    def _check(self, channels: int) -> None:
        if set(self.parts) == {"coupling"} and channels == 1:
            raise InputError("dynamics: coupling needs two channels")
        if "coupling" in self.parts and channels > MOST_COUPLED:
            raise InputError(
                f"dynamics couples up to {MOST_COUPLED} channels, not {channels}: "
                "name some `channels`, or `parts` without coupling"
            )


class Windows:
    """Channels × rows × points, with NaN for gaps. Each part gives its statistics by name."""

    def __init__(self, x: np.ndarray) -> None:
        self.length = x.shape[-1]
        self.gaps = np.isnan(x)
        lacking = max(SHORTEST - self.length, 0)
        self.x = np.pad(x, [(0, 0), (0, 0), (0, lacking)], constant_values=np.nan)
        shares = (0, 10, 25, 50, 75, 90, 100)
        self.q = dict(zip(shares, percentiles(self.x, shares)))
        # From the median, so that a constant's deviations are exactly 0.
        offsets = self.x - self.q[50][..., None]
        centred = offsets - mean(offsets)[..., None]
        self.std = np.sqrt(mean(centred, centred))
        self.z = centred / self.std[..., None]
        self.d = np.diff(self.x)

    @cached_property
    def dz(self) -> np.ndarray:
        """Changes between points, in units of their root mean square."""
        return self.d / np.sqrt(mean(self.d, self.d))[..., None]

    def log(self, size: np.ndarray) -> np.ndarray:
        """Take logarithms, as drivers differ by factors. The floor scales with the window."""
        return np.log(size + self.std / 1000)

    def level(self) -> Statistics:
        yield "mean", mean(self.x)
        yield from ((f"q{share}", self.q[share]) for share in (0, 10, 50, 90, 100))
        yield "missing", self.gaps.sum(axis=-1) / self.length
        yield "dropouts", np.diff(self.gaps).sum(axis=-1) / (self.length - 1)

    def spread(self) -> Statistics:
        yield "log_std", self.log(self.std)
        for low, high in [(25, 75), (0, 50), (10, 50), (50, 90), (50, 100)]:
            yield f"log_q{low}_q{high}", self.log(self.q[high] - self.q[low])

    def change(self) -> Statistics:
        second = np.diff(self.d)
        for order, changes, shares in [
            (1, self.d, (25, 50, 75, 90, 100)),
            (2, second, (25, 50, 90)),
        ]:
            sizes = np.abs(changes)
            yield f"log_d{order}_mean", self.log(mean(sizes))
            for share, size in zip(shares, percentiles(sizes, shares)):
                yield f"log_d{order}_q{share}", self.log(size)
        yield "log_d3_mean", self.log(mean(np.abs(np.diff(second))))
        for lag in (2, 4, 8):
            yield f"log_lag{lag}", self.log(mean(np.abs(self.x[..., lag:] - self.x[..., :-lag])))

    def shape(self) -> Statistics:
        for prefix, z in [("", self.z), ("d1_", self.dz)]:
            squares = z * z
            yield f"{prefix}skew", mean(squares, z)
            yield f"{prefix}log_kurtosis", np.log(mean(squares, squares))
        signs = np.sign(self.d)
        yield "still", 1 - mean(signs, signs)
        yield "rising", mean(signs)
        yield "persistence", mean(signs[..., 1:], signs[..., :-1])
        time = np.arange(self.x.shape[-1]) * 2 / max(self.length - 1, 1) - 1
        yield "trend", mean(self.z * time)
        yield "bend", mean(self.z * (time**2 - 1 / 3))

    def rhythm(self) -> Statistics:
        for prefix, z, lags in [("", self.z, LAGS), ("d1_", self.dz, LAGS[:3])]:
            yield from ((f"{prefix}auto{n}", mean(z[..., n:], z[..., :-n])) for n in lags)
        points = self.x.shape[-1]
        tapered = np.where(np.isnan(self.z), 0, self.z) * np.hanning(points + 2)[1:-1]
        power = np.abs(np.fft.rfft(tapered)[..., 1:]) ** 2
        total, frequencies = power.sum(axis=-1), np.fft.rfftfreq(points)[1:] * 2
        for number, (low, high) in enumerate(pairwise(BANDS), start=1):
            band = (frequencies > low + 1e-9) & (frequencies <= high + 1e-9)
            yield f"log_band{number}", np.log(power[..., band].sum(axis=-1) / total + 1e-4)

    def coupling(self, names: list[str]) -> Statistics:
        z, dz = self.z, self.dz
        for (i, first), (j, second) in combinations(enumerate(names), 2):
            yield f"{first}_with_{second}", mean(z[i], z[j])
            yield f"{first}_d1_with_{second}", mean(dz[i], dz[j])
        for (i, first), (j, second) in permutations(enumerate(names), 2):
            yield f"{first}_d1_after_{second}", mean(dz[i, :, 1:], dz[j, :, :-1])


def mean(values: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
    """Average the values, or their products with `factors`, along the last axis, skipping NaN."""
    return _mean(values if factors is None else values * factors)


@guvectorize(["(f8[:], f8[:])"], "(n)->()", cache=True)
def _mean(values: np.ndarray, out: np.ndarray) -> None:
    total, count = 0.0, 0
    for value in values:
        total += value if value == value else 0.0
        count += value == value
    out[0] = total / count if count else np.nan


def percentiles(values: np.ndarray, shares: tuple[int, ...]) -> np.ndarray:
    """As `np.nanpercentile` along the last axis, which would loop over the rows in Python."""
    ordered, last = np.sort(values), (values == values).sum(axis=-1, keepdims=True).clip(1) - 1
    places = last * np.array(shares) / 100
    below, above = (
        np.take_along_axis(ordered, f(places).astype(int), -1) for f in (np.floor, np.ceil)
    )
    return np.moveaxis(below + (above - below) * (places % 1), -1, 0)
