"""Format 1 stores, read as format 2. Their files are never rewritten."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

from cabinbench.store.records import RowRecord, TableRecord
from cabinbench.store.staleness import UNRECORDED, code_id, data_id

KINDS = ("extractor", "adapter", "selector", "fusion", "classifier")
# The pipeline axes that format 1 had, with their defaults.
DEFAULTS: dict[str, str | int] = {
    **{"modalities": "all", "lookback": "none", "train_step": "none", "extractor": "default"},
    **{"scale": "zscore", "adapter": "none", "selector": "none", "fusion": "concat"},
    **{"classifier": "logistic", "inner_folds": 3, "trials": 0, "sampler": "tpe"},
    "metric": "macro_f1",
}


def row(old: dict[str, Any], tables: Mapping[str, TableRecord]) -> RowRecord:
    """A format 1 row, which names its data and its plugins but has no digest of their code."""
    packages = old["provenance"].get("packages", {})
    ingredients = {
        code_id(kind, name, package): UNRECORDED
        for name, package in packages.items()
        if package != "cabinbench"
        for kind in KINDS
    }
    if table := tables.get(old["table"]):
        for base in (None, old["base"]):
            ingredients[data_id(old["axes"]["dataset"], base)] = table["data"]
    return cast(RowRecord, old | {"defaults": DEFAULTS, "ingredients": ingredients})


class InheritedIds:
    """The ids of format 1 rows, which a rerun of the same row keeps in that store."""

    def __init__(self, rows: Iterable[RowRecord]) -> None:
        old = (row for row in rows if "plan" not in row)
        self._ids = {mark: row["id"] for row in old for mark in _marks(row)}

    def find(self, row: RowRecord) -> str:
        found = (self._ids[mark] for mark in _marks(row) if mark in self._ids) if self._ids else ()
        return next(iter(found), row["id"])


def _marks(row: RowRecord) -> list[str]:
    """The row's matrix, with the folder that its paths start at or else with its samples."""
    keys = {
        k: v for k, v in row["matrix"].items() if k != "plugins" and v != row["defaults"].get(k)
    }
    return [f"{sorted(keys.items())} {where}" for where in (row["base"], row["table"])]
