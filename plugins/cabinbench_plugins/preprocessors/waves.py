"""Short filters and peak finding, in which each result depends on nearby points alone."""

import numpy as np
from numba import njit

BLOCK = 1024  # points filtered at a time, which stay in the processor's cache


def bell(seconds: float, rate: float) -> np.ndarray:
    """The weights of a Hann window this long, which sum to 1. It halves a wave of that period."""
    half = int(seconds * rate / 2)
    weights = np.cos(np.pi * np.arange(-half, half + 1) / (seconds * rate)) ** 2
    return weights / weights.sum()


def band(short: float, long: float, rate: float) -> np.ndarray:
    """The weights of a band-pass filter: a short bell less a long one."""
    narrow, wide = bell(short, rate), bell(long, rate)
    return np.pad(narrow, (len(wide) - len(narrow)) // 2) - wide


@njit(cache=True, nogil=True)
def convolved(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The values under symmetric weights, with the first and last held beyond the ends.

    Unlike an FFT or a running sum, it gives the same bits wherever the signal starts.
    """
    n, half = len(values), len(weights) // 2
    out, padded = np.empty(n), np.empty(BLOCK + 2 * half)
    for start in range(0, n, BLOCK):
        sums = out[start : start + BLOCK]
        if half <= start <= n - BLOCK - half:
            near = values[start - half :]
        else:
            near = padded
            for i in range(len(sums) + 2 * half):
                padded[i] = values[min(max(start + i - half, 0), n - 1)]
        centre = near[half:]
        for i in range(len(sums)):
            sums[i] = weights[half] * centre[i]
        # Two lags a pass; of an odd number, the last pass has the centre, with no weight.
        for lag in range(0, half, 2):
            outer, inner = weights[lag], weights[lag + 1] * (lag + 1 < half)
            a, b, c, d = (
                near[lag:],
                near[lag + 1 :],
                near[2 * half - lag - 1 :],
                near[2 * half - lag :],
            )
            for i in range(len(sums)):
                sums[i] += outer * (a[i] + d[i]) + inner * (b[i] + c[i])
    return out


@njit(cache=True, nogil=True)
def median(values: np.ndarray) -> float:
    """Of a few values, which it sorts in place. NumPy's takes seconds to compile."""
    for i in range(1, len(values)):
        value, place = values[i], i
        while place and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value
    return (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2


@njit(cache=True, nogil=True)
def vertex(wave: np.ndarray, peak: int) -> float:
    """How far from `peak`, in points, a parabola through it and its neighbours turns."""
    left, middle, right = wave[peak - 1], wave[peak], wave[peak + 1]
    bend = left - 2 * middle + right
    return min(max((left - right) / (2 * bend), -0.5), 0.5) if bend else 0.0


@njit(cache=True, nogil=True)
def cycle_peaks(wave: np.ndarray, block: int, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The peaks of a smooth, cyclic wave, such as breathing, and its usual swing around each.

    The usual swing is the median range of four runs of `block` points: three before the peak and
    one after. On both sides the wave must fall by `share` of that before it passes the peak.
    """
    peaks, swings, ranges = [], [], np.empty(4)
    for i in range(1, len(wave) - 1):
        if not wave[i - 1] < wave[i] >= wave[i + 1]:
            continue
        left = right = wave[i]
        for j in range(i - 1, max(i - 2 * block, -1), -1):
            if wave[j] >= wave[i]:
                break
            left = min(left, wave[j])
        for j in range(i + 1, min(i + block, len(wave))):
            if wave[j] > wave[i]:
                break
            right = min(right, wave[j])
        count = 0
        for start in range(i - 3 * block, i + block, block):
            run = wave[max(start, 0) : max(start + block, 0)]
            if 2 * len(run) >= block:
                ranges[count] = run.max() - run.min()
                count += 1
        swing = median(ranges[:count]) if count else np.inf
        if wave[i] - max(left, right) > share * swing:
            peaks.append(i)
            swings.append(swing)
    return np.array(peaks, dtype=np.int64), np.array(swings, dtype=np.float64)


@njit(cache=True, nogil=True)
def noise_near(values: np.ndarray, wave: np.ndarray, peaks: np.ndarray, half: int) -> np.ndarray:
    """The root mean square of what smoothing took from the values, around each peak."""
    noise = np.zeros(len(peaks))
    for k, peak in enumerate(peaks):
        lo, hi = max(peak - half, 0), min(peak + half, len(wave))
        for i in range(lo, hi):
            noise[k] += (values[i] - wave[i]) ** 2 / (hi - lo)
    return np.sqrt(noise)
