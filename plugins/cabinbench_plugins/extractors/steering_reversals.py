from typing import Annotated, Literal

import numpy as np
from numba import njit
from pydantic import Field, PositiveFloat
from scipy.signal import butter, sosfiltfilt

from cabinbench import Extractor, InputError, Signals, Table
from cabinbench_plugins.extractors.channels import even_windows, single


class SteeringReversals(Extractor):
    """Steering wheel reversals a minute, at each gap size.

    As in SAE J2944 (Markkula and Engström 2006): low-pass the angle with a zero-phase
    second-order Butterworth filter at `cutoff` Hz, then count the swings between its stationary
    points that exceed the gap, upwards and downwards. `gaps` are in degrees, whatever the
    channel's `unit`. Each window is filtered alone.
    """

    gaps: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (0.5, 2.5)
    cutoff: PositiveFloat = 2.0
    channel: str = "steering*"
    unit: Literal["degrees", "radians"] = "degrees"

    kinds = ("signal",)

    def transform(self, batch: Signals) -> Table:
        self._check(batch)
        per_minute = np.full((len(batch), len(self.gaps)), np.nan)
        for rows, rate, angle in even_windows(batch, single(batch, self.channel)):
            degrees = np.degrees(angle) if self.unit == "radians" else angle
            smooth = low_pass(degrees, rate, self.cutoff)
            minutes = angle.shape[1] / rate / 60
            for column, gap in enumerate(map(float, self.gaps)):
                per_minute[rows, column] = (_rises(smooth, gap) + _rises(-smooth, gap)) / minutes
        return Table(per_minute, [f"reversals_{gap:g}" for gap in self.gaps])

    def _check(self, batch: Signals) -> None:
        if (slow := batch.rate[batch.rate <= 2 * self.cutoff]).size:
            raise InputError(
                f"steering_reversals: a signal at {slow.min():g} Hz is sampled too slowly; "
                f"a cutoff of {self.cutoff:g} Hz needs more than {2 * self.cutoff:g} Hz"
            )


def low_pass(windows: np.ndarray, rate: float, cutoff: float) -> np.ndarray:
    # SciPy's own padding is too short for the filter to settle at a high rate, and pins each end
    # to its last noisy point, which a short window would count as a swing.
    padding = min(windows.shape[1] - 1, round(2 * rate / cutoff))
    sections = butter(2, cutoff, fs=rate, output="sos")
    return np.ascontiguousarray(sosfiltfilt(sections, windows, padtype="even", padlen=padding))


@njit(cache=True, nogil=True)
def _rises(windows: np.ndarray, gap: float) -> np.ndarray:
    """Count the upward swings: stationary points over `gap` above the lowest since the last."""
    counts = np.zeros(len(windows))
    for row, angle in enumerate(windows):
        lowest = angle[0]
        for i in range(1, len(angle) - 1):
            if (angle[i] - angle[i - 1]) * (angle[i + 1] - angle[i]) > 0:
                continue
            if angle[i] - lowest > gap:
                counts[row] += 1
                lowest = angle[i]
            lowest = min(lowest, angle[i])
    return counts
