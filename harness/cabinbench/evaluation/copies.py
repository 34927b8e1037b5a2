"""Finding the test samples that have a copy in training, exact or rounded.

Two samples match if their fingerprints differ by no more than rounding. Honest samples match too,
where values are coded or columns are few. But chance gives several near misses for each match,
and copying gives none, so matches count only where they outnumber the near misses.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cabinbench.contracts.protocols import Split
from cabinbench.data.fingerprints import LARGEST

if TYPE_CHECKING:
    from scipy.spatial import KDTree

# Absolute and relative tolerances. The first allows for three decimals or three significant
# digits; the others serve data that is so small, or so far from 0, that it all matches then.
TOLERANCES = ((6e-4, 6e-3), (6e-4, 6e-6), (0, 6e-3), (6e-7, 6e-6), (0, 2e-7))
NEAR = 4  # tolerances within which a sample is a near miss
COMMON = 10  # a value that more samples share is a state, such as a parked car, and no copy
NEIGHBOURS = 6
MAX_PROBES = 4000


def copies(
    fingerprints: np.ndarray, splits: Sequence[Split], groups: np.ndarray | None = None
) -> tuple[int, int]:
    """How many test samples have a copy in training, and how many of those differ from each other.

    With each sample's subject in `groups`, one copied subject is found among crowded data too.
    """
    known = ~np.isnan(fingerprints)
    if not known.any():
        return 0, 0
    values = np.nan_to_num(fingerprints[:, known.any(axis=0)], nan=-LARGEST)
    values = np.ascontiguousarray(values + 0)  # -0 becomes 0
    whole_rows = values.view(f"V{values[0].nbytes}").ravel()
    _, first, row_of, repeats = np.unique(whole_rows, True, True, True)
    rows, rare = values[first], (repeats <= COMMON) & known[first].any(axis=1)
    owners = np.zeros(len(rows), dtype=int)
    if groups is not None:
        # Any of its samples may own a row, or the first subject would get all the common ones.
        order = np.random.RandomState(0).permutation(len(values))
        owners[row_of[order]] = groups[order]

    from scipy.spatial import KDTree

    copied = np.zeros(len(values), dtype=bool)
    for tolerance in TOLERANCES:
        places = np.column_stack([_in_tolerances(column, *tolerance) for column in rows.T])
        tree = KDTree(places, balanced_tree=False)
        matched = _matched(tree, rare, row_of, splits)
        if not matched.any():
            break
        matches = np.bincount(row_of[matched], minlength=len(rows)) > 0
        copied |= matched & _beyond_chance(tree, matches, repeats > COMMON, owners)[row_of]
        if (copied == matched).all():
            break
    return int(copied.sum()), len(np.unique(row_of[copied]))


def _in_tolerances(column: np.ndarray, absolute: float, relative: float) -> np.ndarray:
    """The values on a scale on which the tolerance is 1, and no gap is wider than `NEAR`.

    The next value of a coded column is thus a near miss, however far away it is.
    """
    distinct, place = np.unique(column.astype(float), return_inverse=True)
    tolerances = absolute + relative * np.maximum(abs(distinct[1:]), abs(distinct[:-1]))
    return np.r_[0, np.minimum(np.diff(distinct) / tolerances, NEAR).cumsum()][place]


def _matched(
    tree: "KDTree", rare: np.ndarray, row_of: np.ndarray, splits: Sequence[Split]
) -> np.ndarray:
    """Which samples are tested while a match trains. `row_of` has their places in `tree`."""
    neighbours = np.full((tree.n, NEIGHBOURS), tree.n)
    # In the tree's own order, one query finds in the processor's cache what the last one read.
    asked = tree.indices[rare[tree.indices]]
    neighbours[asked] = tree.query(tree.data[asked], NEIGHBOURS, 0, np.inf, 1)[1]
    matched = np.zeros(len(row_of), dtype=bool)
    for split in splits:
        trains = np.zeros(tree.n + 1, dtype=bool)
        trains[row_of[split.train]] = True
        matched[split.test] |= trains[neighbours[row_of[split.test]]].any(axis=1)
    return matched


def _beyond_chance(
    tree: "KDTree", matches: np.ndarray, common: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """For each row, whether matches are twice as many as near misses, in all or for its owner.

    A `common` row counts as a near miss, since it too shows that values repeat by themselves.
    """
    probes = np.random.RandomState(0).permutation(tree.n)[:MAX_PROBES]
    weight = tree.n / len(probes)
    # Without `eps`, a search among coded values visits every one of the equally distant rows.
    distances = tree.query(tree.data[probes], 2 * NEIGHBOURS, 1e-3, np.inf, NEAR + 0.1)[0]
    near = ((distances >= 1) & np.isfinite(distances)).any(axis=1) | (distances[:, -1] < 1)
    near |= common[probes]
    hits = np.bincount(owners, matches)
    misses = weight * np.bincount(owners[probes], near, minlength=len(hits))
    # The rows that were not probed may hold near misses too, and one owner may be lucky.
    overall = hits.sum() > 2 * misses.sum() + 4 * (weight - 1) * near.any()
    return (overall | (hits > 2 * misses + 4 * weight))[owners]
