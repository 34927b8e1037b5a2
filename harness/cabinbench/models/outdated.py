"""Opening estimators that scikit-learn 1.9 saved, as in every model of format 1.

scikit-learn itself reads only what the same version saved. Version 1.10 added categorical splits
to its trees, and parameters to several estimators.
"""

import io
import json
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from cabinbench.contracts.parameters import declared_by
from cabinbench.models.bounds import objects_in

SCHEMA = "schema.json"
LEAF, NUMERIC = -1, 0  # kinds of split

type Node = dict[str, Any]
type Files = dict[str, bytes]


def rewritten(content: bytes, change: Callable[[Node, Files], Node]) -> bytes:
    """Return a skops file with each node of its schema changed. `change` may also edit files."""
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        files = {name: old.read(name) for name in old.namelist()}
    schema = json.loads(files[SCHEMA], object_hook=lambda node: change(node, files))
    files[SCHEMA] = json.dumps(schema, indent=0).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as new:
        for name, held in files.items():
            new.writestr(name, held)
    return buffer.getvalue()


def with_present_trees(node: Node, files: Files) -> Node:
    """Give a tree without categories today's layout, in which all its splits are numeric."""
    if node.get("__loader__") != "TreeNode":
        return node
    arguments = node["__reduce__"]["args"]["content"]
    if len(arguments) > 3:
        return node
    from sklearn.tree._tree import NODE_DTYPE

    name = node["content"]["content"]["nodes"]["file"]
    old = np.load(io.BytesIO(files[name]))
    new = np.zeros(len(old), NODE_DTYPE)
    new[list(old.dtype.names)] = old
    new["split_kind"] = np.where(old["left_child"] == -1, LEAF, NUMERIC)
    categories = f"categories-{name}"
    files[name] = _npy(new)
    files[categories] = _npy(np.broadcast_to(np.intp(-1), int(arguments[0]["content"])))
    arguments.append(arguments[1] | {"file": categories, "__id__": categories})
    return node


def complete(value: Any) -> None:
    """Give each of scikit-learn's estimators within a value the attributes that it lacks."""
    for part in objects_in(value):
        bases = (cls for cls in type(part).__mro__ if cls.__module__.startswith("sklearn."))
        if not hasattr(part, "get_params") or (base := next(bases, None)) is None:
            continue
        for name, parameter in declared_by(base).items():
            if parameter.default is not parameter.empty and not hasattr(part, name):
                setattr(part, name, parameter.default)
        if "tree_" in vars(part):
            vars(part).setdefault("is_categorical_", None)


@contextmanager
def quietly() -> Iterator[None]:
    """Leave out scikit-learn's warning about another version, for the one that is tested."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Trying to unpickle estimator \w+ from version 1\.9\.")
        yield


def _npy(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()
