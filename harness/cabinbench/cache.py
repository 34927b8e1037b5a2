"""Computed values on disk, by key. A file that is absent, damaged or outdated is simply not there.

A file holds a checksum, a header, and then the pickle and its arrays, each at a multiple of 64
bytes. A large one is memory-mapped, so that only the parts that are used take memory.
"""

import mmap
import os
import pickle
import struct
import time
import uuid
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

from cabinbench.digests import path_state
from cabinbench.errors import InputError
from cabinbench.files import atomic, cache_folder
from cabinbench.tracing import Trace

DEFAULT_GB = 20.0
# Only these are ever pruned, in case the folder holds anything of the user's.
SUBFOLDERS = ("values", "digests", "files")
DRAFT_SECONDS = 3600
MAPPED_BYTES = 2**22
ALIGNMENT = 64
PREFIX = struct.Struct("<III")  # the checksums of the header and of the rest; the header's length


@dataclass(frozen=True)
class CachePolicy:
    """One run's view of the cache. With `recompute`, it trusts only what it wrote itself."""

    recompute: bool = False
    run: str = field(default_factory=lambda: uuid.uuid4().hex)


class Cached(NamedTuple):
    """A value, its size in bytes, and what its computation depended on."""

    value: Any
    size: int
    trace: Trace


class _Header(NamedTuple):
    run: str
    trace: Trace
    sizes: Sequence[int]  # of the pickle, then of each array


class Cache:
    def __init__(self, policy: CachePolicy | None = None) -> None:
        self.policy = policy or CachePolicy()
        self._folder = cache_folder() / "values"
        self._states: dict[str, str] = {}
        self._verified: set[tuple[str, int]] = set()

    def __contains__(self, key: str) -> bool:
        with suppress(OSError), self._path(key).open("rb") as file:
            return self._header(key, file) is not None
        return False

    def read(self, key: str) -> Cached | None:
        with suppress(OSError), (path := self._path(key)).open("rb") as file:
            if (found := self._header(key, file)) and (body := self._body(key, file, found[1])):
                with suppress(OSError):
                    path.touch()  # pruning starts with what has been idle longest
                header, parts = found[0], []
                at = file.tell()
                for size in header.sizes:
                    at += -at % ALIGNMENT
                    parts.append(body[at : at + size])
                    at += size
                return Cached(pickle.loads(parts[0], buffers=parts[1:]), len(body), header.trace)
        return None

    def write(self, key: str, value: object, trace: Trace | None = None) -> int:
        """Save a value and return its size in bytes. A full disk costs only a recompute."""
        parts = self._encode(key, value, trace or Trace())
        self.write_bytes(key, *parts)
        return sum(map(len, parts))

    def _encode(self, key: str, value: object, trace: Trace) -> list[bytes | memoryview]:
        """The pieces of a value's file. Arrays are not copied."""
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        parts = [memoryview(pickled), *(buffer.raw() for buffer in buffers)]
        header = pickle.dumps(_Header(self.policy.run, trace, [len(part) for part in parts]))
        body: list[bytes | memoryview] = []
        at, checksum = PREFIX.size + len(header), 0
        for part in parts:
            body += [padding := bytes(-at % ALIGNMENT), part]
            at += len(padding) + len(part)
            checksum = zlib.crc32(part, zlib.crc32(padding, checksum))
        return [PREFIX.pack(_checksum(key, header), checksum, len(header)), header, *body]

    def read_bytes(self, key: str) -> bytes | None:
        """A value's whole file, for another machine's cache."""
        with suppress(OSError):
            return self._path(key).read_bytes()
        return None

    def write_bytes(self, key: str, *parts: bytes | memoryview) -> None:
        with suppress(OSError), atomic(self._path(key)) as draft, draft.open("wb") as file:
            file.writelines(parts)

    def _path(self, key: str) -> Path:
        return self._folder.joinpath(key[:2], key)

    def _header(self, key: str, file: BufferedReader) -> tuple[_Header, int] | None:
        """The header and the checksum of the rest, if this run may use the value."""
        own, rest, length = PREFIX.unpack(file.read(PREFIX.size).ljust(PREFIX.size))
        if length > os.fstat(file.fileno()).st_size:
            return None
        if _checksum(key, pickled := file.read(length)) != own:
            return None
        header: _Header = pickle.loads(pickled)
        if header.run != self.policy.run:
            changed = (self._state(path) != then for path, then in header.trace.files.items())
            if self.policy.recompute or any(changed):
                return None
        return header, rest

    def _body(self, key: str, file: BufferedReader, expected: int) -> memoryview | None:
        """The whole file if it is undamaged, which is checked without keeping it in memory."""
        start, size, checksum = file.tell(), os.fstat(file.fileno()).st_size, 0
        if size < MAPPED_BYTES:
            file.seek(0)
            file.readinto(whole := memoryview(bytearray(size)))
            checksum = zlib.crc32(whole[start:])
        else:
            whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            if (key, expected) in self._verified:
                return whole
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
        file.seek(start)
        if checksum != expected:
            self._path(key).unlink()
            return None
        self._verified.add((key, expected))
        return whole

    def _state(self, path: str) -> str:
        if path not in self._states:
            self._states[path] = path_state(path)
        return self._states[path]


def _checksum(key: str, content: bytes) -> int:
    return zlib.crc32(content, zlib.crc32(key.encode()))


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
    """The cache's folder, its size and its limit."""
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
            with suppress(OSError):  # Windows keeps a file that is mapped
                path.unlink()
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
