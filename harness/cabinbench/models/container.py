"""A model's file: a zip of `model.json`, `state.json`, named arrays and foreign estimators."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench.errors import InputError
from cabinbench.models.manifest import Manifest, SavedStep

FORMAT = 2
MANIFEST, TREE = "model.json", "state.json"
ARRAY, FOREIGN = ".npy", ".skops"


@dataclass
class State:
    """All that is saved of a value: its `tree`, and what the tree refers to by name."""

    tree: Any = None
    steps: list[SavedStep] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    foreign: dict[str, bytes] = field(default_factory=dict)


def pack(manifest: Manifest, state: State) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, manifest.text())
        archive.writestr(TREE, json.dumps(state.tree, allow_nan=False))
        for name, array in state.arrays.items():
            with archive.open(name + ARRAY, "w", force_zip64=array.nbytes > 2**30) as file:
                np.save(file, array, allow_pickle=False)
        for name, content in state.foreign.items():
            archive.writestr(name + FOREIGN, content)
    return buffer.getvalue()


def unpack(archive: zipfile.ZipFile) -> tuple[Manifest, State]:
    manifest = Manifest.checked(header(archive))
    state = State(json.loads(archive.read(TREE)), manifest.steps)
    for name in archive.namelist():
        if name.endswith(ARRAY):
            array = np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            state.arrays[name.removesuffix(ARRAY)] = array
        elif name.endswith(FOREIGN):
            state.foreign[name.removesuffix(FOREIGN)] = archive.read(name)
        elif name not in (MANIFEST, TREE) and not name.endswith("/"):
            raise InputError(f"it has the unknown part {name}")
    return manifest, state


def header(archive: zipfile.ZipFile) -> dict[str, Any]:
    """Return `model.json` as it is written, if this release knows its format."""
    written: dict[str, Any] = json.loads(archive.read(MANIFEST))
    if written["format"] not in range(1, FORMAT + 1):
        raise InputError(f"it has format {written['format']}; upgrade cabinbench to read it")
    return written


@contextmanager
def opened(path: str | Path) -> Iterator[zipfile.ZipFile]:
    """Open a model's file. Whatever goes wrong in reading it becomes an `InputError`."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except InputError as error:
        raise InputError(f"{path} cannot be loaded: {error}") from None
    except ImportError as error:
        raise InputError(f"{path} needs {error.name}, which is not installed") from None
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError),
        *(LookupError, TypeError, ValueError, AttributeError),
    ) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} is damaged, or no cabinbench model ({cause})") from error


def is_model(path: Any) -> bool:
    """Whether `path` names a model's file, whatever its suffix."""
    if not isinstance(path, str | Path) or not zipfile.is_zipfile(path):
        return False
    with opened(path) as archive:
        return MANIFEST in archive.namelist()
