"""A face's 468 landmarks (Kartynnik et al. 2019), and what is measured on them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .nets import Net, Square

MARGIN = 1.5  # the mesh expects a square this many times as wide as the face
EYE_MARGIN = 2.3  # and the eyelid net one this many times as wide as the eye
MOST_FITS, SETTLED = 4, 0.05  # a fit that moves a square by less of the face's size is the last
# Landmarks by number. Left and right are the person's own.
RIGHT_EYE, LEFT_EYE = (33, 133), (263, 362)  # the outer corner, then the inner
MOUTH_CORNERS, UPPER_LIP, LOWER_LIP = (78, 308), [82, 13, 312], [87, 14, 317]
RIGHT_TEMPLE, LEFT_TEMPLE, NOSE_BRIDGE = 127, 356, 6
# The same among the eyelid net's points.
EYE_CORNERS, UPPER_LID, LOWER_LID = (0, 8), [11, 12, 13], [3, 4, 5]
# A crop's width, and how far its centre lies below the eyes, in distances of their outer corners.
CROP_WIDTH, CROP_DROP = 2.0, 0.35


@dataclass(frozen=True, eq=False)
class Face:
    """Landmarks as x + iy in the picture, and their `depth` away from the camera in pixels."""

    points: np.ndarray
    depth: np.ndarray

    @property
    def centre(self) -> complex:
        return self.square.centre

    @property
    def size(self) -> float:
        return abs(self.square.side) / MARGIN

    @cached_property
    def square(self) -> Square:
        """Where to look for this face in the next frame."""
        upright = self.points / self._tilt
        x, y = upright.real, upright.imag
        low, high = complex(x.min(), y.min()), complex(x.max(), y.max())
        longest = max((high - low).real, (high - low).imag)
        return Square((low + high) / 2 * self._tilt, MARGIN * longest * self._tilt)

    @cached_property
    def crop(self) -> Square:
        """The square with level eyes at a fixed place. Turning or yawning does not resize it."""
        right, left = RIGHT_EYE[0], LEFT_EYE[0]
        span = math.dist(self._in_space(right), self._in_space(left)) * self._tilt
        between = (self.points[right] + self.points[left]) / 2
        return Square(between + 1j * CROP_DROP * span, CROP_WIDTH * span)

    @cached_property
    def pose(self) -> tuple[float, float, float]:
        """Degrees of yaw to the picture's right, pitch upwards, and roll clockwise."""
        right, left, nose = map(self._in_space, (RIGHT_TEMPLE, LEFT_TEMPLE, NOSE_BRIDGE))
        x, y, z = left - right
        yaw, roll = math.atan2(z, math.hypot(x, y)), math.atan2(y, x)
        # The line from between the temples to the nose's bridge is level in a level head.
        x, y, z = nose - (left + right) / 2
        up = x * math.sin(roll) - y * math.cos(roll)
        ahead = (x * math.cos(roll) + y * math.sin(roll)) * math.sin(yaw) - z * math.cos(yaw)
        return math.degrees(yaw), math.degrees(math.atan2(up, ahead)), math.degrees(roll)

    @cached_property
    def mouth(self) -> float:
        """The gap between the lips, as a share of the mouth's width."""
        return _aspect(self.points, MOUTH_CORNERS, UPPER_LIP, LOWER_LIP)

    def eye(self, corners: tuple[int, int]) -> Square:
        outer, inner = (complex(self.points[corner]) for corner in corners)
        across = inner - outer if corners == RIGHT_EYE else outer - inner
        return Square((outer + inner) / 2, EYE_MARGIN * across)

    @cached_property
    def _tilt(self) -> complex:
        across = complex(self.points[LEFT_EYE[0]] - self.points[RIGHT_EYE[0]])
        return across / abs(across)

    def _in_space(self, number: int) -> np.ndarray:
        return np.array([self.points[number].real, self.points[number].imag, self.depth[number]])


def fit_mesh(mesh: Net, pixels: np.ndarray, square: Square) -> Face | None:
    """Return the face in this square, or None if the net sees none.

    Landmarks are biased where the face lies off centre, so it is then fitted again.
    """
    for _ in range(MOST_FITS):
        landmarks, logit = mesh(square.cut(pixels, mesh.size))
        if logit.item() < 0:
            return None
        x, y, z = landmarks.reshape(-1, 3).T.astype(float)
        face = Face(square.point(x + 1j * y, mesh.size), z * abs(square.side) / mesh.size)
        moved = abs(face.square.centre - square.centre) + abs(face.square.side - square.side) / 2
        square = face.square
        if moved < SETTLED * face.size:
            break
    return face


def eye_opening(eyelids: Net, pixels: np.ndarray, face: Face, corners: tuple[int, int]) -> float:
    """Return the gap between an eye's lids, as a share of its width (Ablavatski et al. 2020).

    The mesh has lids too, but they close by only a third in a blink.
    """
    cut = face.eye(corners).cut(pixels, eyelids.size)
    # The net knows right eyes only.
    contour = eyelids(cut if corners == RIGHT_EYE else np.ascontiguousarray(cut[:, ::-1]))[0]
    x, y, _ = contour.reshape(-1, 3).T
    return _aspect(x + 1j * y, EYE_CORNERS, UPPER_LID, LOWER_LID)


def _aspect(
    points: np.ndarray, corners: tuple[int, int], upper: list[int], lower: list[int]
) -> float:
    gaps = abs(points[upper] - points[lower])
    return float(gaps.sum() / len(gaps) / abs(points[corners[0]] - points[corners[1]]))
