"""Where data and cache live, and how a file is written so that a crash cannot tear it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def data_folder(dataset: str) -> Path:
    """The folder of a public dataset, under `CABINBENCH_DATA`."""
    root = os.environ.get("CABINBENCH_DATA") or platformdirs.user_data_dir("cabinbench")
    return Path(root).expanduser().absolute() / dataset


def cache_folder() -> Path:
    root = os.environ.get("CABINBENCH_CACHE") or platformdirs.user_cache_dir("cabinbench")
    return Path(root).expanduser().absolute()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden draft beside `path`, which takes its place only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
