"""Finding plugins, and the names that they register."""

import importlib
import importlib.metadata
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import pluggy

from cabinbench import tracing
from cabinbench.contracts.space import Dimension
from cabinbench.digests import digest
from cabinbench.errors import InputError, unknown
from cabinbench.registry import code, hooks, objects
from cabinbench.registry.held import Held

IN_MEMORY = "Python"  # in place of a package's name


@dataclass(frozen=True)
class Entry:
    """A registered name. Its class may live in a single-file plugin, or be `held` in memory."""

    kind: str
    name: str
    target: str
    package: str
    file: Path | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    space: Mapping[str, Dimension] = field(default_factory=dict)
    summary: str | None = None
    held: Held | None = None

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]

    def load(self) -> type:
        if self.held:
            return cast(type, self.held.get())
        with tracing.recording():
            module = import_file(self.file) if self.file else importlib.import_module(self.module)
        found: Any = reduce(getattr, self.target.partition(":")[2].split("."), module)
        return found


@dataclass(frozen=True)
class Defaults:
    """What a sensor or a kind of data gets unless the user or the dataset says otherwise."""

    preprocess: str | None = None
    extractor: str | None = None


class Registry:
    """What the installed plugins and those in `files` register. A broken one stops no other.

    With `given`, a matrix's Python objects by name, it also knows a notebook's classes.
    """

    def __init__(
        self, files: Sequence[Path] = (), given: Mapping[str, object] | None = None
    ) -> None:
        self.files, self._given = tuple(files), given
        self._held: dict[str, Held] = {}
        self.entries: list[Entry] = []
        self.defaults: dict[str, Defaults] = {}
        self.broken: dict[str, str] = {}
        for point in _entry_points():
            self._add(point.dist.name if point.dist else point.name, point.load)
        for file in files:
            if not file.is_file():
                raise InputError(f"the plugin file {file} does not exist")
            self._add(file.name, partial(import_file, file), file)
            if file.name in self.broken:
                raise InputError(f"the plugin {file} is broken: {self.broken[file.name]}")

    @property
    def packages(self) -> set[str]:
        """The top-level modules that registered components live in."""
        return {entry.module.partition(".")[0] for entry in self.entries}

    def find(self, kind: str, name: str) -> Entry:
        if ":" in name:
            return Entry(kind, name, name, package=name.partition(":")[0].partition(".")[0])
        named = [entry for entry in self.entries if entry.name == name]
        if named and name in (self._given or ()):
            raise InputError(f"your class {name} has the name of a {named[0].kind}; rename it")
        if not named and self.holds(name):
            return Entry(kind, name, name, IN_MEMORY, held=self.held(name))
        found = [entry for entry in named if entry.kind == kind]
        if len(found) > 1:
            offers = " and ".join(f"{entry.package} ({entry.target})" for entry in found)
            raise InputError(f"the {kind} '{name}' is registered by {offers}; use its module:Class")
        if found:
            return found[0]
        if named:
            raise InputError(f"'{name}' is registered as {named[0].kind}, not as {kind}")
        names = [entry.name for entry in self.entries if entry.kind == kind]
        broken = (f"\nthe plugin {plugin} is broken: {why}" for plugin, why in self.broken.items())
        if objects.DATA.fullmatch(name):
            raise InputError(_not_held(name))
        hint = "; if it is a script's or notebook's class, define it first" * name[0].isupper()
        raise InputError(unknown(kind, name, names) + hint + "".join(broken))

    def holds(self, name: str) -> bool:
        return self._object(name) is not None

    def held(self, name: str) -> Held:
        """The Python object of this name, keyed as it is when it is first asked for."""
        if name not in self._held:
            if (found := self._object(name)) is None:
                raise InputError(_not_held(f"<{name}>"))
            self._held[name] = Held.of(name, found)
        return self._held[name]

    def _object(self, name: str) -> object | None:
        if self._given is None:
            return None
        return self._given[name] if name in self._given else objects.recall(name)

    def _add(self, package: str, load: Callable[[], Any], file: Path | None = None) -> None:
        entries: list[Entry] = []
        defaults: dict[str, Defaults] = {}

        def register_defaults(name: str, **choices: str | None) -> None:
            defaults[name] = Defaults(**choices)

        def register(kind: str, name: str, component: type | str, **extras: Any) -> None:
            if not isinstance(component, str):
                component = f"{component.__module__}:{component.__qualname__}"
            own = file if file and component.startswith(f"{_module_name(file)}:") else None
            given = {key: value for key, value in extras.items() if value is not None}
            entries.append(Entry(kind, name, component, package, own, **given))

        # A manager of its own, so that a failure half way registers nothing.
        manager = pluggy.PluginManager("cabinbench")
        manager.add_hookspecs(hooks)
        try:
            with tracing.recording():
                manager.register(load(), package)
            manager.check_pending()
            for kind in hooks.KINDS:
                getattr(manager.hook, f"register_{kind}s")(register=partial(register, kind))
            manager.hook.register_defaults(register=register_defaults)
        except (Exception, SystemExit) as error:
            self.broken[package] = f"{type(error).__name__}: {error}"
        else:
            self.entries += entries
            # Installing a package must not change what existing rows mean; naming a file may.
            self.defaults = self.defaults | defaults if file else defaults | self.defaults


def _not_held(name: str) -> str:
    return (
        f"{name} was a Python object, and a store keeps only its name; "
        "run the matrix again in this process, with that object"
    )


def _entry_points() -> list[importlib.metadata.EntryPoint]:
    """The installed plugins, cabinbench's own first."""
    points = importlib.metadata.entry_points(group="cabinbench")
    return sorted(points, key=lambda p: (not p.dist or p.dist.name != "cabinbench", p.value))


_files_in_use: tuple[Path, ...] = ()


def use_files(files: tuple[Path, ...]) -> None:
    """Have `installed` include a run's single-file plugins, for its components to call on."""
    global _files_in_use
    _files_in_use = files


def installed() -> Registry:
    """The installed plugins, with the single-file plugins of the component that was built last."""
    files = tuple(file for file in _files_in_use if file.is_file())
    return _registry(files, tuple(file.read_bytes() for file in files))


@lru_cache(maxsize=4)
def _registry(files: tuple[Path, ...], contents: tuple[bytes, ...]) -> Registry:
    return Registry(files)


def _module_name(file: Path) -> str:
    return f"cabinbench_file_{file.stem}"


def import_file(file: Path) -> ModuleType:
    """A single-file plugin as a module, run again only once its text has changed."""
    name, source = _module_name(file), file.read_bytes()
    version = digest(str(file), source)
    if getattr(sys.modules.get(name), "__digest__", None) != version:
        _offer_neighbours(file.parent)
        tracing.forget({str(file)})
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        exec(compile(source, file, "exec"), vars(module))
        vars(module)["__digest__"] = version
    return sys.modules[name]


def helpers_of(file: Path) -> list[Path]:
    """The modules beside a single-file plugin that it imports. Any other file has none."""
    if getattr(sys.modules.get(_module_name(file)), "__file__", None) != str(file):
        return []
    sources = code.closure([file], {}).sources
    return [source for source in sources if source.is_relative_to(file.parent)]


_plugin_folders: list[str] = []


def _offer_neighbours(folder: Path) -> None:
    """Let a single-file plugin import the modules beside it, after all installed ones."""
    if str(folder) in sys.path and str(folder) not in _plugin_folders:
        return
    # Another plugin's helper of the same name must not stand in for this one's.
    for helper in folder.glob("*.py"):
        origin = Path(getattr(sys.modules.get(helper.stem), "__file__", None) or helper).parent
        if origin != folder and str(origin) in _plugin_folders:
            del sys.modules[helper.stem]
    sys.path[:] = [entry for entry in sys.path if entry not in _plugin_folders]
    _plugin_folders[:] = dict.fromkeys([str(folder), *_plugin_folders])
    sys.path += _plugin_folders
    importlib.invalidate_caches()
