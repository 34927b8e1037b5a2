"""Computed values on disk, by key. A file that is absent or damaged is simply not there."""

import os
import pickle
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cabinbench.errors import InputError
from cabinbench.files import atomic, cache_folder

DEFAULT_GB = 20.0
# Only these are ever pruned, in case the folder holds anything of the user's.
SUBFOLDERS = ("values", "digests", "files")
DRAFT_SECONDS = 3600


class Cache:
    def __init__(self) -> None:
        self._folder = cache_folder() / "values"

    def __contains__(self, key: str) -> bool:
        return os.path.exists(self._name(key))  # noqa: PTH110 - a plan asks this 100,000 times

    def read(self, key: str) -> tuple[Any, int] | None:
        """The value and its size in bytes."""
        pickled = self.read_bytes(key)
        return None if pickled is None else (pickle.loads(pickled), len(pickled))

    def write(self, key: str, value: Any) -> int:
        """Its size in bytes."""
        pickled = pickle.dumps(value, protocol=5)
        self.write_bytes(key, pickled)
        return len(pickled)

    def read_bytes(self, key: str) -> memoryview | None:
        path = Path(self._name(key))
        with suppress(OSError):
            stored = memoryview(path.read_bytes())
            if stored[:4] == _checksum(key, stored[4:]):
                with suppress(OSError):
                    path.touch()  # pruning starts with what has been idle longest
                return stored[4:]
            path.unlink()
        return None

    def write_bytes(self, key: str, pickled: bytes) -> None:
        """A full disk costs only a recompute."""
        with suppress(OSError), atomic(Path(self._name(key))) as draft, draft.open("wb") as file:
            file.writelines([_checksum(key, pickled), pickled])

    def _name(self, key: str) -> str:
        return f"{self._folder}/{key[:2]}/{key}"


def _checksum(key: str, content: bytes | memoryview) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(4)


@dataclass(frozen=True)
class Usage:
    folder: Path
    files: int
    gigabytes: float
    bound: float

    def __str__(self) -> str:
        return f"{self.folder}: {self.files:,} files, {self.gigabytes:.2f} of {self.bound:g} GB"


def bound() -> float:
    """The cache's size limit in GB."""
    text = os.environ.get("CABINBENCH_CACHE_GB") or DEFAULT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise InputError(f"CABINBENCH_CACHE_GB must be a number of gigabytes, not '{text}'")


def cache_usage() -> Usage:
    sizes = [size for _, size, _ in _entries()]
    return Usage(cache_folder(), len(sizes), sum(sizes) / 2**30, bound())


def prune_cache(gigabytes: float | None = None) -> Usage:
    """Delete what has been idle longest until at most `gigabytes`, or the bound, is left."""
    room = 2**30 * (bound() if gigabytes is None else gigabytes)
    kept, used = [], 0
    for touched, size, path in sorted(_entries(), reverse=True):
        abandoned = path.suffix == ".draft" and time.time() - touched > DRAFT_SECONDS
        used += size
        if abandoned or used > room:
            path.unlink(missing_ok=True)
        else:
            kept.append(size)
    return Usage(cache_folder(), len(kept), sum(kept) / 2**30, bound())


def _entries() -> list[tuple[float, int, Path]]:
    found = []
    for subfolder in SUBFOLDERS:
        for folder, _, names in os.walk(cache_folder() / subfolder):
            for path in map(Path(folder).joinpath, names):
                with suppress(FileNotFoundError):  # another run pruned it
                    status = path.stat()
                    found.append((status.st_mtime, status.st_size, path))
    return found
