"""A spot check that a stage's result for a row does not depend on the rows beside it.

Test rows that inform each other, as through a rolling mean or the statistics of a batch, give a
score that no car could reach.
"""

import pickle
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace

import numpy as np

from cabinbench.contracts.blocks import Blocks
from cabinbench.contracts.context import Context
from cabinbench.contracts.report import Report
from cabinbench.data.batch import Batch
from cabinbench.data.media import Media
from cabinbench.data.table import Table
from cabinbench.errors import PluginError
from cabinbench.pipeline.stages import Data, Extract, Stage

PROBES, COSTLY_PROBES = 8, 3
# A result may move by these shares of its size and of its column's spread. Nets compute in as few
# as 8 bits, and round differently in other company.
TOLERANCE, NET_TOLERANCE = (1e-5, 1e-3), (2e-2, 1e-1)


def check_rows_are_independent(stage: Stage, X: Data, result: Data, context: Context) -> None:
    """Raise a `PluginError` if `result`, the stage's output for X, changes with X's other rows."""
    expected, quiet = values_of(result), replace(context, report=Report())
    usable = np.flatnonzero(X.present) if isinstance(X, Batch) else np.arange(len(expected))
    count = min(COSTLY_PROBES if isinstance(X, Media) else PROBES, len(usable) // 2)
    if not count:
        return
    rows = usable[np.linspace(0, len(usable) - 1, count).astype(int)]
    nets = any(each.about.trains_nets for each in stage.components)
    of_size, of_spread = NET_TOLERANCE if nets else TOLERANCE
    some = expected[usable[:1024]]
    spread = np.nan_to_num(np.fmax.reduce(some) - np.fmin.reduce(some)) / 4

    def asked(chosen: np.ndarray, apart: bool = False, whom: Stage = stage) -> np.ndarray:
        given = take(X, chosen)
        return values_of(whom.apply(_apart(given) if apart else given, quiet.take(chosen)))

    def moved(found: np.ndarray, known: np.ndarray = expected[rows]) -> int:
        close = np.isclose(found, known, of_size, of_spread * spread + 1e-12, True)
        return int((~close).any(axis=1).sum())

    def remembers() -> bool:
        """Whether copies of the stage answer alike, unless they were shown different rows first."""
        try:
            twins = [deepcopy(stage) for _ in range(3)]
        except TypeError, RuntimeError, pickle.PickleError:
            return False
        first, same, _ = (asked(x, whom=t) for x, t in zip((everyone, everyone, copies), twins))
        if moved(same, first):
            return False
        return moved(asked(rows, whom=twins[0]), asked(rows, whom=twins[2])) >= min(count, 2)

    if not moved(asked(rows, apart=True)):
        return
    # Ties and rounding may follow a row's place or the batch's size. So keep both, and change
    # only the other rows. A stage that differs without any change draws at random, or remembers.
    everyone, copies = np.arange(len(expected)), np.arange(len(expected))
    copies[usable] = np.resize(rows, len(usable))
    copies[rows] = rows
    if moved(asked(copies)[rows]) < min(count, 2):
        return
    if not moved(asked(everyone), expected) or remembers():
        advice = "learn such statistics in fit, or declare transductive = True"
        if isinstance(stage, Extract):
            advice = "use each sample alone, with `history` for its past, or learn in fit"
        raise PluginError(
            f"{stage.name} leaks: a row's result depends on the other rows it is given; {advice}"
        )


def take(X: Data, rows: np.ndarray) -> Data:
    """These rows of any stage's input or output."""
    if isinstance(X, Mapping):
        return {name: batch.take(rows) for name, batch in X.items()}
    return X[rows] if isinstance(X, np.ndarray) else X.take(rows)


def values_of(result: Data) -> np.ndarray:
    """The matrix in a stage's output."""
    if isinstance(result, Table):
        return result.values
    return result.matrix if isinstance(result, Blocks) else np.asarray(result)


def _apart(X: Data) -> Data:
    if isinstance(X, Mapping):
        return {name: batch.apart() for name, batch in X.items()}
    return X.apart() if isinstance(X, Batch) else X
