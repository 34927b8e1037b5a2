"""The audit's check of the features: does a single column give the label away?"""

from typing import TYPE_CHECKING

import numpy as np

from cabinbench.contracts.blocks import Blocks

if TYPE_CHECKING:
    from cabinbench.store.records import Finding

MAX_ROWS, MIN_ROWS = 2000, 30
# The share of chance's mistakes that such a column may still make.
TOLERANCE = 0.02


def giveaways(blocks: Blocks, y: np.ndarray) -> tuple["Finding", ...]:
    """Columns in whose order nearly every training row has its neighbour's class."""
    rows = np.random.RandomState(0).permutation(len(y))[:MAX_ROWS]
    y, shares = y[rows], np.bincount(y[rows]) / len(rows)
    # Ties stay in the random order of `rows`, so a constant column looks like chance.
    order = np.argsort(blocks.matrix[rows].T.copy(), axis=1, kind="stable")
    changes = (np.diff(y[order], axis=1) != 0).sum(axis=1) - (np.count_nonzero(shares) - 1)
    by_chance = len(rows) * (1 - (shares**2).sum())
    if len(rows) < MIN_ROWS or by_chance < MIN_ROWS / 2:
        return ()
    names = [blocks.columns[column] for column in np.flatnonzero(changes <= TOLERANCE * by_chance)]
    return tuple(
        {"check": "giveaway", "message": f"the column '{name}' alone gives the label away"}
        for name in names[:5]
    )
