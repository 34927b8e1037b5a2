"""Audio, video and pictures, which are decoded only when a window's sample is asked for."""

from pathlib import Path

import numpy as np

from cabinbench import Contents, Frames, InputError, Reader, Sound, VideoFrame


class Audio(Reader):
    """Sound files."""

    suffixes = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff")
    kind = "audio"

    def read(self, path: Path) -> Contents:
        return Contents(sound=Sound(path))


class Video(Reader):
    """Video files: their frames, and their sound track."""

    suffixes = (".mp4", ".m4v", ".avi", ".mov", ".mkv", ".webm", ".wmv", ".mpg")
    kind = "video"

    def read(self, path: Path) -> Contents:
        import cv2

        video = cv2.VideoCapture(str(path))
        count, rate = int(video.get(cv2.CAP_PROP_FRAME_COUNT)), video.get(cv2.CAP_PROP_FPS)
        video.release()
        if count <= 0 or rate <= 0:
            raise InputError(f"{path} cannot be read as a video")
        pictures = [VideoFrame(path, number) for number in range(count)]
        return Contents(frames=Frames(np.arange(count) / rate, pictures, rate), sound=Sound(path))


class Picture(Reader):
    """Single pictures. A numbered series of them makes a recording's frames."""

    suffixes = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm")
    kind = "image"

    def read(self, path: Path) -> Contents:
        return Contents(frames=Frames(np.zeros(1), [path], 1.0))
