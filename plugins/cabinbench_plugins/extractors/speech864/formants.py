"""Formants by selective linear prediction (Makhoul 1975).

An all-pole model is fitted to the pre-emphasised spectrum below a ceiling, which stands in for
resampling to twice that ceiling. Each pair of complex poles is a resonance.
"""

from functools import cache

import numpy as np

from .frames import kernel

SPACING_HZ = 1100  # a vocal tract has about one formant in each stretch of this width
EMPHASIS_HZ = 50  # the spectrum is raised by 6 dB an octave from here
NARROWEST_HZ = 1.0  # rounding can put the pole of a pure tone on the unit circle
MARGIN_HZ = 50  # poles this close to either end shape the slope, and are no formants


def formants(power: np.ndarray, rate: int, ceiling: float) -> np.ndarray:
    """Rows F1, F2, F3 and their three bandwidths in Hz, with a column per power spectrum."""
    cosines, ceiling = _cosines(power.shape[1], rate, ceiling)
    return _resonances(power[:, : len(cosines)] @ cosines, ceiling)


@cache
def _cosines(bins: int, rate: int, ceiling: float) -> tuple[np.ndarray, float]:
    """The map from a power spectrum to the band's autocorrelation, and the band's exact top."""
    bin_hz = rate / 2 / (bins - 1)
    top = min(round(ceiling / bin_hz), bins - 1)
    angle, ceiling = np.linspace(0, np.pi, top + 1), top * bin_hz
    weight = np.abs(1 - np.exp(-np.pi * EMPHASIS_HZ / ceiling - 1j * angle)) ** 2
    weight[[0, -1]] /= 2
    lags = np.arange(2 * round(ceiling / SPACING_HZ) + 1)
    return weight[:, None] * np.cos(angle[:, None] * lags), ceiling


@kernel
def _resonances(correlations: np.ndarray, ceiling: float) -> np.ndarray:
    count, order = len(correlations), correlations.shape[1] - 1
    out = np.full((6, count), np.nan)
    poles = 0.9 * np.exp(2j * np.pi * (np.arange(order) + 0.3) / order)
    for t in range(count):
        if not correlations[t, 0] > 0:
            continue
        refine_roots(levinson(correlations[t]), poles)
        hertz = np.angle(poles) * ceiling / np.pi
        below = float(MARGIN_HZ)
        for formant in range(3):
            lowest = -1
            for i in range(order):
                if below < hertz[i] < (hertz[lowest] if lowest >= 0 else ceiling - MARGIN_HZ):
                    lowest = i
            if lowest < 0:
                break
            out[formant, t] = below = hertz[lowest]
            bandwidth = -np.log(abs(poles[lowest])) * 2 * ceiling / np.pi
            out[3 + formant, t] = max(bandwidth, NARROWEST_HZ)
    return out


@kernel
def levinson(r: np.ndarray) -> np.ndarray:
    """The prediction-error filter 1, a1, a2, ... of an autocorrelation."""
    a = np.zeros(len(r))
    a[0], error = 1.0, r[0] * (1 + 1e-9)  # a trace of noise keeps a pure tone solvable
    for m in range(1, len(r)):
        reflection = 0.0
        for i in range(m):
            reflection -= a[i] * r[m - i] / error
        for i in range(m // 2 + 1):
            a[i], a[m - i] = a[i] + reflection * a[m - i], a[m - i] + reflection * a[i]
        error *= 1 - reflection**2
    return a


@kernel
def refine_roots(polynomial: np.ndarray, roots: np.ndarray) -> None:
    """Move guesses to the roots of a monic polynomial, by Durand and Kerner's iteration.

    The last frame's poles are close, which makes this far quicker than an eigenvalue solver.
    """
    roots *= np.exp(0.01j)  # off the real axis, which real guesses could never leave
    for _ in range(100):
        largest = 0.0
        for i, z in enumerate(roots):
            value, others = 1 + 0j, 1 + 0j
            for j in range(len(roots)):
                value = value * z + polynomial[j + 1]
                if j != i:
                    others *= z - roots[j]
            correction = (
                value * others.conjugate() * (1 / (others.real**2 + others.imag**2 + 1e-300))
            )
            roots[i] = z - correction
            largest = max(largest, correction.real**2 + correction.imag**2)
        if largest < 1e-10:
            return
