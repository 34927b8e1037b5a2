"""A drawn face that sways and blinks, for `cabinbench check` to track."""

import cv2
import numpy as np

from cabinbench import Frames

RATE = 10
SKIN, HAIR, SHADE, LIPS = (215, 165, 135), (60, 40, 30), (165, 115, 95), (160, 75, 75)


def drawn_video(seconds: float) -> Frames:
    time = np.arange(int(seconds * RATE)) / RATE
    pictures = [_drawn(round(80 + 10 * np.sin(at)), blinking=at % 1.7 > 1.45) for at in time]
    return Frames(time, pictures, RATE)


def _drawn(middle: int, blinking: bool) -> np.ndarray:
    picture = np.full((160, 160, 3), 110, dtype=np.uint8)
    # Ellipses: the centre's x from the middle and its y, the half axes, and the colour.
    parts = [(0, 66, 44, 48, HAIR), (0, 84, 38, 50, SKIN), (0, 95, 7, 3, SHADE)]
    parts += [(0, 112, 14, 4, LIPS), (0, 112, 13, 0, HAIR)]
    for x in (-16, 16):
        parts += [(x, 62, 10, 1, HAIR)]
        if blinking:
            parts += [(x, 75, 8, 0, HAIR)]
        else:
            parts += [(x, 72, 9, 4, HAIR), (x, 73, 8, 3, (235, 235, 235)), (x, 73, 3, 3, HAIR)]
    for x, y, across, down, colour in parts:
        cv2.ellipse(picture, (middle + x, y), (across, down), 0, 0, 360, colour, -1, cv2.LINE_AA)
    return cv2.GaussianBlur(picture, (3, 3), 0)
