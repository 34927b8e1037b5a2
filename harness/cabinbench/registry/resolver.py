"""From what a user writes, such as `svm[C=10]`, to a component with checked parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from cabinbench import tracing
from cabinbench.contracts.parameters import check_limits
from cabinbench.contracts.space import Choice, Dimension, Float, Int
from cabinbench.errors import InputError, unknown
from cabinbench.registry import code
from cabinbench.registry.catalogue import Catalogue, Parameter
from cabinbench.registry.configured import Choose, Configured, components_in
from cabinbench.registry.discovery import Registry, installed
from cabinbench.registry.syntax import Reference, Spec, parse, parse_value, show

WORDS = {"int": "a whole number", "float": "a number", "bool": "true or false", "str": "text"}
WORDS |= {"Path": "a path", "list": "a list", "tuple": "a list", "dict": "a table"}
# No path holds these characters: they are what quotes make of a backslash and a letter.
UNESCAPED = str.maketrans({"\b": r"\b", "\f": r"\f", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


@dataclass(frozen=True)
class Resolver:
    """Turns what users write into components, or says what is wrong with it. Paths start at `base`.

    With `spaces`, the user's own by component name, components are opened for tuning.
    """

    registry: Registry
    catalogue: Catalogue
    base: Path = Path()
    spaces: Mapping[str, Mapping[str, Dimension]] | None = None

    def configure(self, kind: str, spec: Spec, nested: bool = False) -> Configured:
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
            return Configured(about, params, {}, self.registry.files)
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
        return Configured(about, params, space, self.registry.files)

    def value(self, value: Any, parameter: Parameter, owner: str, name: str) -> Any:
        if isinstance(value, Spec) and value.options:
            options = (self.value(parse_value(o), parameter, owner, name) for o in value.options)
            return Choose(tuple(options), value.options)
        if isinstance(value, Spec):
            return self.configure(self._kind_of(value.name), value, nested=True)
        if isinstance(value, Reference):
            if parameter.types and value.name.split()[0] not in parameter.types:
                _converted(value, parameter, f"'{name}' of {owner}")
            return self.registry.held(value.name)
        if value in ("none", "None") and value not in parameter.choices:
            typed = parameter.types or parameter.choices
            value = None if not typed or None in parameter.choices else value
        if isinstance(value, list):
            value = [self._item(item, owner, name) for item in value]
        if isinstance(value, dict):
            value = {key: self._item(item, owner, name) for key, item in value.items()}
        value = _checked(value, parameter, f"'{name}' of {owner}")
        if "Path" in parameter.types and isinstance(value, str):
            path = (self.base / Path(value.translate(UNESCAPED)).expanduser()).resolve()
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
        return self.configure(kind, spec, nested=True)

    def _kind_of(self, name: str) -> str:
        """The kind of a component in a parameter that declares none, as scikit-learn's do."""
        kinds = [entry.kind for entry in self.registry.entries if entry.name == name]
        unregistered = ":" in name or self.registry.holds(name)
        return kinds[0] if kinds else "part" if unregistered else "classifier"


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
    """Build the registered component that a text such as `svm[C=10]` names; pass an instance on.

    Within a run, its code and its access count towards those of the component that asked for it.
    """
    if isinstance(component, list | dict):
        raise InputError(f"one {kind} is needed here, not a list or table of them")
    if not isinstance(component, str):
        return component
    configured = configure(kind, component)
    for each in components_in(configured):
        files = {**each.about.sources, **each.files}
        tracing.add(tracing.Trace(files, each.access))
    return configured.build()


def configure(kind: str, text: str) -> Configured:
    """The registered component that a text names, as its code is on disk now."""
    found, stamps = _configure(kind, text, installed(), Path.cwd())
    if code.edited(stamps):
        _configure.cache_clear()
        return configure(kind, text)
    return replace(found)  # without what it has worked out of files that may since have changed


@lru_cache(maxsize=256)
def _configure(
    kind: str, text: str, registry: Registry, base: Path
) -> tuple[Configured, dict[Path, str]]:
    found = Resolver(registry, Catalogue(), base).configure(kind, parse(text))
    sources = {Path(path) for each in components_in(found) for path in each.about.sources}
    return found, {source: code.stamp(source) for source in sources}
