"""What a computation turns out to depend on: the files that it opens, and the access it takes.

Python's audit hook reports each file that is opened. One counts if a plugin's code asked for it,
directly or through a library. Files that compiled code opens by itself cannot be seen.
"""

import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType

from cabinbench.digests import ABSENT, path_state
from cabinbench.files import cache_folder
from cabinbench.libraries import HARNESS, is_library
from cabinbench.store.records import Access, widest

SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/")
WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
IMPORTLIB = ("importlib", "_bootstrap", "_bootstrap_external")
INTROSPECTION = ("linecache", "importlib.metadata")
EVENTS = ("open", "os.rename", "os.listdir", "os.scandir")
CallSite = tuple[tuple[str, int], ...]  # the file and line of each of a plugin's frames


@dataclass(frozen=True)
class Trace:
    """The digest of each file that was read, by path, and the widest access that was taken."""

    files: Mapping[str, str] = field(default_factory=dict)
    access: Access = "inductive"


@dataclass(eq=False)
class Recorder:
    """Collects the trace of one computation, with that of all computations inside it."""

    thread: int = field(default_factory=threading.get_ident)
    files: dict[str, str] = field(default_factory=dict)
    access: Access = "inductive"
    sources: set[str] = field(default_factory=set)  # of the components that ran
    keyed: set[str] = field(default_factory=set)  # paths that the cache key covers already
    listings: bool = True
    sites: set[CallSite] = field(default_factory=set)

    @property
    def trace(self) -> Trace:
        files: dict[str, str] = {}
        for site, reads in _reads.items():
            # A plugin may keep a file in memory, from its import or from an earlier fit.
            if site not in self.sites and any(source in self.sources for source, _ in site):
                files |= reads
        files = {path: state for path, state in files.items() if not _covered(path, self.keyed)}
        files |= self.files
        files = {path: state for path, state in files.items() if not _is_scratch(path, state)}
        return Trace({p: s for p, s in files.items() if not _lists_output(p, files)}, self.access)


_recorders: list[Recorder] = []
_reads: dict[CallSite, dict[str, str]] = {}
_written: set[str] = set()
_writable: set[str] = set()  # opened to read and write, which `np.memmap` does by default
_browsed: set[tuple[str, str]] = set()  # a source file, and a crowded folder that it listed
_inside = threading.local()


@contextmanager
def recording(apart: bool = False) -> Iterator[Recorder]:
    """Trace a computation. If it is `apart`, those around it learn nothing of what it does."""
    _install_hook()
    around = [each for each in _recorders if apart and each.thread == threading.get_ident()]
    _recorders[:] = [*(each for each in _recorders if each not in around), recorder := Recorder()]
    try:
        yield recorder
    finally:
        _recorders.remove(recorder)
        _recorders.extend(around)


def add(trace: Trace) -> None:
    """Count a trace, such as that of a cached input, towards the computations under way."""
    for recorder in _recorders:
        recorder.files |= trace.files
        recorder.access = widest([recorder.access, trace.access])


def running(sources: Iterable[str], keyed: Iterable[str] = (), listings: bool = True) -> None:
    """Say which source files' component is about to run, and which paths its key covers.

    Without `listings`, the folders that it lists are not watched.
    """
    sources, keyed = set(sources), set(keyed)
    for recorder in _recorders:
        recorder.sources |= sources
        recorder.keyed |= keyed | sources
        recorder.listings &= listings


def forget_outdated() -> set[str]:
    """The files that have changed since they were read, and the source files that read them."""
    outdated: set[str] = set()
    for site, reads in _reads.items():
        others = (p for p in reads if os.path.abspath(p) not in _written)  # noqa: PTH100
        if changed := [path for path in others if path_state(path) != reads[path]]:
            outdated.update(changed, (source for source, _ in site))
    forget(outdated)
    return outdated


def forget(sources: set[str]) -> None:
    """Drop the reads of source files that are about to be imported anew."""
    for site in [site for site in _reads if any(source in sources for source, _ in site)]:
        del _reads[site]


@cache
def _install_hook() -> None:
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[object, ...]) -> None:
    if event in EVENTS and _recorders and not vars(_inside):
        _inside.busy = True  # taking a digest opens files too
        try:
            path, flags = arguments[0], arguments[2] if event == "open" else None
            if event == "os.rename":  # as when a file is written under another name first
                path, flags = arguments[1], WRITING
            if isinstance(path, str | bytes | os.PathLike):
                _observe(os.fsdecode(path), flags, sys._getframe(1))
        finally:
            del _inside.busy


def _observe(given: str, flags: object, frame: FrameType) -> None:
    """Note an opened file, or with no `flags` a listed folder."""
    path, listed = os.path.abspath(given), flags is None  # noqa: PTH100
    if path.startswith(SYSTEM) or is_library(path) or Path(path).is_relative_to(cache_folder()):
        return
    if path.endswith(".pyc"):
        _drop_outdated_bytecode(path)
    site, importer = _call_site(frame)
    own = [r for r in _recorders if r.thread == threading.get_ident()]
    if not site or not (own or any(s in r.sources for r in _recorders for s, _ in site)):
        return
    if isinstance(flags, int) and flags & WRITING:
        _written.add(path)
        return
    if isinstance(flags, int) and flags & os.O_RDWR:
        _writable.add(path)
    if any(path == source for source, _ in site):
        return  # Numba reads the file that it compiles, and the code's digest covers that
    found = _dependencies(path, listed, site, importer)
    if any(_covered(path, r.keyed) or (listed and not r.listings) for r in _recorders):
        return
    if not Path(given).is_absolute():
        # In another working folder, the same name means another file.
        found += [os.path.relpath(each) for each in found]
    for each in found:
        _reads.setdefault(site, {})[each] = state = path_state(each)
        for recorder in _recorders:
            recorder.sites.add(site)
            recorder.files.setdefault(each, state)


def _drop_outdated_bytecode(path: str) -> None:
    """Python would run it if its source was edited within a second and kept its size."""
    with suppress(OSError, ValueError):
        if Path(source_from_cache(path)).stat().st_ctime_ns >= Path(path).stat().st_mtime_ns:
            Path(path).unlink()


def _dependencies(path: str, listed: bool, site: CallSite, importer: set[str]) -> list[str]:
    """What to watch for an opened path."""
    if importer:
        # Import statements are followed when a component's code is digested.
        if listed or ("_find_and_load" in importer and "import_module" not in importer):
            return []
        with suppress(ValueError):
            path = source_from_cache(path)
        return [] if Path(path).is_relative_to(HARNESS) else [path]
    if "__pycache__" in path or (not listed and Path(path).is_dir()):
        return []
    sources = [source for source, _ in site]
    if not listed:
        browsed = any((source, str(Path(path).parent)) in _browsed for source in sources)
        return [path, str(Path(path).with_name(_like(path)))] if browsed else [path]
    # Results and logs keep appearing beside the user's code, so only names like those read count.
    if Path(path) in {Path.cwd(), *(Path(source).parent for source in sources)}:
        _browsed.update((source, path) for source in sources)
        return []
    return [str(Path(path) / "*")]


def _like(path: str) -> str:
    """The pattern of the names that end as this one does."""
    return f"*{Path(path).suffix or Path(path).name}"


def _call_site(frame: FrameType | None) -> tuple[CallSite, set[str]]:
    """The plugin's frames since the harness last called out, and importlib's functions below."""
    site: list[tuple[str, int]] = []
    importer: set[str] = set()
    while frame and not (code := frame.f_code).co_filename.startswith(f"{HARNESS}{os.sep}"):
        if not (code.co_filename.startswith("<frozen") or is_library(code.co_filename)):
            site.append((code.co_filename, frame.f_lineno))
        elif not site:
            module = frame.f_globals.get("__name__", "")
            # A library that is being imported, or that looks up versions or lines of source.
            if code.co_name == "<module>" or module in INTROSPECTION:
                return (), importer
            if module.rpartition(".")[2] in IMPORTLIB:
                importer.add(code.co_name)
        frame = frame.f_back
    return tuple(site), importer


def _covered(path: str, keyed: set[str]) -> bool:
    where = Path(path).absolute()
    return bool(keyed) and not keyed.isdisjoint(map(str, [where, *where.parents]))


def _is_scratch(path: str, state: str) -> bool:
    """Whether the plugin wrote the file itself, or it was a temporary one."""
    where = Path(os.path.abspath(path))  # noqa: PTH100
    if str(where) in _writable and path_state(path) != state:
        _written.add(str(where))
    holder = where.parent if where.name.startswith("*") else where
    return str(where) in _written or (state != ABSENT and not holder.exists())


def _lists_output(path: str, read: Iterable[str]) -> bool:
    """Whether it is the listing of a folder that the plugin writes to, and reads nothing from."""
    if not path.endswith("*"):
        return False
    folder = {str(Path(path).absolute().parent)}
    inputs = (each for each in read if not each.endswith("*"))
    writes = any(_covered(each, folder) for each in _written)
    return writes and not any(_covered(each, folder) for each in inputs)
