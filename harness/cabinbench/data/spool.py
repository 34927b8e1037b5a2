"""Video frames that were decoded in the file's order, kept to be read in any other."""

import os
import tempfile
import threading
import weakref
from collections.abc import Hashable

import numpy as np

from cabinbench.files import cache_folder

IN_MEMORY = 2**25  # bytes; more moves to a nameless file
CAPACITY = 2**32  # bytes; 512 frames of 1080p fit


class Spool:
    """Pixels by key, in memory while they are few and then on disk."""

    def __init__(self) -> None:
        # Not the system's temporary folder, which is often memory itself.
        (folder := cache_folder()).mkdir(parents=True, exist_ok=True)
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY, dir=str(folder))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[Hashable, tuple[int, tuple[int, ...]]] = {}
        self._size = 0
        self._lock = threading.Lock()
        # A forked process shares the file's position, so it finds the spool full and without keys.
        self._process = os.getpid()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places and self._process == os.getpid()

    @property
    def full(self) -> bool:
        return self._size >= CAPACITY or self._process != os.getpid()

    def add(self, key: Hashable, pixels: np.ndarray) -> None:
        with self._lock:
            self._file.seek(self._size)
            self._places[key] = self._size, pixels.shape
            self._size += self._file.write(pixels.data)

    def read(self, key: Hashable) -> np.ndarray:
        offset, shape = self._places[key]
        pixels = np.empty(shape, dtype=np.uint8)
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(pixels.data)
        return pixels
