"""Measures of drowsiness from the eyelids and the mouth."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from cabinbench import Extractor, Signals, Table
from cabinbench_plugins import eyelids
from cabinbench_plugins.extractors.channels import Patterns, matching, single

COLUMNS = ("perclos", "mean_closure", "longest_closure", "blink_rate", "blink_duration", "yawns")


class EyeClosure(Extractor):
    """PERCLOS, blink rate and duration, and yawns, from the `head` stream of `face_track`.

    Closure runs from 0, at the eyes' usual opening in the window, to 1. PERCLOS is the share of
    frames in which it is above `shut`, and `longest_closure` the longest such spell in seconds.
    Blinks are counted per minute in which the face was seen. In a yawn the mouth's opening stays
    above `yawn` for `yawn_seconds`. A window with a face in under half of its frames is missing.
    """

    eyes: Patterns = ("*_eye",)
    mouth: str = "mouth"
    shut: Annotated[float, Field(gt=0, lt=1)] = 0.8
    yawn: PositiveFloat = 0.4
    yawn_seconds: PositiveFloat = 2.0

    kinds = ("signal",)
    example_channels = ("left_eye", "right_eye", "mouth")

    def transform(self, batch: Signals) -> Table:
        opening = batch.values[:, matching(batch, self.eyes)].mean(axis=1)
        mouth = batch.values[:, single(batch, self.mouth)]
        values = np.full((len(batch), len(COLUMNS)), np.nan)
        for row, (lo, hi, rate) in enumerate(zip(batch.lo, batch.hi, batch.rate)):
            if 2 * np.isfinite(opening[lo:hi]).sum() >= max(batch.duration[row] * rate, 1):
                time = (batch.time[lo:hi] - batch.start[row]).round(6)
                values[row] = self._measures(time, opening[lo:hi], mouth[lo:hi], rate)
        return Table(values, COLUMNS)

    def _measures(
        self, time: np.ndarray, opening: np.ndarray, mouth: np.ndarray, rate: float
    ) -> list[float]:
        seen = np.isfinite(opening)
        closure = eyelids.closure(opening, np.quantile(opening[seen], eyelids.OPEN_QUANTILE))
        perclos, mean = (closure[seen] > self.shut).mean(), closure[seen].mean()
        longest = _spells(time, closure > self.shut, rate).max(initial=0)
        blink_rate = duration = np.nan
        if rate >= eyelids.SLOWEST_FOR_BLINKS:
            start, end = eyelids.blinks(time, closure)
            blink_rate = 60 * len(start) / (seen.sum() / rate)
            duration = (end - start).mean() if len(start) else np.nan
        yawns = (_spells(time, mouth > self.yawn, rate) > self.yawn_seconds - 1e-6).sum()
        return [perclos, mean, longest, blink_rate, duration, float(yawns)]


def _spells(time: np.ndarray, holds: np.ndarray, rate: float) -> np.ndarray:
    """Return the seconds that each run of frames lasts. A pause in the video ends a run."""
    goes_on = holds[:-1] & holds[1:] & (np.diff(time) <= max(eyelids.LONGEST_PAUSE, 1.5 / rate))
    first, last = holds & ~np.r_[False, goes_on], holds & ~np.r_[goes_on, False]
    return time[last] - time[first] + 1 / rate
