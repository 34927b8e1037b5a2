"""The sound in an audio or video file, placed by its timestamps."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench.data import wav
from cabinbench.data.containers import open_track, origin, version
from cabinbench.data.signals import JITTER

# Seconds decoded before a span: a compressed frame borrows from earlier ones.
RUN_UP = 0.25
MP3_RUN_UP = 32_768  # samples, since quiet frames are small and a frame borrows 511 bytes
# Timestamps are rounded, so a frame this many seconds from where the last one ended follows it.
SLACK = 0.03
# Packets decoded to find the very end, where an encoder's padding is cut off.
LAST_PACKETS = 8


def read(source: Path | bytes, start: float, end: float) -> tuple[np.ndarray, int]:
    """Return mono float32 samples between these seconds of the file, and their rate.

    They stop early where the track does. Time before that without sound is silence.
    """
    if wav.header(source) == "finished":
        return wav.read(source, start, end)
    with _open(source) as track:
        codec, rate = track.codec_context, track.codec_context.sample_rate
        lo, hi = round(start * rate), round(end * rate)
        early = start - (MP3_RUN_UP / rate if codec.name.startswith("mp3") else RUN_UP)
        if early > 0:
            if start >= stretches(source).max(initial=0):
                return np.empty(0, dtype=np.float32), rate
            track.container.seek(int((early + origin(track)) / track.time_base), stream=track)
        parts, reach = [np.empty(0, dtype=np.float32)], lo
        for at, wave in _placed(track, track.container.demux(track)):
            if at > reach:
                parts.append(np.zeros(min(at, hi) - reach, dtype=np.float32))
                reach = min(at, hi)
            if at + len(wave) > reach and reach < hi:
                parts.append(wave[reach - at : hi - at])
                reach += len(parts[-1])
            if reach >= hi:
                break
        return np.concatenate(parts), rate


def stretches(source: Path | bytes) -> np.ndarray:
    """Return the first and last second of each stretch of sound."""
    if wav.header(source) == "finished":
        return np.array([[0, wav.duration(source)]])
    return _stretches(source, version(source))


@lru_cache(maxsize=64)
def _stretches(source: Path | bytes, _version: object) -> np.ndarray:
    with _open(source) as track:
        last: deque[Any] = deque(maxlen=LAST_PACKETS)
        stamps = []
        for packet in track.container.demux(track):
            last.append(packet)
            if packet.pts is not None:
                stamps.append((packet.pts, packet.pts + (packet.duration or 0)))
        ends = [at + len(wave) for at, wave in _placed(track, last)]
        if not ends:
            return np.empty((0, 2))
        starts, stops = (np.array(stamps) * float(track.time_base) - origin(track)).T
        gaps = np.flatnonzero(starts[1:] - stops[:-1] > JITTER)
        end = ends[-1] / track.codec_context.sample_rate
    return np.column_stack([starts[np.r_[0, gaps + 1]].round(6).clip(0), np.r_[stops[gaps], end]])


def _placed(track: Any, packets: Iterable[Any]) -> Iterator[tuple[int, np.ndarray]]:
    """Decode packets, and yield each frame's wave with the number of its first sample."""
    import av

    codec, tick, zero = track.codec_context, float(track.time_base), origin(track)
    rate, at = codec.sample_rate, None
    lossless = codec.codec.lossless and not codec.codec.lossy
    end = None
    if (track.container.format.name, codec.name) == ("ogg", "vorbis") and track.duration:
        # FFmpeg miscounts the padding of a file of one page, whose stated end is exact.
        codec.options, end = {"flags2": "+skip_manual"}, track.duration
    for packet in packets:
        frames = []
        # A lossy stream has stray bytes and borrowed frames, which every player passes over.
        with suppress(*([] if lossless else [av.InvalidDataError])):
            frames = packet.decode()
        for frame in frames:
            if frame.sample_rate != rate:
                raise av.InvalidDataError(0, "its sample rate changes on the way")
            stamped = at or 0 if frame.pts is None else round((frame.pts * tick - zero) * rate)
            if at is None or abs(stamped - at) > SLACK * rate:
                at = stamped
            yield at, _mono(frame)[: end - at if end and at < end else None]
            at += frame.samples


def _mono(frame: Any) -> np.ndarray:
    samples = frame.to_ndarray()
    samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
    wave = samples.astype(np.float32, order="C")
    if samples.dtype.kind != "f":
        wave *= np.float32(2.0 ** (1 - 8 * samples.itemsize))
        wave -= samples.dtype.kind == "u"
    return wave[:, 0] if wave.shape[1] == 1 else wave.mean(axis=1)


def _open(source: Path | bytes) -> AbstractContextManager[Any]:
    options = {"ignore_length": "1"} if wav.header(source) == "unfinished" else {}
    return open_track(source, "audio", **options)
