"""A component with its parameters checked and filled in, ready to be keyed and built."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from cabinbench.contracts.parameters import check_limits
from cabinbench.contracts.space import Choice, Dimension, Float, Int
from cabinbench.digests import digest
from cabinbench.errors import InputError, unknown
from cabinbench.registry.catalogue import Catalogue, Description, Parameter
from cabinbench.registry.discovery import Registry, installed
from cabinbench.registry.syntax import Spec, parse, parse_value, show

FOLDER = re.compile("path|folder|dir|root|model|data")
WORDS = {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text"}
WORDS |= {"Path": "a path", "list": "a list", "tuple": "a list", "dict": "a table"}


@dataclass(frozen=True)
class Choose:
    """Alternatives among which the inner folds pick, each with the text that names it."""

    options: tuple[Any, ...]
    labels: tuple[str, ...] = field(compare=False)


@dataclass(frozen=True, eq=False)
class Step:
    """`params` may hold other steps and `Choose`; `space` is what is left to tune."""

    about: Description
    params: Mapping[str, Any]
    space: Mapping[str, Dimension] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.about.entry.name

    @cached_property
    def key(self) -> str:
        params = dict(sorted(self.params.items()))
        # Text such as "." or "auto" can happen to name a folder, so the parameter's name decides.
        texts = (v for name, v in params.items() if isinstance(v, str) and FOLDER.search(name))
        folders = [Path(text) for text in texts if text and Path(text).is_dir()]
        return digest(self.about.entry.target, self.about.code, keyed(params), folders, self.space)

    @cached_property
    def within(self) -> list[Any]:
        return walk(self.params)

    @property
    def plain(self) -> dict[str, Any]:
        """The parameters as JSON can hold them."""
        return dict(_plain(self.params))

    def build(self) -> Any:
        return self.about.entry.load()(**_built(self.params))


def keyed(value: Any) -> Any:
    """What stands for a value in a key: a step's own key, and the content of a file it names."""
    if isinstance(value, Step):
        return value.key
    if isinstance(value, Choose):
        return {"choose": keyed(value.options)}
    if isinstance(value, Mapping):
        return [(name, keyed(item)) for name, item in value.items()]
    if isinstance(value, list | tuple):
        return [type(value).__name__, *map(keyed, value)]
    if isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113 - it never raises
        return [value, Path(value)]
    return value


def _plain(value: Any) -> Any:
    if isinstance(value, Step):
        return {"use": value.name, **value.plain}
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _built(value: Any) -> Any:
    if isinstance(value, Step):
        return value.build()
    if isinstance(value, Mapping):
        return {name: _built(item) for name, item in value.items()}
    return type(value)(map(_built, value)) if isinstance(value, list | tuple) else value


def walk(value: Any) -> list[Any]:
    """Every step, `Choose` and path within a value, at any depth."""
    if isinstance(value, Step):
        return [value, *value.within]
    if isinstance(value, Choose):
        return [value, *walk(value.options)]
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [found for item in items for found in walk(item)]
    return [value] if isinstance(value, Path) else []


@dataclass(frozen=True)
class Resolver:
    """Turns what users write into steps, or says what is wrong with it. Paths start at `base`.

    With `spaces`, the user's own by component name, steps are opened for tuning.
    """

    registry: Registry
    catalogue: Catalogue
    base: Path = Path()
    spaces: Mapping[str, Mapping[str, Dimension]] | None = None

    def step(self, kind: str, spec: Spec, nested: bool = False) -> Step:
        about = self.catalogue.describe(self.registry.find(kind, spec.name))
        known = about.parameters
        for name in spec.params:
            if name not in known and not about.open_ended:
                raise InputError(unknown(f"parameter of {spec.name}", name, known))
        for name, parameter in known.items():
            if parameter.required and name not in spec.params:
                raise InputError(f"{spec.name} needs '{name}', as in {spec.name}[{name}=...]")
        params = {name: p.default for name, p in known.items() if p.plain and not p.required}
        params |= {**about.entry.defaults, **spec.params}
        for name, value in params.items():
            if name in about.nested:
                params[name] = self._nested(about.nested[name], value)
            elif name in spec.params:
                params[name] = self.value(value, known.get(name, Parameter()), spec.name, name)
        if self.spaces is None:
            return Step(about, params)
        # A component inside another is tuned only where the user asks for it.
        space = {**({} if nested else about.space), **self.spaces.get(spec.name, {})}
        space = {name: span for name, span in space.items() if name not in spec.params}
        for name, span in list(space.items()):
            parameter = known.get(name, Parameter())
            if name in about.nested and isinstance(span, Choice):
                labels = tuple(
                    dict.fromkeys(map(str, [parameter.default, *space.pop(name).grid()]))
                )
                params[name] = self._nested(about.nested[name], Spec("choose", options=labels))
            elif isinstance(span, Int) and (
                isinstance(parameter.default, float) or parameter.types == ("float",)
            ):
                space[name] = Float(span.low, span.high, span.log)
        return Step(about, params, space)

    def value(self, value: Any, parameter: Parameter, owner: str, name: str) -> Any:
        if isinstance(value, Spec) and value.options:
            options = (self.value(parse_value(o), parameter, owner, name) for o in value.options)
            return Choose(tuple(options), value.options)
        if isinstance(value, Spec):
            return self.step(self._kind_of(value.name), value, nested=True)
        if value in ("none", "None") and value not in parameter.choices:
            typed = parameter.types or parameter.choices
            value = None if not typed or None in parameter.choices else value
        if isinstance(value, list):
            value = [self._item(item, owner, name) for item in value]
        if isinstance(value, dict):
            value = {key: self._item(item, owner, name) for key, item in value.items()}
        value = _checked(value, parameter, f"'{name}' of {owner}")
        if "Path" in parameter.types and isinstance(value, str):
            path = (self.base / Path(value).expanduser()).resolve()
            if path.exists():
                return path
            if "str" not in parameter.types:
                raise InputError(f"'{name}' of {owner}: {path} does not exist")
        return value

    def _item(self, item: Any, owner: str, name: str) -> Any:
        return item if isinstance(item, str) else self.value(item, Parameter(), owner, name)

    def _nested(self, kind: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._nested(kind, item) for item in value]
        if isinstance(value, dict):
            return {key: self._nested(kind, item) for key, item in value.items()}
        if value in (None, "none"):
            return None
        spec = value if isinstance(value, Spec) else parse(str(value))
        if spec.options:
            options = (self._nested(kind, parse_value(option)) for option in spec.options)
            return Choose(tuple(options), spec.options)
        return self.step(kind, spec, nested=True)

    def _kind_of(self, name: str) -> str:
        """The kind of a component in a parameter that declares none, as scikit-learn's do."""
        kinds = [entry.kind for entry in self.registry.entries if entry.name == name]
        return kinds[0] if kinds else "part" if ":" in name else "classifier"


def _checked(value: Any, parameter: Parameter, where: str) -> Any:
    value = _converted(value, parameter, where)
    check_limits(parameter.limits, value, where)
    return value


def _converted(value: Any, parameter: Parameter, where: str) -> Any:
    types, choices = parameter.types, parameter.choices
    given = type(value).__name__
    if given == "list" and isinstance(parameter.default, tuple) and not types:
        return tuple(value)
    if not (types or choices) or given in types or (given == "str" and "Path" in types):
        return value
    if any(value == choice and type(value) is type(choice) for choice in choices):
        return value
    if given == "int" and "float" in types:
        return float(value)
    if given == "list" and "tuple" in types:
        return tuple(value)
    if given in ("int", "float") and "str" in types and "int" not in types:
        return str(value)
    if given in ("str", "int", "float") and {"list", "tuple"} & set(types):
        return _converted([value], replace(parameter, choices=()), where)
    named = [choice for choice in choices if choice is not None]
    if given == "str" and named:
        raise InputError(unknown(f"value for {where}:", value, named))
    wanted = " or ".join([*(WORDS[name] for name in types), *map(show, choices)])
    raise InputError(f"{where} must be {wanted}, not {show(value)}")


def make(kind: str, component: Any) -> Any:
    """Build the installed component that a text such as `svm[C=10]` names; pass an instance on."""
    if isinstance(component, list | dict):
        raise InputError(f"one {kind} is needed here, not a list or table of them")
    return _step(kind, component).build() if isinstance(component, str) else component


@cache
def _step(kind: str, text: str) -> Step:
    return Resolver(installed(), Catalogue()).step(kind, parse(text))
