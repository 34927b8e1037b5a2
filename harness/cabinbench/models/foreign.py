"""Objects of other libraries, such as scikit-learn's estimators, saved through skops."""

import io
import json
import pickle
import re
import sys
import zipfile
from collections.abc import Callable, Collection
from functools import reduce
from importlib import import_module
from typing import Any

from cabinbench.errors import InputError
from cabinbench.models import outdated
from cabinbench.models.bounds import check_lightgbm_text

TRUSTED = (
    *("collections.OrderedDict", "collections.defaultdict", "numpy.dtype", "numpy.dtypes"),
    *("numpy.random", "scipy.sparse", "sklearn", "torch.nn", "lightgbm", "xgboost"),
)


def dumps(value: Any) -> bytes:
    content: bytes = _skops().dumps(value)
    return content


def loads(content: bytes, trusted: Collection[str] = ()) -> Any:
    """Build what `dumps` wrote, if it holds only classes of libraries of estimators.

    `trusted` names further packages or classes.
    """
    names: list[str] = _skops().get_untrusted_types(data=content)
    found = {name: find(*name.rsplit(".", 1)) for name in names}
    libraries = {name.partition(".")[0] for name, cls in found.items() if _is_estimator(cls)}
    allowed = tuple(f"{prefix}." for prefix in (*TRUSTED, *trusted, *libraries))
    for name, cls in found.items():
        # A module also holds what it imports, and a function could do anything.
        if not isinstance(cls, type) or not f"{path_of(cls)}.".startswith(allowed):
            raise InputError(f"it holds {name}, which is no class of a plugin or an estimator")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        schema = archive.read(outdated.SCHEMA).decode()
    # skops writes text as JSON within JSON. LightGBM follows its indices as soon as it has them.
    for quoted in re.findall(r'"\\"tree\\\\nversion=[^\n]*"', schema):
        check_lightgbm_text(json.loads(json.loads(quoted)))
    if "TreeNode" in schema:
        content = outdated.rewritten(content, outdated.with_present_trees)
    with outdated.quietly():
        value = _skops().loads(content, trusted=names)
    outdated.complete(value)
    return value


def find(module: str, name: str) -> Any:
    """Return what an installed module holds under `name`, or None.

    It imports neither programs nor more of the standard library: some of those act on import.
    """
    parts = module.split(".")
    if module not in sys.modules and ("__main__" in parts or parts[0] in sys.stdlib_module_names):
        return None
    try:
        found: Any = import_module(module)
    except ImportError as error:
        raise InputError(f"it needs {error.name}, which is not installed") from None
    return reduce(lambda holder, part: getattr(holder, part, None), name.split("."), found)


def path_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def swapped(value: Any, replacement: Callable[[Any], Any]) -> Any:
    """Return a deep copy in which `replacement(part)` stands for each part for which it gives one.

    The pickle that does the copying is made here, and never leaves.
    """
    found: dict[int, tuple[Any, Any]] = {}

    class Writer(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if id(part) not in found and (new := replacement(part)) is not None:
                found[id(part)] = part, new
            return id(part) if id(part) in found else None

    class Restorer(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return found[key][1]

    buffer = io.BytesIO()
    Writer(buffer).dump(value)
    return Restorer(io.BytesIO(buffer.getvalue())).load()


def _is_estimator(cls: Any) -> bool:
    return isinstance(cls, type) and hasattr(cls, "fit") and hasattr(cls, "get_params")


def _skops() -> Any:
    """On import it walks all of scikit-learn, whose bridge to torch would take two seconds."""
    bridge = "sklearn.externals.array_api_compat.torch"
    sys.modules.setdefault(bridge, None)  # type: ignore[arg-type]
    try:
        return import_module("skops.io")
    finally:
        if sys.modules[bridge] is None:
            del sys.modules[bridge]
