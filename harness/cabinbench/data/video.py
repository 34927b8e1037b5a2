"""Video files: when each frame is shown, and decoding chosen frames in one pass."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench.data.containers import open_track, origin, version
from cabinbench.errors import InputError

MAX_PIXELS = 100_000_000
# How many places a codec may move a frame between the order of storage and that of showing.
REORDERING = 16
# A packet can give no picture. As in a player, the frame before stands in, for this many frames.
HELD_FRAMES = 4


@dataclass(frozen=True)
class VideoFrame:
    """The frame of a video file that is shown after `number` others."""

    path: Path
    number: int


@dataclass(frozen=True, eq=False)
class FrameIndex:
    """A video's frames as its packets describe them. A packet's place is its rank in the file."""

    time: np.ndarray  # by frame: the second at which it is shown
    rate: float
    place: np.ndarray  # by frame: its packet
    key: np.ndarray  # by frame: the key packet from which it can be decoded
    number: np.ndarray  # by packet: its frame, or -1 if the file hides it
    stamp: np.ndarray  # by packet: a timestamp to seek to
    places: dict[tuple[int, int], int]  # of each key packet, by its timestamp and size


def timeline(path: Path) -> FrameIndex:
    """List a video's frames from its packets. Headers' counts and rates are not trusted."""
    return _timeline(path, version(path))


def decode(path: Path, numbers: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield the pixels of these frames, whose numbers must not fall, in one pass over the file.

    Pixels are uint8 RGB, or uint16 from a 16-bit grey video, and upright as a player shows them.
    """
    from av.video.reformatter import VideoReformatter

    frames = timeline(path)
    if not 0 <= numbers[0] <= numbers[-1] < len(frames.time):
        raise InputError(f"{path} has only the frames 0 to {len(frames.time) - 1}")
    converter = VideoReformatter()
    for number, frame in _chosen(path, frames, numbers):
        if frame is None:
            earlier = np.arange(max(number - HELD_FRAMES, 0), number + 1)
            held = [each for at, each in _decoded(path, frames, earlier) if at in earlier]
            if not held:
                raise InputError(f"{path} is damaged at {frames.time[number]:.2f} s; re-encode it")
            frame = held[-1]
        layout = "gray16le" if frame.format.name.startswith("gray16") else "rgb24"
        pixels = converter.reformat(frame, format=layout, threads=1).to_ndarray()
        yield np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def _chosen(path: Path, frames: FrameIndex, numbers: Sequence[int]) -> Iterator[tuple[int, Any]]:
    """Yield each number with its frame, or the one just before it, or None if neither decodes."""
    decoded = _decoded(path, frames, np.asarray(numbers))
    at, frame, ahead = -1, None, next(decoded, None)
    for number in numbers:
        while ahead and ahead[0] <= number:
            (at, frame), ahead = ahead, next(decoded, None)
        yield number, frame if number - at <= 1 else None


def _decoded(path: Path, frames: FrameIndex, wanted: np.ndarray) -> Iterator[tuple[int, Any]]:
    """Yield numbered frames, decoding only from each wanted frame's key packet up to its own."""
    import av

    with open_track(path, "video") as track:
        codec = track.codec_context
        # AVI stores no times of showing, so reordered frames can only be counted as they come.
        counted = track.container.format.name == "avi" and codec.has_b_frames
        ends = frames.place[wanted] + 1 + REORDERING * counted
        needed = _within(frames.key[wanted], ends, len(frames.number))
        shown = np.isin(frames.number, np.r_[wanted, wanted - 1])
        first, last = np.flatnonzero(needed)[[0, -1]]
        for place, packet in _packets(path, track, frames, first):
            if not needed[place]:
                continue
            packet.pts = int(frames.number[place])
            if not needed[place - 1]:
                count = itertools.count(packet.pts)
            if codec.name == "h264" and not counted:
                codec.skip_frame = "DEFAULT" if shown[place] else "NONREF"
            pictures = []
            with suppress(av.InvalidDataError):
                pictures += codec.decode(packet)
            if not needed[place + 1]:
                pictures += codec.decode(None)
                codec.flush_buffers()
            yield from ((next(count) if counted else each.pts, each) for each in pictures)
            if place == last:
                return


def _within(starts: np.ndarray, ends: np.ndarray, length: int) -> np.ndarray:
    """Return which places lie in any of these ranges, with a last one that never does."""
    edges = np.bincount(starts, minlength=length + 1)
    return (edges - np.bincount(ends.clip(max=length), minlength=length + 1)).cumsum() > 0


def _packets(path: Path, track: Any, frames: FrameIndex, key: int) -> Iterator[tuple[int, Any]]:
    """Yield packets with their places, beginning at this key packet or before it."""
    import av

    if key == 0:
        yield from enumerate(_whole_packets(track))
        return
    # Some containers cannot seek and others overshoot, so see where it has landed.
    with suppress(av.FFmpegError):
        track.container.seek(int(frames.stamp[key]), stream=track)
    packets = _whole_packets(track)
    packet = next((each for each in packets if each.is_keyframe), None)
    place = None if packet is None else frames.places.get((packet.pts, packet.size))
    if place is not None and place <= key:
        yield place, packet
        yield from enumerate(packets, place + 1)
    else:
        with open_track(path, "video") as again:
            yield from enumerate(_whole_packets(again))


def _whole_packets(track: Any) -> Iterator[Any]:
    return (each for each in track.container.demux(track) if each.size and not each.is_corrupt)


@lru_cache(maxsize=64)
def _timeline(path: Path, _version: object) -> FrameIndex:
    with open_track(path, "video") as track:
        if track.codec_context.width * track.codec_context.height > MAX_PIXELS:
            raise InputError(f"{path} has more than {MAX_PIXELS:,} pixels, which is the limit")
        listed = []
        samples: list[Any] = []
        for each in _whole_packets(track):
            listed.append((each.pts, each.dts, each.size, each.is_keyframe, each.is_discard))
            if each.is_keyframe and len(samples) < 2:
                samples.append(each)
        gradual = _renews_gradually(track.codec_context, samples)
        tick, zero, stated = float(track.time_base), origin(track), float(track.guessed_rate or 0)
        is_avi = track.container.format.name == "avi"
    pts, dts, _, is_key, hidden = np.array(listed, dtype=float).reshape(-1, 5).T
    shown_at = np.where(np.isnan(pts), dts, pts)
    keys = np.flatnonzero(is_key)
    if not len(keys) or np.isnan(shown_at).any():
        lack = "timestamps; put it in a container such as MP4" if len(keys) else "key frame"
        raise InputError(f"{path} cannot be read as video: it has no {lack}")
    if (np.diff(shown_at[keys]) < 0).any():
        raise InputError(f"{path}: its time runs backwards, as when files are joined; re-encode it")
    # A file that was cut can begin with frames whose key frame is gone.
    place = keys[0] + np.flatnonzero(((shown_at >= shown_at[keys[0]]) & (hidden == 0))[keys[0] :])
    if not len(place):
        raise InputError(f"{path} cannot be read as video: it shows no frame")
    place = place[np.argsort(shown_at[place], kind="stable")]
    number = np.full(len(listed), -1)
    number[place] = np.arange(len(place))
    passed = np.minimum(
        np.searchsorted(shown_at[keys], shown_at[place], "right"),
        np.searchsorted(keys, place, "right"),
    )
    key = keys[(passed - 1 - 2 * gradual).clip(0)]
    stamps = np.sort(dts[place]) if is_avi else shown_at[place]
    time, rate = _regular(stamps * tick - zero, stated, tick)
    places = {(listed[at][0], listed[at][2]): int(at) for at in keys}
    return FrameIndex(time, rate, place, key, number, np.fmin(pts, dts), places)


def _renews_gradually(codec: Any, keys: list[Any]) -> bool:
    """Return whether a key packet merely begins a picture that the following ones complete.

    Streaming cameras write H.264 so. The first key packet is a whole picture even then.
    """
    import av

    if codec.name != "h264" or len(keys) < 2:
        return False
    with suppress(av.InvalidDataError):
        pictures = [*codec.decode(keys[1]), *codec.decode(None)]
        return not any(each.pict_type == av.video.frame.PictureType.I for each in pictures)
    return True


def _regular(time: np.ndarray, stated: float, tick: float) -> tuple[np.ndarray, float]:
    """Return times and their usual rate, undoing the rounding of a steady video's timestamps."""
    time = time.round(9) - time[0] * (abs(time[0]) < 1e-6)  # the origin is in whole microseconds
    if stated:
        steady = time[0] + np.arange(len(time)) / stated
        if np.abs(time - steady).max() <= min(tick, 0.25 / stated):
            return steady, stated
    steps = np.diff(np.unique(time))
    if not len(steps):
        return time, stated or 1.0
    return time, float(1 / steps[steps < 1.75 * np.median(steps)].mean())
