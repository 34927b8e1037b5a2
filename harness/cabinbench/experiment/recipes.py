"""Asking a row's recipe for the axes that the user has left to it."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from cabinbench.contracts.recipes import Profile, Recipe, StreamProfile
from cabinbench.data.outline import Outline
from cabinbench.errors import InputError, NotApplicable, PluginError, unknown
from cabinbench.experiment.axes import BY_NAME, Place, axes_at
from cabinbench.experiment.drafting import Drafter, Values
from cabinbench.experiment.matrix import as_text
from cabinbench.pipeline.parts import chains
from cabinbench.registry.configured import Configured
from cabinbench.registry.syntax import split
from cabinbench.store.records import FROM_RECIPE

STAGES = axes_at(Place.WINDOWS, Place.STAGE)


def follow(configured: Configured, values: Values, drafter: Drafter) -> Values:
    """Return a row's values, with the recipe's in place of those that were left to it."""
    try:
        return _filled(configured.build(), dict(values), drafter)
    except NotApplicable:
        raise
    except Exception as error:
        ours = isinstance(error, InputError | PluginError)
        cause = str(error) if ours else f"{type(error).__name__}: {error}"
        raise InputError(f"the recipe '{configured.name}' failed: {cause}") from error


def _filled(recipe: Recipe, values: dict[str, str | int], drafter: Drafter) -> Values:
    dataset = _profile(drafter.outline, drafter.modalities(str(values["modalities"])))
    values["preprocess"] = _by_name(str(values["preprocess"]), recipe.preprocess, dataset)

    modalities = {each.name: each for each in dataset.streams}
    preprocess = drafter.preprocess(str(values["preprocess"]), list(modalities))
    streams = tuple(
        replace(
            modalities[name],
            name=stream.name,
            kind=stream.output.kind,
            preprocessors=tuple(link.name for link in chains(part)[0]),
        )
        for name, part in preprocess.items()
        for stream in drafter.streams(name, part)
    )
    dataset = replace(dataset, streams=streams)
    values["extractor"] = _by_name(str(values["extractor"]), recipe.extractor, dataset)

    stages = recipe.stages(dataset)
    if not isinstance(stages, Mapping):
        raise PluginError("its stages must be a dict, such as {'classifier': 'lda'}")
    if strangers := [axis for axis in stages if axis not in STAGES]:
        raise PluginError(unknown("stage", strangers[0], STAGES))
    left = [axis for axis in STAGES if values[axis] == FROM_RECIPE]
    return values | {axis: as_text(stages.get(axis, BY_NAME[axis].default)) for axis in left}


def _by_name(given: str, ask: Callable[[StreamProfile, Profile], str], dataset: Profile) -> str:
    """Return an axis that differs by stream. A user who names some streams leaves it the rest."""
    items = [] if given == FROM_RECIPE else split(given, ",")
    if any(len(split(item, "=")) == 1 for item in items):
        return given
    named = {split(item, "=")[0] for item in items}
    others = (each for each in dataset.streams if not named & {each.name, each.modality})
    own = {each.name: as_text(ask(each, dataset)) for each in others}
    if not items and len(set(own.values())) == 1:
        return next(iter(own.values()))
    items += [f"{name}={text}" for name, text in own.items() if text != "default"]
    return ",".join(items)


def _profile(outline: Outline, modalities: list[str]) -> Profile:
    chosen = {name: outline.modalities[name] for name in modalities}
    lengths = None if outline.spans is None else outline.spans[:, 2] - outline.spans[:, 1]
    return Profile(
        streams=tuple(
            StreamProfile(name, name, each.kind, each.sensor, each.layout.names, each.rate)
            for name, each in chosen.items()
        ),
        samples=len(outline),
        classes=len(outline.classes),
        subjects=len(outline.subjects.names) if outline.subjects else 0,
        domains=len(outline.domains.names) if outline.domains else 0,
        window=None if lengths is None else round(float(np.median(lengths)), 6),
        step=outline.step,
        recorded=outline.recorded,
    )
