"""Classes and values that exist only in the caller's memory, and how workers come by them."""

import io
import os
import pickle
import pkgutil
import sys
import tempfile
import weakref
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeAliasType

from cabinbench import tracing
from cabinbench.digests import digest
from cabinbench.errors import InputError
from cabinbench.registry import code
from cabinbench.registry.contents import ContentDigest, generator_address, is_memoised, is_own


class Original:
    """An object in the process that made it. It is written to a file once a worker needs it."""

    def __init__(self, name: str, value: object, own_modules: Collection[str]) -> None:
        self.name, self.value, self._own_modules = name, value, own_modules

    @cached_property
    def file(self) -> Path:
        handle, name = tempfile.mkstemp(prefix="cabinbench-", suffix=".pickle")
        weakref.finalize(self, Path(name).unlink, missing_ok=True)
        with os.fdopen(handle, "wb") as file:
            try:
                _dump(self.value, file, self._own_modules)
            except (pickle.PicklingError, TypeError) as error:
                raise InputError(f"{self.name} cannot be sent to workers: {error}") from None
        return Path(name)


# Unpickling a class in the process that defined it would overwrite the user's own methods.
_originals: weakref.WeakValueDictionary[str, Original] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Imports:
    """The modules that an object needs where it runs, and the code behind them on this machine."""

    modules: frozenset[str]
    libraries: Mapping[str, str]  # the version of each
    sources: Mapping[str, str]  # the digest of each other file, by path

    @classmethod
    def of(cls, modules: Collection[str]) -> Imports:
        found = code.closure([], {}, modules)
        libraries = code.library_versions(found.libraries)
        return cls(frozenset(modules), libraries, code.source_digests(found.sources))

    @property
    def digest(self) -> str:
        return digest(self.libraries, sorted(self.sources.values()))


@dataclass(frozen=True)
class Held:
    """Stands for an object in keys and jobs. Its pickle names a file, and holds no data or code."""

    name: str
    digest: str  # of its content, of the user's code that it reaches, and of what that imports
    imports: Imports = field(compare=False)
    cells: frozenset[str] = field(compare=False)  # the file names of the user's code in it
    original: Original | None = field(default=None, compare=False, repr=False)
    file: Path | str | None = field(default=None, compare=False)

    @classmethod
    def of(cls, name: str, value: object) -> Held:
        """The object as it is now."""
        content = ContentDigest(value, name)
        imports = Imports.of(content.modules)
        code.watch(name, {Path(file): code.stamp(Path(file)) for file in imports.sources})
        key = digest(content.text, imports.digest)
        _originals[key] = original = Original(name, value, content.own_modules)
        return cls(name, key, imports, frozenset(content.cells), original)

    def get(self) -> Any:
        """The object itself in the process that has it, and a copy in any other."""
        tracing.running([*self.cells, *self.imports.sources])
        if original := self.original or _originals.get(self.digest):
            return original.value
        return _load(str(self.file))

    def for_another_machine(self) -> Held:
        """With a `Path`, which travels with its content."""
        return replace(self, original=None, file=self.original.file if self.original else None)

    def __getstate__(self) -> dict[str, object]:
        file = str(self.original.file) if self.original else self.file
        return {**vars(self), "original": None, "file": file}


@lru_cache(maxsize=64)
def _load(file: str) -> Any:
    with Path(file).open("rb") as stream:
        return pickle.load(stream)


def _dump(value: object, file: io.BufferedWriter, own_modules: Collection[str]) -> None:
    """Pickle the user's code by value, so that workers run the very code that was keyed."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if address := generator_address(part):
                return pkgutil.resolve_name, (address,)
            if is_memoised(part):
                return _memoised, (part.__wrapped__, part.cache_parameters())
            if isinstance(part, TypeAliasType) and is_own(part.__module__):
                return TypeAliasType, (part.__name__, part.__value__)
            if isinstance(part, ForwardRef):  # it holds all of its globals and builtins
                return ForwardRef, (part.__forward_arg__,)
            if isinstance(part, cached_property):
                return _cached_property, (part.func, part.attrname)
            try:
                return super().reducer_override(part)
            except NameError:  # an annotation names what only a type checker sees
                with _annotated_in_text(part):
                    return super().reducer_override(part)

    names = set(own_modules) - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in names if name in sys.modules]
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        Pickler(file, protocol=5).dump(value)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@contextmanager
def _annotated_in_text(function: Any) -> Iterator[None]:
    annotate = function.__annotate__
    function.__annotations__ = get_annotations(function, format=Format.STRING)
    try:
        yield
    finally:
        function.__annotate__ = annotate


def _memoised(function: Any, parameters: Mapping[str, Any]) -> object:
    return lru_cache(**parameters)(function)


def _cached_property(function: Any, name: str) -> object:
    made = cached_property(function)
    made.attrname = name
    return made
