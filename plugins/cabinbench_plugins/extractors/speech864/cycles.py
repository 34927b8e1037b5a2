"""Local jitter and shimmer: how much one glottal cycle differs from the next.

Each voiced run is walked cycle by cycle. A cycle's length is the lag at which its waveform best
matches the next one's (Titze and Liang 1993), and its amplitude is the level around its pulse.
"""

import numpy as np

from .frames import dot, kernel, vertex

REACH = 2  # a cycle counts in its own frame, and in this many on either side
SEARCH = 0.2  # how far from the tracked period a cycle may end, as a share of it
LIKENESS = 0.3  # cycles that correlate less than this are not measured


@kernel
def perturbations(
    wave: np.ndarray, middles: np.ndarray, periods: np.ndarray, hop: int
) -> np.ndarray:
    """Jitter and shimmer as shares, per frame. `periods` is in samples, and NaN where unvoiced."""
    sums = np.zeros((3, len(middles)))
    end = 0
    while end < len(middles):
        start = end
        while end < len(middles) and not np.isnan(periods[end]):
            end += 1
        if end > start:
            _walk(wave, middles[start], periods[start:end], hop, sums[:, start:end])
        end += 1
    return sums[:2] / sums[2]


@kernel
def _walk(wave: np.ndarray, first: int, periods: np.ndarray, hop: int, sums: np.ndarray) -> None:
    """Add each pair of cycles in one run to its frames' sums of jitter, shimmer and pairs."""
    at, last_length, last_amplitude = float(first - hop // 2), np.nan, np.nan
    while at < first + (len(periods) - 0.5) * hop:
        frame = min(max(0, round((at - first) / hop)), len(periods) - 1)
        period = periods[frame]
        if at + 2.5 * period >= len(wave):
            return
        if at < 2 * period:
            at += period
            continue
        # Keep the pulse in the middle of the matched stretch, or two periods would be blended.
        lo = int(at - period / 2)
        pulse = lo + np.abs(wave[lo : lo + int(period)]).argmax()
        if np.isnan(last_length) or abs(pulse - at) > period / 4:
            at, last_length = float(pulse), np.nan
        length, amplitude = _next_cycle(wave, round(at), period), _amplitude(wave, at, period)
        if not np.isnan(length + last_length):
            for t in range(max(0, frame - REACH), min(len(periods), frame + REACH + 1)):
                sums[0, t] += 2 * abs(length - last_length) / (length + last_length)
                sums[1, t] += 2 * abs(amplitude - last_amplitude) / (amplitude + last_amplitude)
                sums[2, t] += 1
        at += period if np.isnan(length) else length
        last_length, last_amplitude = length, amplitude


@kernel
def _next_cycle(wave: np.ndarray, pulse: int, period: float) -> float:
    """The lag near `period` at which the cycle around `pulse` recurs, or NaN."""
    start, width = pulse - int(0.3 * period), int(0.8 * period)
    cycle = wave[start : start + width]
    shortest, longest = int((1 - SEARCH) * period), int((1 + SEARCH) * period) + 1
    likeness, own = np.empty(longest - shortest + 1), dot(cycle, cycle)
    for lag in range(shortest, longest + 1):
        other = wave[start + lag : start + lag + width]
        likeness[lag - shortest] = dot(cycle, other) / np.sqrt(own * dot(other, other) + 1e-30)
    best = likeness.argmax()
    if not 0 < best < len(likeness) - 1 or likeness[best] < LIKENESS:
        return np.nan
    return shortest + best + vertex(likeness[best - 1], likeness[best], likeness[best + 1])[0]


@kernel
def _amplitude(wave: np.ndarray, pulse: float, period: float) -> float:
    """The root of the energy under a smooth window, which can sit between samples."""
    half, energy = 0.3 * period, 1e-30
    for i in range(int(pulse - half) + 1, int(pulse + half) + 1):
        energy += (wave[i] * (1 - ((i - pulse) / half) ** 2)) ** 2
    return np.sqrt(energy)
