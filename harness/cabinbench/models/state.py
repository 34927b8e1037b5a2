"""What `encoding` and `decoding` agree on: how fitted objects are named in JSON.

Plain values and lists stand as they are. Anything else is a table whose first key says what it
is, such as `{"array": "classifier/weights_"}`. A component refers to its `SavedStep`.
"""

from collections import Counter, OrderedDict
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from cabinbench.contracts.components import Component
from cabinbench.models import classes
from cabinbench.registry.catalogue import Catalogue
from cabinbench.registry.discovery import Entry

COLLECTIONS = {cls.__name__: cls for cls in (tuple, set, frozenset, bytes)}
MAPPINGS = {cls.__name__: cls for cls in (dict, OrderedDict, Counter)}
BUILTINS = {cls.__name__: cls for cls in (bool, int, float, str, list, dict, set)}
SPANS = {cls.__name__: cls for cls in (slice, range)}
# Marks the place of one of our objects inside a foreign one.
PART = "\0part "


def code_of(entry: Entry) -> str:
    return Catalogue().describe(entry).code


def versions_of(component: Any) -> dict[str, str]:
    declares = isinstance(component, Component) and callable(getattr(component, "versions", None))
    return {str(k): str(v) for k, v in component.versions().items()} if declares else {}


def is_numpys(value: Any) -> bool:
    """Whether it is an element-wise function or a type of number."""
    return isinstance(value, np.ufunc) or (isinstance(value, type) and issubclass(value, np.number))


def import_torch() -> Any:
    import torch

    return torch


def of_torch(name: str) -> Any:
    """The layer or the function of this name in `torch.nn`, or None."""
    nn = import_torch().nn
    layers = (
        cls for cls in _subclasses(nn.Module) if cls.__module__.startswith("torch.nn.modules.")
    )
    function = None if name.startswith("_") else getattr(nn.functional, name, None)
    is_function = isinstance(function, FunctionType | BuiltinFunctionType)
    found = function if is_function and classes.package_of(function) == "torch" else None
    return found or next((cls for cls in layers if cls.__name__ == name), None)


def _subclasses(cls: type[object]) -> list[type]:
    return [cls, *(each for child in cls.__subclasses__() for each in _subclasses(child))]
