"""Drawn faces. Lengths are shares of the picture's side, counted from its centre, y downwards."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

# Brows lowered, their inner ends raised, eyes widened, mouth corners raised, lips parted.
EXPRESSIONS = {
    "calm": (0.0, 0.0, 0.0, 0.0, 0.0),
    "angry": (1.0, -1.0, -0.5, -0.4, -0.5),
    "happy": (-0.2, 0.0, -0.3, 1.2, 1.0),
    "sad": (0.2, 1.0, -0.5, -0.8, 0.0),
}
ARC = np.linspace(-1, 1, 9)
CIRCLE = np.exp(2j * np.pi * np.arange(24) / 24)
SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Looks:
    """What stays the same in all pictures of one driver."""

    width: float
    eye_gap: float
    mouth_width: float
    hairline: float
    skin: float
    hair: float
    glasses: bool
    at_rest: np.ndarray  # the expression of this face when calm

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        low, high = (0.29, 0.11, 0.09, 0.05, 110, 15), (0.37, 0.15, 0.14, 0.12, 215, 80)
        width, eye_gap, mouth, hairline, skin, hair = rng.uniform(low, high)
        glasses = bool(rng.random() < 0.3)
        return cls(width, eye_gap, mouth, hairline, skin, hair, glasses, rng.normal(0, 0.2, 5))


def draw(
    looks: Looks, emotion: str, strength: float, size: int, rng: np.random.Generator
) -> np.ndarray:
    """A grey picture of the face, in a random pose and light. Points are complex numbers."""
    expression = looks.at_rest + strength * np.array(EXPRESSIONS[emotion]) + rng.normal(0, 0.12, 5)
    lowered, inner_raised, widened, smile, parted = expression
    pose = np.exp(rng.normal(0, 0.05) + 1j * rng.normal(0, 0.08))
    centre = complex(*rng.normal(0.5, 0.025, 2))
    canvas = np.full((size, size), rng.integers(40, 120), dtype=np.uint8)

    def paint(points: np.ndarray, shade: float, line: float | None = None) -> None:
        placed = (centre + pose * points) * size * 2**SUBPIXEL_BITS
        path = [np.column_stack([placed.real, placed.imag]).round().astype(np.int32)]
        if line is None:
            cv2.fillPoly(canvas, path, (shade,), cv2.LINE_AA, SUBPIXEL_BITS)
        else:
            thickness = max(round(line * size), 1)
            cv2.polylines(canvas, path, False, (shade,), thickness, cv2.LINE_AA, SUBPIXEL_BITS)

    paint(_oval(-0.06j, looks.width + 0.04, 0.42), looks.hair)
    paint(_oval(0.5j * looks.hairline, looks.width, 0.44 - looks.hairline / 2), looks.skin)
    paint(np.array([-0.02j, -0.03 + 0.1j, 0.03 + 0.1j]), 0.7 * looks.skin, 0.012)
    opening, gaze = max(0.028 * (1 + 0.6 * widened), 0.004), rng.normal(0, 0.01)
    for side in -1, 1:
        eye = side * looks.eye_gap - 0.07j
        paint(_oval(eye, 0.06, opening), 235)
        paint(_oval(eye + gaze, 0.022, min(opening, 0.022)), 25)
        height = 0.1 - 0.025 * lowered - 0.012 * ARC**2 - 0.025 * inner_raised * ARC
        paint(eye + side * 0.07 * ARC - 1j * height, looks.hair, 0.022)
        if looks.glasses:
            paint(_oval(eye, 0.09, 0.06), 30, 0.008)
    upper = looks.mouth_width * ARC + 1j * (0.23 - 0.045 * smile * (ARC**2 - 0.5))
    lower = upper + 1j * max(0.02 + 0.03 * parted, 0.005) * (1 - ARC**2)
    paint(np.r_[upper, lower[::-1]], 0.35 * looks.skin)

    # A cabin is dim, and lit from one side.
    light = rng.uniform(0.4, 1.0) * (1 + rng.normal(0, 0.2) * np.linspace(-1, 1, size))
    noise = 3 * rng.standard_normal((size, size), dtype=np.float32)
    return (canvas * light + noise).clip(0, 255).astype(np.uint8)


def _oval(centre: complex, half_width: float, half_height: float) -> np.ndarray:
    closed = np.r_[CIRCLE, CIRCLE[0]]
    return centre + half_width * closed.real + 1j * half_height * closed.imag
