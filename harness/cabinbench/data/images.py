"""Pictures: a modality of kind `image`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from cabinbench.data.batch import TICK
from cabinbench.data.containers import version
from cabinbench.data.media import Media
from cabinbench.data.pictures import Picture, bits_used, decode, eight_bit, shrunk
from cabinbench.data.signals import JITTER
from cabinbench.data.spool import Spool
from cabinbench.data.video import VideoFrame as VideoFrame, timeline

# A 16-bit recording's depth is read from this many of its frames, evenly spread.
DEPTH_FRAMES = 256


@dataclass(frozen=True, eq=False)
class Frames:
    """A recording's `pictures`, taken at rising `time` in seconds, about `rate` a second."""

    time: np.ndarray
    pictures: Sequence[Picture]
    rate: float

    @classmethod
    def from_video(cls, path: Path | str) -> Self:
        """The frames of a video file, at the times when a player shows them.

        A file that holds sound alone raises an `InputError` that is also a `LookupError`.
        """
        path = Path(path)
        frames = timeline(path)
        pictures = [VideoFrame(path, number) for number in range(len(frames.time))]
        return cls(frames.time.copy(), pictures, frames.rate)

    def pixels(self) -> Iterator[np.ndarray]:
        """Yield each picture as `Images` gives it. A video is decoded once, in order."""
        return map(self._eight_bit, decode(self.pictures))

    def covered(self) -> np.ndarray:
        """The start and end of each stretch without a gap. A camera that slows down leaves none."""
        if not len(self.time):
            return np.empty((0, 2))
        steps = np.diff(self.time)
        # The median of the last five steps.
        recent = np.lib.stride_tricks.sliding_window_view(np.r_[np.zeros(5), steps], 5)
        pace = np.median(recent, axis=1)
        period = np.where(pace > 1.1 / self.rate, pace, 1 / self.rate)
        coming = period[np.minimum(np.arange(len(steps)) + 3, len(steps))]
        gaps = np.flatnonzero(steps > np.maximum(1.5 * np.maximum(period[:-1], coming), JITTER))
        ends = (self.time + period)[np.r_[gaps, -1]]
        return np.column_stack([self.time[np.r_[0, gaps + 1]], ends])

    def _eight_bit(self, pixels: np.ndarray) -> np.ndarray:
        return eight_bit(pixels, self._bits) if pixels.dtype == np.uint16 else pixels

    @cached_property
    def _bits(self) -> int:
        """One depth for all frames, or a dark frame would be scaled up to look bright."""
        chosen = np.unique(np.linspace(0, len(self.pictures) - 1, DEPTH_FRAMES).astype(int))
        return bits_used(max(each.max() for each in decode(self.pictures[at] for at in chosen)))


@dataclass(frozen=True, eq=False)
class FrameWindow:
    """The frames `lo` to `hi` of a recording, in a window that ends at the second `end`."""

    frames: Frames
    lo: int
    hi: int
    end: float

    @property
    def picture(self) -> Picture:
        return self.frames.pictures[self.hi - 1]


class Images(Media):
    """A picture per sample, or None: a file, its bytes, a frame of a video, or pixels.

    `images[i]` gives uint8 pixels: height × width if grey, else height × width × RGB. Of a window
    it gives the last frame. Samples can be read in any order: the first that comes from a video
    has all of the batch's frames of that video decoded in one pass, and set aside.
    """

    kind = "image"
    # The next extractor, fold or spot check often asks for the frames that were just decoded.
    _latest: ClassVar[Spool | None] = None

    def __init__(self, sources: Sequence[Any], size: int | None = None, grey: bool = False) -> None:
        super().__init__(sources)
        self._size, self._grey = size, grey

    @classmethod
    def cut(cls, pieces: Sequence[tuple[Frames | None, np.ndarray, np.ndarray]], _: Any) -> Self:
        """From each recording's frames, and the starts and ends of its windows."""
        windows: list[FrameWindow | None] = []
        for frames, starts, ends in pieces:
            frames = frames or Frames(np.empty(0), [], 1.0)
            bounds = np.searchsorted(frames.time, [starts - TICK, ends - TICK]).tolist()
            windows += [
                FrameWindow(frames, lo, hi, end) if hi > lo else None
                for lo, hi, end in zip(*bounds, ends.tolist())
            ]
        return cls(windows)

    def __getitem__(self, row: int) -> np.ndarray | None:
        source = self._sources[row]
        if source is None:
            return None
        picture = _picture(source)
        if isinstance(picture, VideoFrame):
            spool, waiting, keys = self._videos
            self._set_aside(waiting.pop(picture.path, []))
            if keys[row] in spool:
                return spool.read(keys[row])
        return self._finished(next(decode([picture])), source)

    def spread(self, count: int) -> Self:
        """Return `count` samples for each: its window's frames at even steps, up to the last.

        Those of sample `i` are at `i * count` and on. A still picture is repeated.
        """
        return self._with([part for source in self._sources for part in _spread(source, count)])

    def shrunk(self, size: int, grey: bool = False) -> Self:
        """Return a batch in which larger pictures are `size` squared, and all are grey if asked.

        They shrink as they are decoded, so many more frames of video can be set aside.
        """
        return type(self)(self._sources, size, grey)

    def tail(self, seconds: float) -> Self:
        """The last frame always stays, so that a sample is the same under any lookback."""
        return self._with([_tail(source, seconds) for source in self._sources])

    def content(self) -> list[Any]:
        return [_picture(source) for source in self._sources]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_videos"}

    def _with(self, sources: Sequence[Any]) -> Self:
        return type(self)(sources, self._size, self._grey)

    def _finished(self, pixels: np.ndarray, source: Picture | FrameWindow) -> np.ndarray:
        if pixels.dtype == np.uint16:
            whole = source.frames if isinstance(source, FrameWindow) else None
            pixels = eight_bit(pixels, whole._bits if whole else bits_used(pixels.max()))
        return shrunk(pixels, self._size, self._grey)

    @cached_property
    def _videos(self) -> tuple[Spool, dict[Path, list[int]], list[Any]]:
        """The spool, the rows that it still lacks by video, and each row's key in it."""
        pictures = self.content()
        waiting: dict[Path, list[int]] = {}
        for row, picture in enumerate(pictures):
            if isinstance(picture, VideoFrame):
                waiting.setdefault(picture.path, []).append(row)
        keys: list[Any] = [None] * len(self)
        for path, rows in waiting.items():
            rows.sort(key=lambda row: pictures[row].number)
            how = version(Path(path)), self._size, self._grey
            for row in rows:
                keys[row] = how, pictures[row].number
        if Images._latest and all(key in Images._latest for key in keys if key):
            return Images._latest, {}, keys
        Images._latest = Spool()
        return Images._latest, waiting, keys

    def _set_aside(self, rows: list[int]) -> None:
        """Frames that find the spool full are left to be decoded singly."""
        spool, _, keys = self._videos
        sources = {keys[row]: self._sources[row] for row in rows}
        decoded = decode(map(_picture, sources.values()))
        for key, source in sources.items():
            if spool.full:
                return
            spool.add(key, self._finished(next(decoded), source))


def _picture(source: Any) -> Any:
    return source.picture if isinstance(source, FrameWindow) else source


def _spread(source: Any, count: int) -> list[Any]:
    if not isinstance(source, FrameWindow):
        return [source] * count
    length = source.hi - source.lo
    ends = [source.hi - length * back // count for back in reversed(range(count))]
    return [replace(source, lo=hi - 1, hi=hi) for hi in ends]


def _tail(source: Any, seconds: float) -> Any:
    if not isinstance(source, FrameWindow):
        return source
    first = int(np.searchsorted(source.frames.time, source.end - seconds - TICK))
    return replace(source, lo=min(max(first, source.lo), source.hi - 1))
