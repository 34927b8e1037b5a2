"""Pictures: a modality of kind `image`."""

import io
import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from cabinbench.data.batch import TICK
from cabinbench.data.media import Media
from cabinbench.data.signals import stretches
from cabinbench.errors import InputError

MAX_PIXELS = 100_000_000


@dataclass(frozen=True)
class VideoFrame:
    path: Path
    number: int


Picture = Path | bytes | np.ndarray | VideoFrame


@dataclass(frozen=True, eq=False)
class Frames:
    """A recording's `pictures`, taken at rising `time` in seconds, about `rate` a second."""

    time: np.ndarray
    pictures: Sequence[Picture]
    rate: float

    def covered(self) -> np.ndarray:
        return stretches(self.time, self.rate)


class Images(Media):
    """A picture per sample, or None: a file, its bytes, a frame of a video, or uint8 pixels.

    `images[i]` gives uint8 pixels: height × width if grey, else height × width × RGB.
    """

    kind = "image"

    @classmethod
    def cut(cls, pieces: Sequence[tuple[Frames | None, np.ndarray, np.ndarray]], _: Any) -> Self:
        """The last frame of each window, so that it is the same under any lookback."""
        pictures: list[Picture | None] = []
        for frames, start, end in pieces:
            frames = frames or Frames(np.empty(0), [], 1.0)
            bounds = np.searchsorted(frames.time, [start - TICK, end - TICK])
            pictures += [frames.pictures[hi - 1] if hi > lo else None for lo, hi in bounds.T]
        return cls(pictures)

    def __getitem__(self, row: int) -> np.ndarray | None:
        picture = self._sources[row]
        if isinstance(picture, np.ndarray):
            return picture.copy()
        return None if picture is None else _decode(picture)


def _refuse_huge(encoded: bytes, picture: Path | bytes) -> None:
    """From its header, since a small file can unpack to more than all memory."""
    from PIL import Image

    name = picture if isinstance(picture, Path) else "a picture"
    with suppress(OSError), warnings.catch_warnings(action="ignore"):  # OpenCV has the last word
        try:
            fits = math.prod(Image.open(io.BytesIO(encoded)).size) <= MAX_PIXELS
        except Image.DecompressionBombError:
            fits = False
        if not fits:
            raise InputError(f"{name} has more than {MAX_PIXELS:,} pixels, which is the limit")


def _decode(picture: Path | bytes | VideoFrame) -> np.ndarray:
    import cv2

    if isinstance(picture, VideoFrame):
        video = cv2.VideoCapture(str(picture.path))
        video.set(cv2.CAP_PROP_POS_FRAMES, picture.number)
        pixels: np.ndarray | None = video.read()[1]
    else:
        encoded = picture if isinstance(picture, bytes) else picture.read_bytes()
        buffer = np.frombuffer(encoded, dtype=np.uint8)
        _refuse_huge(encoded, picture)
        pixels = cv2.imdecode(buffer, cv2.IMREAD_ANYCOLOR) if encoded else None
    if pixels is None:
        name = "a picture" if isinstance(picture, bytes) else picture
        raise InputError(f"{name} cannot be read as an image")
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
