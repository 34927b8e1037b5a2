"""From the eyes' openings to closure and blinks, for `face_track` and `eye_closure`."""

import numpy as np

# Openings are the gap between the lids as a share of the eye's width. Open eyes give about 0.33.
SHUT = 0.09  # what the eyelid net gives for a shut eye
NARROWEST = 0.22  # eyes that never open this far are taken to be partly shut, not to be small
OPEN_QUANTILE = 0.9
LONGEST_BLINK = 1.0  # seconds; more is a closure of another kind
LONGEST_PAUSE = 0.25  # seconds between two frames that still follow each other
SLOWEST_FOR_BLINKS = 10  # frames a second


def closure(opening: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
    """Return how far the lids are shut, from 0 at this person's `usual` opening to 1."""
    widest = np.fmax(usual, NARROWEST)
    return ((widest - opening) / (widest - SHUT)).clip(0, 1)


def episodes(time: np.ndarray, values: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return when the values rose above a level and fell back, interpolated between frames.

    An episode counts only if it was seen whole, with no missing value or pause in it.
    """
    above = values > level
    unbroken = np.isfinite(np.diff(values)) & (np.diff(time) <= LONGEST_PAUSE)
    crossings = np.flatnonzero((above[:-1] != above[1:]) & unbroken)
    breaks = np.cumsum(~unbroken)[crossings]
    share = (level - values[crossings]) / (values[crossings + 1] - values[crossings])
    at = time[crossings] + share * (time[crossings + 1] - time[crossings])
    rises = np.flatnonzero(~above[crossings[:-1]] & (breaks[:-1] == breaks[1:]))
    return at[rises], at[rises + 1]


def blinks(time: np.ndarray, shut: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and end of each short spell for which the lids were over half shut."""
    start, end = episodes(time, shut, 0.5)
    short = end - start <= LONGEST_BLINK
    return start[short], end[short]
