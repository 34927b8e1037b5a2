"""Pickles for a machine that has none of our files: each path travels with its content."""

import io
import pickle
from pathlib import Path
from typing import Any

from cabinbench.digests import digest
from cabinbench.experiment.graph.datasets import Load
from cabinbench.files import atomic, cache_folder
from cabinbench.registry.discovery import helpers_of
from cabinbench.registry.held import Held


def pack(value: object) -> bytes:
    buffer = io.BytesIO()
    _Packer(buffer).dump(value)
    return buffer.getvalue()


class _Packer(pickle.Pickler):
    def __init__(self, buffer: io.BytesIO) -> None:
        super().__init__(buffer, protocol=5)
        self._packed: dict[Path, tuple[str, dict[str, bytes]]] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Load):
            # The loaded data travels instead of the dataset's files.
            return Load.__new__, (Load,), {"key": value.key, "component": value.component}
        if isinstance(value, Held) and not isinstance(value.file, Path):
            return Held.__new__, (Held,), vars(value.for_another_machine())
        if not isinstance(value, Path):
            return NotImplemented
        if value not in self._packed:
            files = [p for p in value.rglob("*") if p.is_file()] if value.is_dir() else [value]
            content = {
                file.relative_to(value.parent).as_posix(): file.read_bytes()
                for file in (*files, *helpers_of(value))
            }
            self._packed[value] = f"{digest(content)}/{value.name}", content
        return _unpack, self._packed[value]


def _unpack(name: str, content: dict[str, bytes]) -> Path:
    root = cache_folder() / "files" / name
    for inner, data in content.items():
        if not (path := root.parent / inner).exists() or path.read_bytes() != data:
            with atomic(path) as draft:
                draft.write_bytes(data)
    return root
