"""Mel-frequency cepstral coefficients 1 to 12, from 40 bands on Slaney's scale."""

from functools import cache

import librosa
import numpy as np
import scipy.fft

from .frames import FLOOR_DB, power_spectra

BANDS = 40
# The top band's end, as a share of the rate. Above it, resampling would betray a file's own rate.
HIGHEST = 0.45


def mel_energies(frames: np.ndarray, rate: int) -> np.ndarray:
    power = power_spectra(frames, frames.shape[1])
    return power @ _filters(rate, 2 * (power.shape[1] - 1))


def mfcc(mel: np.ndarray) -> np.ndarray:
    """A row per coefficient. Without the 0th, they do not depend on the gain."""
    decibels = 10 * np.log10(mel + 1e-30)
    return scipy.fft.dct(np.maximum(decibels, decibels.max() - FLOOR_DB), norm="ortho").T[1:13]


@cache
def _filters(rate: int, size: int) -> np.ndarray:
    return librosa.filters.mel(sr=rate, n_fft=size, n_mels=BANDS, fmax=HIGHEST * rate).T.copy()
