"""Audio, video and pictures, which are decoded only when a window's sample is asked for."""

from pathlib import Path

import numpy as np

from cabinbench import Contents, Frames, Reader, Sound


class Audio(Reader):
    """Sound files."""

    suffixes = (
        *(".wav", ".flac", ".aif", ".aiff", ".caf", ".w64"),
        *(".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".mka", ".weba", ".wma", ".amr"),
    )
    kind = "audio"

    def read(self, path: Path) -> Contents:
        return Contents(sound=Sound(path))


class Video(Reader):
    """Video files: their frames, and their sound track."""

    suffixes = (
        *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv"),
        *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    )
    kind = "video"

    def read(self, path: Path) -> Contents:
        # A browser saves a voice alone as WebM, and a phone as MP4.
        try:
            return Contents(frames=Frames.from_video(path), sound=Sound(path))
        except LookupError:
            return Contents(sound=Sound(path))


class Picture(Reader):
    """Single pictures. A numbered series of them makes a recording's frames."""

    suffixes = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm")
    kind = "image"

    def read(self, path: Path) -> Contents:
        return Contents(frames=Frames(np.zeros(1), [path], 1.0))
