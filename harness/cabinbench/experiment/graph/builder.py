"""A pipeline with its choices still open, and the graph of one whose choices are made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import product, takewhile
from typing import Any

from cabinbench.contracts.space import Choice, Dimension
from cabinbench.data.outline import Outline
from cabinbench.experiment.graph.evaluator import Node
from cabinbench.experiment.graph.features import Features, View
from cabinbench.experiment.graph.fits import After, Fit, Giveaways, Inputs, Joined, Predict, Setting
from cabinbench.experiment.graph.folds import Fold, InnerFold, Sides
from cabinbench.pipeline.logs import CALIBRATION, TEST, TRAIN, Flow
from cabinbench.registry.configured import Choose, Step, walk

# Gives the value of a named dimension. The default is None for a `choose`, which has none.
Ask = Callable[[str, Dimension, tuple[Any] | None], Any]


@dataclass(frozen=True, eq=False)
class Pipeline:
    """In a stage, a tuple is a chain (`+`) and a list stands side by side (`&`).

    Until it is settled, any part may be a `Choose`, and a step may have a space to tune.
    """

    lookback: Any
    train_step: Any
    extractor: Mapping[str, Any]
    scale: Any
    adapter: Any
    selector: Any
    fusion: Any
    classifier: Any

    @cached_property
    def parts(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def steps(self) -> list[Step]:
        return [part for part in walk(self.parts) if isinstance(part, Step)]

    @cached_property
    def calibrated(self) -> bool:
        return any(step.about.calibrated for step in self.steps)

    def settle(self, ask: Ask) -> "Pipeline":
        return Pipeline(**{name: _settle(part, name, ask) for name, part in self.parts.items()})


def _settle(part: Any, path: str, ask: Ask) -> Any:
    if isinstance(part, Choose):
        label = ask(path, Choice(*part.labels), None)
        return _settle(part.options[part.labels.index(label)], f"{path}={label}", ask)
    if isinstance(part, Step):
        own = path if path.endswith(f"={part.name}") else f"{path}.{part.name}"
        params = _settle(part.params, own, ask)
        for name, dimension in part.space.items():
            params[name] = ask(f"{own}.{name}", dimension, (params.get(name),))
        return replace(part, params=params, space={})
    if isinstance(part, Mapping):
        return {name: _settle(item, f"{path}.{name}", ask) for name, item in part.items()}
    if isinstance(part, list | tuple):
        paths = [path] if len(part) == 1 else [f"{path}.{i + 1}" for i in range(len(part))]
        return type(part)(_settle(item, at, ask) for item, at in zip(part, paths))
    return part


def chains(part: Any) -> list[tuple[Step, ...]]:
    """Every way through a stage. The options of an open `Choose` count as side by side."""
    if isinstance(part, Step):
        return [(part,)]
    if isinstance(part, tuple):
        return [sum(links, ()) for links in product(*map(chains, part))]
    return [chain for item in getattr(part, "options", part) for chain in chains(item)]


def branches(extractor: Mapping[str, Any]) -> list[tuple[str, str, tuple[Step, ...]]]:
    """Each chain of extractors, with its modality and the name of its block."""
    found = []
    for modality, part in extractor.items():
        names = ["+".join(step.name for step in chain) for chain in chains(part)]
        for place, (name, chain) in enumerate(zip(names, chains(part))):
            name += f"#{place + 1}" if name in names[:place] else ""
            found.append((modality, f"{modality}.{name}" if names[1:] else modality, chain))
    return found


class Grapher:
    """Makes the nodes of settled pipelines on one dataset. Shared prefixes are made once."""

    def __init__(self, outline: Outline, device: str) -> None:
        self.outline, self.device = outline, device
        self._made: dict[Any, Any] = {}
        self._prefixes: dict[Any, Any] = {}  # each keeps its pipeline, so that the ids stay taken

    def predict(self, pipeline: Pipeline, fold: Fold | InnerFold, seed: int) -> Predict:
        ((classifier,),) = chains(pipeline.classifier)
        raw, calibrated = classifier.about.takes == "samples", pipeline.calibrated
        # Rows that differ only in their classifier hold the very same parts before it.
        known = fold, seed, raw, calibrated, *map(id, list(pipeline.parts.values())[:-1])
        if known not in self._prefixes:
            sides = self._once(Sides, fold, pipeline.train_step, calibrated)
            setting = self._once(Setting, sides, seed, self.device)
            self._prefixes[known] = pipeline, setting, *self._prefix(pipeline, setting, raw)
        _, setting, node, audit = self._prefixes[known]
        return Predict(node, classifier, setting, audit)

    def _prefix(
        self, pipeline: Pipeline, setting: Setting, raw: bool
    ) -> tuple[Node[Flow], Giveaways | None]:
        """The node that feeds the classifier, and the audit of the features."""
        outer = isinstance(setting.sides.fold, Fold)
        if raw:
            whole = [(m, "", self._branch(m, (), pipeline, setting)) for m in pipeline.extractor]
            return self._once(Joined, tuple(whole), outer), None
        extracted = tuple(
            (modality, block, self._branch(modality, chain, pipeline, setting))
            for modality, block, chain in branches(pipeline.extractor)
        )
        node = joined = self._once(Joined, extracted, outer)
        if pipeline.scale != "none":
            node = self._after(node, "scale", pipeline.scale, setting)
        for stage in ("adapter", "selector", "fusion"):
            for step in chains(getattr(pipeline, stage))[0]:
                node = self._after(node, stage, step, setting)
        # Fitted extractors have seen the labels, and may well separate their training rows.
        audited = outer and all(isinstance(branch, Inputs) for _, _, branch in extracted)
        return node, self._once(Giveaways, joined, setting.sides) if audited else None

    def _branch(
        self, modality: str, chain: tuple[Step, ...], pipeline: Pipeline, setting: Setting
    ) -> Node[Flow]:
        stateless = tuple(takewhile(lambda step: not step.about.fitted, chain))
        node = self._once(self._inputs, setting.sides, modality, stateless, pipeline.lookback)
        for step in chain[len(stateless) :]:
            node = self._after(node, f"extractor {modality}", step, setting)
        return node

    def _inputs(
        self, sides: Sides, modality: str, chain: tuple[Step, ...], lookback: float | None
    ) -> Inputs:
        ways: dict[str, dict[str, Any]] = {TRAIN: {"step": sides.step}, TEST: {}}
        if sides.calibrated:
            ways[CALIBRATION] = {"spare": True}
        load = sides.fold.design.load
        views = {
            side: View.of(load, self.outline, modality, lookback=lookback, **how)
            for side, how in ways.items()
        }
        if not chain:
            return Inputs(sides, views)
        return Inputs(sides, {side: Features(v, chain, self.device) for side, v in views.items()})

    def _after(self, parent: Node[Flow], stage: str, step: Step | str, setting: Setting) -> Any:
        return self._once(After, self._once(Fit, parent, stage, step, setting))

    def _once(self, make: Callable[..., Any], *arguments: Any) -> Any:
        if (make, arguments) not in self._made:
            self._made[make, arguments] = make(*arguments)
        return self._made[make, arguments]
