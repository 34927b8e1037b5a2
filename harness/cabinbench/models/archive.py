"""Fitted components as data: a zip of skops state and safetensors weights.

Loading builds only classes of installed plugins and of the libraries named here. It runs no
code from the file.
"""

import io
import json
import pickle
import pkgutil
import sys
import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from cabinbench.errors import InputError, PluginError

FORMAT = 1
STATE, WEIGHTS, HEADER = "state.skops", "weights.safetensors", "model.json"
TRUSTED = (
    *(
        "cabinbench.data",
        "cabinbench.pipeline.stages",
        "cabinbench.models",
        "cabinbench.contracts",
        "cabinbench.pipeline",
        "cabinbench.registry",
    ),
    *("lightgbm", "numpy.dtypes", "numpy.random", "scipy.sparse", "sklearn", "torch.nn", "xgboost"),
)
CONTAINERS = ("collections.OrderedDict", "collections.defaultdict", "numpy.dtype")


def _skops() -> Any:
    """On import it walks all of scikit-learn, whose bridge to torch would take two seconds."""
    bridge = "sklearn.externals.array_api_compat.torch"
    sys.modules.setdefault(bridge, None)  # type: ignore[arg-type]
    try:
        return import_module("skops.io")
    finally:
        if sys.modules[bridge] is None:
            del sys.modules[bridge]


@dataclass
class StandIn:
    """What skops cannot hold: a "tensor" or "parameter" by its name, or a "path"."""

    kind: str
    name: str


def dumps(value: Any, packages: Collection[str]) -> bytes:
    """`packages` are the plugins' own. What `loads` would refuse is refused here already."""
    tensors: dict[str, Any] = {}
    torch = sys.modules.get("torch")

    def stand_in(part: Any) -> StandIn | None:
        if torch and isinstance(part, torch.Tensor):
            name = str(len(tensors))
            tensors[name] = part.detach().cpu().contiguous().clone()
            return StandIn("parameter" if isinstance(part, torch.nn.Parameter) else "tensor", name)
        return StandIn("path", str(part)) if isinstance(part, Path) else None

    try:
        state = _skops().dumps(_replaced(value, stand_in))
        _vetted(state, packages)
    except Exception as error:
        raise PluginError(
            f"the fitted state cannot be saved as data ({error}); keep only arrays, plain values, "
            "scikit-learn estimators, torch modules and the plugin's own classes"
        ) from error
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(HEADER, json.dumps({"format": FORMAT}))
        archive.writestr(STATE, state)
        if tensors:
            from safetensors.torch import save

            archive.writestr(WEIGHTS, save(tensors))
    return buffer.getvalue()


def loads(content: bytes, packages: Collection[str]) -> Any:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if (version := json.loads(archive.read(HEADER))["format"]) != FORMAT:
                raise InputError(f"it has format {version}; upgrade cabinbench to read it")
            state = archive.read(STATE)
            weights = archive.read(WEIGHTS) if WEIGHTS in archive.namelist() else None
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"it is damaged, or no cabinbench model ({error})") from None
    if weights:
        import torch
        from safetensors.torch import load

        tensors = load(weights)

    def original(part: Any) -> Any:
        if not isinstance(part, StandIn):
            return None
        if part.kind == "path":
            return Path(part.name)
        tensor = tensors[part.name]
        return torch.nn.Parameter(tensor, False) if part.kind == "parameter" else tensor

    return _replaced(_skops().loads(state, trusted=_vetted(state, packages)), original)


def _vetted(state: bytes, packages: Collection[str]) -> list[str]:
    """The types in the state that skops does not know, once each is found harmless."""
    allowed = tuple(f"{package}." for package in (*TRUSTED, *packages))
    names: list[str] = _skops().get_untrusted_types(data=state)
    for name in (name for name in names if name not in CONTAINERS):
        try:
            found = pkgutil.resolve_name(name) if name.startswith(allowed) else None
        except ImportError as error:
            raise InputError(f"it needs {error.name}, which is not installed") from None
        # A module also holds what it imports, and a function could be anything.
        if not isinstance(found, type) or not f"{found.__module__}.".startswith(allowed):
            raise InputError(f"it holds {name}, which is no class of an installed plugin")
    return names


def _replaced(value: Any, replacement: Callable[[Any], Any]) -> Any:
    """A deep copy with some parts swapped. The pickle is made here, and never leaves."""
    swapped: dict[int, tuple[Any, Any]] = {}

    class Writer(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if id(part) not in swapped and (new := replacement(part)) is not None:
                swapped[id(part)] = part, new
            return id(part) if id(part) in swapped else None

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return swapped[key][1]

    buffer = io.BytesIO()
    Writer(buffer).dump(value)
    return Reader(io.BytesIO(buffer.getvalue())).load()
