"""Google's face nets, run by LiteRT on squares cut from a picture."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from cabinbench import Download, InputError, data_folder
from cabinbench_plugins.extras import needs

FOLDER = "face_models"
DOWNLOADS = {
    net: Download(
        f"https://storage.googleapis.com/mediapipe-assets/{name}?generation={generation}",
        name,
        f"sha256:{checksum}",
    )
    for net, name, generation, checksum in [
        (
            "detector",
            "face_detection_short_range.tflite",
            1677044301978921,
            "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
        ),
        (
            "mesh",
            "face_landmark.tflite",
            1676316347980492,
            "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
        ),
        (
            "eyelids",
            "iris_landmark.tflite",
            1662065468653224,
            "d1744d2a09c25f501d39eba4faff47e53ecca8852c5ce19bce8eeac39357521f",
        ),
    ]
}
# A square whose brightest pixel is below this level is brightened up to it.
LOADING = threading.Lock()
BRIGHT = 160


@dataclass(frozen=True)
class Square:
    """A square of a picture. Points are complex numbers, x + iy in pixels, with y downwards.

    `side` runs along its top edge, so it holds both the size and the tilt.
    """

    centre: complex
    side: complex

    def cut(self, pixels: np.ndarray, size: int) -> np.ndarray:
        """Return the square, upright and `size` pixels wide, and black beyond the picture."""
        step = self.side / size
        first = self.point(0.5 + 0.5j, size) - (0.5 + 0.5j)
        matrix = np.array([[step.real, -step.imag, first.real], [step.imag, step.real, first.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, matrix, (size, size), flags=flags)

    def point(self, within: complex | np.ndarray, size: int) -> np.ndarray:
        """Return where points of a cut of this size lie in the picture."""
        return self.centre + (np.asarray(within) / size - (0.5 + 0.5j)) * self.side


class Net:
    """A net that takes one square picture, with black as `darkest` and white as 1."""

    def __init__(self, file: Path, checksum: str | None, darkest: float) -> None:
        from ai_edge_litert.interpreter import Interpreter

        model = file.read_bytes() if file.is_file() else b""
        if f"sha256:{hashlib.sha256(model).hexdigest()}" != checksum:
            state = "is damaged" if model else "is missing"
            raise InputError(f"{file} {state}; run `cabinbench fetch {FOLDER}`")
        with _quietly():
            self._net = Interpreter(model_content=model, num_threads=1)
            self._net.allocate_tensors()
        (given,) = self._net.get_input_details()
        self.size, self._input = int(given["shape"][1]), self._net.tensor(given["index"])
        self._outputs = [output["index"] for output in self._net.get_output_details()]
        self._darkest = darkest

    def __call__(self, cut: np.ndarray) -> list[np.ndarray]:
        white = 255 * min(1, max(int(cut.max()), 8) / BRIGHT)
        colour = cut if cut.ndim == 3 else cv2.cvtColor(cut, cv2.COLOR_GRAY2RGB)
        scale = (1 - self._darkest) / white
        cv2.addWeighted(colour, scale, colour, 0, self._darkest, self._input()[0], cv2.CV_32F)
        self._net.invoke()
        return [self._net.get_tensor(output) for output in self._outputs]


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the line that LiteRT's C++ prints on loading a net, which none of its settings does."""
    with LOADING, os.fdopen(os.dup(2), "wb") as errors, Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(errors.fileno(), 2)


class Nets(NamedTuple):
    detector: Net
    mesh: Net
    eyelids: Net


def load_nets() -> Nets:
    """Return this thread's nets, since a net holds its inputs and cannot be shared."""
    needs("ai_edge_litert", "faces")
    return _loaded(data_folder(FOLDER), threading.get_ident())


@cache
def _loaded(folder: Path, _thread: int) -> Nets:
    return Nets(
        **{
            net: Net(folder / file.name, file.checksum, darkest=-1 if net == "detector" else 0)
            for net, file in DOWNLOADS.items()
        }
    )
