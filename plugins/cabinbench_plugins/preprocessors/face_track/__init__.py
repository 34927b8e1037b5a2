"""From cabin video to aligned faces, head pose, eyelids and blinks."""

from typing import Annotated

import cv2
import numpy as np
import pandas as pd
from pydantic import Field

from cabinbench import Context, EventLog, Frames, InputError, Preprocessor, Signal
from cabinbench_plugins import eyelids

from .nets import DOWNLOADS, FOLDER, Square, load_nets
from .specimen import drawn_video
from .tracker import SEAT_SECONDS, Tracker

CHANNELS = ("yaw", "pitch", "roll", "left_eye", "right_eye", "mouth")
USUAL_SECONDS = 5  # the eyes' usual opening is read from this long before a frame

Share = Annotated[float, Field(ge=0, le=1)]


class FaceTrack(Preprocessor):
    """Finds and follows the driver's face: aligned crops, head pose, eyelids and blinks.

    `face` has a crop of `size` squared for each frame, or for `crop_rate` frames a second. `head`
    has yaw, pitch and roll in degrees, and each eye's and the mouth's opening. `eye` has the
    blinks. A frame without a face is missing. The driver's is the largest face within `region`:
    left, top, right and bottom, as shares of the picture. With `reuse`, a net's last result stands
    while its part of the picture has not changed.
    Needs the extra `faces`, and `cabinbench fetch face_models`.
    """

    size: Annotated[int, Field(ge=16, le=1024)] = 112
    crop_rate: Annotated[float, Field(ge=1)] | None = None
    region: tuple[Share, Share, Share, Share] = (0.0, 0.0, 1.0, 1.0)
    reuse: bool = True

    kinds = ("image",)
    outputs = {"face": "image", "head": "signal", "eye": "events"}
    extractors = {"face": "face_cnn", "head": "eye_closure&window_stats", "eye": "eye_events"}
    event_types = {"eye": ("blink",)}
    downloads = {FOLDER: tuple(DOWNLOADS.values())}
    # A blink is judged whole, by the frames on either side of it.
    lookahead = eyelids.LONGEST_BLINK + eyelids.LONGEST_PAUSE
    memory = SEAT_SECONDS + 1 + USUAL_SECONDS + lookahead

    def transform(
        self, stream: Frames, context: Context = Context()
    ) -> dict[str, Frames | Signal | EventLog]:
        if self.region[0] >= self.region[2] or self.region[1] >= self.region[3]:
            raise InputError("face_track's region is left, top, right and bottom, and has no area")
        tracker, time = Tracker(load_nets(), self.reuse), np.asarray(stream.time, dtype=float)
        head, wanted, crops = np.full((len(time), len(CHANNELS)), np.nan), self._cropped(time), {}
        for number, whole in enumerate(stream.pixels()):
            pixels = self._within_region(whole)
            if seen := tracker.follow(time[number], pixels):
                head[number] = *seen.face.pose, seen.left_eye, seen.right_eye, seen.face.mouth
                if wanted[number]:
                    crops[number] = _encoded(seen.face.crop, pixels, self.size)
        _note(context, head, tracker.seconds_shared, stream.rate)
        crop_rate = min(self.crop_rate or stream.rate, stream.rate)
        return {
            "face": Frames(time[list(crops)], list(crops.values()), crop_rate),
            "head": Signal(time, head, CHANNELS, stream.rate),
            "eye": _blinks(time, head[:, 3:5].mean(axis=1)),
        }

    def specimen(self, seconds: float) -> Frames:
        """Return a video with a face in it, on which `check` tests the memory and lookahead."""
        return drawn_video(seconds)

    def _within_region(self, pixels: np.ndarray) -> np.ndarray:
        height, width = pixels.shape[:2]
        left, top, right, bottom = (int(s * n) for s, n in zip(self.region, (width, height) * 2))
        return pixels[top : max(bottom, top + 1), left : max(right, left + 1)]

    def _cropped(self, time: np.ndarray) -> np.ndarray:
        """Return which frames get a crop: the first at each tick of `crop_rate`."""
        if self.crop_rate is None:
            return np.ones(len(time), dtype=bool)
        return np.diff(np.floor((time + 1e-6) * self.crop_rate), prepend=-np.inf) > 0


def _encoded(square: Square, pixels: np.ndarray, size: int) -> bytes:
    """Return a crop as JPEG: an hour of them would take 3 GB as pixels."""
    # Cutting interpolates between four pixels, so a large face is averaged down afterwards.
    crop = square.cut(pixels, size * max(1, round(abs(square.side) / size)))
    crop = cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA)
    crop = crop if crop.ndim == 2 else cv2.cvtColor(crop, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def _blinks(time: np.ndarray, opening: np.ndarray) -> EventLog:
    recent = pd.Series(opening, pd.to_timedelta(time.round(6), "s")).rolling(f"{USUAL_SECONDS}s")
    usual = recent.quantile(eyelids.OPEN_QUANTILE).to_numpy()
    start, end = eyelids.blinks(time, eyelids.closure(opening, usual))
    return EventLog(start, end, np.full(len(start), "blink"))


def _note(context: Context, head: np.ndarray, seconds_shared: int, rate: float) -> None:
    is_video = len(head) > 1  # still pictures come one by one, so none knows the count
    if lost := int(np.isnan(head[:, 0]).sum()):
        where = f"{lost} of {len(head)} frames" if is_video else "some pictures"
        context.report.note(f"face_track found no driver's face in {where}, which are missing")
    if seconds_shared:
        where = f"{seconds_shared} s" if is_video else "some pictures"
        context.report.note(
            f"face_track saw several faces in {where} and followed the largest; "
            "if that is not the driver's, set its `region`"
        )
    if is_video and rate < eyelids.SLOWEST_FOR_BLINKS:
        context.report.note(f"face_track misses blinks at {rate:g} frames a second")
