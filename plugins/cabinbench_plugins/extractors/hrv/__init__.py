"""Heart rate variability."""

import numpy as np
from numba import njit

from cabinbench import Events, Extractor, Table
from cabinbench_plugins.extractors.hrv.spectrum import band_powers
from cabinbench_plugins.preprocessors.beats import FIRST, IMPLAUSIBLE
from cabinbench_plugins.preprocessors.waves import median

OF_INTERVALS = ("mean_nn", "median_nn", "sdnn", "rmssd", "sdsd", "pnn50", "pnn20", "sd1", "sd2")
# The seconds of sound intervals that the spread needs, and that each band does.
FOR_SPREAD, FOR_HF, FOR_LF = 8.0, 27.0, 50.0
# A spline bridges dropped intervals, up to this share of the time and so many seconds at once.
MOST_BRIDGED, LONGEST_BRIDGE = 0.2, 5.0


class Hrv(Extractor):
    """Heart rate and its variability, from beats: time domain, Poincaré plot, LF and HF power.

    The measures are those of the Task Force (1996), computed as NeuroKit2 does. Intervals are in
    ms, and powers in ms². An interval that ends at a beat of type `first` or `implausible` is left
    out. A measure is missing if the window has too few seconds of intervals for it: 8 for spreads,
    27 for HF and 50 for LF.
    """

    kinds = ("events",)

    @np.errstate(divide="ignore", invalid="ignore")
    def transform(self, batch: Events) -> Table:
        sound = ~np.isin(batch.types, (FIRST, IMPLAUSIBLE))[batch.codes]
        measures = _measures(np.asarray(batch.start, dtype=float), sound, batch.offsets)
        found = dict(zip((*OF_INTERVALS, "lf", "hf", "vlf", "vhf"), measures.T))
        total = found.pop("vlf") + found["lf"] + found["hf"] + found.pop("vhf")
        found = {
            "heart_rate": 60_000 / found["mean_nn"],
            **found,
            "cvnn": found["sdnn"] / found["mean_nn"],
            "sd1_sd2": found["sd1"] / found["sd2"],
            "lf_hf": found["lf"] / found["hf"],
            "lf_share": found["lf"] / total,
            "hf_share": found["hf"] / total,
            "log_lf": np.log(found["lf"]),
            "log_hf": np.log(found["hf"]),
        }
        values = np.column_stack(list(found.values()))
        return Table(np.where(np.isfinite(values), values, np.nan), list(found))


@njit(cache=True, nogil=True)
def _measures(beats: np.ndarray, sound: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Windows × the measures of `OF_INTERVALS`, and the powers of LF, HF, VLF and VHF."""
    out = np.full((len(offsets) - 1, len(OF_INTERVALS) + 4), np.nan)
    for row in range(len(out)):
        nn, time, steps, sums = np.empty((4, offsets[row + 1] - offsets[row]))
        count, pairs, clock, longest, follows = 0, 0, 0.0, 0.0, False
        for i in range(offsets[row] + 1, offsets[row + 1]):
            # Rounded, so that the clock's last digits do not change the length of a segment.
            interval = np.rint((beats[i] - beats[i - 1]) * 1e9) / 1e6
            clock += interval / 1000
            if sound[i] and interval > 0:
                if follows:
                    steps[pairs], sums[pairs] = interval - nn[count - 1], interval + nn[count - 1]
                    pairs += 1
                longest = max(longest, clock - time[count - 1]) if count else 0.0
                nn[count], time[count], count = interval, clock, count + 1
            follows = sound[i] and interval > 0
        if count < 2:
            continue
        nn, time, own = nn[:count], time[:count], out[row]
        seconds = nn.sum() / 1000
        own[0], own[1] = nn.mean(), median(nn.copy())
        if seconds < FOR_SPREAD or pairs < 3:
            continue
        squares = over_50 = over_20 = 0.0
        # A step of exactly 50 ms does not count, whichever way it was rounded.
        for step in steps[:pairs]:
            squares += step * step
            over_50, over_20 = over_50 + (abs(step) > 50.001), over_20 + (abs(step) > 20.001)
        own[2], own[3], own[4] = _std(nn), np.sqrt(squares / pairs), _std(steps[:pairs])
        own[5], own[6] = 100 * over_50 / (pairs + 1), 100 * over_20 / (pairs + 1)
        own[7], own[8] = own[4] / np.sqrt(2), _std(sums[:pairs]) / np.sqrt(2)
        whole = seconds >= (1 - MOST_BRIDGED) * (time[-1] - time[0]) and longest <= LONGEST_BRIDGE
        if whole and seconds >= FOR_HF:
            own[11], lf, own[10], own[12] = band_powers(time, nn)
            own[9] = lf if seconds >= FOR_LF else np.nan
    return out


@njit(cache=True, nogil=True)
def _std(values: np.ndarray) -> float:
    mean, squares = values.mean(), 0.0
    for value in values:
        squares += (value - mean) ** 2
    return np.sqrt(squares / (len(values) - 1))
