"""Skin conductance: its slow and fast parts, and its responses."""

from dataclasses import replace
from functools import cache

import numpy as np
from numba import njit
from pydantic import PositiveFloat

from cabinbench import Context, Preprocessor, Signal
from cabinbench_plugins.preprocessors.filters import weighted
from cabinbench_plugins.preprocessors.stretches import in_parts, reach
from cabinbench_plugins.preprocessors.waves import bell, convolved

PARTS = ("tonic", "phasic", "amplitude", "rise_time")
CUTOFF = 0.05  # Hz, between tonic and phasic
OPEN_CIRCUIT = 0.01  # µS
LEAST_SLOPE = 0.005  # µS a second; a slower rise is drift
# In seconds.
SMOOTHING = 0.5
BEFORE, AFTER = 20.0, 4.0  # what the tonic part is made from
SHORTEST_RISE, LONGEST_RISE = 0.5, 10.0
FLAT = 4.0


class EdaParts(Preprocessor):
    """Splits each channel of skin conductance, in µS, into parts, and finds its responses.

    `tonic` is what lies below 0.05 Hz, and `phasic` the rest. A response is a rise of at least
    `threshold` µS from a trough to the next peak. Its `amplitude` and `rise_time` stand at the
    peak, and are missing elsewhere.
    """

    threshold: PositiveFloat = 0.03

    outputs = {"eda": "signal"}
    extractors = {"eda": "skin_conductance"}
    memory = reach(BEFORE + SMOOTHING / 2 + FLAT)
    lookahead = reach(AFTER + SMOOTHING / 2)

    def transform(self, stream: Signal, context: Context = Context()) -> dict[str, Signal]:
        connected = np.where(stream.values > OPEN_CIRCUIT, stream.values, np.nan)
        stream = replace(stream, values=connected)
        eda = in_parts("eda_parts", stream, PARTS, self._parts, context, lowest_rate=2, flat=FLAT)
        return {"eda": eda}

    def _parts(self, time: np.ndarray, values: np.ndarray, rate: float) -> np.ndarray:
        smooth = convolved(values, bell(SMOOTHING, rate))
        tonic = weighted(smooth, _tonic_weights(rate), int(AFTER * rate))
        return np.vstack([tonic, smooth - tonic, _responses(smooth, rate, self.threshold)])


@cache
def _tonic_weights(rate: float) -> np.ndarray:
    """The response of a second-order Butterworth filter run both ways, from `AFTER` s ahead.

    Conductance further ahead is unknown, so its weight goes to the last second that is known.
    """
    lags = np.arange(-int(BEFORE * rate), int(BEFORE * rate) + 1)
    phase = np.abs(lags) / rate * 2 * np.pi * CUTOFF / np.sqrt(2)
    weights = np.exp(-phase) * (np.cos(phase) + np.sin(phase))
    known, last = lags >= -int(AFTER * rate), bell(1, rate)
    kept = weights[known]
    kept[: len(last)] += last * weights[~known].sum()
    return kept / kept.sum()


@njit(cache=True, nogil=True)
def _responses(smooth: np.ndarray, rate: float, threshold: float) -> np.ndarray:
    """The amplitude and rise time of each response, at its peak."""
    found, trough = np.full((2, len(smooth)), np.nan), -1
    for i in range(len(smooth) - 1):
        if (smooth[i + 1] - smooth[i]) * rate > LEAST_SLOPE:
            continue
        amplitude, rise = smooth[i] - smooth[trough], (i - trough) / rate
        if trough >= 0 and amplitude >= threshold and SHORTEST_RISE < rise <= LONGEST_RISE:
            found[0, i], found[1, i] = amplitude, rise
        trough = i + 1
    return found
