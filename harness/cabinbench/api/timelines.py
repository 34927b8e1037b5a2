"""A page that draws a few recordings' channels, gaps and labels on one time axis."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined

from cabinbench.data.audio import Clips, Sound
from cabinbench.data.events import EventLog
from cabinbench.data.images import Frames, Images
from cabinbench.data.signals import Signal
from cabinbench.data.sources import Recorded
from cabinbench.data.streams import Stream

RECORDINGS, LANES, THUMBNAILS = 6, 8, 12  # at most; lanes are per modality
WIDTH, HEIGHT = 1000, 40  # of a lane, in the units of its drawing
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
YEAR_2000 = 946_684_800

Bar = tuple[float, float]  # left edge and width


@dataclass
class Lane:
    """One row of a drawing: a line, bars or pictures, and the `gaps` where nothing was recorded."""

    name: str
    detail: str = ""
    line: str = ""
    bars: list[Bar] = field(default_factory=list)
    gaps: list[Bar] = field(default_factory=list)
    pictures: list[tuple[float, str]] = field(default_factory=list)


@dataclass
class TimeSpan:
    """The stretch of a recording's clock that is drawn."""

    start: float
    end: float

    def x(self, time: np.ndarray) -> np.ndarray:
        return (time - self.start) / (self.end - self.start) * WIDTH

    def bars(self, spans: np.ndarray) -> list[Bar]:
        """Return spans as bars at least a unit wide, joined where they touch."""
        left, right = self.x(np.reshape(spans, (-1, 2))).clip(0, WIDTH).T
        left = np.minimum(left.round(), WIDTH - 1).astype(int)
        edges = np.zeros(WIDTH + 1, dtype=int)
        np.add.at(edges, left, 1)
        np.add.at(edges, np.maximum(right.round().astype(int), left + 1), -1)
        changes = np.flatnonzero(np.diff(np.r_[0, edges.cumsum() > 0]))
        return [(first, last - first) for first, last in changes.reshape(-1, 2).tolist()]

    def gaps(self, covered: np.ndarray) -> list[Bar]:
        spans = np.r_[self.start, covered.ravel(), self.end].reshape(-1, 2)
        shown = np.diff(spans).ravel() > 0
        # Streams never begin at quite the same moment.
        shown[[0, -1]] = np.diff(self.x(spans[[0, -1]])).ravel() > 1
        return self.bars(spans[shown])

    def ticks(self) -> list[tuple[float, str]]:
        """Return round times. A clock of dates is counted from the recording's start."""
        from matplotlib.ticker import MaxNLocator

        zero = self.start if self.start > YEAR_2000 else 0
        locator = MaxNLocator(12, steps=[1, 2, 5, 10])
        times = np.array(locator.tick_values(self.start - zero, self.end - zero))
        places = zip(self.x(times + zero).tolist(), times)
        return [(x, f"{time:,.10g}") for x, time in places if -1e-6 <= x <= WIDTH + 1e-6]

    @property
    def origin(self) -> str:
        if not YEAR_2000 < self.start < 10 * YEAR_2000:
            return "seconds"
        return f"seconds from {datetime.fromtimestamp(self.start, UTC):%Y-%m-%d %H:%M:%S} UTC"


def page(source: Recorded, units: Mapping[str, Mapping[str, str]], summary: str) -> str:
    """Return a page that needs no other file."""
    segments = source.segments
    classes = sorted(segments["label"].dropna().unique())
    colours = {name: COLOURS[place % len(COLOURS)] for place, name in enumerate(classes)}
    template = (Path(__file__).parent / "timelines.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string(template).render(
        drawings=[
            _drawing(source, units, segments[segments["_at"] == at]) for at in _few(segments)
        ],
        count=segments["_at"].nunique(),
        colours=colours,
        summary=summary,
        width=WIDTH,
        height=HEIGHT,
    )


def _few(segments: pd.DataFrame) -> list[int]:
    """Choose a recording of each class, then others from all over the dataset."""
    labelled = segments.dropna(subset="label")
    numbers = (labelled if len(labelled) else segments)["_at"].unique()
    spread = numbers[np.linspace(0, len(numbers) - 1, RECORDINGS).round().astype(int)]
    chosen = dict.fromkeys([*labelled.groupby("label")["_at"].first(), *spread])
    return sorted(map(int, list(chosen)[:RECORDINGS]))


def _drawing(
    source: Recorded, units: Mapping[str, Mapping[str, str]], segments: pd.DataFrame
) -> dict[str, object]:
    first = segments.iloc[0]
    streams = {name: source.stream(int(first["_at"]), name) for name in source.kinds}
    spans = np.vstack([segments[["start", "end"]], *map(_spans, filter(None, streams.values()))])
    axis = TimeSpan(float(spans.min()), float(max(spans.max(), spans.min() + 1e-3)))
    return {
        "title": " / ".join(first[["subject", "recording"]].dropna().unique()),
        "axis": axis,
        "labels": {
            label: axis.bars(own[["start", "end"]].to_numpy(float))
            for label, own in segments.groupby("label")
        },
        "modalities": {
            name: list(_lanes(stream, axis, units.get(name, {})))
            for name, stream in streams.items()
        },
    }


def _spans(stream: Stream) -> np.ndarray:
    if isinstance(stream, EventLog):
        return np.column_stack([stream.start, stream.end])
    return stream.covered()


def _lanes(stream: Stream | None, axis: TimeSpan, units: Mapping[str, str]) -> Iterator[Lane]:
    if stream is None:
        yield Lane("not recorded", gaps=[(0, WIDTH)])
    elif isinstance(stream, EventLog):
        for kind, count in pd.Series(stream.type).value_counts().head(LANES).sort_index().items():
            bars = axis.bars(_spans(stream)[np.asarray(stream.type) == kind])
            yield Lane(str(kind), f"{count:,} events", bars=bars)
    elif isinstance(stream, Signal):
        gaps = axis.gaps(stream.covered())
        for name, values in zip(stream.channels[:LANES], stream.values.T):
            line, extent = _line(axis.x(stream.time), values, gaps)
            yield Lane(name, f"{extent} {units.get(name, '')}", line, gaps=gaps)
        if len(stream.channels) > LANES:
            yield Lane(f"and {len(stream.channels) - LANES:,} more", gaps=gaps)
    elif isinstance(stream, Sound):
        yield _sound_lane(stream, axis)
    else:
        yield _picture_lane(stream, axis)


def _line(x: np.ndarray, values: np.ndarray, gaps: list[Bar]) -> tuple[str, str]:
    """Return a path through the lowest and highest value at each unit of width, and their range."""
    if not len(known := np.flatnonzero(np.isfinite(values))):
        return "", "all missing"
    x, values = x[known], values[known]
    # One spike would flatten the rest.
    low, high = np.quantile(values, [0.001, 0.999]) if len(values) > 1000 else (0, 0)
    low, high = (low, high) if high > low else (values.min(), values.max())
    y = HEIGHT / 2 if high == low else 3 + (HEIGHT - 6) * (high - values) / (high - low)
    y = np.broadcast_to(y, values.shape).clip(0, HEIGHT)
    first = np.flatnonzero(np.diff(np.floor(x), prepend=-np.inf))
    tops, bottoms = np.minimum.reduceat(y, first), np.maximum.reduceat(y, first)
    # The pen lifts over missing values and over gaps.
    middles = [left + width / 2 for left, width in gaps]
    lifted = np.r_[True, (np.diff(known) > 1) | (np.diff(np.searchsorted(middles, x)) > 0)][first]
    points = zip(np.where(lifted, "M", "L"), x[first], tops, bottoms)
    path = "".join(f"{pen}{at:.1f} {top:.1f}V{bottom:.1f}" for pen, at, top, bottom in points)
    return path, f"{low:.4g} to {high:.4g}"


def _sound_lane(sound: Sound, axis: TimeSpan) -> Lane:
    covered = sound.covered()
    edges = np.linspace(axis.start, axis.end, WIDTH // 2 + 1)
    ends = np.minimum(edges[1:], edges[:-1] + 1)
    clips = Clips.cut([(sound, edges[:-1], ends)], [])
    peaks = np.array([np.abs(clip[0]).max(initial=0) if clip else np.nan for clip in clips])
    gaps = axis.gaps(covered)
    line, _ = _line(axis.x(edges[:-1].repeat(2)), np.column_stack([peaks, -peaks]).ravel(), gaps)
    return Lane("sound", f"peak {np.fmax.reduce(peaks):.2g}", line, gaps=gaps)


def _picture_lane(frames: Frames, axis: TimeSpan) -> Lane:
    import cv2

    lane = Lane("frames", f"{frames.rate:.4g} Hz", gaps=axis.gaps(frames.covered()))
    chosen = np.linspace(0, len(frames.time) - 1, min(THUMBNAILS, len(frames.time)))
    times = frames.time[chosen.round().astype(int)]
    for time, pixels in zip(times, Images.cut([(frames, times, times + 0.5 / frames.rate)], [])):
        if pixels is not None:
            size = max(1, round(2 * HEIGHT * pixels.shape[1] / pixels.shape[0])), 2 * HEIGHT
            small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
            jpeg = cv2.imencode(".jpg", small[..., ::-1] if small.ndim == 3 else small)[1]
            lane.pictures.append((float(axis.x(time)), base64.b64encode(jpeg.tobytes()).decode()))
    return lane
