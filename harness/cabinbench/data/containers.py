"""Opening audio and video files with PyAV."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from cabinbench.errors import InputError


class MissingTrack(InputError, LookupError):
    """A file has sound but no frames, or frames but no sound."""


def name_of(source: object) -> str:
    """Return what a message calls a file, or a clip that has no file."""
    return str(source) if isinstance(source, Path) else "a clip"


def version(source: Path | bytes) -> tuple[int, ...]:
    """Return something that changes when the file does, to key what is remembered about it."""
    if isinstance(source, bytes):
        return ()
    if not source.is_file():
        raise InputError(f"{source} does not exist")
    status = source.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def open_track(
    source: Path | bytes, kind: Literal["audio", "video"], **options: str
) -> Iterator[Any]:
    """Yield the file's main stream of this kind. FFmpeg's errors become an `InputError`."""
    import av

    file = io.BytesIO(source) if isinstance(source, bytes) else source
    refusal = f"{name_of(source)} cannot be read as {kind}"
    options["protocol_whitelist"] = "file"  # a playlist can name addresses on the network
    try:
        with av.open(file, container_options=options) as opened:
            track = opened.streams.best(kind)
            if track is None or track.disposition & av.stream.Disposition.attached_pic:
                raise MissingTrack(f"{refusal}: it has no {kind} track")
            if track.codec_context is None:
                raise InputError(f"{refusal}: FFmpeg has no decoder for its {kind} track")
            yield track
    except av.FFmpegError as error:
        raise InputError(f"{refusal}: {error.strerror}") from None


def origin(track: Any) -> float:
    """Return the timestamp, in seconds, at which the file starts to play. Its tracks share it."""
    start = (track.container.start_time or 0) / 1e6
    # FFmpeg adds Opus's delay to the start of a WebM file, whose stamps already allow for it.
    return 0.0 if "webm" in track.container.format.name and abs(start) < 0.025 else start
