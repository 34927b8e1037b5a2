"""Which feature columns behave like a clock, and which like a copy of the label."""

from collections.abc import Sequence

import numpy as np

CLOCK_ROWS = 2000
REGULAR = 0.9  # the share of a clock's steps that go one way, or are of one size
MIN_TICKS = 8

MIN_ROWS, ROWS_PER_CODE = 30, 10
MAX_CHANGES = 0.02  # of class along a sorted column, as a share of those that chance makes
MAX_ERRORS = 0.1  # of a flag, as a share of the rows in its rarer state
WIDE = 0.3  # a gap's share of its column's range


def clock_columns(matrix: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The columns that run one way down each subject's rows, or tick evenly once sorted."""
    groups = np.zeros(len(matrix), dtype=int) if groups is None else groups
    rows = np.argsort(groups, kind="stable")[:CLOCK_ROWS]
    values = matrix[rows]
    subjects = np.split(values, np.flatnonzero(np.diff(groups[rows])) + 1)
    steps = np.diff(values, axis=0)
    up, down = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    runs = np.maximum(up, down) >= np.maximum(REGULAR * (up + down), MIN_TICKS)

    ticks = np.vstack([np.diff(np.sort(own, axis=0), axis=0) for own in subjects])
    if len(ticks) < MIN_TICKS * len(subjects):
        return np.flatnonzero(runs)
    usual = np.partition(ticks, len(ticks) // 2, axis=0)[len(ticks) // 2]
    return np.flatnonzero(runs | ((abs(ticks - usual) < 0.1 * usual).mean(axis=0) >= REGULAR))


def label_columns(values: np.ndarray, y: np.ndarray, trains: Sequence[np.ndarray]) -> np.ndarray:
    """For each mask of training rows, which columns restate the label or a part of it.

    A measurement, however strong, mixes the classes where they meet. A column that was made from
    the label keeps them all apart, or is a flag that is on for some classes and off for the rest.
    The rows must come in a random order, so that those with equal values look like chance.
    """
    columns = np.ascontiguousarray(values.T)
    order = np.argsort(np.where(np.isnan(columns), np.inf, columns), axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    flags = _as_flags(columns, ordered)
    # A code, such as a scenario's number, may change class from each of its values to the next.
    ranks = (np.diff(ordered, axis=1, prepend=np.nan) > 0).cumsum(axis=1, dtype=np.int32)
    ranks[ranks[:, -1] >= len(y) // ROWS_PER_CODE] = 0
    labels, found = y[order], np.zeros((len(trains), len(columns)), dtype=bool)
    for fold, train in enumerate(trains):
        if train.sum() >= MIN_ROWS:
            kept, shape = train[order], (len(columns), train.sum())
            along = labels[kept].reshape(shape), ranks[kept].reshape(shape)
            found[fold] = _keep_apart(*along, np.bincount(y[train]))
            members = ((np.unique(y)[:, None] == y) & train).T.astype(np.float32)
            for on, off in flags:
                found[fold] |= _follow_classes(on @ members, off @ members)
    return found


def _keep_apart(labels: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whether the labels, in the order of each column's values, hardly change within a code."""
    changes = ((labels[:, 1:] != labels[:, :-1]) & (codes[:, 1:] == codes[:, :-1])).sum(axis=1)
    changes -= (np.count_nonzero(counts) - 1) * (codes[:, -1] == 0)
    by_chance = counts.sum() - (counts**2).sum() / counts.sum()
    return (by_chance >= MIN_ROWS / 2) & (changes <= MAX_CHANGES * by_chance)


def _as_flags(columns: np.ndarray, ordered: np.ndarray) -> list[np.ndarray]:
    """Where each column is on and where off, when it is read as a flag in two ways.

    One asks whether it has its most frequent value, and one whether it lies above a wide gap.
    """
    gaps, each = np.nan_to_num(np.diff(ordered, axis=1), nan=0), np.arange(len(columns))
    places = np.arange(1, ordered.shape[1])
    repeats = places - np.maximum.accumulate((ordered[:, 1:] != ordered[:, :-1]) * places, axis=1)
    usual = ordered[each, repeats.argmax(axis=1)]
    # The ends are left out, so that an outlier makes no gap.
    end = len(places) // 50
    gaps[:, :end] = gaps[:, len(places) - end :] = 0
    wide = gaps.max(axis=1) > WIDE * gaps.sum(axis=1)
    edge = np.where(wide, ordered[each, gaps.argmax(axis=1)], np.inf)
    ons = columns == usual[:, None], columns > edge[:, None]
    return [np.array([on, ~on & ~np.isnan(columns)], dtype=np.float32) for on in ons]


def _follow_classes(on: np.ndarray, off: np.ndarray) -> np.ndarray:
    """Whether each flag, with its counts by class, is nearly always on or off within a class."""
    errors, rarer = np.minimum(on, off).sum(axis=1), np.minimum(on.sum(axis=1), off.sum(axis=1))
    return (rarer >= MIN_ROWS / 3) & (errors + np.sqrt(errors) <= MAX_ERRORS * rarer)
