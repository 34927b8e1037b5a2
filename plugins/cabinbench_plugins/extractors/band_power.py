"""The power of EEG in its bands."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from numba import njit
from pydantic import Field
from scipy.fft import rfft

from cabinbench import Context, Extractor, Signals, Table
from cabinbench_plugins.extractors.channels import Patterns, matching

# In Hz, from the first up to the second.
BANDS = {"delta": (1, 4), "theta": (4, 8), "alpha": (8, 13), "beta": (13, 30), "gamma": (30, 40)}
CHUNK = 1 << 15  # points at a time, which stay in the processor's cache


class BandPower(Extractor):
    """The power of each EEG band in each channel, its share of all five, and the usual ratios.

    Welch's method as in MNE: Hamming windows of `segment` seconds that overlap by half. A segment
    with a missing point or a pause is left out. Powers and ratios are natural logarithms. A band
    that lies above half the sampling rate is missing.
    """

    segment: Annotated[float, Field(ge=0.5)] = 1.0
    channels: Patterns | None = None

    kinds = ("signal",)

    @np.errstate(divide="ignore", invalid="ignore")
    def transform(self, batch: Signals, context: Context = Context()) -> Table:
        channels = matching(batch, self.channels)
        power = np.full((len(BANDS), len(batch), len(channels)), np.nan)
        for rate in np.unique(batch.rate):
            rows, length = np.flatnonzero(batch.rate == rate), round(self.segment * rate)
            held = np.array([high <= rate / 2 for _, high in BANDS.values()])
            if not held.all():
                lacking = ", ".join(np.array(list(BANDS))[~held])
                context.report.note(
                    f"band_power: {len(rows):,} windows at {rate:.4g} Hz lack {lacking}"
                )
            if held.any():
                power[np.ix_(held, rows)] = _welch(batch, rows, channels, rate, length)[held]
        if (short := (batch.duration < self.segment - 1e-6).sum()) > 0:
            context.report.note(f"band_power: {short:,} windows are shorter than a segment")
        found = dict(_columns(power))
        values = np.stack(list(found.values()), axis=2).reshape(
            len(batch), len(channels) * len(found)
        )
        columns = [f"{batch.channels[channel]}_{name}" for channel in channels for name in found]
        return Table(np.where(np.isfinite(values), values, np.nan), columns)


def _columns(power: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    _, theta, alpha, beta, _ = power
    yield from zip((f"log_{band}" for band in BANDS), np.log(power))
    yield from zip((f"{band}_share" for band in BANDS), power / np.nansum(power, axis=0))
    yield "log_theta_over_alpha", np.log(theta / alpha)
    yield "log_theta_over_beta", np.log(theta / beta)
    yield "log_alpha_over_beta", np.log(alpha / beta)
    yield "log_theta_alpha_over_beta", np.log((theta + alpha) / beta)
    yield "log_theta_alpha_over_alpha_beta", np.log((theta + alpha) / (alpha + beta))


def _welch(
    batch: Signals, rows: np.ndarray, channels: list[int], rate: float, length: int
) -> np.ndarray:
    """Bands × rows × channels."""
    stride = length - length // 2
    counts = np.maximum((batch.hi[rows] - batch.lo[rows] - length) // stride + 1, 0)
    owners = np.repeat(np.arange(len(rows)), counts)
    starts = batch.lo[rows][owners] + stride * (
        np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    )
    unbroken = batch.time[starts + length - 1] - batch.time[starts] < 1.05 * length / rate
    # Overlapping windows share segments.
    starts, which = np.unique(starts[unbroken], return_inverse=True)

    taper = np.hamming(length + 1)[:-1]
    # Rounded, since a rate that was measured from the stamps would move a bin across an edge.
    bins = np.searchsorted((np.arange(length) * rate / length).round(1), list(BANDS.values()))
    power = np.empty((len(starts), len(channels), len(BANDS)))
    values, size = np.asarray(batch.values, dtype=float), max(CHUNK // (length * len(channels)), 1)
    for at in range(0, len(starts), size):
        segments = _tapered(values, starts[at : at + size], np.array(channels), taper)
        _sum_bands(rfft(segments), bins, power[at : at + size])
    return _averaged(power, which, owners[unbroken], len(rows)) * 2 / (length * (taper**2).sum())


@njit(cache=True, nogil=True)
def _tapered(
    values: np.ndarray, starts: np.ndarray, channels: np.ndarray, taper: np.ndarray
) -> np.ndarray:
    """Segments × channels × points, less their means. A flat segment comes out as exactly 0."""
    out = np.empty((len(starts), len(channels), len(taper)))
    for s, start in enumerate(starts):
        for c, channel in enumerate(channels):
            own, total = out[s, c], 0.0
            for i in range(len(taper)):
                own[i] = values[start + i, channel] - values[start, channel]
                total += own[i]
            mean = total / len(taper)
            for i in range(len(taper)):
                own[i] = (own[i] - mean) * taper[i]
    return out


@njit(cache=True, nogil=True)
def _sum_bands(spectra: np.ndarray, bins: np.ndarray, out: np.ndarray) -> None:
    for s in range(len(spectra)):
        for c in range(spectra.shape[1]):
            for band in range(len(bins)):
                total = 0.0
                for value in spectra[s, c, bins[band, 0] : bins[band, 1]]:
                    total += value.real**2 + value.imag**2
                out[s, c, band] = total


@njit(cache=True, nogil=True)
def _averaged(power: np.ndarray, which: np.ndarray, owners: np.ndarray, rows: int) -> np.ndarray:
    """Each window's mean over its segments that are neither missing nor flat."""
    _, channels, bands = power.shape
    sums, counts = np.zeros((bands, rows, channels)), np.zeros((rows, channels))
    for segment, row in zip(which, owners):
        for c in range(channels):
            if 0 < power[segment, c, 0] < np.inf:
                counts[row, c] += 1
                for band in range(bands):
                    sums[band, row, c] += power[segment, c, band]
    return sums / counts
