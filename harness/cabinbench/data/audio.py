"""Sound: a modality of kind `audio`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from cabinbench.data import soundtrack
from cabinbench.data.containers import name_of
from cabinbench.data.media import Media
from cabinbench.errors import InputError

# The most that is decoded at once. A recording of any length can be cut into windows.
LONGEST_SECONDS = 600
MOST_CHANNELS = 64


@dataclass(frozen=True, eq=False)
class Sound:
    """An audio file, a video's sound track, the bytes of either, or samples at `rate`.

    An array has a column per channel. Floats have full scale at 1; integers use their type's range.
    `span` limits the sound to those seconds of the source, and `last` to the end of that. What
    is left begins at `start` on its recording's clock.
    """

    source: Path | bytes | np.ndarray
    rate: float | None = None
    start: float = 0.0
    span: tuple[float, float] | None = None
    last: float | None = None
    # Of a window: the second of the source at which its recording's sound ends.
    _stop: float = field(default=math.inf, compare=False, repr=False)

    def covered(self) -> np.ndarray:
        """The start and end of each stretch of sound, on the recording's clock."""
        first, last = self._limits()
        stretches = self._stretches().clip(first, last)
        return stretches[stretches[:, 1] >= stretches[:, 0] + 1e-9] - first + self.start

    def read(self, rate: float | None = None) -> tuple[np.ndarray, float]:
        """Mono float32 samples with full scale at 1, and their rate: `rate`, or the source's.

        Channels are averaged. More than `LONGEST_SECONDS` is refused.
        """
        first, last = self._limits()
        stop = min(last, first + LONGEST_SECONDS + 1)
        if isinstance(self.source, np.ndarray):
            native = self._array_rate
            wave = _full_scale(self.source[round(first * native) : round(stop * native)])
            wave = wave.mean(axis=1) if wave.ndim == 2 else wave
        else:
            wave, native = soundtrack.read(self.source, first, stop)
        if len(wave) > LONGEST_SECONDS * native:
            raise InputError(
                f"{name_of(self.source)} lasts {self.covered()[-1, 1] - self.start:.0f} s, and a "
                f"clip may last {LONGEST_SECONDS} s: split it, or read it as a recording with a "
                "`window`"
            )
        if not np.isfinite(wave).all():
            raise InputError(f"{name_of(self.source)} has samples that are NaN or infinite")
        if rate is None or rate == native:
            return wave, native
        import soxr

        return soxr.resample(wave, native, rate), rate

    @property
    def _array_rate(self) -> float:
        if self.rate is None or not self.rate > 0:
            raise InputError("a Sound made from an array needs its rate, above 0")
        return self.rate

    def _stretches(self) -> np.ndarray:
        if isinstance(self.source, np.ndarray):
            return np.array([[0, len(self.source) / self._array_rate]])
        return soundtrack.stretches(self.source)

    def _limits(self) -> tuple[float, float]:
        """The first and last second of the source that belong to this sound."""
        first, last = self.span or (0.0, math.inf)
        if self.last is not None:
            end = last if self.span else self._stretches().max(initial=0)
            first = max(first, end - self.last)
        first = max(first, 0.0)
        return first, max(first, min(last, self._stop))

    def _windows(self, starts: np.ndarray, ends: np.ndarray) -> list[Self | None]:
        """The sound between each start and end on the recording's clock; None if there is none."""
        (first, last), covered = self._limits(), self.covered()
        heard = np.searchsorted(covered[:, 0], ends) > np.searchsorted(
            covered[:, 1], starts, "right"
        )
        spans = np.column_stack([starts, ends]) - self.start + first
        return [
            replace(self, span=(max(start, first), end), last=None, _stop=last) if some else None
            for (start, end), some in zip(spans.tolist(), heard)
        ]


def _full_scale(wave: np.ndarray) -> np.ndarray:
    if wave.ndim > 2 or (wave.ndim == 2 and wave.shape[1] > MOST_CHANNELS):
        raise InputError(f"sound needs a row per sample and a column per channel, not {wave.shape}")
    if wave.dtype.kind == "f":
        return wave.astype(np.float32)
    # Python's integers become int64, whose range would turn any sound into silence.
    if wave.dtype.kind not in "iu" or wave.itemsize > 4:
        raise InputError(f"sound must be floats, or integers of up to 32 bits, not {wave.dtype}")
    half = 2.0 ** (8 * wave.itemsize - 1)
    return (wave / half - (wave.dtype.kind == "u")).astype(np.float32)


class Clips(Media):
    """A `Sound` per sample, or None. `clips[i]` gives its samples and their rate."""

    kind = "audio"

    @classmethod
    def cut(cls, pieces: Sequence[tuple[Sound | None, np.ndarray, np.ndarray]], _: Any) -> Self:
        """From each recording's sound, and the starts and ends of its windows."""
        clips: list[Sound | None] = []
        for sound, starts, ends in pieces:
            clips += sound._windows(starts, ends) if sound else [None] * len(starts)
        return cls(clips)

    def __getitem__(self, row: int) -> tuple[np.ndarray, float] | None:
        sound = self._sources[row]
        return sound and sound.read()

    def read(self, row: int, rate: float) -> np.ndarray | None:
        """One clip as mono float32, resampled to `rate`."""
        sound = self._sources[row]
        return sound and sound.read(rate)[0]

    def tail(self, seconds: float) -> Self:
        return type(self)([sound and replace(sound, last=seconds) for sound in self._sources])
