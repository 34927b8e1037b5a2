"""Reading the text of each axis into the parts of a pipeline, before any data is touched."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from cabinbench.errors import InputError, unknown
from cabinbench.experiment.axes import BY_NAME, Axis, Components, Place, Seconds, Words
from cabinbench.experiment.graph.datasets import Load
from cabinbench.experiment.matrix import Matrix
from cabinbench.pipeline.parts import Chain, Parallel, Part
from cabinbench.registry.catalogue import Catalogue, Parameter
from cabinbench.registry.configured import Choose, Configured
from cabinbench.registry.discovery import Registry
from cabinbench.registry.resolver import Resolver
from cabinbench.registry.syntax import Spec, parse, parse_value, split

SECONDS = Parameter(types=("float",), choices=(None,))
# What every dataset takes, besides its own parameters.
DATASET_OPTIONS = {
    "name": Parameter(types=("str",)),
    "classes": Parameter(types=("list", "dict")),
    "positive": Parameter(types=("str",)),
    "where": Parameter(types=("dict",)),
    "window": Parameter(types=("float",)),
    "step": Parameter(types=("float",)),
}


@dataclass(frozen=True, eq=False)
class Assignment:
    """An axis's parts by the name of a modality or stream, and the part for any that it suits."""

    named: dict[str, Part]
    general: Part = None


@dataclass(frozen=True, eq=False)
class NamedDataset:
    """The node that loads a dataset, and what the user calls it, if anything."""

    load: Load
    name: str | None
    text: str  # without the name, so that renaming a dataset leaves its rows as they are


class AxisReader:
    """Says what the texts of a matrix mean, and works each out once."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self._spaces = matrix, matrix.spaces
        catalogue, self.registry = Catalogue(), Registry(matrix.plugins, matrix.objects)
        self._resolver = Resolver(self.registry, catalogue)
        self._meanings: dict[tuple[str, str, bool], Any] = {}
        kinds = {entry.name: entry.kind for entry in self.registry.entries}
        for name, space in self._spaces.items():
            if name not in kinds and ":" not in name and not self.registry.holds(name):
                raise InputError(unknown("component in space", name, kinds))
            about = catalogue.describe(self.registry.find(kinds.get(name, "part"), name))
            for parameter in () if about.open_ended else space:
                _one_of(parameter, f"parameter in the space of {name}", about.parameters)

    def dataset(self, text: str) -> NamedDataset:
        """This reads every file of the dataset, to key it."""
        return self._once("dataset", text, False, lambda resolver: _dataset(resolver, text))

    def protocol(self, text: str) -> Configured:
        return self._once("protocol", text, False, lambda resolver: _protocol(resolver, text))

    def recipe(self, text: str) -> Configured | None:
        return self._once("recipe", text, False, lambda resolver: _recipe(resolver, text))

    def part(self, axis: str, text: str, tuning: bool = False) -> Part:
        """The value of an axis that holds for all modalities."""
        declared = BY_NAME[axis]
        return self._once(axis, text, tuning, lambda resolver: _part(resolver, declared, text))

    def assignment(self, axis: str, text: str, tuning: bool = False) -> Assignment:
        """The value of an axis that may differ by modality."""
        declared = BY_NAME[axis]
        return self._once(axis, text, tuning, lambda resolver: _assigned(resolver, declared, text))

    def check(self, axis: str, text: str, tuning: bool) -> None:
        """Raise an `InputError` if this is no value of a pipeline's axis."""
        declared = BY_NAME[axis]
        if isinstance(declared.type, Components) and declared.type.by_modality:
            self.assignment(axis, text, tuning)
        elif declared.place in (Place.WINDOWS, Place.STAGE):
            self.part(axis, text, tuning)

    def _once(self, axis: str, text: str, tuning: bool, read: Callable[[Resolver], Any]) -> Any:
        if (axis, text, tuning) not in self._meanings:
            spaces = self._spaces if tuning else None
            resolver = replace(self._resolver, base=self._matrix.base(axis), spaces=spaces)
            self._meanings[axis, text, tuning] = read(resolver)
        return self._meanings[axis, text, tuning]


def _dataset(resolver: Resolver, text: str) -> NamedDataset:
    spec = parse(text)
    about = resolver.catalogue.describe(resolver.registry.find("dataset", spec.name))
    own, options = {}, {}
    for name, value in spec.params.items():
        if name in DATASET_OPTIONS and not (name == "name" and name in about.parameters):
            options[name] = resolver.value(value, DATASET_OPTIONS[name], spec.name, name)
        elif name in about.parameters or about.open_ended:
            own[name] = value
        else:
            known = [*about.parameters, *DATASET_OPTIONS]
            raise InputError(unknown(f"parameter of {spec.name}", name, known))
    dataset = resolver.configure("dataset", Spec(spec.name, own))
    if dataset.is_open or any(isinstance(value, Choose) for value in options.values()):
        raise InputError(f"{text}: other samples make another table; list each as a dataset")
    for name in ("window", "step"):
        _positive(options.get(name), name)
    title = options.pop("name", None)
    if title is not None:
        text = str(Spec(spec.name, {k: v for k, v in spec.params.items() if k != "name"}))
    return NamedDataset(Load(dataset, options), title, text)


def _protocol(resolver: Resolver, text: str) -> Configured:
    protocol = resolver.configure("protocol", parse(text))
    if protocol.is_open:
        raise InputError(f"{text}: other folds make another table; list each as a protocol")
    return protocol


def _recipe(resolver: Resolver, text: str) -> Configured | None:
    if text == "none":
        return None
    spec = parse(text)
    if spec.options or (recipe := resolver.configure("recipe", spec)).is_open:
        raise InputError(f"{text}: the inner folds cannot choose a recipe; list each as a value")
    return recipe


def _assigned(resolver: Resolver, axis: Axis, text: str) -> Assignment:
    parts: dict[str, Part] = {}
    for item in split(text, ","):
        *modality, value = split(item, "=")
        if (name := "=".join(modality)) in parts:
            raise InputError(f"'{text}' gives one modality two values; join them with + or &")
        if value != "default":
            parts[name] = _part(resolver, axis, value)
    general = parts.pop("", None)
    return Assignment(parts, general)


def _part(resolver: Resolver, axis: Axis, text: str) -> Part:
    def each(texts: Iterable[str]) -> tuple[Part, ...]:
        return tuple(_part(resolver, axis, inner) for inner in texts)

    if isinstance(rules := axis.type, Components):
        if len(sides := split(text, "&")) > 1:
            if not rules.parallel:
                raise InputError(f"'{text}': only extractors stand side by side")
            return Parallel(each(sides))
        if len(links := split(text, "+")) > 1:
            if not rules.chained:
                raise InputError(
                    f"'{text}': {axis.name}s cannot be chained; try the fusion stacking"
                )
            return Chain(each(links))
    if text.partition("[")[0] == "choose":
        options = tuple(dict.fromkeys(parse(text).options))
        return Choose(each(options), options)
    if isinstance(rules, Seconds):
        seconds = resolver.value(parse_value(text), SECONDS, "a pipeline", axis.name)
        return _positive(seconds, axis.name)
    if isinstance(rules, Words):
        return Chain(()) if _one_of(text, axis.name, rules.options) == "none" else text
    assert isinstance(rules, Components)
    if text == "none" and rules.chained:
        return Chain(())
    return resolver.configure(rules.kind, parse(text))


def _positive(seconds: float | None, name: str) -> float | None:
    if seconds is not None and not 0 < seconds < float("inf"):
        raise InputError(f"{name} must be above 0 seconds, not {seconds:g}")
    return seconds


def _one_of(name: str, what: str, known: Iterable[str]) -> str:
    if name not in known:
        raise InputError(unknown(what, name, known))
    return name
