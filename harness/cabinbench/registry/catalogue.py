"""What the harness knows of a component without importing it.

Importing torch or scikit-learn takes seconds, so each description is made once for each version
of the code and kept in the cache. Listing, validating and planning use descriptions alone.
"""

import inspect
import sys
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cabinbench import tracing
from cabinbench.cache import Cache
from cabinbench.contracts.parameters import annotations, declared_by, limits_of, unaliased
from cabinbench.contracts.space import Dimension
from cabinbench.digests import digest
from cabinbench.errors import InputError, PluginError, unknown
from cabinbench.libraries import installed_versions, is_library
from cabinbench.registry import code
from cabinbench.registry.discovery import Entry

NEEDS = {
    "dataset": ("load",),
    "reader": ("read",),
    "protocol": ("splits",),
    "preprocessor": ("transform",),
    "extractor": ("transform",),
    "adapter": ("fit", "transform"),
    "selector": ("fit", "get_support"),
    "fusion": ("fit", "transform"),
    "classifier": ("fit", "predict"),
    "recipe": ("preprocess", "extractor", "stages"),
}


@dataclass(frozen=True)
class Parameter:
    """One parameter. It accepts its `types` and `choices`, or anything if it has neither."""

    default: Any = None
    required: bool = False
    plain: bool = True  # False if `default` is only the printed form of some object
    types: tuple[str, ...] = ()
    choices: tuple[Any, ...] = ()
    limits: str = ""  # the annotation's bounds, for `check_limits`


@dataclass(frozen=True)
class Description:
    """A component's parameters, its class attributes, and the digests of its code."""

    entry: Entry
    summary: str
    code: str  # of its own source files and its registration
    sources: Mapping[str, str]  # the digest of each of those files, by path
    places: tuple[str, ...]  # those of which a copy elsewhere may read other files
    libraries: Mapping[str, str]  # the version of each library that they import
    trains_nets: bool  # with torch, whose results depend on the threads and the precision
    parameters: Mapping[str, Parameter]
    open_ended: bool  # whether it takes any keyword
    space: Mapping[str, Dimension]
    nested: Mapping[str, str]
    kinds: tuple[str, ...]
    takes: str
    gives: str
    outputs: Mapping[str, str]
    extractors: Mapping[str, str]
    event_types: Mapping[str, tuple[str, ...]]
    # Of `history`, `memory` and `lookahead`, those that it has; None where it computes one.
    seconds: Mapping[str, float | None]
    fitted: bool
    transductive: bool
    calibrated: bool
    needs_varied_subjects: bool
    has_versions: bool


class Catalogue:
    """Describes entries as their code is on disk when it is first asked about them."""

    def __init__(self) -> None:
        code.forget_edited()
        self._known: dict[tuple[str, str, str], Description] = {}
        self._surroundings = digest(code.harness_digest(), installed_versions())

    def describe(self, entry: Entry) -> Description:
        name = entry.kind, entry.name, entry.target
        if name not in self._known:
            try:
                self._known[name] = _describe(entry) if entry.held else self._cached(entry)
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                raise InputError(f"the {entry.kind} '{entry.name}' is broken: {cause}") from error
        return self._known[name]

    def _cached(self, entry: Entry) -> Description:
        key, cache = digest(repr(entry), str(_root(entry)), self._surroundings), Cache()
        found = cache.read(key)
        stamps, description = found.value if found else ({}, None)
        if not description or code.edited(stamps):
            # A default may come from a file that the module reads on import.
            with tracing.recording() as recorder:
                description = _describe(entry)
                tracing.running(description.sources)
            stamps = {Path(source): code.stamp(Path(source)) for source in description.sources}
            cache.write(key, (stamps, description), recorder.trace)
        code.watch(entry.target, stamps)
        return description


def _root(entry: Entry) -> Path:
    return entry.file or code.locate(entry.module.partition(".")[0])


def _describe(entry: Entry) -> Description:
    cls = entry.load()
    if not isinstance(cls, type):
        raise PluginError(f"{entry.target} is not a class")
    for method in NEEDS.get(entry.kind, ()):
        if not hasattr(cls, method):
            raise PluginError(f"{cls.__name__} has no {method} method")
    parameters, open_ended = _parameters(cls, entry)
    if misplaced := sorted({"transductive", "calibrated"} & set(parameters)):
        raise PluginError(f"'{misplaced[0]}' cannot be a parameter: set it without an annotation")
    space = {**getattr(cls, "space", {}), **entry.space}
    if not open_ended and (strangers := sorted(set(space) - set(parameters))):
        raise PluginError(unknown("parameter in its space", strangers[0], parameters))
    if held := entry.held:
        version, sources, libraries = held.digest, held.imports.sources, held.imports.libraries
        trains_nets = "torch" in libraries
    else:
        found = _closure(cls, entry, _root(entry))
        sources = code.source_digests(found.sources)
        libraries = code.library_versions(found.libraries)
        version = digest(
            sorted(sources.values()), entry.target, repr([entry.defaults, entry.space])
        )
        trains_nets = found.uses_training or _imports_torch(cls)
    return Description(
        entry=entry,
        summary=entry.summary or inspect.cleandoc(cls.__doc__ or "").partition("\n")[0],
        code=version,
        sources=sources,
        places=code.self_locating(sources),
        libraries=libraries,
        trains_nets=trains_nets,
        parameters=parameters,
        open_ended=open_ended,
        space=space,
        nested=dict(getattr(cls, "nested", {})),
        kinds=tuple(getattr(cls, "kinds", ("table",))),
        takes=getattr(cls, "takes", "matrix"),
        gives=getattr(cls, "gives", "features"),
        outputs=dict(getattr(cls, "outputs", {})) if entry.kind == "preprocessor" else {},
        extractors=dict(getattr(cls, "extractors", {})),
        event_types=dict(getattr(cls, "event_types", {})),
        seconds=_seconds(cls, entry.kind, parameters),
        fitted=hasattr(cls, "fit"),
        transductive=bool(getattr(cls, "transductive", False)),
        calibrated=bool(getattr(cls, "calibrated", False)),
        needs_varied_subjects=bool(getattr(cls, "needs_varied_subjects", False)),
        has_versions=hasattr(cls, "takes") and callable(getattr(cls, "versions", None)),
    )


def _closure(cls: type, entry: Entry, root: Path) -> code.Closure:
    top = entry.module.partition(".")[0]
    if not entry.file and is_library(str(root)):
        return code.Closure([], {top}, uses_training=False)
    modules = (sys.modules[name] for name in (entry.module, cls.__module__))
    files = [Path(module.__file__) for module in modules if module.__file__]
    return code.closure([file for file in files if not is_library(str(file))], {top: root})


def _imports_torch(cls: type) -> bool:
    """Whether the class's module imports torch at its top, and not merely for a GPU."""
    names = vars(sys.modules[cls.__module__]).values()
    modules = (value.__name__ for value in names if isinstance(value, types.ModuleType))
    return any(module.partition(".")[0] == "torch" for module in modules)


def _seconds(cls: type, kind: str, parameters: Mapping[str, Parameter]) -> dict[str, float | None]:
    """How far from a window the component looks, as far as its class tells."""
    # On an estimator of another library, these names mean something else.
    names = ("memory", "lookahead") if kind == "preprocessor" else ("history",)
    declared = [n for n in names if hasattr(cls, "takes") and (hasattr(cls, n) or n in parameters)]
    if kind == "preprocessor" and len(declared) < 2:
        raise PluginError(f"{cls.__name__} must declare its memory and lookahead, in seconds")
    values = {name: getattr(cls, name, None) for name in declared}
    return {n: None if isinstance(v, property) else float(v or 0) for n, v in values.items()}


def _parameters(cls: type, entry: Entry) -> tuple[dict[str, Parameter], bool]:
    signature = declared_by(cls).values()
    hints = annotations(cls)
    parameters = {}
    for declared in signature:
        if declared.kind in (declared.VAR_KEYWORD, declared.VAR_POSITIONAL):
            continue
        default = entry.defaults.get(declared.name, declared.default)
        parameter = _accepted(hints.get(declared.name))
        if default is declared.empty:
            parameter = replace(parameter, required=True)
        elif _is_plain(default):
            parameter = replace(parameter, default=default)
        else:
            parameter = replace(parameter, default=repr(default), plain=False)
        parameters[declared.name] = parameter
    return parameters, any(declared.kind is declared.VAR_KEYWORD for declared in signature)


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, Path) or type(value) in (str, int, float, bool)


def _members(hint: Any) -> list[Any]:
    """The types that a union allows, without their limits."""
    hint = unaliased(hint)
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return _members(args[0])
    if origin is typing.Union:
        return [member for arg in args for member in _members(arg)]
    return [hint]


def _accepted(hint: Any) -> Parameter:
    names: list[str] = []
    choices: list[Any] = []
    for member in _members(hint):
        origin = typing.get_origin(member) or member
        if origin is typing.Literal:
            choices += typing.get_args(member)
        elif origin is type(None):
            choices.append(None)
        elif origin in (str, int, float, bool, Path, list, tuple, dict):
            names.append(origin.__name__)
        elif getattr(origin, "__name__", "") in ("Sequence", "Mapping"):
            names.append("list" if origin.__name__ == "Sequence" else "dict")
        else:
            return Parameter(limits=limits_of(hint))
    return Parameter(types=tuple(names), choices=tuple(choices), limits=limits_of(hint))
