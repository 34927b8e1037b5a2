"""How each channel moves within a window, at several time scales."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain, combinations, permutations
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field, PositiveFloat

from cabinbench import Context, Extractor, InputError, Signals, Table
from cabinbench_plugins.extractors.channels import Patterns, matching
from cabinbench_plugins.extractors.gappy import cross_products, mean, mean_product, percentiles
from cabinbench_plugins.threads import in_threads

Part = Literal["level", "spread", "change", "shape", "rhythm", "coupling"]
PARTS = get_args(Part)
BANDS = (0, 0.1, 0.15, 0.3, 0.45, 0.6, 0.8, 1)  # their edges, as shares of the highest frequency
LAGS = (1, 2, 3, 4, 6, 8)
COUPLINGS = ("with", "d1_with", "d1_after")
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
        names = tuple(batch.channels[channel] for channel in channels)
        values = batch.values[:, channels].T.astype(float, order="C")
        values[np.isinf(values)] = np.nan
        values = values if self.squash is None else np.arcsinh(values / self.squash)

        def describe(rows: np.ndarray, length: int, run: int) -> Table:
            points = batch.lo[rows, None] + np.arange(length * run)
            return self._describe(values.take(points, axis=1), run, names)

        groups = list(self._groups(batch, len(names))) or [(np.arange(0), 0, 1)]
        described = in_threads(context.threads, describe, *zip(*groups))
        first = next(described)
        out = np.empty((len(batch), len(first.columns)))
        for (rows, *_), found in zip(groups, chain([first], described), strict=True):
            out[rows] = found.values
        out[np.isinf(out)] = np.nan
        return replace(first, values=out)

    @np.errstate(invalid="ignore", divide="ignore")
    def _describe(self, x: np.ndarray, run: int, names: tuple[str, ...]) -> Table:
        """Describe channels × rows × points, once each `run` of points is averaged."""
        channels, rows, points = x.shape
        if run > 1:
            x = mean(x.reshape(channels, rows * points // run, run)).reshape(
                channels, rows, points // run
            )
        windows = Windows(x)
        values, columns, blocks = list[np.ndarray](), list[str](), list[str]()
        for part in sorted(dict.fromkeys(self.parts), key="coupling".__eq__):
            if part == "coupling":
                labels, places = _pairs(names)
                values.append(windows.coupling()[places])
            else:
                statistics, found = zip(*getattr(windows, part)())
                labels = _labels(names, statistics)
                values += found
            columns += labels
            blocks += [part] * len(labels)
        return Table(np.concatenate(values).T, columns, blocks)

    def _groups(self, batch: Signals, channels: int) -> Iterator[tuple[np.ndarray, int, int]]:
        """Yield chunks of windows of one length: their rows, the length, and points per average."""
        runs = np.round(batch.rate / (self.rate or np.inf)).clip(1).astype(int)
        lengths = (batch.hi - batch.lo) // runs
        if (runs > 1).any() and (lengths < 2).all():
            raise InputError(f"dynamics: a rate of {self.rate:g} leaves a window under 2 points")
        for length, run in sorted(set(zip(lengths.tolist(), runs.tolist()))):
            rows = np.flatnonzero((lengths == length) & (runs == run))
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
        if self.length < SHORTEST:
            x = np.pad(x, [(0, 0), (0, 0), (0, SHORTEST - self.length)], constant_values=np.nan)
        shares = (0, 10, 25, 50, 75, 90, 100)
        self.x, self.q = x, dict(zip(shares, percentiles(x, shares)))
        # From the median, so that a constant's deviations are exactly 0.
        self.centred = x - self.q[50][..., None]
        self.centred -= mean(self.centred)[..., None]
        self.std = np.sqrt(mean_product(self.centred, self.centred, 0))
        self.floor = self.std / 1000

    @cached_property
    def z(self) -> np.ndarray:
        return self.centred / self.std[..., None]

    @cached_property
    def d(self) -> np.ndarray:
        return changes(self.x)

    @cached_property
    def dz(self) -> np.ndarray:
        """Changes between points, in units of their root mean square."""
        return self.d / np.sqrt(mean_product(self.d, self.d, 0))[..., None]

    def log(self, size: np.ndarray) -> np.ndarray:
        """Take logarithms, as drivers differ by factors. The floor scales with the window."""
        return np.log(size + self.floor)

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
        second = changes(self.d)
        for order, steps, shares in [(1, self.d, (25, 50, 75, 90, 100)), (2, second, (25, 50, 90))]:
            sizes = np.abs(steps)
            yield f"log_d{order}_mean", self.log(mean(sizes))
            for share, size in zip(shares, self.log(percentiles(sizes, shares))):
                yield f"log_d{order}_q{share}", size
        yield "log_d3_mean", self.log(mean(np.abs(changes(second))))
        for lag in (2, 4, 8):
            yield f"log_lag{lag}", self.log(mean(np.abs(changes(self.x, lag))))

    def shape(self) -> Statistics:
        for prefix, z in [("", self.z), ("d1_", self.dz)]:
            squares = z * z
            yield f"{prefix}skew", mean_product(squares, z, 0)
            yield f"{prefix}log_kurtosis", np.log(mean_product(squares, squares, 0))
        signs = np.sign(self.d)
        yield "still", 1 - mean_product(signs, signs, 0)
        yield "rising", mean(signs)
        yield "persistence", mean_product(signs, signs, 1)
        time = np.arange(self.x.shape[-1]) * 2 / max(self.length - 1, 1) - 1
        yield "trend", mean(self.z * time)
        yield "bend", mean(self.z * (time**2 - 1 / 3))

    def rhythm(self) -> Statistics:
        for prefix, z, lags in [("", self.z, LAGS), ("d1_", self.dz, LAGS[:3])]:
            yield from ((f"{prefix}auto{lag}", mean_product(z, z, lag)) for lag in lags)
        taper, edges = _spectral_layout(self.x.shape[-1])
        spectrum = np.fft.rfft(np.where(np.isnan(self.z), 0, self.z) * taper)
        below = (spectrum.real**2 + spectrum.imag**2).cumsum(axis=-1)[..., edges]
        shares = changes(below) / changes(below, len(BANDS) - 1)
        for number, share in enumerate(np.log(shares + 1e-4).transpose(2, 0, 1), start=1):
            yield f"log_band{number}", share

    def coupling(self) -> np.ndarray:
        """Give each of `COUPLINGS`, by first channel, second channel and row."""
        given = [(self.z, 0), (self.dz, 0), (self.dz, 1)]
        return np.array([cross_products(values, lag) for values, lag in given])


def changes(x: np.ndarray, lag: int = 1) -> np.ndarray:
    return x[..., lag:] - x[..., :-lag]


# A live stream asks for these with every window.
@lru_cache
def _labels(names: tuple[str, ...], statistics: tuple[str, ...]) -> list[str]:
    return [f"{name}_{statistic}" for statistic in statistics for name in names]


@lru_cache
def _pairs(names: tuple[str, ...]) -> tuple[list[str], tuple[np.ndarray, ...]]:
    """Name the couplings that are kept, and say where they lie in `Windows.coupling`."""
    channels = range(len(names))
    pairs = [(kind, *pair) for pair in combinations(channels, 2) for kind in (0, 1)]
    pairs += [(2, *pair) for pair in permutations(channels, 2)]
    labels = [f"{names[i]}_{COUPLINGS[kind]}_{names[j]}" for kind, i, j in pairs]
    return labels, tuple(np.array(pairs, dtype=int).reshape(-1, 3).T)


@lru_cache
def _spectral_layout(points: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a taper of so many points, and the last frequency up to each edge of `BANDS`."""
    after = np.searchsorted(np.fft.rfftfreq(points) * 2, np.add(BANDS, 1e-9), "right")
    return np.hanning(points + 2)[1:-1], after - 1
