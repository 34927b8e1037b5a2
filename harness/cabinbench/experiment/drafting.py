"""Fitting a row's axes to a dataset: what each modality gets, and whether the result suits it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from cabinbench.data.outline import Outline
from cabinbench.errors import InputError, NotApplicable, unknown
from cabinbench.experiment.axes import Place, axes_at
from cabinbench.experiment.reading import Assignment, AxisReader
from cabinbench.pipeline.blueprint import Blueprint
from cabinbench.pipeline.parts import Chain, Part, chains
from cabinbench.pipeline.preprocessing import Output, Preprocessing
from cabinbench.registry.configured import components_in
from cabinbench.registry.discovery import Defaults
from cabinbench.registry.syntax import split

Values = Mapping[str, str | int]  # a row's value of each axis


@dataclass(frozen=True)
class PlannedStream:
    """One stream that is cut into windows: a modality, or one of its preprocessor's outputs."""

    name: str
    modality: str
    output: Output


class Drafter:
    """Makes the blueprints of rows on one dataset."""

    def __init__(self, reader: AxisReader, outline: Outline) -> None:
        self._reader, self.outline = reader, outline
        self._defaults = reader.registry.defaults
        self._inputs: dict[tuple[object, ...], tuple[dict[str, Part], dict[str, Part]]] = {}
        for name, about in outline.modalities.items():
            if about.sensor and about.sensor not in self._defaults:
                kinds = {"table", "signal", "events", "audio", "image"}
                sensors = set(self._defaults) - kinds
                raise InputError(f"'{name}': {unknown('sensor', about.sensor, sensors)}")

    def draft(self, values: Values, tuning: bool = False) -> tuple[Blueprint, Values]:
        """A row's blueprint, and its values with those that it makes no use of set to `none`."""
        read, stages = self._reader.part, axes_at(Place.STAGE)
        classifiers = chains(read("classifier", str(values["classifier"]), tuning))
        end_to_end = all(each.about.takes == "samples" for (each,) in classifiers)
        if end_to_end:
            values = {**values, **dict.fromkeys(("extractor", *stages[:-1]), "none")}
        blueprint = self.inputs(values, tuning, end_to_end)
        used = stages[-1:] if end_to_end else stages
        parts = {axis: read(axis, str(values[axis]), tuning) for axis in used}
        blueprint = replace(blueprint, stages=parts)
        if reason := next(self._objections(blueprint, values), None):
            raise NotApplicable(reason)
        return blueprint, values

    def inputs(self, values: Values, tuning: bool = False, raw: bool = False) -> Blueprint:
        """The blueprint up to the features or, if `raw`, up to the windows."""
        modalities = self.modalities(str(values["modalities"]))
        asked = values["preprocess"], values["extractor"], tuning, raw, *modalities
        if asked not in self._inputs:
            preprocess = self.preprocess(str(values["preprocess"]), modalities, tuning)
            streams = [each for item in preprocess.items() for each in self.streams(*item)]
            extractors: dict[str, Part] = {stream.name: Chain(()) for stream in streams}
            if not raw:
                extractors = self._extractors(str(values["extractor"]), streams, tuning)
            self._inputs[asked] = preprocess, extractors
        preprocess, extractors = self._inputs[asked]
        settings = {a: self._reader.part(a, str(values[a]), tuning) for a in axes_at(Place.WINDOWS)}
        kinds = {name: self.outline.modalities[name].kind for name in modalities}
        return Blueprint(kinds, preprocess, settings, extractors, {})

    def modalities(self, text: str) -> list[str]:
        """Those named, in the dataset's order."""
        known = self.outline.modalities
        named = list(known) if text == "all" else split(text, ",")
        if strangers := [name for name in named if name not in known]:
            raise NotApplicable(unknown("modality", strangers[0], known))
        return [name for name in known if name in named]

    def preprocess(self, text: str, modalities: list[str], tuning: bool = False) -> dict[str, Part]:
        """Each modality's preprocessors: those named for it, or for its kind, or its sensor's."""
        given, found = self._reader.assignment("preprocess", text, tuning), {}
        if strangers := [name for name in given.named if name not in self.outline.modalities]:
            raise NotApplicable(unknown("modality", strangers[0], self.outline.modalities))
        for name in modalities:
            about = self.outline.modalities[name]
            firsts = [chain[0] for chain in chains(given.general) if chain]
            if name in given.named:
                found[name] = given.named[name]
            elif given.general and all(about.kind in first.about.kinds for first in firsts):
                found[name] = given.general
            else:
                default = self._defaults.get(about.sensor or "", Defaults()).preprocess
                found[name] = self._default("preprocess", default or "none", tuning)
        _check_used(given, found, f"the preprocessing '{text}'")
        return found

    def streams(self, modality: str, part: Part) -> list[PlannedStream]:
        """The streams that this preprocessing makes of a modality."""
        kind, options = self.outline.modalities[modality].kind, []
        for links in chains(part):
            try:
                chain = Preprocessing(links, kind)
            except NotApplicable as error:
                raise NotApplicable(f"'{modality}' is of kind {kind}, and {error}") from None
            names = chain.stream_names(modality)
            options.append(
                [PlannedStream(name, modality, chain.outputs[names[name]]) for name in names]
            )
        if len({tuple((each.name, each.output.kind) for each in way) for way in options}) > 1:
            raise InputError(f"the options of choose must make the same streams of '{modality}'")
        return options[0]

    def _extractors(self, text: str, streams: list[PlannedStream], tuning: bool) -> dict[str, Part]:
        """Each stream's extractors: those named for it, its modality or its kind, or its own."""
        given, found = self._reader.assignment("extractor", text, tuning), {}
        chosen = {stream.modality for stream in streams}
        known = [*self.outline.modalities, *(stream.name for stream in streams)]
        for name in given.named:
            owner = name.partition(".")[0]
            if name not in known and (owner in chosen or owner not in known):
                raise NotApplicable(unknown("modality", name, known))
        for stream in streams:
            kind = stream.output.kind
            shared = given.named.get(stream.modality), given.general
            suited = [part for part in shared if part and not _misfit(part, kind)]
            part = given.named.get(stream.name) or next(iter(suited), None)
            part = part or self._own_extractor(stream, tuning)
            if part == Chain(()) and stream.name != stream.modality:
                continue  # one of several streams may be left out
            if reason := _misfit(part, kind):
                raise NotApplicable(f"'{stream.name}' is of kind {kind}, and {reason}")
            found[stream.name] = part
        for name in chosen & set(given.named):
            if not any(part is given.named[name] for part in found.values()):
                raise NotApplicable(f"the extractor for '{name}' suits none of its streams")
        _check_used(given, found, f"the extractor '{text}'")
        return found

    def _own_extractor(self, stream: PlannedStream, tuning: bool) -> Part:
        """The first default that suits: the dataset's, preprocessor's, sensor's or kind's."""
        about, kind = self.outline.modalities[stream.modality], stream.output.kind
        usual = (self._defaults.get(name or "", Defaults()) for name in (about.sensor, kind))
        texts = [about.extractor, stream.output.extractor, *(each.extractor for each in usual)]
        for place, text in enumerate(texts):
            if text:
                part = self._default("extractor", text, tuning)
                # What the dataset says of an unchanged modality must suit it.
                binding = place == 0 and kind == about.kind and stream.name == stream.modality
                if binding or part == Chain(()) or not _misfit(part, kind):
                    return part
        return Chain(())

    def _default(self, axis: str, text: str, tuning: bool) -> Part:
        return self._reader.assignment(axis, text, tuning).general

    def _objections(self, blueprint: Blueprint, values: Values) -> Iterator[str]:
        """Why this pipeline does not suit the dataset."""
        outline, settings = self.outline, blueprint.settings
        timeless = set(blueprint.kinds.values()) <= {"table", "image"}
        if settings["lookback"] and timeless and not components_in(blueprint.preprocess):
            yield "lookback needs signals, events or audio"
        if settings["train_step"] and not outline.windowed:
            yield "train_step needs recordings that the harness cuts into windows"
        if values["metric"] == "weighted_kappa" and not outline.ordered:
            yield "weighted_kappa needs ordered classes, such as a table's `levels`"
        given = {way[-1].about.gives for way in chains(blueprint.stages.get("fusion")) if way}
        for (classifier,) in chains(blueprint.stages["classifier"]):
            if classifier.about.takes == "probabilities" and "probabilities" not in given:
                yield f"{classifier.name} needs a fusion that gives probabilities"
        for each in blueprint.components:
            if each.about.calibrated and not len(outline.calibration_owners):
                yield f"{each.name} needs recordings without a label, to calibrate on"
            if each.about.needs_varied_subjects and outline.subject_decides:
                yield (
                    f"{each.name} sets each sample against its own driver's, which would erase "
                    "the label: every driver has just one"
                )
            if not outline.recorded and not each.is_open and each.seconds("history"):
                yield f"{each.name} needs recordings for its history, and these are ready samples"


def _check_used(given: Assignment, found: Mapping[str, Part], what: str) -> None:
    wanted = [part for part in (*given.named.values(), given.general) if part and part != Chain(())]
    if wanted and not any(part is each for part in wanted for each in found.values()):
        raise NotApplicable(f"{what} suits none of {', '.join(found)}")


def _misfit(part: Part, kind: str) -> str | None:
    """Why these extractors cannot take a stream of this kind."""
    for chain in chains(part):
        if not chain:
            return "it needs an extractor"
        for link, given in zip(chain, [kind] + ["table"] * len(chain)):
            if given not in link.about.kinds:
                return f"{link.name} takes {' or '.join(link.about.kinds)}, not {given}"
    return None
