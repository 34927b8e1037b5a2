"""Covariances between channels within each EEG band."""

from itertools import combinations_with_replacement

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from cabinbench import Extractor, InputError, Signal, Signals, Table
from cabinbench_plugins.extractors.band_power import BANDS
from cabinbench_plugins.extractors.channels import Patterns, matching

MOST_CHANNELS = 64
MOST_BRIDGED = 0.1  # of a segment's points in any channel
# Of a channel's mean power, added to each, since an average reference leaves a matrix singular.
LOADING = 1e-3


class Cospectra(Extractor):
    """The logarithm of the channels' covariance matrix in each EEG band, with a block for each.

    Welch's method on Hamming windows of a second that overlap by half. Each segment's matrix is
    scaled to a mean power of 1, so that neither a blink nor the amplifier's gain outweighs the
    pattern over the head; `band_power` has the powers. Holes are bridged by lines, and a segment
    that lacks over a tenth of a channel is left out. A band above half the rate is missing.
    """

    channels: Patterns | None = None

    kinds = ("signal",)

    def transform(self, batch: Signals) -> Table:
        channels = matching(batch, self.channels)
        if not 2 <= len(channels) <= MOST_CHANNELS:
            raise InputError(f"cospectra takes 2 to {MOST_CHANNELS} channels, not {len(channels)}")
        upper = np.triu_indices(len(channels))
        values = np.full((len(batch), len(BANDS), len(upper[0])), np.nan)
        for row in range(len(batch)):
            if (window := batch[row]) is not None:
                for band, matrix in _covariances(window, channels).items():
                    values[row, band] = _logarithm(matrix)[upper]
        names = [batch.channels[channel] for channel in channels]
        pairs = [f"{a}_with_{b}" for a, b in combinations_with_replacement(names, 2)]
        columns = [f"{pair}_{band}" for band in BANDS for pair in pairs]
        blocks = [band for band in BANDS for _ in pairs]
        return Table(values.reshape(len(batch), len(columns)), columns, blocks)


def _covariances(window: Signal, channels: list[int]) -> dict[int, np.ndarray]:
    """The mean scaled covariance matrix of each band that has one, by the band's number."""
    length = round(window.rate)
    if not 2 <= length <= len(window.time):
        return {}
    starts = np.arange(0, len(window.time) - length + 1, length - length // 2)
    unbroken = window.time[starts + length - 1] - window.time[starts] < 1.05 * length / window.rate
    values = window.values[:, channels].astype(float)
    holes = sliding_window_view(~np.isfinite(values), length, axis=0)[starts]
    starts = starts[unbroken & (holes.mean(axis=2) <= MOST_BRIDGED).all(axis=1)]
    for series in values.T:
        if 0 < (seen := np.isfinite(series)).sum() < len(series):
            series[~seen] = np.interp(window.time[~seen], window.time[seen], series[seen])
    segments = sliding_window_view(values, length, axis=0)[starts]
    segments -= segments[..., :1]  # so that a flat channel comes out as exactly 0
    spectra = rfft((segments - segments.mean(axis=2, keepdims=True)) * np.hamming(length + 1)[:-1])
    found = {}
    for band, (low, high) in enumerate(BANDS.values()):
        inside = spectra[..., low:high]  # the bins are 1 Hz apart
        matrices = (inside @ inside.conj().mT).real
        powers = np.trace(matrices, axis1=1, axis2=2) / len(channels)
        if high <= window.rate / 2 and (live := powers > 0).any():
            found[band] = (matrices[live] / powers[live, None, None]).mean(axis=0)
    return found


def _logarithm(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.log(values + LOADING)) @ vectors.T
