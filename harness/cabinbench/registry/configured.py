"""A component with its parameters filled in, ready to be keyed and built."""

import os
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cabinbench import tracing
from cabinbench.contracts.space import Dimension
from cabinbench.digests import digest, path_state
from cabinbench.errors import PluginError
from cabinbench.registry.catalogue import Description
from cabinbench.registry.discovery import use_files
from cabinbench.registry.held import Held
from cabinbench.store.records import Access

FOLDER = re.compile("path|folder|dir|root|model|data")


@dataclass(frozen=True)
class Group[T]:
    """Several values or components that stand where one could."""

    members: tuple[T, ...]


@dataclass(frozen=True)
class Choose[T](Group[T]):
    """Alternatives among which the inner folds pick, each with the text that names it."""

    labels: tuple[str, ...] = field(compare=False)


@dataclass(frozen=True, eq=False)
class Configured:
    """A registered component and its parameters, which may hold others and `Choose`.

    `space` is what is left to tune, and `plugins` are the run's single-file plugins.
    """

    about: Description
    params: Mapping[str, Any]
    space: Mapping[str, Dimension] = field(default_factory=dict)
    plugins: tuple[Path, ...] = ()

    @property
    def name(self) -> str:
        return self.about.entry.name

    @cached_property
    def key(self) -> str:
        """The digest of all that its results depend on, as far as is known before it runs."""
        params, about = keyed(dict(sorted(self.params.items()))), self.about
        files = [self.files[path] for path in self._paths]
        code = about.code, about.places, about.libraries
        return digest(code, params, files, self.space, self.versions)

    @cached_property
    def files(self) -> dict[str, str]:
        """The digest of each file or folder that its parameters name, by path."""
        return {path: path_state(path) for path in dict.fromkeys(self._paths)}

    @cached_property
    def _paths(self) -> list[str]:
        paths: list[str] = []
        for name, value in sorted(self.params.items()):
            # Text such as "." or "auto" can happen to name a folder, so the name decides.
            if isinstance(value, str) and FOLDER.search(name) and os.path.isdir(value):  # noqa: PTH112
                paths.append(value)
            paths += map(str, _files_in(value))
        return [str(Path(path).absolute()) for path in paths]

    @cached_property
    def versions(self) -> dict[str, str]:
        """What else it says that it depends on, such as a hub model's commit."""
        if not self.about.has_versions or self.is_open:
            return {}
        return {str(name): str(version) for name, version in self.build().versions().items()}

    @property
    def held(self) -> list[Held]:
        """The Python objects that it is made of, at any depth."""
        classes = (each.about.entry.held for each in components_in(self))
        return [*filter(None, classes), *(part for part in self.within if isinstance(part, Held))]

    @cached_property
    def within(self) -> list[object]:
        return walk(self.params)

    @property
    def is_open(self) -> bool:
        """Whether a `choose` among its parameters has yet to be settled."""
        return any(isinstance(part, Choose) for part in self.within)

    @property
    def access(self) -> Access:
        return "transductive" if self.about.transductive else "inductive"

    @property
    def plain(self) -> dict[str, Any]:
        """The parameters as JSON can hold them."""
        return dict(_plain(self.params))

    def seconds(self, name: str) -> float:
        """Its `history`, `memory` or `lookahead`; 0 if it declares none."""
        if name not in self.about.seconds:
            return 0.0
        value = self.params.get(name, self.about.seconds[name])
        if self.about.seconds[name] is None:
            value = getattr(self.build(), name)
        if not isinstance(value := value or 0, int | float) or not value >= 0:
            raise PluginError(f"the {name} of {self.name} must be 0 seconds or more, not {value}")
        return float(value)

    def build(self) -> Any:
        """A new instance."""
        use_files(self.plugins)
        tracing.running(self.about.sources, self.files)
        return self.about.entry.load()(**_built(self.params))


def walk(value: object) -> list[object]:
    """Every component, group, path and Python object within a value, at any depth."""
    if isinstance(value, Configured):
        return [value, *value.within]
    if isinstance(value, Group):
        return [value, *walk(value.members)]
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return [found for item in items for found in walk(item)]
    return [value] if isinstance(value, Path | Held) else []


def components_in(value: object) -> list[Configured]:
    return [part for part in walk(value) if isinstance(part, Configured)]


def keyed(value: object) -> object:
    """What stands for a value in a key. A path does not, since `files` has its content."""
    if isinstance(value, Configured):
        return value.key
    if isinstance(value, Held):
        return {"Held": value.digest}
    if isinstance(value, Group):
        return {type(value).__name__: keyed(value.members)}
    if isinstance(value, Mapping):
        return [(name, keyed(item)) for name, item in value.items()]
    if isinstance(value, list | tuple):
        return [type(value).__name__, *map(keyed, value)]
    return "a path" if isinstance(value, Path) else value


def _files_in(value: object) -> Iterator[Path | str]:
    """The paths in a parameter's value, but not those of components in it."""
    if isinstance(value, Path) or (isinstance(value, str) and os.path.isfile(value)):  # noqa: PTH113
        yield value
    elif isinstance(value, Group):
        yield from _files_in(value.members)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _files_in(item)


def _plain(value: Any) -> Any:
    if isinstance(value, Configured):
        return {"use": value.name, **value.plain}
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Held):
        return f"<{value.name}>"
    return str(value) if isinstance(value, Path) else value


def _built(value: Any) -> Any:
    if isinstance(value, Configured):
        return value.build()
    if isinstance(value, Held):
        # A fit must not change the user's object. A DataFrame copies itself when it is written to.
        held = value.get()
        return held.copy(deep=False) if hasattr(held, "iloc") else deepcopy(held)
    if isinstance(value, Mapping):
        return {name: _built(item) for name, item in value.items()}
    return type(value)(map(_built, value)) if isinstance(value, list | tuple) else value
