"""Filtering and resampling of any signal."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.signal import firwin, minimum_phase, oaconvolve, unit_impulse

from cabinbench import Context, InputError, Preprocessor, Signal
from cabinbench_plugins.preprocessors.stretches import (
    fast_enough,
    reach,
    stretches,
    with_dropped_points,
)

HAMMING = 3.3  # a Hamming filter's length in seconds, times the width of its slope in Hz
NOTCH = 2.0  # Hz: the width of a notch, and of each of its slopes
MOST_POINTS = 500_000_000

Hertz = Annotated[float, Field(ge=0.001, le=1e6)]


class Filter(Preprocessor):
    """Keeps the frequencies from `low` to `high` Hz, less those around each `notch`.

    A windowed-sinc filter with MNE's default slopes, run over each unbroken stretch. With zero
    `phase` it delays nothing, but a lower cutoff needs more lookahead: over 5 s below 0.4 Hz.
    With minimum `phase` it needs next to none, and twice the memory.
    """

    low: Hertz | None = None
    high: Hertz | None = None
    notch: tuple[Hertz, ...] = ()
    phase: Literal["zero", "minimum"] = "zero"

    @property
    def memory(self) -> float:
        return reach(self._seconds() / (2 if self.phase == "zero" else 1))

    @property
    def lookahead(self) -> float:
        return reach(self._seconds() / 2 if self.phase == "zero" else 0)

    def transform(self, stream: Signal, context: Context = Context()) -> dict[str, Signal]:
        self._seconds()
        if self.low and not fast_enough("filter", stream, 2.1 * self.low, context):
            return {"signal": replace(stream, values=np.full(stream.values.shape, np.nan))}
        weights = self._weights(stream.rate)
        if self.phase == "zero" or len(weights) < 3:
            return {"signal": filtered(stream, weights, len(weights) // 2)}
        return {"signal": filtered(stream, minimum_phase(weights, half=False), 0)}

    def _slopes(self) -> tuple[float, float]:
        """The widths in Hz over which the gain falls, below `low` and above `high`."""
        low, high = self.low or np.inf, self.high or np.inf
        return min(max(low / 4, 2), low), min(max(high / 4, 2), high)

    def _seconds(self) -> float:
        """The filter's length, once its parameters are known to be sound."""
        if not (self.low or self.high or self.notch):
            raise InputError("filter needs low, high or notch, as in filter[low=1,high=40]")
        if self.low and self.high and self.low >= self.high:
            raise InputError(f"filter: low ({self.low:g}) must be below high ({self.high:g})")
        return HAMMING / min(*self._slopes(), NOTCH if self.notch else np.inf)

    def _weights(self, rate: float) -> np.ndarray:
        """What lies above half the rate is not in the signal, so it needs no removing."""
        half, (below, above) = int(self._seconds() * rate / 2), self._slopes()

        def up_to(cutoff: float, slope: float) -> np.ndarray:
            own = low_pass(cutoff, HAMMING / slope, rate)
            return np.pad(own, half - len(own) // 2)

        weights = unit_impulse(2 * half + 1, "mid")
        if self.high:
            weights = up_to(self.high + above / 2, above)
        if self.low:
            weights -= up_to(self.low - below / 2, below)
        for hertz in set(self.notch):
            if (self.low or 0) - NOTCH < hertz < (self.high + above if self.high else np.inf):
                hum = up_to(hertz + NOTCH, NOTCH) - up_to(hertz - NOTCH, NOTCH)
                weights -= oaconvolve(weights, hum, mode="same")
        return weights


class Resample(Preprocessor):
    """Puts a signal on an even clock of `rate` Hz, with ticks at whole multiples of its period.

    It removes what the new rate cannot hold, and interpolates by cubics within each unbroken
    stretch. `slowest` is the lowest rate that the input may have, which bounds the lookahead.
    """

    rate: Hertz
    slowest: Hertz = 1.0

    @property
    def memory(self) -> float:
        return reach(self._seconds() / 2 + 2 / self.slowest)

    lookahead = memory

    def transform(self, stream: Signal) -> dict[str, Signal]:
        seconds = self._seconds()
        if stream.rate < 0.98 * self.slowest:
            raise InputError(
                f"resample: the signal has {stream.rate:.4g} Hz; "
                f"say so with resample[rate={self.rate:g},slowest={stream.rate:.4g}]"
            )
        if stream.values.size * self.rate / stream.rate > MOST_POINTS:
            raise InputError(f"resample: {self.rate:g} Hz would give over {MOST_POINTS:,} values")
        if self.rate < 0.98 * stream.rate:
            weights = low_pass(0.42 * self.rate, seconds, stream.rate)
            stream = filtered(stream, weights, len(weights) // 2)
        signal, _ = with_dropped_points(stream)
        spans = signal.covered() - [0, 1 / signal.rate]
        time = np.concatenate([np.empty(0), *(self._ticks(*span) for span in spans)])
        values = np.full((len(time), len(signal.channels)), np.nan)
        for channel in range(len(signal.channels)):
            for points, own, _ in stretches(signal, channel):
                stamps = signal.time[points]
                ticks = slice(*np.searchsorted(time, [stamps[0] - 1e-6, stamps[-1] + 1e-6]))
                places = np.interp(time[ticks], stamps, np.arange(len(own)))
                values[ticks, channel] = _cubic(own, places)
        return {"signal": Signal(time, values, signal.channels, self.rate)}

    def _seconds(self) -> float:
        """The length of the filter against aliasing. At low rates it is cut short."""
        return max(min(20 / self.rate, 4.0), 2 / self.rate)

    def _ticks(self, start: float, end: float) -> np.ndarray:
        first, last = np.ceil((start - 1e-6) * self.rate), np.floor((end + 1e-6) * self.rate)
        return np.arange(first, last + 1) / self.rate


def low_pass(cutoff: float, seconds: float, rate: float) -> np.ndarray:
    """The weights of a Hamming-windowed sinc that halves a wave at `cutoff` Hz."""
    if not 0 < cutoff < rate / 2:
        return np.array([float(cutoff > 0)])
    return firwin(2 * int(seconds * rate / 2) + 1, cutoff, fs=rate)


def filtered(stream: Signal, weights: np.ndarray, ahead: int) -> Signal:
    """Each stretch under weights of which the first `ahead` lie on later points."""
    signal, dropped = with_dropped_points(stream)
    out = np.full(signal.values.shape, np.nan, order="F")
    for channel in range(len(signal.channels)):
        for points, values, _ in stretches(signal, channel):
            out[points, channel] = weighted(values, weights, ahead)
    out[~np.isfinite(signal.values)] = np.nan
    return replace(stream, values=np.delete(out, dropped, axis=0) if len(dropped) else out)


def weighted(values: np.ndarray, weights: np.ndarray, ahead: int) -> np.ndarray:
    """A long convolution. The ends are mirrored, unless that would read further ahead."""
    behind = len(weights) - 1 - ahead
    padded = np.pad(values, (behind, ahead), mode="reflect" if behind == ahead else "edge")
    return oaconvolve(padded, weights, mode="valid")


def _cubic(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The Catmull-Rom spline through evenly spaced values, at fractional places."""
    padded, whole = np.pad(values, (1, 2), "reflect", reflect_type="odd"), places.astype(int)
    (a, b, c, d), t = (padded[whole + i] for i in range(4)), places - whole
    return b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))
