"""Cutting a waveform into frames, and each frame's spectrum, energy and zero crossings."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import scipy.fft
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

# Lets sums be vectorised, and still honours NaN and infinity.
FAST = {"reassoc", "contract", "arcp", "nsz"}
kernel = njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")

BLOCK = 128  # frames at a time: their spectra stay in the cache, however long the clip
FLOOR_DB = 80.0  # how far below its loudest frame a clip's digital silence is put


def frame(wave: np.ndarray, width: int, hop: int, count: int | None = None) -> np.ndarray:
    """A view of frames centred on the samples 0, `hop`, 2 `hop`, ..., with zeros past the ends."""
    padded = np.pad(wave, (width // 2, width))
    return sliding_window_view(padded, width)[::hop][: count or 1 + len(wave) // hop]


def blocks(frames: np.ndarray) -> Iterator[np.ndarray]:
    return (frames[start : start + BLOCK] for start in range(0, len(frames), BLOCK))


@cache
def hann(width: int) -> np.ndarray:
    return np.hanning(width + 1)[:-1].astype(np.float32)


def power_spectra(frames: np.ndarray, at_least: int) -> np.ndarray:
    """Return the power spectra of Hann-windowed frames, padded to a power of two ≥ `at_least`."""
    count, width = frames.shape
    padded = np.zeros((count, 1 << (at_least - 1).bit_length()), np.float32)
    np.multiply(frames, hann(width), out=padded[:, :width])
    return np.abs(scipy.fft.rfft(padded)) ** 2


def energy_and_crossings(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's power in dB of full scale, and its crossings of its mean per sample."""
    power, crossings = _power_and_crossings(frames)
    return 10 * np.log10(power + 1e-30), crossings


@kernel
def _power_and_crossings(frames: np.ndarray) -> np.ndarray:
    count, width = frames.shape
    out = np.empty((2, count))
    for t in range(count):
        x = frames[t].copy()
        x -= x.mean()
        crossings = 0
        for i in range(width - 1):
            crossings += (x[i] < 0) != (x[i + 1] < 0)
        out[0, t], out[1, t] = dot(x, x) / width, crossings / width
    return out


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return float(total)


@kernel
def vertex(before: float, peak: float, after: float) -> tuple[float, float]:
    """The offset and height of the top of a parabola through a local maximum."""
    bend = 2 * peak - before - after
    offset = 0.5 * (after - before) / bend if bend > 0 else 0.0
    return offset, peak + 0.25 * (after - before) * offset
