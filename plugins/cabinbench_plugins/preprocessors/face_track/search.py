"""Finding the faces in one picture with BlazeFace (Bazarevsky et al. 2019), tile by tile."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from .mesh import MARGIN, Face, fit_mesh
from .nets import Net, Nets, Square

# The detector offers two boxes at each cell of a 16 × 16 grid, then six at each of 8 × 8.
ANCHORS = np.concatenate(
    [
        np.repeat((np.add.outer(1j * np.arange(n), np.arange(n)) + 0.5 + 0.5j) * 128 / n, boxes)
        for n, boxes in ((16, 2), (8, 6))
    ]
)

CLEAR = 0.15  # the detector is sure to see a face that fills this share of a tile's width
SMALLEST_TILE, LEVELS = 200, 3  # pixels; tiles halve at each level
OVERLAP = 0.25
MOST_FACES = 8  # in one tile


def find_faces(nets: Nets, pixels: np.ndarray) -> list[Face]:
    """Return the faces that both nets accept, leaving out some much smaller than the largest."""
    faces: list[Face] = []
    longest = max(pixels.shape[:2])
    for width in (longest / 2**level for level in range(LEVELS)):
        for square in _tiled(nets.detector, pixels, width):
            if not any(abs(square.centre - face.centre) < face.size / 2 for face in faces):
                faces += filter(None, [fit_mesh(nets.mesh, pixels, square)])
        if width < 2 * SMALLEST_TILE or any(face.size > CLEAR * width for face in faces):
            break
    if not faces and longest < 2 * SMALLEST_TILE:
        # A picture that is cropped to the face leaves the detector too little around it.
        squares = _tiled(nets.detector, pixels, MARGIN * longest)
        faces += filter(None, (fit_mesh(nets.mesh, pixels, square) for square in squares))
    return faces


def _tiled(detector: Net, pixels: np.ndarray, width: float) -> Iterator[Square]:
    """Yield a square around each detection in overlapping tiles of this width."""
    scale = detector.size / width
    shape = [max(round(length * scale), 1) for length in pixels.shape[1::-1]]
    small = cv2.resize(pixels, shape, interpolation=cv2.INTER_AREA)
    xs, ys = (_centres(length, detector.size) for length in shape)
    for tile in (Square(complex(x, y), detector.size) for y in ys for x in xs):
        for found in _detected(detector, small, tile):
            yield Square(found.centre / scale, found.side / scale)


def _centres(length: int, size: int) -> np.ndarray:
    if length <= size:
        return np.array([length / 2])
    count = 1 + math.ceil((length - size) / (size * (1 - OVERLAP)))
    return np.linspace(size / 2, length - size / 2, count)


def _detected(detector: Net, pixels: np.ndarray, tile: Square) -> Iterator[Square]:
    """Yield a tile's detections, surest first. Boxes on one face are averaged."""
    boxes, logits = (output[0] for output in detector(tile.cut(pixels, detector.size)))
    likely = np.flatnonzero(logits > 0)
    boxes, weights = boxes[likely].astype(float), 1 / (1 + np.exp(-logits[likely, 0]))
    offset, extent, right_eye, left_eye = boxes.view(complex)[:, :4].T
    centres = tile.point(ANCHORS[likely] + offset, detector.size)
    for _ in range(MOST_FACES):
        if not weights.any():
            return
        best = weights.argmax()
        own = weights * (abs(centres - centres[best]) <= abs(extent[best].real) / 2)
        columns = [centres, extent.real, left_eye - right_eye]
        centre, width, across = np.average(columns, axis=1, weights=own)
        yield Square(centre, MARGIN * width.real * np.exp(1j * np.angle(across)))
        weights = weights - own
