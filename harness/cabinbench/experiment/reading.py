"""Reading each axis's text into steps. All of it is checked before any data is touched."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cabinbench.data.outline import Outline
from cabinbench.errors import InputError, NotApplicable, unknown
from cabinbench.evaluation.protocols import PARAMETERS, PROTOCOLS
from cabinbench.experiment.graph.builder import chains
from cabinbench.experiment.graph.features import Load
from cabinbench.experiment.matrix import Matrix
from cabinbench.registry.catalogue import Catalogue, Parameter
from cabinbench.registry.configured import Choose, Resolver
from cabinbench.registry.discovery import Registry
from cabinbench.registry.syntax import Spec, parse, parse_value, split
from cabinbench.store.metrics import METRICS

SCALES = ("zscore", "minmax", "none")
SECONDS = Parameter(types=("float",), choices=(None,))
DATASET_OPTIONS = {
    "classes": Parameter(types=("list", "dict")),
    "positive": Parameter(types=("str",)),
    "where": Parameter(types=("dict",)),
    "window": Parameter(types=("float",)),
    "step": Parameter(types=("float",)),
}


class Reader:
    """`read(axis, text)` gives what the text means; each is worked out once."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self._spaces = matrix, matrix.spaces
        self._resolver = Resolver(Registry(matrix.plugins), Catalogue())
        self._meanings: dict[tuple[Any, ...], Any] = {}
        kinds = {entry.name: entry.kind for entry in self._resolver.registry.entries}
        for name, space in self._spaces.items():
            if name not in kinds and ":" not in name:
                raise InputError(unknown("component in space", name, kinds))
            entry = self._resolver.registry.find(kinds.get(name, "part"), name)
            about = self._resolver.catalogue.describe(entry)
            for parameter in () if about.open_ended else space:
                _one_of(parameter, f"parameter in the space of {name}", about.parameters)

    def read(self, axis: str, text: str, tuning: bool = False) -> Any:
        if (axis, text, tuning) not in self._meanings:
            spaces = self._spaces if tuning else None
            resolver = replace(self._resolver, base=self._matrix.base(axis), spaces=spaces)
            self._meanings[axis, text, tuning] = READERS[axis](resolver, axis, text)
        return self._meanings[axis, text, tuning]

    def modalities(self, text: str, outline: Outline) -> list[str]:
        """Those named, in the dataset's order."""
        named = list(outline.modalities) if text == "all" else split(text, ",")
        for name in (name for name in named if name not in outline.modalities):
            raise NotApplicable(unknown("modality", name, outline.modalities))
        return [name for name in outline.modalities if name in named]

    def extractors(
        self, text: str, modalities: list[str], outline: Outline, tuning: bool = False
    ) -> dict[str, Any]:
        """Each modality's extractors: those named for it, or for its kind, or the dataset's."""
        if (asked := (text, *modalities, outline, tuning)) not in self._meanings:
            self._meanings[asked] = self._extractors(text, modalities, outline, tuning)
        return self._meanings[asked]

    def _extractors(
        self, text: str, modalities: list[str], outline: Outline, tuning: bool
    ) -> dict[str, Any]:
        named = self.read("extractor", text, tuning)
        for name in (name for name in named if name and name not in outline.modalities):
            raise NotApplicable(unknown("modality", name, outline.modalities))
        found, used = {}, not named or any(name in modalities for name in named)
        for name in modalities:
            about = outline.modalities[name]
            if name in named:
                found[name] = named[name]
            elif "" in named and not _misfit(named[""], about.kind):
                found[name], used = named[""], True
            else:
                found[name] = self.read("extractor", about.extractor, tuning)[""]
            if reason := _misfit(found[name], about.kind):
                raise NotApplicable(f"'{name}' is of kind {about.kind}, and {reason}")
        if not used:
            raise NotApplicable(f"the extractor '{text}' suits none of {', '.join(modalities)}")
        return found


def _misfit(part: Any, kind: str) -> str | None:
    for chain in chains(part):
        if not chain:
            return "it needs an extractor"
        for step, given in zip(chain, [kind] + ["table"] * len(chain)):
            if given not in step.about.kinds:
                return f"{step.name} takes {' or '.join(step.about.kinds)}, not {given}"
    return None


def _dataset(resolver: Resolver, axis: str, text: str) -> Load:
    spec = parse(text)
    about = resolver.catalogue.describe(resolver.registry.find("dataset", spec.name))
    own, options = {}, {}
    for name, value in spec.params.items():
        if name in DATASET_OPTIONS:
            options[name] = resolver.value(value, DATASET_OPTIONS[name], spec.name, name)
        elif name in about.parameters or about.open_ended:
            own[name] = value
        else:
            known = [*about.parameters, *DATASET_OPTIONS]
            raise InputError(unknown(f"parameter of {spec.name}", name, known))
    step = resolver.step("dataset", Spec(spec.name, own))
    if any(isinstance(value, Choose) for value in (*options.values(), *step.params.values())):
        raise InputError(f"{text}: other samples make another table; list each as a dataset")
    for name in ("window", "step"):
        _positive(options.get(name), name)
    return Load(step, options)


def _protocol(resolver: Resolver, axis: str, text: str) -> Spec:
    spec = parse(text)
    known = PARAMETERS.get(_one_of(spec.name, axis, PROTOCOLS), ())
    for name in spec.params:
        _one_of(name, f"parameter of {spec.name}", known)
    return spec


def _extractor(resolver: Resolver, axis: str, text: str) -> dict[str, Any]:
    """By modality; under "" stands what is for every modality that it suits."""
    named: dict[str, Any] = {}
    for item in split(text, ","):
        *modality, stage = split(item, "=")
        if (name := "=".join(modality)) in named:
            raise InputError(f"'{text}' names two extractors for one modality; join them with &")
        if stage != "default":
            named[name] = _stage(resolver, axis, stage)
    return named


def _stage(resolver: Resolver, axis: str, text: str) -> Any:
    if len(sides := split(text, "&")) > 1:
        if axis != "extractor":
            raise InputError(f"'{text}': only extractors stand side by side")
        return [_stage(resolver, axis, side) for side in sides]
    if len(links := split(text, "+")) > 1:
        if axis == "classifier":
            raise InputError(f"'{text}': classifiers cannot be chained; try the fusion stacking")
        return tuple(_stage(resolver, axis, link) for link in links)
    if text == "none" and axis != "classifier":
        return ()
    return _chosen(text, lambda option: _stage(resolver, axis, option)) or resolver.step(
        axis, parse(text)
    )


def _scale(resolver: Resolver, axis: str, text: str) -> Any:
    chosen = _chosen(text, lambda option: _scale(resolver, axis, option))
    return chosen or _one_of(text, axis, SCALES)


def _seconds(resolver: Resolver, axis: str, text: str) -> Any:
    chosen = _chosen(text, lambda option: _seconds(resolver, axis, option))
    return chosen or _positive(resolver.value(parse_value(text), SECONDS, "a pipeline", axis), axis)


def _chosen(text: str, read: Callable[[str], Any]) -> Choose | None:
    if text.partition("[")[0] != "choose":
        return None
    options = tuple(dict.fromkeys(parse(text).options))
    return Choose(tuple(map(read, options)), options)


def _positive(seconds: float | None, name: str) -> float | None:
    if seconds is not None and not 0 < seconds < float("inf"):
        raise InputError(f"{name} must be above 0 seconds, not {seconds:g}")
    return seconds


def _one_of(name: str, what: str, known: Any) -> str:
    if name not in known:
        raise InputError(unknown(what, name, known))
    return name


READERS: dict[str, Callable[[Resolver, str, str], Any]] = {
    "protocol": _protocol,
    "metric": lambda resolver, axis, text: _one_of(text, axis, METRICS),
    "lookback": _seconds,
    "train_step": _seconds,
    "extractor": _extractor,
    "scale": _scale,
    "adapter": _stage,
    "selector": _stage,
    "fusion": _stage,
    "classifier": _stage,
    "dataset": _dataset,  # last: it reads every file to key it
}
