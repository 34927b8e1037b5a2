"""WAV files whose header is in order. libsndfile reads a short one five times as fast as FFmpeg."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cabinbench.data.containers import name_of, version
from cabinbench.errors import InputError


def header(source: Path | bytes) -> Literal["finished", "unfinished"] | None:
    """Return "unfinished" if the samples run past their stated length, or None if it is no WAV.

    A recorder writes that length last, so one that was cut off leaves 0 or an old value.
    """
    version(source)  # refuses a file that is absent
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        start = file.read(12)
        if (start[:4], start[8:]) != (b"RIFF", b"WAVE"):
            return None
        stated, length = 8 + int.from_bytes(start[4:8], "little"), file.seek(0, io.SEEK_END)
        file.seek(12)
        while len(head := file.read(8)) == 8:
            name, size = struct.unpack("<4sI", head)
            left = length - file.seek(size + size % 2, io.SEEK_CUR)
            if name == b"data" and left >= 8 and (size == 0 or stated != length):
                name, size = struct.unpack("<4sI", file.read(8))
                is_chunk = name.isascii() and name.decode().isprintable() and size <= left
                return "finished" if is_chunk or name[:3] in (b"ID3", b"TAG") else "unfinished"
    return "finished"


def duration(source: Path | bytes) -> float:
    with _open(source) as file:
        return file.frames / file.samplerate


def read(source: Path | bytes, start: float, end: float) -> tuple[np.ndarray, int]:
    """Return mono float32 samples between these seconds, and their rate."""
    with _open(source) as file:
        lo, hi = (min(round(at * file.samplerate), file.frames) for at in (start, end))
        if lo:
            file.seek(lo)
        wave = file.read(hi - lo, dtype="float32")
        return wave.mean(axis=1) if wave.ndim == 2 else wave, file.samplerate


@contextmanager
def _open(source: Path | bytes) -> Iterator[Any]:
    import soundfile

    try:
        with soundfile.SoundFile(
            io.BytesIO(source) if isinstance(source, bytes) else source
        ) as file:
            yield file
    except soundfile.LibsndfileError as error:
        cause = error.error_string
        raise InputError(f"{name_of(source)} cannot be read as audio: {cause}") from None
