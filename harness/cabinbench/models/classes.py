"""The names under which a model's file knows classes, so that their source can move.

A component has its registered name. A plugin's helper class has its own name, and is looked for
among what the module of its component imports.
"""

import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

from cabinbench.contracts.components import Adapter, Extractor, Fusion, Preprocessor
from cabinbench.contracts.parameters import declared_by
from cabinbench.errors import InputError
from cabinbench.libraries import is_library
from cabinbench.models import foreign
from cabinbench.registry.discovery import Entry, Registry

OWN = "cabinbench"
BASES = {base: base.__name__.lower() for base in (Preprocessor, Extractor, Adapter, Fusion)}
ROLES = ("predict", "transform")  # a component has one of these methods


def package_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", None) or "builtins").partition(".")[0]


def is_foreign(package: str) -> bool:
    """Whether an imported package is Python's or a library, rather than a plugin or the user's."""
    if package == OWN or package.startswith(f"{OWN}_"):
        return False
    held = getattr(sys.modules.get(package), "__dict__", {})
    place = next(iter(held.get("__path__", ())), None) or held.get("__file__")
    return package in sys.stdlib_module_names or not place or is_library(place)


def entry_of(cls: type, registry: Registry) -> Entry | None:
    """Return the entry under which a class is registered, or None."""
    candidates = namesakes(package_of(cls), cls.__qualname__, registry)
    return next((entry for entry in candidates if entry.load() is cls), None)


def namesakes(package: str, name: str, registry: Registry) -> list[Entry]:
    """Return the entries for a class of this name, wherever in the package it lives."""
    return [
        entry
        for entry in registry.entries
        if (entry.module.partition(".")[0], entry.target.partition(":")[2]) == (package, name)
    ]


def unregistered(cls: type, registry: Registry) -> Entry:
    """Return an entry for a component that the user named as `module:Class`."""
    kinds = (kind for base, kind in BASES.items() if issubclass(cls, base))
    kind = next(kinds, "classifier" if hasattr(cls, "predict") else "part")
    return registry.find(kind, f"{cls.__module__}:{cls.__qualname__}")


def component_class(entry: Entry) -> type:
    if ":" not in entry.name:
        return entry.load()
    cls = foreign.find(*entry.name.split(":", 1))
    if not isinstance(cls, type) or not any(hasattr(cls, method) for method in ROLES):
        raise InputError(f"{entry.name} is no component")
    return cls


def helper_name(helper: type | FunctionType, owners: Sequence[type]) -> str:
    """Return the name of a plugin's class or function, with its module if it would not be found."""
    if "<" in helper.__qualname__:
        raise TypeError(f"{helper.__qualname__} is not defined at the top of a module")
    found = _search(helper.__qualname__, owners)
    return helper.__qualname__ if found is helper else f"{helper.__module__}:{helper.__qualname__}"


def find_helper(name: str, owners: Sequence[type]) -> Any:
    """Return the class or function that `helper_name` named. `owners` hold it, outermost first."""
    module, _, plain = name.rpartition(":")
    packages = {package_of(each) for owner in owners for each in (owner, *_reachable(owner))}
    found = None
    if module.partition(".")[0] in packages:
        with suppress(InputError):  # it may have moved
            found = foreign.find(module, plain)
    found = found or _search(plain, owners)
    if not _is_plugins(found):
        raise InputError(f"it holds {name}, which none of its components defines")
    return found


def _search(name: str, owners: Sequence[type]) -> Any:
    reachable = (each for owner in reversed(owners) for each in _reachable(owner))
    return next((each for each in reachable if each.__qualname__ == name), None)


@cache
def _reachable(owner: type) -> list[Any]:
    """The plugin's classes and functions that the owner's module leads to, nearest first."""
    found: dict[int, Any] = {}
    # Lists that grow while they are read give a search by breadth.
    holders: list[Any] = [sys.modules[cls.__module__] for cls in owner.__mro__ if _is_plugins(cls)]
    for holder in holders:
        for value in list(vars(holder).values()):
            if isinstance(value, ModuleType) and _is_plugin_package(value.__name__):
                more: list[Any] = [value]
            elif _is_plugins(value):
                found[id(value)] = value
                more = [sys.modules.get(value.__module__), value]
            else:
                continue
            holders += [each for each in more if each is not None and each not in holders]
    return list(found.values())


def _is_plugins(thing: Any) -> bool:
    return isinstance(thing, type | FunctionType) and _is_plugin_package(package_of(thing))


def _is_plugin_package(module: str) -> bool:
    package = module.partition(".")[0]
    return package != OWN and package in sys.modules and not is_foreign(package)


def parameter_names(cls: type) -> list[str]:
    declared = declared_by(cls).values()
    return [
        each.name for each in declared if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]


def upgraded(entry: Entry, cls: type, saved: dict[str, Any], version: int) -> dict[str, Any]:
    """Return a component's parameters and fitted state, brought up to its present version."""
    present, what = state_version(cls), f"the {entry.kind} '{entry.name}'"
    if version > present or (version < present and not hasattr(cls, "upgrade_state")):
        raise InputError(f"{what} has state version {version} in the file, and {present} here")
    for older in range(version, present):
        saved = cls.upgrade_state(saved, older)  # type: ignore[attr-defined]
    return saved


def state_version(cls: type) -> int:
    return int(getattr(cls, "state_version", 1))


def check_keys(what: str, found: Collection[str], wanted: Collection[str]) -> None:
    faults = [f"has the unknown key '{key}'" for key in found if key not in wanted]
    faults += [f"lacks '{key}'" for key in wanted if key not in found]
    if faults:
        raise InputError(f"{what} {' and '.join(faults)}")


def restore(instance: Any, state: Any) -> Any:
    """Give a blank instance the state that `__getstate__` gave, as unpickling would."""
    cls = type(instance)
    if is_dataclass(cls) and isinstance(state, Mapping) and not _has_own_state(cls):
        wanted = [field.name for field in fields(cls) if field.init]
        # A component's learned state lies beside its fields.
        found = [key for key in state if key in wanted or package_of(cls) == OWN]
        check_keys(cls.__name__, [k for k in found if k in wanted or not hasattr(cls, k)], wanted)
    if hasattr(instance, "__setstate__"):
        instance.__setstate__(state)
        return instance
    for part in state if isinstance(state, tuple) else (state,):
        for name, value in (part or {}).items():
            object.__setattr__(instance, name, value)
    return instance


def _has_own_state(cls: type) -> bool:
    return _is_plugins(cls.__getstate__)


def revive(instance: Any, entry: Entry, saved: dict[str, Any], version: int) -> None:
    """Give a blank component its parameters and what it learned, as that version saved them."""
    cls = type(instance)
    saved = upgraded(entry, cls, saved, version)
    if hasattr(cls, "get_params"):
        names = parameter_names(cls)
        check_keys(f"the {entry.kind} '{entry.name}'", [n for n in names if n in saved], names)
    restore(instance, saved)
