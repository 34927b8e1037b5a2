"""The digest of any Python object, with all of the user's code that it can reach.

A pickle's bytes would not do: they hold addresses, line numbers and the order of sets, and so
differ from one process to the next.
"""

import copyreg
import pickle
import sys
from annotationlib import Format, ForwardRef, call_evaluate_function, get_annotations
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import CellType, FunctionType, MappingProxyType, MemberDescriptorType, ModuleType
from typing import Any, ParamSpec, TypeAliasType, TypeVar, TypeVarTuple

from cabinbench.digests import digest
from cabinbench.errors import InputError
from cabinbench.libraries import HARNESS, is_installed, is_library
from cabinbench.registry import bytecode

PLAIN = {type(None), bool, int, float, complex, str, bytes}
# What Python and dataclasses keep in a class or module, and no behaviour of the user's depends on.
BOOKKEEPING = {
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__doc__"),
    *("__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"),
    *("__dataclass_fields__", "__dataclass_params__", "__warningregistry__"),
    *("__annotate__", "__annotate_func__", "__annotations__", "__annotations_cache__"),
    *("__conditional_annotations__", "__static_attributes__"),
}
# The generators behind `np.random.rand` and `random.random`, which each fit seeds anew.
GENERATORS = {"numpy.random.mtrand": "_rand", "random": "_inst"}


def generator_address(value: object) -> str | None:
    """Where a global random generator is found; None for any other value."""
    module = type(value).__module__
    known = module in GENERATORS and value is getattr(sys.modules[module], GENERATORS[module])
    return f"{module}:{GENERATORS[module]}" if known else None


def is_own(module: str | None) -> bool:
    """Whether a module is the user's script, notebook or helper, and not an installed one."""
    if module is None or module == "__main__" or module not in sys.modules:
        return True
    found = vars(sys.modules[module])
    place = found.get("__file__") or next(iter(found.get("__path__", ())), "")
    return bool(place) and Path(place).suffix in (".py", "") and not is_installed(module, place)


def is_importable(value: Any) -> bool:
    """Whether a class or function is what its module holds under its name."""
    found: Any = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value and value.__module__ != "__main__"


class ContentDigest:
    """Walks an object as pickling would, and notes what else it depends on.

    Without `code`, the user's classes and functions count by their names alone.
    """

    def __init__(self, value: object, name: str, code: bool = True) -> None:
        self.modules: set[str] = set()  # to be imported where it runs
        self.own_modules: set[str] = set()  # that travel with it
        self.cells: set[str] = set()  # the file names under which its code was compiled
        self.size = 0  # of its arrays, in bytes
        self._code, self._trail = code, [name]
        self._in_code = False
        # With the object itself, since the id of one that is freed may be given to another.
        self._seen: dict[int, tuple[object, str]] = {}
        try:
            self.text = digest(self._of(value))
        except (TypeError, ValueError, RecursionError, pickle.PicklingError) as error:
            uses = " uses ".join(dict.fromkeys(self._trail[:8]))
            raise InputError(
                f"{uses}, which cannot be keyed and sent to workers ({error}); "
                "make it inside the method that needs it, or pass it as a parameter"
            ) from None

    def _of(self, value: Any) -> str:
        if type(value) in PLAIN:
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, f"within {getattr(value, '__qualname__', '')}"
            self._seen[id(value)] = value, digest(self._parts(value))
        return self._seen[id(value)][1]

    def _each(self, values: Any) -> object:
        values = list(values)
        return repr(values) if set(map(type, values)) <= PLAIN else list(map(self._of, values))

    def _named(self, values: Mapping[str, Any]) -> list[tuple[str, str]]:
        found = []
        for name in sorted(values.keys() - BOOKKEEPING):
            self._trail.append(name)
            found.append((name, self._of(values[name])))
            self._trail.pop()
        return found

    def _parts(self, value: Any) -> object:
        kind = type(value)
        if kind in (list, tuple):
            return kind.__name__, self._each(value)
        if kind in (dict, MappingProxyType):
            return "dict", self._each(value), self._each(value.values())
        if kind in (set, frozenset):
            return "set", sorted(map(self._of, value))
        if kind is ForwardRef:
            return value.__forward_arg__
        if isinstance(value, TypeVar | TypeVarTuple | ParamSpec):
            return value.__name__
        if kind is TypeAliasType:
            return self._of(call_evaluate_function(value.evaluate_value, Format.FORWARDREF))
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if isinstance(value, Path):
            # Data that refers to a file is keyed by it. Files that code opens are traced.
            return str(value), value if not self._in_code and value.is_file() else None
        if isinstance(value, MemberDescriptorType) or generator_address(value):
            return generator_address(value) or "slot"
        if (inner := _wrapped(value)) is not None:
            return self._of(kind), self._each(inner)
        if kind.__module__.startswith("cabinbench.data."):
            with self._reading(in_code=False):
                return self._reduced(value)
        return self._numbers(value) or self._reduced(value)

    @contextmanager
    def _reading(self, in_code: bool) -> Iterator[None]:
        outside, self._in_code = self._in_code, in_code
        yield
        self._in_code = outside

    def _module(self, module: ModuleType) -> object:
        if module.__name__ == "__main__":
            raise TypeError("it could reach any variable")
        if not is_own(module.__name__):
            self.modules.add(module.__name__)
            return module.__name__
        self.own_modules.add(module.__name__)
        return self._named(vars(module)) if self._code else module.__name__

    def _definition(self, value: Any) -> object:
        if not is_own(value.__module__):
            self.modules.add(value.__module__)
            if is_importable(value) or value.__module__ == "builtins":
                return value.__module__, value.__qualname__
        elif not self._code:
            return value.__name__
        elif value.__module__ != "__main__" and value.__module__ in sys.modules:
            self.own_modules.add(value.__module__)
        if isinstance(value, type):
            bases = type(value), *value.__bases__
            return value.__name__, self._each([*bases, _hints(value)]), self._named(vars(value))
        return self._function(value)

    def _function(self, function: FunctionType) -> object:
        code, used = function.__code__, {}
        if not (is_library(code.co_filename) or Path(code.co_filename).is_relative_to(HARNESS)):
            known, names = function.__globals__, bytecode.global_names(code)
            if blind := {"globals", "eval", "exec"}.intersection(names).difference(known):
                raise TypeError(f"with {min(blind)}() it could reach any variable")
            used = {name: known[name] for name in names if name in known}
            self.modules.update(bytecode.imports(code))
            self.cells.add(code.co_filename)
        with self._reading(in_code=True):
            read = self._named(used)
        enclosed = dict(_filled(code.co_freevars, function.__closure__ or ()))
        own = function.__defaults__, function.__kwdefaults__, _hints(function)
        return (
            bytecode.code_digest(code),
            read,
            self._named(enclosed),
            self._each([*own, vars(function)]),
        )

    def _numbers(self, value: Any) -> object:
        """The content of an array, a tensor or a pandas object, however it lies in memory."""
        import numpy as np  # listing the plugins needs none

        pandas, torch = sys.modules.get("pandas"), sys.modules.get("torch")
        if type(value) in (np.ndarray, np.memmap):
            self.size += value.nbytes
            items = self._each(value.ravel().tolist()) if value.dtype.kind in "OT" else value
            return "array", value.shape, str(value.dtype), items
        if torch and isinstance(value, torch.Tensor):
            raw = value.detach().cpu().flatten().contiguous().view(torch.uint8).numpy()
            return str(value.dtype), tuple(value.shape), value.requires_grad, self._of(raw)
        if pandas and isinstance(value, pandas.DataFrame):
            columns = (column.array for _, column in value.items())
            return "frame", self._each([value.columns, value.index, *columns])
        if pandas and isinstance(value, pandas.Series):
            return "series", self._each([value.name, value.index, value.array])
        if pandas and isinstance(value, pandas.Index):
            return "index", self._each([*value.names, value.to_flat_index().array])
        if pandas and isinstance(value, pandas.api.extensions.ExtensionArray):
            numeric = (
                isinstance(value, pandas.arrays.NumpyExtensionArray) or value.dtype.kind in "mM"
            )
            items = np.asarray(value, None if numeric else object)
            levels = getattr(value, "categories", None), getattr(value, "ordered", None)
            return str(value.dtype), self._each(levels), self._numbers(items)
        return None

    def _reduced(self, value: Any) -> object:
        reduce = copyreg.dispatch_table.get(type(value))
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(recipe, str):
            # It pickles as its name, which says nothing of the user's code behind it.
            module = pickle.whichmodule(value, recipe)  # type: ignore[attr-defined]
            if is_own(module):
                raise TypeError(f"its {type(value).__name__} hides its code")
            self.modules.add(module)
            return module, recipe
        return self._each(list(part) if isinstance(part, Iterator) else part for part in recipe)


def _hints(owner: type | FunctionType) -> dict[str, Any]:
    """Its annotations, also those that name what only a type checker sees."""
    return get_annotations(owner, format=Format.FORWARDREF)


def _wrapped(value: Any) -> list[object] | None:
    """What a decorator holds, for those that pickle by name or not at all."""
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget, value.fset, value.fdel]
    if isinstance(value, cached_property):
        return [value.func]
    if is_memoised(value):
        value.cache_clear()  # it may hold answers from before an edit
        return [value.__wrapped__]
    if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
        return [value.py_func, value.targetoptions]
    return None


def is_memoised(value: Any) -> bool:
    """Whether this is a function of the user's under `functools.cache`."""
    return type(value).__name__ == "_lru_cache_wrapper" and is_own(value.__module__)


def _filled(names: tuple[str, ...], cells: tuple[CellType, ...]) -> Iterator[tuple[str, object]]:
    empty = CellType()
    return ((name, cell.cell_contents) for name, cell in zip(names, cells) if cell != empty)
