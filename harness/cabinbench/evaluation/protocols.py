"""Asking a protocol for its folds, and checking what it gives."""

import numpy as np

from cabinbench.contracts.protocols import Protocol, Split
from cabinbench.data.outline import Outline
from cabinbench.errors import NotApplicable, PluginError


def make_splits(
    name: str, protocol: Protocol, outline: Outline, folds: int, seed: int
) -> list[Split]:
    """The protocol's folds. The test rows come shuffled, since their order gives labels away."""
    try:
        splits = list(protocol.splits(outline, folds, seed))
    except NotApplicable as error:
        raise NotApplicable(f"the protocol '{name}' does not suit the data: {error}") from None
    if not splits or not all(len(split.train) and len(split.test) for split in splits):
        raise NotApplicable(f"'{name}' leaves a fold without training or test samples")
    sides = [[np.asarray(split.train), np.asarray(split.test)] for split in splits]
    for rows in (rows for pair in sides for rows in pair):
        if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(outline):
            raise PluginError(f"the protocol '{name}' must give the numbers of samples")
    if any(np.isin(test, train, kind="table").any() for train, test in sides):
        raise PluginError(f"the protocol '{name}' tests samples that it trains on")
    if np.bincount(np.concatenate([test for _, test in sides])).max() > 1:
        raise PluginError(f"the protocol '{name}' tests a sample twice; use several split seeds")
    return [
        Split(str(split.name), train.astype(np.intp), shuffled(test.astype(np.intp), seed))
        for split, (train, test) in zip(splits, sides)
    ]


def shuffled(rows: np.ndarray, seed: int) -> np.ndarray:
    return np.random.RandomState(seed).permutation(rows)
