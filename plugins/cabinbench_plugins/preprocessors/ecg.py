"""Heartbeats in an ECG."""

import numpy as np
from numba import njit

from cabinbench_plugins.preprocessors.beats import MARKING, BeatDetector
from cabinbench_plugins.preprocessors.stretches import reach
from cabinbench_plugins.preprocessors.waves import band, convolved, median, vertex

# In seconds.
BELLS = 0.04, 0.1  # pass about 7 to 26 Hz, and next to no mains hum
REFRACTORY = 0.2
QRS = 0.06  # half of a QRS complex
P_WAVE, T_WAVE = 0.3, 0.36  # how long before and after a beat these may peak
BLOCK = 1.5  # holds a beat at any rate from 40 a minute
BEFORE, AFTER = 6 * BLOCK, 2 * BLOCK
VOTING = 3.0  # the beats of this long before one decide which way its R wave points

# A candidate is clear above the first share of the usual height, or on a quiet baseline above the
# second. Down to the third, it can still fill a long interval.
CLEAR, CLEAR_IF_QUIET, FAINT = 0.4, 0.2, 0.12
# A height over the noise beside it: what noise alone seldom reaches, and what counts as quiet.
DISTINCT, QUIET = 3.0, 8.0


class EcgBeats(BeatDetector):
    """The R peaks of one ECG lead, of either polarity and in any unit.

    Candidates are the largest swings in the band of the QRS complex. Each is judged among those
    of the 9 s before and 3 s after it, by rules like Pan and Tompkins's (1985): a threshold that
    follows the usual height, a test for T waves, and a second look into long intervals.
    `channel` names the lead, if there are several.
    """

    name = "ecg_beats"
    lowest_rate, plateau = 50, 0.1
    memory = reach(MARKING + VOTING + BEFORE + 0.9)
    lookahead = reach(AFTER + 0.9)

    def find(self, values: np.ndarray, rate: float) -> np.ndarray:
        wave = convolved(values, band(*BELLS, rate))
        peaks = _largest_swings(wave, round(REFRACTORY * rate), round(QRS * rate))
        peaks = peaks[~_are_jumps(values, peaks, round(REFRACTORY * rate))]
        heights, noise = _heights(wave, peaks, round(QRS * rate))
        clear_below = heights / np.where(heights > QUIET * noise, CLEAR_IF_QUIET, CLEAR)
        clear_below[_are_p_or_t(np.diff(peaks) / rate, heights)] = 0
        beats = _are_beats(peaks, heights, heights > DISTINCT * noise, clear_below, rate)
        return _r_peaks(wave, peaks[beats], rate)


@njit(cache=True, nogil=True)
def _largest_swings(wave: np.ndarray, apart: int, edge: int) -> np.ndarray:
    """The points that lie further from 0 than any other within `apart` points."""
    found, i = [], edge + 1
    while i < len(wave) - edge - 1:
        ahead = wave[i : i + apart + 1]
        size, lead = abs(wave[i]), 0
        for j in range(len(ahead)):
            if abs(ahead[j]) > size:
                size, lead = abs(ahead[j]), j
        if not lead:
            behind, rivals = wave[max(i - apart, 0) : i], 0
            for j in range(len(behind)):
                rivals += abs(behind[j]) >= size
            if not rivals:
                found.append(i)
        i += lead or len(ahead)
    return np.array(found, dtype=np.int64)


@njit(cache=True, nogil=True)
def _are_jumps(values: np.ndarray, peaks: np.ndarray, half: int) -> np.ndarray:
    """Where the signal goes to a new level and stays, as it does when the amplifier clips."""
    jumps = np.empty(len(peaks), np.bool_)
    for k, peak in enumerate(peaks):
        near = values[max(peak - half, 0) : peak + half + 1]
        low = high = near[0]
        for value in near:
            low, high = min(low, value), max(high, value)
        jumps[k] = abs(near[-1] - near[0]) >= 0.9 * (high - low)
    return jumps


@njit(cache=True, nogil=True)
def _heights(wave: np.ndarray, peaks: np.ndarray, half: int) -> tuple[np.ndarray, np.ndarray]:
    """The root mean square over each complex, and over the quietest such span beside it."""
    heights, noise = np.empty(len(peaks)), np.full(len(peaks), np.inf)
    for k, peak in enumerate(peaks):
        for start in range(peak - 5 * half, peak + 5 * half, 2 * half):
            if start < 0 or start + 2 * half > len(wave):
                continue
            energy = 0.0
            for value in wave[start : start + 2 * half]:
                energy += value * value
            if start == peak - half:
                heights[k] = energy
            else:
                noise[k] = min(noise[k], energy)
    return np.sqrt(heights / (2 * half)), np.sqrt(noise / (2 * half))


def _are_p_or_t(gaps: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The candidates that are close to one twice as high. `gaps` are the seconds between them."""
    lesser = np.zeros(len(heights), dtype=bool)
    lesser[1:] = (gaps < T_WAVE) & (2 * heights[1:] < heights[:-1])
    lesser[:-1] |= (gaps < P_WAVE) & (2 * heights[:-1] < heights[1:])
    return lesser


@njit(cache=True, nogil=True)
def _are_beats(
    peaks: np.ndarray,
    heights: np.ndarray,
    distinct: np.ndarray,
    clear_below: np.ndarray,
    rate: float,
) -> np.ndarray:
    """Judge each candidate by the clear beats around it.

    A candidate is clear where the usual height is under its `clear_below`. Each is judged afresh,
    so that no verdict carries over from the distant past.
    """
    beats, lo, hi = np.zeros(len(peaks), np.bool_), 0, 0
    scratch = np.empty(2 * int((BEFORE + AFTER) / REFRACTORY))
    for k, peak in enumerate(peaks):
        while peak - peaks[lo] >= BEFORE * rate:
            lo += 1
        while hi < len(peaks) and peaks[hi] - peak < AFTER * rate:
            hi += 1
        if not clear_below[k]:
            continue

        # The usual height is the median, over blocks of time, of each one's highest candidate.
        count, block = 0, -1
        for j in range(lo, hi):
            own = int((peaks[j] - peak + BEFORE * rate) * (1 / (BLOCK * rate)))
            if own != block:
                scratch[count] = 0.0
                block, count = own, count + 1
            scratch[count - 1] = max(scratch[count - 1], heights[j])
        usual = median(scratch[:count])
        if heights[k] <= FAINT * usual:
            continue

        count = above_noise = 0
        last = before = after = -1
        for j in range(lo, hi):
            if usual < clear_below[j]:
                scratch[count] = peaks[j] - peaks[last]
                count, above_noise, last = count + 1, above_noise + distinct[j], j
                before, after = j if j < k else before, j if after < 0 and j > k else after
        if count < 2 or 2 * above_noise < count:
            continue  # a lead that has come off picks up noise alone

        since = peak - peaks[before] if before >= 0 else np.inf
        until = peaks[after] - peak if after >= 0 else np.inf
        lesser = heights[k] < 0.9 * min(heights[before], heights[after])
        if usual < clear_below[k] and distinct[k] and not lesser:
            beats[k] = True  # the common case, which needs no look at the rhythm
            continue

        interval = median(scratch[1:count])
        early, late = since / interval, until / interval
        if usual < clear_below[k]:
            # Amid noise, distinct beats must vouch for it: one on each side, or one in step.
            follows, leads = before >= 0 and distinct[before], after >= 0 and distinct[after]
            in_step = (follows and abs(early - 1) < 0.25) or (leads and abs(late - 1) < 0.25)
            # A lesser peak between two beats that are one interval apart is an artefact.
            extra = lesser and early + late < 1.3
            beats[k] = (distinct[k] or in_step or (follows and leads)) and not extra
        elif distinct[k] and since > T_WAVE * rate:
            # A faint one is a beat if it is the best to fill a long interval.
            beats[k] = early + late >= 1.5 and min(early, late) >= 0.5
            for j in range(max(before + 1, lo), after if after >= 0 else hi):
                beats[k] &= heights[j] <= heights[k] or abs(peaks[j] - peak) >= 0.6 * interval
    return beats


@njit(cache=True, nogil=True)
def _r_peaks(wave: np.ndarray, beats: np.ndarray, rate: float) -> np.ndarray:
    """Time each beat by the wave that leads in recent beats, unless its own shape differs.

    Where R and S are about equal, taking the larger would add a jitter to every interval.
    """
    places, balance, half = np.empty(len(beats)), np.empty(len(beats)), round(QRS * rate)
    for k, beat in enumerate(beats):
        top = bottom = beat
        for i in range(beat - half, beat + half + 1):
            top, bottom = i if wave[i] > wave[top] else top, i if wave[i] < wave[bottom] else bottom
        balance[k] = (wave[top] + wave[bottom]) / abs(wave[beat])
        vote, j = 0.0, k
        while j >= 0 and beat - beats[j] < VOTING * rate:
            vote, j = vote + balance[j], j - 1
        peak = top if (balance[k] if abs(balance[k]) > 0.25 else vote) > 0 else bottom
        places[k] = peak + vertex(wave, peak)
    return places
