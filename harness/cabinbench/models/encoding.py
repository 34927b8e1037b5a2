"""Turning fitted objects into JSON and named arrays."""

import math
import sys
from collections import defaultdict, deque
from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from cabinbench.contracts.components import Component
from cabinbench.models import classes, foreign
from cabinbench.models.container import State
from cabinbench.models.manifest import SavedStep
from cabinbench.models.state import (
    BUILTINS,
    COLLECTIONS,
    MAPPINGS,
    PART,
    SPANS,
    code_of,
    import_torch,
    is_numpys,
    of_torch,
    versions_of,
)
from cabinbench.registry.discovery import Entry, Registry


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
        if is_numpys(value) and getattr(np, name, None) is value:
            return {"numpy": name}
        # torch.relu and torch.nn.functional.relu do the same.
        if (
            package == "torch"
            and (found := of_torch(name))
            and value in (found, getattr(import_torch(), name, None))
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
        learned: dict[str, Any]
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
        found: dict[str, Any] = {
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
            fields: dict[str, Any] = found | {"state": step.state}
            same = repr(step) == repr(SavedStep(id=step.id, **fields))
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


def _state_of(value: Any) -> Any:
    state = value.__getstate__()
    if not isinstance(state, dict):
        return state
    torch = sys.modules.get("torch")
    # Every torch module has a dozen empty tables of hooks.
    usual = vars(torch.nn.Module()) if torch and isinstance(value, torch.nn.Module) else {}
    return {key: item for key, item in state.items() if key not in usual or usual[key] or item}


def _is_plain(value: Any) -> bool:
    return (
        value is None
        or type(value) in (bool, int, str)
        or (type(value) is float and math.isfinite(value))
    )
