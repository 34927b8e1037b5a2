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
WRITING = os.O_WRONLY | os.O_RDWR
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
        return Trace({p: s for p, s in files.items() if not _is_scratch(p, s)}, self.access)


_recorders: list[Recorder] = []
_reads: dict[CallSite, dict[str, str]] = {}
_written: set[str] = set()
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
        recorder.keyed |= keyed
        recorder.listings &= listings


def forget_outdated() -> set[str]:
    """The files that have changed since they were read, and the source files that read them."""
    outdated: set[str] = set()
    for site, reads in _reads.items():
        if changed := [
            p for p, then in reads.items() if p not in _written and path_state(p) != then
        ]:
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
    if event in ("open", "os.listdir", "os.scandir") and _recorders and not vars(_inside):
        _inside.busy = True  # taking a digest opens files too
        try:
            if isinstance(path := arguments[0], str | bytes | os.PathLike):
                flags = arguments[2] if event == "open" else None
                _observe(os.path.abspath(os.fsdecode(path)), flags, sys._getframe(1))  # noqa: PTH100
        finally:
            del _inside.busy


def _observe(path: str, flags: object, frame: FrameType) -> None:
    """Note an opened file, or with no `flags` a listed folder."""
    if path.startswith(SYSTEM) or is_library(path) or Path(path).is_relative_to(cache_folder()):
        return
    site, importer = _call_site(frame)
    own = [r for r in _recorders if r.thread == threading.get_ident()]
    if not site or not (own or any(s in r.sources for r in _recorders for s, _ in site)):
        return
    if isinstance(flags, int) and flags & WRITING:
        _written.add(path)
    elif found := _dependency(path, flags is None, site, importer):
        if any(_covered(found, r.keyed) or (flags is None and not r.listings) for r in _recorders):
            return
        _reads.setdefault(site, {})[found] = state = path_state(found)
        for recorder in _recorders:
            recorder.sites.add(site)
            recorder.files.setdefault(found, state)


def _dependency(path: str, listed: bool, site: CallSite, importer: set[str]) -> str | None:
    """What to watch for an opened path, if anything."""
    if importer:
        # Import statements are followed when a component's code is digested.
        if listed or ("_find_and_load" in importer and "import_module" not in importer):
            return None
        with suppress(ValueError):
            path = source_from_cache(path)
        return None if Path(path).is_relative_to(HARNESS) else path
    if "__pycache__" in path:
        return None
    if listed:
        # Results and logs keep appearing beside the user's own code.
        crowded = {Path.cwd(), *(Path(source).parent for source, _ in site)}
        return None if Path(path) in crowded else str(Path(path) / "*")
    return None if Path(path).is_dir() else path


def _call_site(frame: FrameType | None) -> tuple[CallSite, set[str]]:
    """The plugin's frames since the harness last called out, and importlib's functions below."""
    site: list[tuple[str, int]] = []
    importer: set[str] = set()
    while frame and not (code := frame.f_code).co_filename.startswith(f"{HARNESS}{os.sep}"):
        if not (code.co_filename.startswith("<frozen") or is_library(code.co_filename)):
            site.append((code.co_filename, frame.f_lineno))
        elif not site and code.co_name == "<module>":
            return (), importer  # a library that is being imported
        elif not site and frame.f_globals.get("__name__", "").split(".")[-1] in _IMPORTLIB:
            importer.add(code.co_name)
        frame = frame.f_back
    return tuple(site), importer


_IMPORTLIB = ("importlib", "_bootstrap", "_bootstrap_external", "metadata", "linecache")


def _covered(path: str, keyed: set[str]) -> bool:
    return bool(keyed) and not keyed.isdisjoint([path, *map(str, Path(path).parents)])


def _is_scratch(path: str, state: str) -> bool:
    """Whether the plugin wrote the file itself, or it was a temporary one."""
    return path in _written or (state != ABSENT and not Path(path.removesuffix("*")).exists())
