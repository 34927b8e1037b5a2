"""Breaths in the signal of a chest belt or a like sensor."""

import numpy as np

from cabinbench import Context, Preprocessor, Signal
from cabinbench_plugins.preprocessors.stretches import in_parts, reach
from cabinbench_plugins.preprocessors.waves import bell, convolved, cycle_peaks, noise_near

PARTS = ("wave", "period", "depth", "inhaling")
PROMINENCE = 0.25  # of the usual swing
DISTINCT = 7.0  # the usual swing, in standard deviations of the noise that smoothing leaves
# In seconds.
SMOOTHING = 1.0
BLOCK = 3.5
LONGEST = 13.0  # from one breath to the next
FLAT = 3.5


class Breaths(Preprocessor):
    """Finds the breaths in each channel of a signal that rises as the chest fills.

    `wave` is the signal itself. At the top of each breath stand its `period` since the last
    top, its `depth` from the trough between them, and the share of the period spent `inhaling`.
    """

    outputs = {"breaths": "signal"}
    extractors = {"breaths": "breathing"}
    memory = reach(LONGEST + 3 * BLOCK + SMOOTHING / 2 + FLAT)
    lookahead = reach(BLOCK + SMOOTHING / 2)

    def transform(self, stream: Signal, context: Context = Context()) -> dict[str, Signal]:
        breaths = in_parts("breaths", stream, PARTS, _parts, context, lowest_rate=4, flat=FLAT)
        return {"breaths": breaths}


def _parts(time: np.ndarray, values: np.ndarray, rate: float) -> np.ndarray:
    weights, block = bell(SMOOTHING, rate), round(BLOCK * rate)
    wave = convolved(values, weights)
    tops, swings = cycle_peaks(wave, block, PROMINENCE)
    # White noise keeps `left` of its size under smoothing, and `taken` of it is smoothed away.
    left = np.linalg.norm(weights)
    taken = np.sqrt(1 - 2 * weights.max() + left**2)
    tops = tops[swings > DISTINCT * left / taken * noise_near(values, wave, tops, block)]

    parts = np.full((len(PARTS), len(wave)), np.nan)
    parts[0] = values
    last, top = tops[:-1], tops[1:]
    trough = np.array([a + wave[a:b].argmin() for a, b in zip(last, top)], dtype=int)
    period = time[top] - time[last]
    measures = np.array([period, wave[top] - wave[trough], (top - trough) / (top - last)])
    parts[1:, top] = np.where(period <= LONGEST, measures, np.nan)
    return parts
