"""Putting the Python objects of a matrix into its text, which is all that a store ever holds.

An estimator becomes its class and its changed parameters. What no text can rebuild gets a name:
`Centroids` for a notebook's class, `Samples-3f2a1c` for data, `<KFold 9b04e7>` for a value.
"""

import datetime
import inspect
import os
import re
import sys
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from importlib.machinery import PathFinder
from itertools import count
from numbers import Real
from types import FunctionType
from typing import Any

from cabinbench.contracts.dataset import Dataset
from cabinbench.contracts.parameters import Parameters, declared_by
from cabinbench.data.recordings import Recording, Samples
from cabinbench.errors import InputError
from cabinbench.registry.bytecode import code_digest
from cabinbench.registry.contents import ContentDigest, is_importable, is_own
from cabinbench.registry.syntax import MAX_NESTING, Reference, Spec

REMEMBERED_BYTES = 2**29
DATA = re.compile(r"(Samples|Recordings)-[0-9a-f]{8}")
# The objects of earlier matrices with their sizes, the latest last, for `export` to find.
_remembered: OrderedDict[str, tuple[object, int]] = OrderedDict()


def defined(name: str) -> object | None:
    """The class or function that the script or notebook now defines under this name."""
    found = vars(sys.modules["__main__"]).get(name.split()[-1])
    wanted = FunctionType if name.startswith("function ") else type
    return found if isinstance(found, wanted) and found.__module__ == "__main__" else None


def recall(name: str) -> object | None:
    """What the script or notebook defines under this name, or an earlier matrix was given."""
    return defined(name) or _remembered.get(name, (None,))[0]


class Namer:
    """Rewrites one matrix's values as plain ones. `objects` has what their names stand for."""

    def __init__(self) -> None:
        self.objects: dict[str, object] = {}
        self._names: dict[int, tuple[object, str]] = {}

    def axis(self, value: Any) -> Any:
        """An axis's value, or its list of values."""
        value = list(value) if isinstance(value, Iterator) else value
        if isinstance(value, list | tuple) and not _is_data(value):
            return list(map(self._component, value))
        return self._component(value)

    def _component(self, value: Any, depth: int = 0) -> Any:
        """A value in a place where a component is expected."""
        value = list(value) if isinstance(value, Iterator) else value
        if isinstance(value, type) or _is_data(value):
            return {"use": self._use(value)}
        if isinstance(value, list | tuple) and depth < MAX_NESTING:
            return [self._component(item, depth + 1) for item in value]
        if isinstance(value, Mapping | range) or _is_plain(value):
            return self._value(value, depth)
        if hasattr(value, "columns") and hasattr(value, "iloc"):
            raise InputError(
                "a DataFrame needs its columns named, as in "
                "{'use': 'table', 'data': frame, 'label': 'state', 'subject': 'driver'}"
            )
        return self._instance(value, depth)

    def _value(self, value: Any, depth: int, exact: bool = False) -> Any:
        """A parameter's value. That of an instance must come back `exact`ly from its text."""
        if depth > MAX_NESTING:
            raise InputError(f"a value nests more than {MAX_NESTING} levels deep")
        value = bool(value) if type(value).__name__ == "bool" else value  # NumPy's too
        if exact and _changes_as_text(value):
            return self._reference(value)
        if isinstance(value, Mapping):
            return self._table(value, depth, exact)
        if isinstance(value, list | tuple):
            return [self._value(item, depth + 1, exact) for item in value]
        if _is_plain(value) or (isinstance(value, range) and not depth):
            return value
        if not _is_component(value) or (exact and isinstance(value, type)):
            return self._reference(value)
        return self._component(value, depth)

    def _table(self, table: Mapping[Any, Any], depth: int, exact: bool) -> dict[Any, Any]:
        found = {k: self._value(v, depth + 1, exact) for k, v in table.items() if k != "use"}
        if isinstance(use := table.get("use", ""), str):
            return {**table, **found}
        return {**self._component(use, depth + 1), **found}

    def _instance(self, instance: Any, depth: int) -> dict[str, Any]:
        if inspect.isroutine(instance):
            raise InputError(f"{instance.__name__} is a function, and a component is a class")
        cls = type(instance)
        # The harness itself reads these: components, and the weights of the dataset's classes.
        ours = {*getattr(cls, "nested", ()), *["class_weight"] * (not depth)}
        params = {}
        for name, value in _changed_parameters(instance).items():
            if isinstance(value, str) and value in ("none", "None") and name not in ours:
                params[name] = Reference(self._keep(f"str {value}", value))  # and not `None`
            else:
                params[name] = self._value(value, depth + 1, exact=name not in ours)
        return {"use": self._use(cls), **params}

    def _use(self, value: Any) -> str:
        """The name of a class, or of data that is a dataset."""
        if not isinstance(value, type):
            if id(value) not in self._names:
                data = value if isinstance(value, Samples) else _as_list(value)
                kind = "Samples" if isinstance(value, Samples) else "Recordings"
                content = ContentDigest(data, f"the {kind}")
                name = self._keep(f"{kind}-{content.text[:8]}", _dataset_of(data), content.size)
                self._names[id(value)] = value, name
            return self._names[id(value)][1]
        if _has_address(value):
            return f"{value.__module__}:{value.__qualname__}"
        return self._keep(self._free(value.__name__, value), value)

    def _reference(self, value: Any) -> Reference:
        if id(value) not in self._names:
            kind, size = _word(type(value).__name__), 0
            if inspect.isfunction(value) and value.__name__ == "<lambda>":
                name = self._free(f"lambda {code_digest(value.__code__)[:8]}", value)
            elif isinstance(value, type) or inspect.isroutine(value):
                kind = "class" if isinstance(value, type) else "function"
                name = self._free(f"{kind} {_word(value.__name__)}", value)
            else:
                # Without its code: an edit makes a new version of the row, and not another row.
                content = ContentDigest(value, f"the {kind}", code=False)
                name, size = self._free(f"{kind} {content.text[:8]}", value), content.size
            self._names[id(value)] = value, self._keep(name, value, size)
        return Reference(self._names[id(value)][1])

    def _free(self, name: str, value: object) -> str:
        """The name, with a number after it if another object of this matrix has it."""
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        return next(each for each in names if _alike(self.objects.get(each, value), value, each))

    def _keep(self, name: str, value: object, size: int = 0) -> str:
        self.objects[name] = value
        _remembered.pop(name, None)
        _remembered[name] = value, size
        total = sum(size for _, size in _remembered.values())
        for old, (_, size) in list(_remembered.items()):
            if size and total > REMEMBERED_BYTES and old not in self.objects:
                total -= _remembered.pop(old)[1]
        return name


def _alike(first: object, second: object, name: str) -> bool:
    return first is second or ContentDigest(first, name).text == ContentDigest(second, name).text


def _word(name: str) -> str:
    return re.sub(r"\W", "", name)


def _has_address(cls: type) -> bool:
    """Whether workers can import the class. After an edit, its module may have been dropped."""
    module = cls.__module__
    if module == "__main__" or "<locals>" in cls.__qualname__:
        return False
    if not is_own(module):
        return is_importable(cls)
    return PathFinder.find_spec(module.partition(".")[0]) is not None


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, str | Real | os.PathLike | datetime.date | Spec)


def _is_component(value: Any) -> bool:
    cls = value if isinstance(value, type) else type(value)
    if hasattr(cls, "iloc"):
        return False
    return issubclass(cls, Parameters) or hasattr(cls, "get_params") or hasattr(cls, "predict")


def _is_data(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(item, Recording) for item in value)
    return isinstance(value, Samples | Recording)


def _as_list(recordings: Any) -> list[Recording]:
    return [recordings] if isinstance(recordings, Recording) else list(recordings)


def _changes_as_text(value: object) -> bool:
    """Whether text would turn an item's `None`, or a key that is a number, into a word."""
    if isinstance(value, Mapping):
        odd_key = any(not isinstance(key, str) or key == "use" for key in value)
        return odd_key or any(item is None for item in value.values())
    return isinstance(value, list | tuple) and any(item is None for item in value)


def _dataset_of(data: Samples | list[Recording]) -> type:
    class InMemory(Dataset):
        def load(self) -> Samples | list[Recording]:
            return data

    return InMemory


def _parameters(instance: Any) -> dict[str, Any]:
    if hasattr(instance, "get_params"):
        return dict(instance.get_params(deep=False))
    if is_dataclass(instance):
        return {each.name: getattr(instance, each.name) for each in fields(instance) if each.init}
    cls, state = type(instance), getattr(instance, "__dict__", {})
    params = {name: state[name] for name in declared_by(cls) if name in state}
    with suppress(TypeError):
        unlearned = {name: value for name, value in state.items() if not name.endswith("_")}
        rebuilt = vars(cls(**params))
        if _alike(unlearned, {name: rebuilt.get(name) for name in unlearned}, cls.__name__):
            return params
    raise InputError(
        f"this {cls.__name__} cannot be rebuilt from its attributes; keep each argument of "
        f"__init__ under its own name, or write {{'use': {cls.__name__}, 'parameter': value}}"
    )


def _changed_parameters(instance: Any) -> dict[str, Any]:
    """The parameters that are not at their defaults."""
    cls, params = type(instance), _parameters(instance)
    declared = declared_by(cls)
    changed = {
        name: value
        for name, value in params.items()
        if name not in declared or not _is_default(value, declared[name].default)
    }
    if changed.keys() <= declared.keys():
        return changed
    # A class that passes keywords on to its base, as skorch's do, shows those defaults too.
    with suppress(TypeError):
        needed = {name: value for name, value in changed.items() if name in declared}
        usual = _parameters(cls(**needed))
        return needed | {
            name: value
            for name, value in changed.items()
            if not name.startswith("_") and not name.endswith("_")
            if name not in usual or not _is_default(value, usual[name])
        }
    return changed


def _is_default(value: object, default: object) -> bool:
    return type(value) is type(default) and _alike(value, default, type(value).__name__)
