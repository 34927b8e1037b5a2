"""Fitted objects as JSON and named arrays, and back.

Plain values and lists stand as they are. Anything else is a table whose first key says what it
is, such as `{"array": "classifier/weights_"}`. A component refers to its `SavedStep`.
"""

import math
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Mapping
from enum import Enum
from pathlib import Path, PurePath
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from cabinbench.contracts.components import Component
from cabinbench.errors import InputError
from cabinbench.models import classes, foreign
from cabinbench.models.container import State
from cabinbench.models.manifest import SavedStep
from cabinbench.registry.catalogue import Catalogue
from cabinbench.registry.discovery import Entry, Registry

COLLECTIONS = {cls.__name__: cls for cls in (tuple, set, frozenset, bytes)}
MAPPINGS = {cls.__name__: cls for cls in (dict, OrderedDict, Counter)}
BUILTINS = {cls.__name__: cls for cls in (bool, int, float, str, list, dict, set)}
SPANS = {cls.__name__: cls for cls in (slice, range)}
# Marks the place of one of our objects inside a foreign one.
PART = "\0part "


class Encoder:
    """Turns a value into a `State`. `harness` names the classes of ours that it may hold."""

    def __init__(self, registry: Registry, harness: Mapping[str, type]) -> None:
        self.registry, self.state = registry, State()
        self.harness = {cls: name for name, cls in harness.items()}
        self.owners: list[type] = []
        self.seen: dict[int, tuple[Any, str]] = {}
        self.codes: dict[str, str] = {}

    def encode(self, value: Any, name: str) -> State:
        self.state.tree = self.node(value, name)
        return self.state

    def node(self, value: Any, at: str) -> Any:
        cls = type(value)
        if value is None or cls in (bool, int, str):
            return value
        if cls is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if isinstance(value, np.generic):
            return {"scalar": self.node(value.item(), at), "dtype": value.dtype.str}
        if cls is list:
            return self._items(value, at)
        if cls is dict and all(type(key) is str for key in value):
            return {"table": self._named(value, at)}
        if cls in COLLECTIONS.values():
            return {"collection": cls.__name__, "items": self._items(value, at)}
        if cls in MAPPINGS.values():
            return {"mapping": cls.__name__, "items": self._items(map(list, value.items()), at)}
        if cls is defaultdict:
            return {"defaults": self._items([value.default_factory, dict(value)], at)}
        if cls is deque:
            return {"deque": self._items(value, at), "length": value.maxlen}
        if cls in SPANS.values():
            return {"span": cls.__name__, "items": [value.start, value.stop, value.step]}
        if isinstance(value, PurePath):
            return {"path": str(value)}
        if isinstance(value, type | FunctionType | BuiltinFunctionType | np.ufunc):
            return self._definition(value)
        if id(value) in self.seen:
            return {"same": self.seen[id(value)][1]}
        self.seen[id(value)] = value, at
        node = self._shared(value, at)
        if "unfitted" in node:
            del self.seen[id(value)]  # so that alike parameters are written alike
            return node
        return node | {"at": at}

    def _items(self, values: Any, at: str) -> list[Any]:
        return [self.node(item, f"{at}/{place}") for place, item in enumerate(values)]

    def _named(self, values: Mapping[str, Any], at: str) -> dict[str, Any]:
        return {
            key: self.node(item, f"{at}/{key if key.isidentifier() else f'#{place}'}")
            for place, (key, item) in enumerate(values.items())
        }

    def _definition(self, value: Any) -> dict[str, Any]:
        """A class or a function."""
        name, package = value.__name__, classes.package_of(value)
        if value in self.harness:
            return {"harness": self.harness[value]}
        if BUILTINS.get(name) is value:
            return {"builtin": name}
        if _is_numpys(value) and getattr(np, name, None) is value:
            return {"numpy": name}
        # torch.relu and torch.nn.functional.relu do the same.
        if (
            package == "torch"
            and (found := _of_torch(name))
            and value in (found, getattr(_torch(), name, None))
        ):
            return {"torch": name}
        if package == classes.OWN or classes.is_foreign(package):
            raise TypeError(f"{package}'s {name} cannot be saved")
        return {"helper": classes.helper_name(value, self.owners)}

    def _shared(self, value: Any, at: str) -> dict[str, Any]:
        """An object that several others may hold."""
        cls, torch = type(value), sys.modules.get("torch")
        if cls is np.ndarray and value.dtype == object:
            return {"objects": self._items(value.flat, at), "shape": list(value.shape)}
        if cls is np.ndarray:
            self.state.arrays[at] = value
            return {"array": at}
        if torch and isinstance(value, torch.Tensor):
            plain = value.detach().cpu().contiguous()
            # NumPy has no bfloat16, and float32 holds it exactly.
            self.state.arrays[at] = (
                plain.float() if plain.dtype == torch.bfloat16 else plain
            ).numpy()
            kind = "parameter" if isinstance(value, torch.nn.Parameter) else "tensor"
            return {kind: at, "dtype": str(value.dtype).removeprefix("torch.")}
        if torch and isinstance(value, torch.dtype | torch.device):
            is_dtype = isinstance(value, torch.dtype)
            return {"torch_dtype": str(value).removeprefix("torch.")} if is_dtype else {"cpu": True}
        if entry := self._entry(value):
            return self._component(value, entry, at)
        if self._is_foreign(value):
            return self._foreign(value, at)
        if isinstance(value, Enum | tuple):
            items = [value.value] if isinstance(value, Enum) else value
            return {"call": self._definition(cls), "items": self._items(items, at)}
        if isinstance(value, list | dict | set | np.ndarray):
            raise TypeError(f"{cls.__name__} derives from a container, and cannot be saved")
        return {"object": self._definition(cls), "state": self.node(_state_of(value), at)}

    def _entry(self, value: Any) -> Entry | None:
        """Outside any component, whatever is not the harness's is one."""
        cls = type(value)
        if entry := classes.entry_of(cls, self.registry):
            return entry
        acts = cls not in self.harness and any(hasattr(cls, name) for name in classes.ROLES)
        own = isinstance(value, Component) and classes.package_of(cls) not in self._packages()
        return (
            classes.unregistered(cls, self.registry) if acts and (own or not self.owners) else None
        )

    def _packages(self) -> set[str]:
        return {classes.package_of(owner) for owner in self.owners}

    def _is_foreign(self, value: Any) -> bool:
        torch = sys.modules.get("torch")
        ours = torch and isinstance(value, torch.nn.Module | torch.Tensor)
        return not ours and classes.is_foreign(classes.package_of(type(value)))

    def _component(self, value: Any, entry: Entry, at: str) -> dict[str, Any]:
        cls = type(value)
        self.owners.append(cls)
        if self._is_foreign(value):
            given = value.get_params(deep=False) if hasattr(value, "get_params") else {}
            parameters = {name: v for name, v in given.items() if _is_plain(v)}
            node, learned = self._foreign(value, at), {}
        else:
            learned = _state_of(value) or {}
            if not isinstance(learned, dict):
                raise TypeError(f"the state of {cls.__name__} is no dict")
            names = classes.parameter_names(cls)
            given = {name: learned.pop(name) for name in names if name in learned}
            parameters = self._named(given, at)
            node = {"state": self._named(learned, at)} if learned else {"unfitted": True}
        self.owners.pop()
        return {"step": self._step(entry, value, parameters, list(learned)), **node}

    def _step(self, entry: Entry, value: Any, parameters: dict[str, Any], keys: list[str]) -> str:
        """Note the step, once for all components that are alike, and return its id."""
        if entry.target not in self.codes:
            self.codes[entry.target] = code_of(entry)
        found = {
            "kind": entry.kind,
            "name": entry.name,
            "parameters": parameters,
            "code": self.codes[entry.target],
            "versions": versions_of(value),
            "state_version": classes.state_version(type(value)),
            "state": keys,
        }
        alike = [step for step in self.state.steps if step.name == entry.name]
        for step in alike:
            # As text, since 1 equals 1.0 and True.
            same = repr(step) == repr(SavedStep(id=step.id, **found | {"state": step.state}))
            if same and (step.state == keys or not (step.state and keys)):
                step.state[:] = step.state or keys
                return step.id
        name = f"{entry.name}#{len(alike) + 1}" if alike else entry.name
        self.state.steps.append(SavedStep(id=name, **found))
        return name

    def _foreign(self, value: Any, at: str) -> dict[str, Any]:
        parts: list[Any] = []

        def mark(part: Any) -> str | None:
            named = isinstance(part, type | FunctionType)
            ours = (
                not classes.is_foreign(classes.package_of(part))
                if named
                else not self._is_foreign(part)
            )
            if not ours and not isinstance(part, PurePath):
                return None
            parts.append(part)
            return f"{PART}{len(parts) - 1}"

        marked = foreign.swapped(value, mark)
        self.state.foreign[at] = foreign.dumps(marked)
        return {"foreign": at, "parts": self._items(parts, at)}


class Decoder:
    """Builds the value that a `State` holds. With `accept_code`, changed plugins are used."""

    def __init__(
        self, state: State, registry: Registry, harness: Mapping[str, type], accept_code: bool
    ) -> None:
        self.state, self.registry, self.harness = state, registry, harness
        self.owners: list[type] = []
        self.built: dict[str, Any] = {}
        self.accept_code = accept_code
        self.steps = {step.id: step for step in state.steps}
        self.entries: dict[str, Entry] = {}

    def decode(self) -> Any:
        value = self.value(self.state.tree)
        held = [*self.state.arrays, *self.state.foreign]
        classes.check_keys("the file", held, [name for name in held if name in self.built])
        return value

    def value(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.value(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "at" not in node:
            return self._plain(node)
        rest = {key: item for key, item in node.items() if key != "at"}
        self.built[node["at"]] = self._shared(rest, node["at"])
        return self.built[node["at"]]

    def _entry(self, step: SavedStep) -> Entry:
        if ":" not in step.name and all(e.name != step.name for e in self.registry.entries):
            broken = "".join(
                f"; {name} is broken: {why}" for name, why in self.registry.broken.items()
            )
            raise InputError(
                f"its {step.kind} '{step.name}' is no class of an installed plugin; install that "
                f"plugin, or name its file with --plugin{broken}"
            )
        entry = self.registry.find(step.kind, step.name)
        cls = classes.component_class(entry)
        checked = entry.package != classes.OWN and not classes.is_foreign(classes.package_of(cls))
        if checked and not self.accept_code and code_of(entry) != step.code:
            raise _changed(f"the code of the {step.kind} '{step.name}' ({entry.package})")
        return entry

    def _named(self, nodes: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self.value(item) for key, item in nodes.items()}

    def _plain(self, node: dict[str, Any]) -> Any:
        match node:
            case {"table": items, **rest} if not rest:
                return self._named(items)
            case {"step": name, "unfitted": True, **rest} if not rest:
                return self._component(name, {"unfitted": True}, "")
            case {"same": at, **rest} if not rest:
                return self.built[at]
            case {"float": text, **rest} if not rest:
                return float(text)
            case {"scalar": item, "dtype": dtype, **rest} if not rest:
                return np.array(self.value(item), dtype)[()]
            case {"collection": name, "items": items, **rest} if not rest:
                return COLLECTIONS[name](self.value(items))
            case {"mapping": name, "items": items, **rest} if not rest:
                return MAPPINGS[name](dict(self.value(items)))
            case {"defaults": items, **rest} if not rest:
                return defaultdict(*self.value(items))
            case {"deque": items, "length": length, **rest} if not rest:
                return deque(self.value(items), length)
            case {"span": name, "items": items, **rest} if not rest:
                return SPANS[name](*items)
            case {"path": text, **rest} if not rest:
                return Path(text)
            case {"harness": name, **rest} if not rest:
                return self.harness[name]
            case {"builtin": name, **rest} if not rest:
                return BUILTINS[name]
            case {"numpy": name, **rest} if not rest and _is_numpys(getattr(np, name, None)):
                return getattr(np, name)
            case {"torch": name, **rest} if not rest and _of_torch(name):
                return _of_torch(name)
            case {"helper": name, **rest} if not rest:
                return classes.find_helper(name, self.owners)
        raise _unknown(node)

    def _shared(self, node: dict[str, Any], at: str) -> Any:
        match node:
            case {"array": name, **rest} if not rest:
                return self.state.arrays[name]
            case {"objects": items, "shape": shape, **rest} if not rest:
                return np.fromiter(self.value(items), object, len(items)).reshape(shape)
            case {"tensor": name, "dtype": dtype, **rest} if not rest:
                return _torch().from_numpy(self.state.arrays[name]).to(_torch_dtype(dtype))
            case {"parameter": name, "dtype": dtype, **rest} if not rest:
                tensor = self._shared({"tensor": name, "dtype": dtype}, at)
                return _torch().nn.Parameter(tensor, requires_grad=False)
            case {"torch_dtype": name, **rest} if not rest:
                return _torch_dtype(name)
            case {"cpu": True, **rest} if not rest:
                return _torch().device("cpu")
            case {"step": name, **rest}:
                return self._component(name, rest, at)
            case {"foreign": name, "parts": parts, **rest} if not rest:
                return self._foreign(name, self.value(parts))
            case {"call": cls, "items": items, **rest} if not rest:
                if issubclass(cls := self.value(cls), Enum | tuple):
                    return cls(*self.value(items))
            case {"object": cls, "state": state, **rest} if not rest:
                self.built[at] = blank(self.value(cls))
                return classes.restore(self.built[at], self.value(state))
        raise _unknown(node)

    def _component(self, name: str, node: dict[str, Any], at: str) -> Any:
        step = self.steps[name]
        entry = self.entries[name] = self.entries.get(name) or self._entry(step)
        cls, what = classes.component_class(entry), f"the {step.kind} '{step.name}'"
        self.owners.append(cls)
        if "foreign" in node:
            component = self._shared(node, at)
            given = component.get_params(deep=False) if step.parameters else {}
            if changed := [
                k for k, v in step.parameters.items() if k not in given or given[k] != v
            ]:
                raise InputError(f"{what} was not fitted with the '{changed[0]}' that is listed")
        else:
            if node != {"unfitted": True}:
                classes.check_keys(what, node, ["state"])
                classes.check_keys(what, node["state"], step.state)
            component = self.built[at] = blank(cls)
            saved = self._named(step.parameters) | self._named(node.get("state", {}))
            if step.state_version == classes.state_version(cls):
                known = classes.parameter_names(cls)
                wanted = [n for n in known if n in saved or hasattr(cls, "get_params")]
                classes.check_keys(what, step.parameters, wanted)
            classes.revive(component, entry, saved, step.state_version)
            if step.versions and not self.accept_code and versions_of(component) != step.versions:
                raise _changed(f"what {what} loads ({', '.join(step.versions.values())})")
        self.owners.pop()
        return component

    def _foreign(self, name: str, parts: list[Any]) -> Any:
        value = foreign.loads(self.state.foreign[name])
        marks = {f"{PART}{place}": part for place, part in enumerate(parts)}
        if not marks:
            return value
        return foreign.swapped(value, lambda part: marks.get(part) if type(part) is str else None)


def code_of(entry: Entry) -> str:
    return Catalogue().describe(entry).code


def versions_of(component: Any) -> dict[str, str]:
    declares = isinstance(component, Component) and callable(getattr(component, "versions", None))
    return {str(k): str(v) for k, v in component.versions().items()} if declares else {}


def _changed(what: str) -> InputError:
    return InputError(
        f"{what} has changed since the export, so the labels may differ; export again, or use "
        "--accept-changed-code"
    )


def blank(cls: type) -> Any:
    """Return an instance without state. A torch module has the defaults that were left out."""
    instance: Any = object.__new__(cls)
    if "torch" in sys.modules and isinstance(instance, _torch().nn.Module):
        _torch().nn.Module.__init__(instance)
    return instance


def _state_of(value: Any) -> Any:
    state = value.__getstate__()
    if not isinstance(state, dict):
        return state
    torch = sys.modules.get("torch")
    # Every torch module has a dozen empty tables of hooks.
    usual = vars(torch.nn.Module()) if torch and isinstance(value, torch.nn.Module) else {}
    return {key: item for key, item in state.items() if key not in usual or usual[key] or item}


def _unknown(node: Mapping[str, Any]) -> InputError:
    shown = {key: item if isinstance(item, str) else ... for key, item in node.items()}
    return InputError(f"its state has an entry with unknown or missing keys: {shown}")


def _is_plain(value: Any) -> bool:
    return (
        value is None
        or type(value) in (bool, int, str)
        or (type(value) is float and math.isfinite(value))
    )


def _is_numpys(value: Any) -> bool:
    """Whether it is an element-wise function or a type of number."""
    return isinstance(value, np.ufunc) or (isinstance(value, type) and issubclass(value, np.number))


def _torch() -> Any:
    import torch

    return torch


def _torch_dtype(name: str) -> Any:
    if not isinstance(dtype := getattr(_torch(), name, None), _torch().dtype):
        raise InputError(f"torch has no type '{name}'")
    return dtype


def _of_torch(name: str) -> Any:
    """The layer or the function of this name in `torch.nn`, or None."""
    nn = _torch().nn
    layers = (
        cls for cls in _subclasses(nn.Module) if cls.__module__.startswith("torch.nn.modules.")
    )
    function = None if name.startswith("_") else getattr(nn.functional, name, None)
    is_function = isinstance(function, FunctionType | BuiltinFunctionType)
    found = function if is_function and classes.package_of(function) == "torch" else None
    return found or next((cls for cls in layers if cls.__name__ == name), None)


def _subclasses(cls: type) -> list[type]:
    return [cls, *(each for child in cls.__subclasses__() for each in _subclasses(child))]
