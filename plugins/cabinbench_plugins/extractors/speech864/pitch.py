"""Pitch by Boersma's (1993) autocorrelation method, with Praat's default costs.

A frame's autocorrelation, divided by its window's, has a peak at each candidate period. The
cheapest path through the candidates decides on octaves and on voicing.
"""

from functools import cache

import numpy as np
import scipy.fft

from .frames import hann, kernel, vertex

CANDIDATES = 6
VOICING = 0.45  # the correlation above which a loud frame counts as voiced
SILENCE = 0.03  # the share of the top level below which none does
OCTAVE_COST = 0.01
JUMP_COST = 0.35
SWITCH_COST = 0.14


def candidates(power: np.ndarray, width: int, shortest: float, longest: float) -> np.ndarray:
    """Frames × candidates × (period in samples, strength). Unused places have strength -inf."""
    # Lags of half a sample: a parabola misjudges the sharp peaks of bright voices at whole ones.
    size, lags = 4 * (power.shape[1] - 1), 2 * int(longest) + 3
    correlation = scipy.fft.irfft(power, size)[:, :lags] / _of_window(width, size)[:lags]
    peaks = _peaks(correlation, 2 * shortest, 2 * longest)
    peaks[..., 0] /= 2
    return peaks


@cache
def _of_window(width: int, size: int) -> np.ndarray:
    return scipy.fft.irfft(np.abs(scipy.fft.rfft(hann(width), size // 2)) ** 2, size)


@kernel
def _peaks(correlation: np.ndarray, shortest: float, longest: float) -> np.ndarray:
    peaks = np.ones((len(correlation), CANDIDATES, 2))
    peaks[:, :, 1] = -np.inf
    for t, r in enumerate(correlation):
        least = 0.5 * VOICING * r[0]
        for lag in range(int(shortest), len(r) - 1):
            if r[lag] > least and r[lag - 1] < r[lag] >= r[lag + 1]:
                offset, height = vertex(r[lag - 1], r[lag], r[lag + 1])
                period, height = lag + offset, height / r[0]
                # Above 1 is an artefact of a changing level.
                strength = min(height, 1 / height) - OCTAVE_COST * np.log2(period / shortest)
                weakest = peaks[t, :, 1].argmin()
                if shortest <= period <= longest and strength > peaks[t, weakest, 1]:
                    peaks[t, weakest, 0], peaks[t, weakest, 1] = period, strength
    return peaks


@kernel
def best_path(peaks: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Each frame's period by Viterbi's algorithm, or NaN. `level` is 1 in the loudest frame."""
    count, unvoiced = peaks.shape[:2]  # the state after the last candidate
    octaves = np.log2(peaks[:, :, 0])
    score = np.zeros((count, unvoiced + 1))
    came_from = np.zeros((count, unvoiced + 1), np.int8)
    for t in range(count):
        for now in range(unvoiced + 1):
            best = -np.inf if t else 0.0
            for before in range(unvoiced + 1 if t else 0):
                if now == unvoiced or before == unvoiced:
                    cost = SWITCH_COST * (now != before)
                else:
                    cost = JUMP_COST * abs(octaves[t, now] - octaves[t - 1, before])
                if score[t - 1, before] - cost > best:
                    best, came_from[t, now] = score[t - 1, before] - cost, before
            if now == unvoiced:
                score[t, now] = best + VOICING + max(0.0, 2 - level[t] * (1 + VOICING) / SILENCE)
            else:
                score[t, now] = best + peaks[t, now, 1]
    periods, state = np.full(count, np.nan), score[-1].argmax()
    for t in range(count - 1, -1, -1):
        if state != unvoiced:
            periods[t] = peaks[t, state, 0]
        state = came_from[t, state]
    return periods
