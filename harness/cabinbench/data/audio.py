"""Sound: a modality of kind `audio`, and the one audio reader."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from cabinbench.data.media import Media
from cabinbench.errors import InputError

# The most that is decoded at once. A recording of any length can be cut into windows.
LONGEST_SECONDS = 600
MOST_CHANNELS = 64
# An MP3 frame borrows bits from earlier ones: straight after a seek it decodes as silence.
MP3_RUN_UP = 65_536


@dataclass(frozen=True, eq=False)
class Sound:
    """A WAV, FLAC, OGG or MP3 file, its bytes, or an array of samples at `rate`.

    An array has a column per channel. Floats have full scale at 1; integers use their type's range.
    `start` is when it begins on its recording's clock. `span` limits it to those seconds of
    the source, and `last` to the end of that.
    """

    source: Path | bytes | np.ndarray
    rate: float | None = None
    start: float = 0.0
    span: tuple[float, float] | None = None
    last: float | None = None

    def covered(self) -> np.ndarray:
        if isinstance(self.source, np.ndarray):
            return np.array([[self.start, self.start + len(self.source) / self._array_rate]])
        with self._open() as file:
            return np.array([[self.start, self.start + file.frames / file.samplerate]])

    def read(self, rate: float | None = None) -> tuple[np.ndarray, float]:
        """Mono float32 samples with full scale at 1, and their rate: `rate`, or the source's.

        Channels are averaged. More than `LONGEST_SECONDS` is refused before it is decoded.
        """
        if isinstance(self.source, np.ndarray):
            native = self._array_rate
            wave = _full_scale(self.source[slice(*self._bounds(len(self.source), native))])
        else:
            with self._open() as file:
                native = file.samplerate
                lo, hi = self._bounds(file.frames, native)
                early = min(lo, MP3_RUN_UP) if file.format == "MP3" else 0
                file.seek(lo - early)
                wave = file.read(early + hi - lo, dtype="float32")[early:]
        if wave.ndim == 2:
            wave = wave.mean(axis=1)
        if not np.isfinite(wave).all():
            raise InputError(f"{self._name} has samples that are NaN or infinite")
        if rate is None or rate == native:
            return wave, native
        import soxr

        return soxr.resample(wave, native, rate), rate

    @property
    def _name(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else "a clip"

    @property
    def _array_rate(self) -> float:
        if self.rate is None or not self.rate > 0:
            raise InputError("a Sound made from an array needs its rate, above 0")
        return self.rate

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import soundfile

        source = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source
        if isinstance(source, Path) and not source.exists():
            raise InputError(f"{source} does not exist")
        try:
            with soundfile.SoundFile(source) as file:
                yield file
        except soundfile.LibsndfileError as error:
            cause = error.error_string
            raise InputError(f"{self._name} cannot be read as audio: {cause}") from None

    def _bounds(self, frames: int, rate: float) -> tuple[int, int]:
        start, end = self.span or (0, frames / rate)
        if self.last is not None:
            start = max(start, end - self.last)
        lo, hi = (min(max(round(at * rate), 0), frames) for at in (start, end))
        if hi - lo > LONGEST_SECONDS * rate:
            raise InputError(
                f"{self._name} lasts {(hi - lo) / rate:.0f} s, and a clip may last "
                f"{LONGEST_SECONDS} s: split it, or read it as a recording with a `window`"
            )
        return lo, hi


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
            if sound is None:
                clips += [None] * len(starts)
                continue
            ((first, last),) = sound.covered().tolist()
            clips += [
                replace(sound, span=(start - first, end - first))
                if start < last and end > first
                else None
                for start, end in zip(starts.tolist(), ends.tolist())
            ]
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
