"""Heartbeats in a photoplethysmogram."""

import numpy as np
from numba import njit

from cabinbench_plugins.preprocessors.beats import MARKING, BeatDetector
from cabinbench_plugins.preprocessors.stretches import reach
from cabinbench_plugins.preprocessors.waves import band, convolved, cycle_peaks, median, vertex

# In seconds.
BELLS = 0.15, 1.5  # pass about 0.7 to 7 Hz
BLOCK = 1.5  # holds a pulse at any rate from 40 a minute
PULSE = 0.6  # how much of each side of a peak is compared with its neighbours'
BEFORE, AFTER = 8.0, 2.0

PROMINENCE = 0.4  # of the usual swing; the wave after the dicrotic notch stays below it
# The least correlation of successive pulses: in the median, and of each with one neighbour.
ALIKE, AKIN = 0.85, 0.7


class PpgBeats(BeatDetector):
    """The systolic peaks of a pulse wave; in a wave that is upside down, its feet.

    A peak must stand out from the wave around it, and the pulses near it must resemble each
    other, which noise and movement do not. `channel` names the wave, if there are several.
    """

    name = "ppg_beats"
    lowest_rate, plateau = 15, 0.25
    memory = reach(MARKING + BEFORE + 3 * BLOCK + BELLS[1] / 2)
    lookahead = reach(AFTER + BLOCK + BELLS[1] / 2)

    def find(self, values: np.ndarray, rate: float) -> np.ndarray:
        wave = convolved(values, band(*BELLS, rate))
        peaks, _ = cycle_peaks(wave, round(BLOCK * rate), PROMINENCE)
        return _among_like_pulses(wave, peaks, rate)


@njit(cache=True, nogil=True)
def _among_like_pulses(wave: np.ndarray, peaks: np.ndarray, rate: float) -> np.ndarray:
    """The places of the peaks around which successive pulses have the same shape."""
    likeness, half = np.zeros(len(peaks)), round(PULSE * rate)
    for k in range(1, len(peaks)):
        both = first = second = 0.0
        for lag in range(-min(half, peaks[k - 1]), min(half, len(wave) - peaks[k])):
            a, b = wave[peaks[k - 1] + lag], wave[peaks[k] + lag]
            both, first, second = both + a * b, first + a * a, second + b * b
        likeness[k] = both / np.sqrt(first * second) if first * second else 0.0

    places, lo, hi = [], 0, 0
    for k, peak in enumerate(peaks):
        while peak - peaks[lo] > BEFORE * rate:
            lo += 1
        while hi < len(peaks) and peaks[hi] - peak < AFTER * rate:
            hi += 1
        own = max(likeness[k] if k > lo else 0.0, likeness[k + 1] if k + 1 < hi else 0.0)
        if own > AKIN and median(likeness[lo + 1 : hi].copy()) > ALIKE:
            places.append(peak + vertex(wave, peak))
    return np.array(places, dtype=np.float64)
