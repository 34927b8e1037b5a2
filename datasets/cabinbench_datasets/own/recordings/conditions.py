"""The tests that `where` and `rules` put to a table's rows."""

import numpy as np
import pandas as pd

from cabinbench_datasets.own.numbers import numbers
from cabinbench_datasets.own.recordings.description import Conditions, Range, Test
from cabinbench_datasets.own.sheet import Sheet, folded


def holding(sheet: Sheet, conditions: Conditions) -> np.ndarray:
    """Return, for each row, whether every column passes one of its tests."""
    holds = np.ones(len(sheet), dtype=bool)
    for name, tests in conditions.items():
        listed = tests if isinstance(tests, list) else [tests]
        holds &= np.any([_passing(sheet, name, test) for test in listed], axis=0)
    return holds


def _passing(sheet: Sheet, name: str, test: Test) -> np.ndarray:
    if not isinstance(test, str):
        values = numbers(sheet, [name])[:, 0]
        return test.holds(values) if isinstance(test, Range) else values == test
    if test == "*":
        return pd.notna(numbers(sheet, [name])[:, 0])
    names = sheet.names(name)
    return names.isin([n for n in names.dropna().unique() if folded(n) == folded(test)]).to_numpy()
