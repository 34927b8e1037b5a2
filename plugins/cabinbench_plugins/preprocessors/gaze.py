"""Fixations, saccades and blinks in the direction of gaze."""

from collections.abc import Iterator

import numpy as np
from numba import njit
from pydantic import PositiveFloat
from scipy.ndimage import correlate1d, median_filter

from cabinbench import Context, EventLog, InputError, Preprocessor, Signal
from cabinbench_plugins.extractors.channels import single
from cabinbench_plugins.preprocessors.stretches import (
    fast_enough,
    note_missing,
    stretches,
    with_dropped_points,
)

TYPES = ("fixation", "saccade", "blink")
FIXATION, SACCADE, BLINK, OTHER = range(4)
LOWEST_RATE = 25
# In seconds.
SMOOTHING = 0.012  # of the line whose slope is the velocity
CALM = 1.0  # the noise is the median speed over this long before a moment
SHORTEST_SACCADE, LONGEST_HALF = 0.008, 0.1
OSCILLATION = 0.04  # how long the eye may wobble after a saccade
SHORTEST_FIXATION = 0.04
SHORTEST_BLINK, LONGEST_BLINK = 0.03, 0.5
CLOSING, OPENING = 0.1, 0.25  # how long the lid may disturb the signal before and after a loss
SETTLING = 0.05  # of the line whose slope tells whether it still does
STARE = 2  # a longer fixation is cut into pieces
# Thresholds of speed: at least so many degrees a second, and so many times the noise.
PEAK, EDGE = (35.0, 5.0), (20.0, 3.0)
SETTLED = 8.0  # degrees a second


class GazeEvents(Preprocessor):
    """Fixations, saccades and blinks, from the channels `x` and `y` in degrees.

    Like Nyström and Holmqvist (2010), it finds peaks of speed above the noise, follows each down
    to its start and end, and leaves out the wobble after it. A blink is a loss of 30 to 500 ms,
    with the disturbance on either side. `scale` is the degrees in one unit, for a signal in pixels
    or radians. The direction itself is passed on as `gaze`, missing during blinks.
    """

    x: str = "x"
    y: str = "y"
    scale: PositiveFloat = 1.0

    outputs = {"eye": "events", "gaze": "signal"}
    extractors = {"eye": "eye_events[coverage=0.5]", "gaze": "gaze_spread"}
    event_types = {"eye": TYPES}
    # An event is as long as STARE + 1 s, and a blink's edge is known 0.7 s later.
    memory, lookahead = 10.0, 4.5

    def transform(
        self, stream: Signal, context: Context = Context()
    ) -> dict[str, EventLog | Signal]:
        signal, _ = with_dropped_points(self._in_degrees(stream), LONGEST_BLINK)
        events: list[tuple[float, float, str]] = []
        direction = signal.values.copy()
        if fast_enough("gaze_events", signal, LOWEST_RATE, context):
            used = 0
            for x, y in zip(*(stretches(signal, c, longest=LONGEST_BLINK) for c in (0, 1))):
                lost = np.isnan(direction[x.points, 0])
                labels = _labels(x.values, y.values, lost, float(signal.rate))
                direction[x.points][labels == BLINK] = np.nan
                events += _events(signal.time[x.points], labels, signal.rate)
                used += len(labels)
            note_missing("gaze_events", signal, 0, used, context)
        start, end, types = zip(*events) if events else ((), (), ())
        return {
            "eye": EventLog(np.array(start), np.array(end), np.array(types, dtype=str)),
            "gaze": Signal(signal.time, direction, signal.channels, signal.rate),
        }

    def _in_degrees(self, stream: Signal) -> Signal:
        """The two channels, missing wherever either is. Of just two, any names will do."""
        unnamed = (self.x, self.y) == ("x", "y") and not {"x", "y"} & set(stream.channels)
        if unnamed and len(stream.channels) == 2:
            channels = [0, 1]
        else:
            channels = [single(stream, self.x), single(stream, self.y)]
        values = stream.values[:, channels] * float(self.scale)
        # Trackers write a lost eye as two zeros.
        lost = ~np.isfinite(values).all(axis=1) | ~values.any(axis=1)
        if (np.abs(values[~lost]).max(axis=1) > 180).sum() > max(0.5 * len(values), stream.rate):
            raise InputError(
                "gaze_events needs degrees, and most values are beyond 180; for pixels, give the "
                "degrees in one, as in gaze_events[scale=0.03]"
            )
        values[lost] = np.nan
        return Signal(stream.time, values, ("x", "y"), stream.rate)


def _labels(x: np.ndarray, y: np.ndarray, lost: np.ndarray, rate: float) -> np.ndarray:
    """Each point's kind of event."""
    vx, vy = _velocity(x, SMOOTHING, rate), _velocity(y, SMOOTHING, rate)
    speed, size = np.hypot(vx, vy), int(CALM * rate) | 1
    # The median's window ends at the point, and is mirrored at the start of a stretch.
    padded = np.pad(speed, (size - 1, 0), mode="reflect")
    noise = median_filter(padded, size)[size // 2 :][: len(speed)]
    peak, edge = (np.maximum(least, times * noise) for least, times in (PEAK, EDGE))

    labels = np.full(len(speed), FIXATION)
    unsettled = np.hypot(_velocity(x, SETTLING, rate), _velocity(y, SETTLING, rate)) > SETTLED
    _mark_blinks(labels, lost, unsettled, rate)
    _mark_saccades(labels, vx, vy, speed, peak, edge, rate)
    return labels


def _velocity(values: np.ndarray, seconds: float, rate: float) -> np.ndarray:
    """The slope of a line fitted over so many seconds, or three points."""
    half = max(int(seconds * rate / 2), 1)
    lags = np.arange(-half, half + 1)
    return correlate1d(values, lags * rate / (lags**2).sum(), mode="nearest")


@njit(cache=True, nogil=True)
def _mark_blinks(labels: np.ndarray, lost: np.ndarray, moving: np.ndarray, rate: float) -> None:
    """A blink spreads from the lost points to each side, until the signal has settled."""
    start = 0
    for i in range(1, len(lost)):
        if lost[i] and not lost[i - 1]:
            start = i
        elif lost[i - 1] and not lost[i] and i - start >= SHORTEST_BLINK * rate:
            first, end = start, i
            while first > max(start - CLOSING * rate, 0) and moving[first - 1]:
                first -= 1
            while end < min(i + OPENING * rate, len(lost)) and moving[end]:
                end += 1
            labels[first:end] = BLINK


@njit(cache=True, nogil=True)
def _mark_saccades(
    labels: np.ndarray,
    vx: np.ndarray,
    vy: np.ndarray,
    speed: np.ndarray,
    peak: np.ndarray,
    edge: np.ndarray,
    rate: float,
) -> None:
    """A saccade lasts while the eye moves fast in the direction that it has at its peak."""
    half, wobble = round(LONGEST_HALF * rate), round(OSCILLATION * rate)
    for i in range(len(speed)):
        if labels[i] == BLINK or speed[i] <= peak[i]:
            continue
        fastest = True
        for j in range(max(i - wobble, 0), min(i + wobble + 1, len(speed))):
            fastest &= speed[j] < speed[i] or (speed[j] == speed[i] and j >= i)
        if not fastest:
            continue
        ux, uy, first, last = vx[i] / speed[i], vy[i] / speed[i], i, i
        while first > max(i - half, 0) and vx[first - 1] * ux + vy[first - 1] * uy > edge[i]:
            first -= 1
        end = min(i + half, len(speed) - 1)
        while last < end and vx[last + 1] * ux + vy[last + 1] * uy > edge[i]:
            last += 1
        if last + 1 - first < SHORTEST_SACCADE * rate:
            continue
        settled = last
        for j in range(last + 1, min(last + wobble + 1, len(speed))):
            if speed[j] > edge[i]:
                settled = j
        for j in range(first, settled + 1):
            if j <= last and labels[j] != BLINK:
                labels[j] = SACCADE
            elif labels[j] == FIXATION:
                labels[j] = OTHER


def _events(
    time: np.ndarray, labels: np.ndarray, rate: float
) -> Iterator[tuple[float, float, str]]:
    firsts = np.r_[0, np.flatnonzero(np.diff(labels)) + 1]
    edges = np.r_[time[firsts], time[-1] + 1 / rate].tolist()
    for start, end, label in zip(edges, edges[1:], labels[firsts].tolist()):
        if label == OTHER or (label == FIXATION and end - start < SHORTEST_FIXATION - 1e-6):
            continue
        # A live stream must be able to close every event soon. The cuts lie on the clock, so
        # that they are the same wherever its buffer starts.
        cut = np.ceil(start + STARE)
        while cut < end:
            yield start, cut, TYPES[label]
            start, cut = cut, (cut // (STARE + 1) + 1) * (STARE + 1)
        yield start, end, TYPES[label]
