"""Following the driver's face from frame to frame, with a memory of bounded length."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from .mesh import LEFT_EYE, RIGHT_EYE, Face, eye_opening, fit_mesh
from .nets import Nets, Square
from .search import find_faces

SEARCHES = 5  # at most, in a second, for a face that is lost
SEAT_SECONDS = 10  # how long the driver's place is remembered
# A net runs again once its square, shrunk to so many pixels, has changed anywhere by this share
# of its range of brightness.
FACE_THUMBNAIL, FACE_CHANGE = 16, 0.08
EYE_THUMBNAIL, EYE_CHANGE = 8, 0.12


class Sighting(NamedTuple):
    face: Face
    left_eye: float
    right_eye: float


class Tracker:
    """`follow(time, pixels)` takes a recording's frames in order.

    Tracking starts afresh at each whole second of the clock, so that a result depends on that
    second's frames, and on the first frame of each of the `SEAT_SECONDS` before it, alone.
    """

    def __init__(self, nets: Nets, reuse: bool = True) -> None:
        self.nets, self.reuse = nets, reuse
        self.seconds_shared = 0  # by several faces
        self._second: int | None = None
        self._searched: int | None = None  # the tick of the last search
        self._present: deque[tuple[int, list[Face]]] = deque()  # at the start of each second
        self._face: Face | None = None
        # Thumbnails of the face and of each eye when their nets last ran, and the eyes' openings.
        self._look = np.empty(0)
        self._eyes: dict[tuple[int, int], tuple[np.ndarray, float]] = {}

    def follow(self, time: float, pixels: np.ndarray) -> Sighting | None:
        tick = math.floor((time + 1e-6) * SEARCHES)
        if tick // SEARCHES != self._second:
            self._restart(tick, pixels)
        elif self._face:
            self._move(pixels)
        if not self._face and tick != self._searched:
            self._searched = tick
            self._settle(self._driver(find_faces(self.nets, pixels)), pixels)
        if not self._face:
            return None
        left, right = (self._eye(self._face, eye, pixels) for eye in (LEFT_EYE, RIGHT_EYE))
        return Sighting(self._face, left, right)

    def _restart(self, tick: int, pixels: np.ndarray) -> None:
        self._second, self._searched = tick // SEARCHES, tick
        self._eyes.clear()
        faces = find_faces(self.nets, pixels)
        self.seconds_shared += len(faces) > 1
        self._present.append((self._second, faces))
        while self._present[0][0] < self._second - SEAT_SECONDS:
            self._present.popleft()
        self._settle(self._driver(faces), pixels)

    def _move(self, pixels: np.ndarray) -> None:
        assert self._face
        look = _thumbnail(self._face.crop, pixels, FACE_THUMBNAIL)
        if self._changed(self._look, look, FACE_CHANGE):
            self._settle(fit_mesh(self.nets.mesh, pixels, self._face.square), pixels)

    def _settle(self, face: Face | None, pixels: np.ndarray) -> None:
        self._face = face
        if face:
            self._look = _thumbnail(face.crop, pixels, FACE_THUMBNAIL)

    def _driver(self, faces: list[Face]) -> Face | None:
        """Return the driver's among these faces: the one at the place where faces are largest."""
        views = [*(seen for _, seen in self._present), faces]
        if not faces or max(map(len, views)) == 1:
            return faces[0] if faces else None
        seen = [face for view in views for face in view]
        seat = max(seen, key=lambda one: np.median([f.size for f in seen if _near(f, one)]))
        nearest = min(faces, key=lambda face: abs(face.centre - seat.centre))
        return nearest if _near(nearest, seat) else None

    def _eye(self, face: Face, corners: tuple[int, int], pixels: np.ndarray) -> float:
        square = face.eye(corners)
        look = _thumbnail(Square(square.centre, square.side / 2), pixels, EYE_THUMBNAIL)
        if corners not in self._eyes or self._changed(self._eyes[corners][0], look, EYE_CHANGE):
            self._eyes[corners] = look, eye_opening(self.nets.eyelids, pixels, face, corners)
        return self._eyes[corners][1]

    def _changed(self, before: np.ndarray, now: np.ndarray, share: float) -> bool:
        if not self.reuse:
            return True
        darkest, brightest, *_ = cv2.minMaxLoc(before)
        return cv2.norm(before, now, cv2.NORM_INF) > share * (brightest - darkest)


def _near(face: Face, other: Face) -> bool:
    return abs(face.centre - other.centre) < 0.75 * max(face.size, other.size)


def _thumbnail(square: Square, pixels: np.ndarray, size: int) -> np.ndarray:
    cut = square.cut(pixels, 3 * size)
    grey = cut if cut.ndim == 2 else cv2.cvtColor(cut, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (size, size), interpolation=cv2.INTER_AREA)
