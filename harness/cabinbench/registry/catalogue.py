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

from cabinbench.cache import Cache
from cabinbench.contracts.parameters import annotations, limits_of
from cabinbench.contracts.space import Dimension
from cabinbench.digests import digest
from cabinbench.errors import InputError, PluginError, unknown
from cabinbench.registry import code
from cabinbench.registry.discovery import Entry

NEEDS = {
    "dataset": ("load",),
    "reader": ("read",),
    "preprocessor": ("transform",),
    "extractor": ("transform",),
    "adapter": ("fit", "transform"),
    "selector": ("fit", "get_support"),
    "fusion": ("fit", "transform"),
    "classifier": ("fit", "predict"),
}


@dataclass(frozen=True)
class Parameter:
    """`types` names what it accepts besides `choices`; where both are empty, anything goes."""

    default: Any = None
    required: bool = False
    plain: bool = True  # False if `default` is only the printed form of some object
    types: tuple[str, ...] = ()
    choices: tuple[Any, ...] = ()
    limits: str = ""  # the annotation's bounds, for `check_limits`


@dataclass(frozen=True)
class Description:
    entry: Entry
    summary: str
    code: str
    uses_torch: bool
    parameters: Mapping[str, Parameter]
    open_ended: bool
    space: Mapping[str, Dimension]
    nested: Mapping[str, str]
    kinds: tuple[str, ...]
    takes: str
    gives: str
    fitted: bool
    transductive: bool
    calibrated: bool


class Catalogue:
    """Describes entries as their code is on disk when it is first asked about them."""

    def __init__(self) -> None:
        code.forget_edited()
        self._known: dict[tuple[str, str, str], Description] = {}
        self._surroundings = digest(code.stamp(code.HARNESS), code.installed_versions())

    def describe(self, entry: Entry) -> Description:
        name = entry.kind, entry.name, entry.target
        if name not in self._known:
            try:
                self._known[name] = self._cached(entry)
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                raise InputError(f"the {entry.kind} '{entry.name}' is broken: {cause}") from error
        return self._known[name]

    def _cached(self, entry: Entry) -> Description:
        root = entry.file or code.locate(entry.module.partition(".")[0])
        key, cache = digest(repr(entry), str(root), self._surroundings), Cache()
        found = cache.read(key)
        stamps, description = found[0] if found else ({}, None)
        if not description or code.edited(stamps):
            description, sources = _describe(entry, root)
            stamps = {source: code.stamp(source) for source in sources}
            cache.write(key, (stamps, description))
        code.watch(entry.target, stamps)
        return description


def _describe(entry: Entry, root: Path) -> tuple[Description, list[Path]]:
    """The description, and the source files whose change would outdate it."""
    cls = entry.load()
    if not isinstance(cls, type):
        raise PluginError(f"{entry.target} is not a class")
    for method in NEEDS.get(entry.kind, ()):
        if not hasattr(cls, method):
            raise PluginError(f"{cls.__name__} has no {method} method")
    top = entry.module.partition(".")[0]
    library = not entry.file and code.is_library(root)
    named = [] if library else [entry.module, cls.__module__]
    files = [Path(file) for module in named if (file := sys.modules[module].__file__)]
    roots = {} if library else {top: root}
    parameters, open_ended = _parameters(cls, entry)
    for name in {"transductive", "calibrated"} & set(parameters):
        raise PluginError(f"'{name}' cannot be a parameter: set it without an annotation")
    sources, libraries = code.closure(files, roots)
    space = {**getattr(cls, "space", {}), **entry.space}
    for name in set(space) - set(parameters) if not open_ended else ():
        raise PluginError(unknown("parameter in its space", name, parameters))
    description = Description(
        entry=entry,
        summary=entry.summary or inspect.cleandoc(cls.__doc__ or "").partition("\n")[0],
        code=code.code_digest(sources, {top} if library else libraries),
        uses_torch="torch" in libraries,
        parameters=parameters,
        open_ended=open_ended,
        space=space,
        nested=dict(getattr(cls, "nested", {})),
        kinds=tuple(getattr(cls, "kinds", ("table",))),
        takes=getattr(cls, "takes", "matrix"),
        gives=getattr(cls, "gives", "features"),
        fitted=hasattr(cls, "fit"),
        transductive=bool(getattr(cls, "transductive", False)),
        calibrated=bool(getattr(cls, "calibrated", False)),
    )
    return description, sources


def _parameters(cls: type, entry: Entry) -> tuple[dict[str, Parameter], bool]:
    signature = inspect.signature(cls).parameters.values()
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
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return _members(args[0])
    if origin in (typing.Union, types.UnionType):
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
