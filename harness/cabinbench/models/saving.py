"""A fitted pipeline as plain tables around its components, which is the form that is saved.

The keys written here are part of the file format, and the classes of `pipeline` are not.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cabinbench.contracts.blocks import Blocks
from cabinbench.contracts.context import Context, Unlabelled
from cabinbench.contracts.report import Report
from cabinbench.contracts.space import Choice, Float, Int
from cabinbench.data.events import EventLog, Events
from cabinbench.data.signals import Signal, Signals
from cabinbench.data.streams import StreamLayout
from cabinbench.data.table import Table
from cabinbench.errors import InputError, PluginError
from cabinbench.experiment.axes import Place, axes_at
from cabinbench.models import classes, container
from cabinbench.models.bounds import check_bounds
from cabinbench.models.container import State
from cabinbench.models.decoding import Decoder
from cabinbench.models.encoding import Encoder
from cabinbench.models.manifest import Manifest, SavedStep
from cabinbench.pipeline.hosting import Hosted
from cabinbench.pipeline.model import Model
from cabinbench.pipeline.pipeline import Branch, Pipeline
from cabinbench.pipeline.preprocessing import Preprocessing
from cabinbench.pipeline.stages import Stage
from cabinbench.registry.catalogue import Catalogue
from cabinbench.registry.configured import Configured, components_in
from cabinbench.registry.discovery import Registry

# The harness's classes that a component may keep, by their names in a file.
HARNESS: dict[str, type] = {
    "model": Model,
    "hosted": Hosted,
    "blocks": Blocks,
    "context": Context,
    "unlabelled": Unlabelled,
    "report": Report,
    "table": Table,
    "signal": Signal,
    "signals": Signals,
    "event_log": EventLog,
    "events": Events,
    "float": Float,
    "int": Int,
    "choice": Choice,
}
# These keep no component, so the file only lists what they were.
LISTED = ("scale", "selector")


def dumps(manifest: Manifest, pipeline: Pipeline, registry: Registry) -> bytes:
    """Return a model's file. What loading would refuse is refused here already."""
    listed = components_in([stage.choice for stage in pipeline.stages if stage.axis in LISTED])
    for each in (each for each in pipeline.components if each not in listed):
        if own := [held for held in each.held if held.cells or held == each.about.entry.held]:
            raise InputError(
                f"{own[0].name} exists only in this process, and a saved model holds no code; "
                "move it into a plugin, and run the row again"
            )
    state, _ = _there_and_back(to_tables(pipeline), registry)
    kinds = "preprocessor", "extractor", *axes_at(Place.STAGE)
    order = {kind: place for place, kind in enumerate(kinds)}
    steps = [*state.steps, *(step for step in manifest.steps if step.id.startswith(":"))]
    steps.sort(key=lambda step: order.get(step.kind, len(order)))
    return container.pack(manifest.model_copy(update={"steps": steps}), state)


def loads(state: State, registry: Registry, accept_code: bool) -> Pipeline:
    tables = Decoder(state, registry, HARNESS, accept_code).decode()
    return from_tables(tables, registry)


def copied(stage: Stage, registry: Registry) -> Stage:
    """Return a fitted stage as it would come out of a model's file."""
    return _stage(_there_and_back(_stage_table(stage), registry)[1])


def _there_and_back(tables: dict[str, Any], registry: Registry) -> tuple[State, Any]:
    try:
        state = Encoder(registry, HARNESS).encode(tables, "pipeline")
        check_bounds(copy := Decoder(state, registry, HARNESS, accept_code=True).decode())
    except Exception as error:
        raise PluginError(
            f"the fitted state cannot be saved as data ({error}); keep only arrays, plain values, "
            "estimators, torch modules and the plugin's own classes"
        ) from error
    return state, copy


def listed_steps(pipeline: Pipeline) -> list[SavedStep]:
    """Return the steps of the stages that keep no component. Their ids begin with a colon."""
    return [
        SavedStep(
            id=f":{place}",
            kind=stage.axis,
            name=stage.name,
            parameters=stage.new_log().params,
            code="" if isinstance(stage.choice, str) else stage.choice.about.code,
            versions={},
            state_version=1,
            state=list(stage.learned),
        )
        for place, stage in enumerate(pipeline.stages, start=1)
        if stage.axis in LISTED
    ]


def to_tables(pipeline: Pipeline) -> dict[str, Any]:
    return {
        "preprocessing": {
            modality: {"kind": chain.kind, "links": chain.hosted}
            for modality, chain in pipeline.preprocessing.items()
        },
        "lookback": pipeline.lookback,
        "layouts": {name: [each.kind, each.names] for name, each in pipeline.layouts.items()},
        "branches": [
            {"modality": each.modality, "stream": each.stream, "block": each.block}
            | {"history": each.history, "stages": [*map(_stage_table, each.stages)]}
            for each in pipeline.branches
        ],
        "stages": [*map(_stage_table, pipeline.stages)],
    }


def from_tables(tables: Mapping[str, Any], registry: Registry) -> Pipeline:
    check_bounds(tables)
    wanted = "preprocessing", "lookback", "layouts", "branches", "stages"
    classes.check_keys("the pipeline", tables, wanted)
    branches = [Branch(**saved) for saved in tables["branches"]]
    return Pipeline(
        {
            modality: _chain(registry, **saved)
            for modality, saved in tables["preprocessing"].items()
        },
        [replace(branch, stages=[*map(_stage, branch.stages)]) for branch in branches],
        [*map(_stage, tables["stages"])],
        lookback=tables["lookback"],
        layouts={name: StreamLayout(*saved) for name, saved in tables["layouts"].items()},
    )


def _stage_table(stage: Stage) -> dict[str, Any]:
    learned = {key: getattr(stage, key) for key in stage.learned}
    return {"axis": stage.axis, "name": stage.name, **learned}


def _stage(saved: Any) -> Any:
    stage = Stage.of(saved["axis"], saved["name"])
    classes.check_keys(f"the stage '{saved['name']}'", saved, ("axis", "name", *stage.learned))
    vars(stage).update({key: saved[key] for key in stage.learned})
    return stage


def _chain(registry: Registry, kind: str, links: list[Hosted]) -> Preprocessing:
    def configured(component: Any) -> Configured:
        cls = type(component)
        entry = classes.entry_of(cls, registry) or classes.unregistered(cls, registry)
        if entry.kind != "preprocessor":
            raise InputError(f"{entry.name} is no preprocessor")
        params = {name: getattr(component, name) for name in classes.parameter_names(cls)}
        return Configured(Catalogue().describe(entry), params)

    chain = Preprocessing([configured(link.component) for link in links], kind)
    chain.hosted = links
    return chain
