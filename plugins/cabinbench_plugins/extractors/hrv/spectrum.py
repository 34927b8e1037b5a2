"""The spectrum of the intervals between beats, by NeuroKit2's default method.

That method joins the intervals by a quadratic spline, reads it at 100 Hz, and averages the Hann
periodograms of half-overlapping segments, each half of the whole. This has the same segments and
frequencies, but computes only those below 0.5 Hz, for which every twelfth point is enough.
"""

import numpy as np
from numba import njit

RATE, THINNING = 100, 12
EDGES = (0.0, 0.04, 0.15, 0.4, 0.5)  # Hz: VLF, LF, HF and VHF


@njit(cache=True, nogil=True)
def band_powers(time: np.ndarray, intervals: np.ndarray) -> tuple[float, float, float, float]:
    """The power in each band, of waves that fit into the whole at least four times."""
    points = int(np.ceil((time[-1] + 1 / RATE - time[0]) / (1 / RATE)))
    lowest = 2 * RATE / (points / 2)
    length = min(int(2 / lowest * RATE), points // 2)
    spacing = 1 / (2 * length * (1 / RATE))
    knots, weights = _spline(time - time[0], intervals)
    nodes = length // THINNING
    period = points / (2 * nodes) / RATE
    mean = _read(knots, weights, period / 2 - 0.5 / RATE, period, 2 * nodes).mean()

    density = np.zeros(int(EDGES[-1] / spacing) + 1)
    starts = range(0, points - length + 1, length - length // 2)
    for start in starts:
        segment = _read(knots, weights, start / RATE, length / nodes / RATE, nodes)
        for i in range(nodes):
            segment[i] = (segment[i] - mean) * np.sin(np.pi * i / nodes) ** 2
        _add_power(segment, density)
    # One-sided, and a Hann window's mean square is 3/8.
    scale = 2 * length / RATE / (3 / 8 * nodes**2) / len(starts)

    power = np.zeros(len(EDGES) - 1)
    for band in range(len(power)):
        for k in range(len(density) - 1):
            if k * spacing >= max(EDGES[band], lowest) and (k + 1) * spacing < EDGES[band + 1]:
                power[band] += (density[k] + density[k + 1]) / 2 * spacing * scale
    return power[0], power[1], power[2], power[3]


@njit(cache=True, nogil=True)
def _add_power(segment: np.ndarray, power: np.ndarray) -> None:
    """Goertzel's recurrence, for the first bins of the segment padded to twice its length."""
    twice_cosine, last, previous = np.zeros((3, len(power)))
    for k in range(len(power)):
        twice_cosine[k] = 2 * np.cos(np.pi * k / len(segment))
    for value in segment:
        for k in range(len(power)):
            last[k], previous[k] = value + twice_cosine[k] * last[k] - previous[k], last[k]
    for k in range(len(power)):
        power[k] += last[k] ** 2 + previous[k] ** 2 - twice_cosine[k] * last[k] * previous[k]


@njit(cache=True, nogil=True)
def _spline(time: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knots and weights of the quadratic B-spline through the values.

    The knots lie midway between points, so each point has three weights: a tridiagonal system.
    """
    n = len(time)
    knots, weights, upper = np.empty(n + 3), values.copy(), np.zeros(n)
    for i in range(n + 3):
        knots[i] = time[0] if i < 3 else time[-1] if i >= n else (time[i - 2] + time[i - 1]) / 2
    for i in range(1, n - 1):
        before, own, after = _basis(knots, i + 1, time[i])
        pivot = own - before * upper[i - 1]
        upper[i], weights[i] = after / pivot, (values[i] - before * weights[i - 1]) / pivot
    for i in range(n - 2, 0, -1):
        weights[i] -= upper[i] * weights[i + 1]
    return knots, weights


@njit(cache=True, nogil=True)
def _read(
    knots: np.ndarray, weights: np.ndarray, first: float, period: float, count: int
) -> np.ndarray:
    """The spline at evenly spaced times, held beyond its end."""
    values, span = np.empty(count), 2
    for i in range(count):
        at = min(first + i * period, knots[-1])
        while at > knots[span + 1]:
            span += 1
        before, own, after = _basis(knots, span, at)
        values[i] = before * weights[span - 2] + own * weights[span - 1] + after * weights[span]
    return values


@njit(cache=True, nogil=True)
def _basis(knots: np.ndarray, span: int, at: float) -> tuple[float, float, float]:
    """The three B-splines that are not 0 between `knots[span]` and the next knot."""
    left, right = knots[span], knots[span + 1]
    before = (right - at) ** 2 / ((right - knots[span - 1]) * (right - left))
    after = (at - left) ** 2 / ((knots[span + 2] - left) * (right - left))
    return before, 1 - before - after, after
