"""Computed values on disk, by key. A file that is absent or damaged is simply not there."""

import pickle
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from cabinbench.files import atomic, cache_folder


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = (folder or cache_folder()) / "values"

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def read(self, key: str) -> tuple[Any, int] | None:
        """The value and its size in bytes."""
        try:
            stored = memoryview(self._path(key).read_bytes())
        except OSError:
            return None
        if len(stored) < 5 or stored[:4] != _checksum(key, stored[4:]):
            return None
        return pickle.loads(stored[4:]), len(stored)

    def write(self, key: str, value: Any) -> int:
        """Its size in bytes. A full disk costs only a recompute."""
        pickled = pickle.dumps(value, protocol=5)
        with suppress(OSError), atomic(self._path(key)) as draft, draft.open("wb") as file:
            file.writelines([_checksum(key, pickled), pickled])
        return len(pickled)

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key


def _checksum(key: str, content: bytes | memoryview) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(4)
