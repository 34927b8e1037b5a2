"""The options that every dataset takes: merging classes, and filtering with `where`."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cabinbench.errors import InputError, unknown

COMPARISONS = {"min": operator.ge, "max": operator.le, "above": operator.gt, "below": operator.lt}


def relabel(
    labels: pd.Series, declared: Sequence[str] | None, wanted: Any
) -> tuple[pd.Series, list[str]]:
    """The labels after keeping or merging classes, null where left out, and the classes."""
    found = sorted(labels.dropna().unique(), key=_natural)
    known = [str(name) for name in declared] if declared else found
    if wanted is None:
        return labels.where(labels.isin(known)), known
    groups = wanted if isinstance(wanted, Mapping) else {name: name for name in wanted}
    merged: dict[str, str] = {}
    for name, members in groups.items():
        for member in map(str, members if isinstance(members, list) else [members]):
            if member not in known and member not in found:
                raise InputError(unknown("class", member, [*known, *found]))
            if merged.setdefault(member, str(name)) != str(name):
                raise InputError(f"the class '{member}' is in both '{merged[member]}' and '{name}'")
    return labels.map(merged), [str(name) for name in groups]


def _natural(label: str) -> tuple[float, str]:
    """Levels sort by value, so that 10 comes after 2."""
    number = pd.to_numeric(label, errors="coerce")
    return (np.inf if pd.isna(number) else float(number)), label


def matching(index: pd.DataFrame, where: Mapping[str, Any]) -> np.ndarray:
    """Rows whose metadata has a value, one of a list, or meets `min`, `max`, `not` and the like."""
    kept = np.ones(len(index), dtype=bool)
    columns = [name for name in index if not name.startswith("_") and index[name].notna().any()]
    for name, condition in where.items():
        if name not in columns:
            raise InputError(unknown("column in where", name, columns))
        tests = condition if isinstance(condition, Mapping) else {"in": condition}
        for test, value in tests.items():
            kept &= _passes(index[name], test, value).to_numpy(dtype=bool, na_value=False)
    return kept


def _passes(column: pd.Series, test: str, value: Any) -> pd.Series:
    if test in COMPARISONS:
        if not isinstance(value, int | float):
            raise InputError(f"'{test}' of {column.name} in where must be a number, not {value}")
        return COMPARISONS[test](pd.to_numeric(column, errors="coerce"), value)
    if test not in ("in", "not"):
        raise InputError(unknown("test in where", test, [*COMPARISONS, "in", "not"]))
    found = pd.Series(False, index=column.index)
    for item in value if isinstance(value, list) else [value]:
        if type(item) in (int, float):
            equal = pd.to_numeric(column, errors="coerce") == item
        else:
            equal = column.astype("str").str.casefold() == str(item).casefold()
        if not equal.any():
            raise InputError(unknown(f"{column.name} in where:", item, column.dropna().unique()))
        found |= equal
    return ~found if test == "not" else found
