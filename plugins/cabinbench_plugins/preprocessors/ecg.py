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
    memory = reach(MARKING + VOTING + BEFORE + 0.5)
    lookahead = reach(AFTER + 0.5)

    def find(self, values: np.ndarray, rate: float) -> np.ndarray:
        wave = convolved(values, band(*BELLS, rate))
        peaks = _largest_swings(wave, round(REFRACTORY * rate), round(QRS * rate))
        peaks = peaks[~_are_jumps(values, peaks, round(REFRACTORY * rate))]
        heights, noise = _heights(wave, peaks, round(QRS * rate))
        return _r_peaks(wave, peaks[_are_beats(peaks, heights, noise, rate)], rate)


@njit(cache=True, nogil=True)
def _largest_swings(wave: np.ndarray, apart: int, edge: int) -> np.ndarray:
    """The points that lie further from 0 than any other within `apart` points."""
    found, i = [], edge + 1
    while i < len(wave) - edge - 1:
        size, later, end = abs(wave[i]), i + 1, min(i + apart + 1, len(wave))
        while later < end and abs(wave[later]) <= size:
            later += 1
        if later == end:
            earlier, start = i - 1, max(i - apart, 0)
            while earlier >= start and abs(wave[earlier]) < size:
                earlier -= 1
            if earlier < start:
                found.append(i)
        i = later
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


@njit(cache=True, nogil=True)
def _are_beats(
    peaks: np.ndarray, heights: np.ndarray, noise: np.ndarray, rate: float
) -> np.ndarray:
    """Each candidate is judged afresh, so that no verdict carries over from the distant past."""
    beats, lo, hi = np.zeros(len(peaks), np.bool_), 0, 0
    offsets, scratch = np.empty((2, 2 * int((BEFORE + AFTER) / REFRACTORY)))
    for k, peak in enumerate(peaks):
        while peak - peaks[lo] >= BEFORE * rate:
            lo += 1
        while hi < len(peaks) and peaks[hi] - peak < AFTER * rate:
            hi += 1
        for j in range(lo, hi):
            offsets[j - lo] = (peaks[j] - peak) / rate
        beats[k] = _is_beat(k - lo, offsets[: hi - lo], heights[lo:hi], noise[lo:hi], scratch)
    return beats


@njit(cache=True, nogil=True)
def _is_beat(
    k: int, time: np.ndarray, heights: np.ndarray, noise: np.ndarray, scratch: np.ndarray
) -> bool:
    """Judge candidate `k`, at `time` 0, by the clear beats around it."""
    usual = _usual_height(time, heights, scratch)
    if heights[k] <= FAINT * usual or _is_p_or_t(k, time, heights):
        return False

    clear, distinct, is_clear = 0, 0, False
    last = before = after = -1
    for j in range(len(time)):
        share = CLEAR_IF_QUIET if heights[j] > QUIET * noise[j] else CLEAR
        if heights[j] <= share * usual or _is_p_or_t(j, time, heights):
            continue
        if clear:
            scratch[clear - 1] = time[j] - time[last]
        clear, distinct, last = clear + 1, distinct + (heights[j] > DISTINCT * noise[j]), j
        if j < k:
            before = j
        elif j == k:
            is_clear = True
        elif after < 0:
            after = j
    if clear < 2 or 2 * distinct < clear:
        return False  # a lead that has come off picks up noise alone

    interval = median(scratch[: clear - 1])
    since = -time[before] if before >= 0 else np.inf
    until = time[after] if after >= 0 else np.inf
    if is_clear:
        # A lesser peak between two beats that are one interval apart is an artefact.
        crowded = since + until < 1.3 * interval
        return not (crowded and heights[k] < 0.9 * min(heights[before], heights[after]))

    if since + until < 1.5 * interval or min(since, until) < 0.5 * interval or since < T_WAVE:
        return False
    for j in range(before + 1, after if after >= 0 else len(time)):
        if heights[j] > heights[k] and abs(time[j]) < 0.6 * interval:
            return False
    return heights[k] > DISTINCT * noise[k]


@njit(cache=True, nogil=True)
def _usual_height(time: np.ndarray, heights: np.ndarray, scratch: np.ndarray) -> float:
    """The median, over the blocks of time, of each one's highest candidate."""
    count, block = 0, -1
    for j in range(len(time)):
        own = int((time[j] + BEFORE) / BLOCK)
        if own != block:
            scratch[count] = 0.0
            block, count = own, count + 1
        scratch[count - 1] = max(scratch[count - 1], heights[j])
    return median(scratch[:count])


@njit(cache=True, nogil=True)
def _is_p_or_t(j: int, time: np.ndarray, heights: np.ndarray) -> bool:
    """Whether the candidate is close to one that is twice as high."""
    if j > 0 and time[j] - time[j - 1] < T_WAVE and 2 * heights[j] < heights[j - 1]:
        return True
    return j + 1 < len(time) and time[j + 1] - time[j] < P_WAVE and 2 * heights[j] < heights[j + 1]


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
