"""Digests of content, which name everything in the cache and the store."""

import ast
import dataclasses
import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cabinbench.files import atomic, cache_folder

LARGE_FILE = 2**26
ABSENT = "absent"


@dataclasses.dataclass
class Lazy:
    """A list for `digest` whose items are made one at a time, so that they need not all fit."""

    length: int
    items: Iterator[object]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[object]:
        return self.items


def digest(*values: object, files: dict[Path, str] | None = None) -> str:
    """Equal content gives an equal digest. A path counts as the file's bytes, not as its name."""
    state = hashlib.sha256()
    _feed(state.update, values, {} if files is None else files)
    return state.hexdigest()[:32]


def _feed(update: Callable[[Any], None], value: Any, files: dict[Path, str]) -> None:
    if value is None or isinstance(value, str | int | float):
        update(f"{value!r};".encode())
    elif isinstance(value, tuple | list | Lazy):
        update(b"[%d" % len(value))
        for item in value:
            _feed(update, item, files)
    elif isinstance(value, Mapping):
        update(b"{")
        _feed(update, sorted(value.items(), key=lambda item: str(item[0])), files)
    elif isinstance(value, Path):
        if value not in files:
            files[value] = file_digest(value)
        update(files[value].encode())
    elif isinstance(value, bytes):
        update(hashlib.sha256(value).hexdigest().encode())
    elif hasattr(value, "dtype"):
        if value.dtype.kind in "OT" or not value.ndim:
            _feed(update, value.tolist(), files)
        else:
            update(f"{value.dtype.str}{value.shape}".encode())
            update(value.ravel().view("u1").data)
    elif dataclasses.is_dataclass(value):
        update(type(value).__name__.encode())
        _feed(
            update, [getattr(value, f.name) for f in dataclasses.fields(value) if f.compare], files
        )
    elif hasattr(value, "content"):
        _feed(update, value.content(), files)
    else:
        raise TypeError(f"a {type(value).__name__} cannot be part of a cache key")


def file_digest(path: Path) -> str:
    """The SHA-256 of a file, or a digest of the names and content of a folder's files."""
    if path.is_dir():
        return digest({p.relative_to(path).as_posix(): p for p in path.rglob("*") if p.is_file()})
    status = path.stat()
    # A file written moments ago could change again within the same clock tick.
    if status.st_size < LARGE_FILE or time.time() - status.st_ctime < 2:
        return _sha256(path)
    stamp = digest(str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    memo = cache_folder() / "digests" / stamp
    if not memo.exists() or memo.stat().st_size != 64:
        with atomic(memo) as draft:
            draft.write_text(_sha256(path))
    return memo.read_text()


def source_digest(source: bytes | str) -> str:
    """The digest of Python code, whatever its comments, docstrings and layout."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:
        return digest(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [statement for statement in node.body if not _does_nothing(statement)]
    return digest(ast.unparse(tree))


def _does_nothing(statement: ast.stmt) -> bool:
    bare = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return bare or isinstance(statement, ast.Pass)


def path_state(path: str) -> str:
    """The digest of what is at a path now, or `ABSENT`. `FOLDER/*.csv` stands for those names."""
    where = Path(path)
    try:
        if where.name.startswith("*"):
            names = {entry.name for entry in where.parent.iterdir()} - {"__pycache__"}
            return digest(sorted(name for name in names if name.endswith(where.name[1:])))
        if where.is_file() or where.is_dir():
            return (
                source_digest(where.read_bytes()) if where.suffix == ".py" else file_digest(where)
            )
    except OSError:
        pass
    return ABSENT


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
