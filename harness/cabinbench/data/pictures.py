"""Decoding single pictures and runs of them, and bringing 16-bit pixels to 8 bits."""

import io
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from cabinbench.data import video
from cabinbench.data.video import MAX_PIXELS, VideoFrame
from cabinbench.errors import InputError

Picture = Path | bytes | np.ndarray | VideoFrame

SENSOR_BITS = (8, 10, 12, 14, 16)


def decode(pictures: Iterable[Picture]) -> Iterator[np.ndarray]:
    """Yield each picture's pixels as stored. Rising frames of one video share a pass over it."""
    run: list[VideoFrame] = []
    for picture in (*pictures, None):
        if run and not _follows(picture, run[-1]):
            yield from video.decode(Path(run[0].path), [frame.number for frame in run])
            run = []
        if isinstance(picture, VideoFrame):
            run.append(picture)
        elif picture is not None:
            yield picture.copy() if isinstance(picture, np.ndarray) else _still(picture)


def bits_used(peak: int) -> int:
    """Return the smallest usual depth of a sensor that can give this value."""
    return next(bits for bits in SENSOR_BITS if peak < 2**bits)


def eight_bit(pixels: np.ndarray, bits: int) -> np.ndarray:
    return (pixels >> (bits - 8)).clip(max=255).astype(np.uint8)


def shrunk(pixels: np.ndarray, size: int | None, grey: bool) -> np.ndarray:
    """Return the picture in grey if asked, and `size` squared if both its sides are longer."""
    if size is None:
        return pixels
    import cv2

    if grey and pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if min(pixels.shape[:2]) > size:
        pixels = cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)
    return pixels


def _follows(picture: Picture | None, frame: VideoFrame) -> bool:
    same_video = isinstance(picture, VideoFrame) and picture.path == frame.path
    return same_video and picture.number >= frame.number  # type: ignore[union-attr]


def _still(picture: Path | bytes) -> np.ndarray:
    import cv2

    name = picture if isinstance(picture, Path) else "a picture"
    encoded = picture if isinstance(picture, bytes) else picture.read_bytes()
    if _is_huge(encoded):
        raise InputError(f"{name} has more than {MAX_PIXELS:,} pixels, which is the limit")
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
    pixels = cv2.imdecode(np.frombuffer(encoded, dtype=np.uint8), flags) if encoded else None
    if pixels is None:
        raise InputError(f"{name} cannot be read as an image")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{name} has pixels of type {pixels.dtype}; save it with 8 or 16 bits")
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _is_huge(encoded: bytes) -> bool:
    """Judge by the header, since a small file can unpack to more than all memory."""
    from PIL import Image

    with suppress(OSError), warnings.catch_warnings(action="ignore"):  # OpenCV has the last word
        try:
            return math.prod(Image.open(io.BytesIO(encoded)).size) > MAX_PIXELS
        except Image.DecompressionBombError:
            return True
    return False
