"""Building fitted objects from JSON and named arrays."""

import sys
from collections import defaultdict, deque
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench.errors import InputError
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
            case {"numpy": name, **rest} if not rest and is_numpys(getattr(np, name, None)):
                return getattr(np, name)
            case {"torch": name, **rest} if not rest and of_torch(name):
                return of_torch(name)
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
                return import_torch().from_numpy(self.state.arrays[name]).to(_torch_dtype(dtype))
            case {"parameter": name, "dtype": dtype, **rest} if not rest:
                tensor = self._shared({"tensor": name, "dtype": dtype}, at)
                return import_torch().nn.Parameter(tensor, requires_grad=False)
            case {"torch_dtype": name, **rest} if not rest:
                return _torch_dtype(name)
            case {"cpu": True, **rest} if not rest:
                return import_torch().device("cpu")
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


def _changed(what: str) -> InputError:
    return InputError(
        f"{what} has changed since the export, so the labels may differ; export again, or use "
        "--accept-changed-code"
    )


def blank(cls: type) -> Any:
    """Return an instance without state. A torch module has the defaults that were left out."""
    instance: Any = object.__new__(cls)
    if "torch" in sys.modules and isinstance(instance, import_torch().nn.Module):
        import_torch().nn.Module.__init__(instance)
    return instance


def _unknown(node: Mapping[str, Any]) -> InputError:
    shown = {key: item if isinstance(item, str) else ... for key, item in node.items()}
    return InputError(f"its state has an entry with unknown or missing keys: {shown}")


def _torch_dtype(name: str) -> Any:
    if not isinstance(dtype := getattr(import_torch(), name, None), import_torch().dtype):
        raise InputError(f"torch has no type '{name}'")
    return dtype
