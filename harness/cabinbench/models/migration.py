"""Opening a model of format 1, which held our objects by their Python paths, through skops.

It recorded no rates, ranges or digests of code, so none of these can be checked for it.
"""

import json
import sys
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from cabinbench.errors import InputError
from cabinbench.libraries import is_library
from cabinbench.models import classes, foreign, outdated, saving
from cabinbench.models.decoding import blank
from cabinbench.models.manifest import Layout, Manifest, ModelInputs, Origin, SavedDataset
from cabinbench.pipeline.pipeline import Pipeline
from cabinbench.registry import code
from cabinbench.registry.discovery import Registry
from cabinbench.registry.syntax import parse

STATE, WEIGHTS = "state.skops", "weights.safetensors"
OPTIONS = ("classes", "positive", "where", "window", "step")  # the harness's, of any dataset
KEPT = {cls.__name__: cls for cls in saving.HARNESS.values()}


class Former:
    """An object of the harness or of a plugin: its class's module and name, and its state."""

    def __getstate__(self) -> tuple[str, Any]:
        return f"{self.module}:{self.name}", self.state

    def __setstate__(self, saved: tuple[str, Any]) -> None:
        self.module, _, self.name = saved[0].partition(":")
        self.state = saved[1]


def migrate(archive: zipfile.ZipFile, registry: Registry) -> tuple[Manifest, Pipeline]:
    plugins = {name for name in registry.packages if not _is_library(name)}
    content = _with_formers(archive.read(STATE), plugins)
    former = foreign.loads(content, [foreign.path_of(Former), *plugins])
    if getattr(former, "name", None) != "Predictor":
        raise InputError("it holds no model")
    old = _Reviver(archive, registry).within(former.state, [])
    return _manifest(old), saving.from_tables(_tables(old), registry)


def _is_library(package: str) -> bool:
    return not package.startswith(classes.OWN) and is_library(str(code.locate(package)))


def _with_formers(content: bytes, plugins: set[str]) -> bytes:
    """Return the skops file with a `Former` in the place of each object that is not a library's."""

    def with_former(node: dict[str, Any], _: dict[str, bytes]) -> dict[str, Any]:
        package = str(node.get("__module__")).partition(".")[0]
        ours = package in plugins or package.startswith(classes.OWN)
        if not ours or node.get("__loader__") != "ObjectNode":
            return node
        path = _json_node(f"{node['__module__']}:{node['__class__']}")
        both = {"__class__": "tuple", "__module__": "builtins", "__loader__": "TupleNode"}
        both["content"] = [path, node.get("content", _json_node(None))]  # type: ignore[assignment]
        return node | {"__class__": Former.__name__, "__module__": __name__, "content": both}

    return outdated.rewritten(content, with_former)


def _json_node(value: str | None) -> dict[str, Any]:
    kind = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode"}
    return kind | {"content": json.dumps(value), "is_json": True}


class _Reviver:
    """Turns each `Former` into an object of today's class, or a table where that class is gone."""

    def __init__(self, archive: zipfile.ZipFile, registry: Registry) -> None:
        self.registry, self.revived = registry, dict[int, tuple[Former, Any]]()
        self.tensors = cache(lambda: _tensors(archive))

    def within(self, value: Any, owners: Sequence[type]) -> Any:
        def revived(part: Any) -> Any:
            if not isinstance(part, Former):
                return None
            if id(part) not in self.revived:
                self.revived[id(part)] = part, self._one(part, owners)
            return self.revived[id(part)][1]

        return foreign.swapped(value, revived)

    def _one(self, former: Former, owners: Sequence[type]) -> Any:
        package = former.module.partition(".")[0]
        if package == classes.OWN:
            return self._of_harness(former.name, self.within(former.state, owners))
        for entry in classes.namesakes(package, former.name, self.registry):
            component = blank(cls := entry.load())
            classes.revive(component, entry, self.within(former.state, [*owners, cls]) or {}, 1)
            return component
        if package not in self.registry.packages:
            raise InputError(
                f"it holds {former.module}.{former.name}, which is no class of an installed "
                "plugin; name the plugin's file with --plugin"
            )
        cls = classes.find_helper(f"{former.module}:{former.name}", owners)
        return classes.restore(blank(cls), self.within(former.state, owners))

    def _of_harness(self, name: str, state: dict[str, Any]) -> Any:
        if name in KEPT:
            return classes.restore(blank(KEPT[name]), state)
        if name != "StandIn":
            return {"class": name, **state}
        if state["kind"] == "path":
            return Path(state["name"])
        tensor = self.tensors()[state["name"]]
        is_parameter = state["kind"] == "parameter"
        return sys.modules["torch"].nn.Parameter(tensor, False) if is_parameter else tensor


def _tensors(archive: zipfile.ZipFile) -> dict[str, Any]:
    from safetensors.torch import load

    return load(archive.read(WEIGHTS))


def _manifest(old: dict[str, Any]) -> Manifest:
    intake, dataset = old["intake"], parse(old["intake"]["dataset"])
    unknown: dict[str, Any] = {"units": {}, "rates": None, "lowest_rate": None, "ranges": {}}
    return Manifest(
        format=2,
        row=Origin(id=None, name=None, axes=old["axes"], scores={}),
        classes=old["classes"],
        domains=old["domains"],
        seed=old["seed"],
        libraries={},
        steps=[],
        alarm=None,
        inputs=ModelInputs(
            dataset=SavedDataset(
                name=dataset.name,
                parameters={k: v for k, v in dataset.params.items() if k not in OPTIONS},
            ),
            window=intake["window"],
            step=intake["step"],
            durations=None,
            modalities={
                name: Layout(kind=layout["kind"], names=layout["names"], **unknown)
                for name, layout in intake["layouts"].items()
            },
        ),
    )


def _tables(old: dict[str, Any]) -> dict[str, Any]:
    layouts = old["intake"]["layouts"]
    # An end-to-end classifier had no branches, and no fusion.
    branches = old["branches"] or [(name, name, []) for name in layouts]
    stages = [*map(_stage, old["stages"])]
    if transforms := [stage for stage in stages if stage["axis"] == "adapter"]:
        transforms[-1]["axis"] = "fusion"
    name = str(old["axes"]["classifier"]).partition("[")[0]
    return {
        "preprocessing": {},
        "lookback": old["lookback"],
        "layouts": {name: [each["kind"], tuple(each["names"])] for name, each in layouts.items()},
        "branches": [
            {"modality": name, "stream": name, "block": block, "stages": [*map(_stage, extractors)]}
            for name, block, extractors in branches
        ],
        "stages": [*stages, {"axis": "classifier", "name": name, "model": old["model"]}],
    }


def _stage(old: dict[str, Any]) -> dict[str, Any]:
    axes = {"Extract": "extractor", "Scale": "scale", "Transform": "adapter", "Keep": "selector"}
    axis = axes[old.pop("class")]
    return {"axis": axis, "name": axis, **old}
