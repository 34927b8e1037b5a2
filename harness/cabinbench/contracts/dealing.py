"""Dealing rows into folds, for the protocols and for the splits inside a training fold.

`RandomState` is frozen across NumPy releases, so equal data splits equally on every machine.
"""

import numpy as np


def deal_rows(strata: np.ndarray, n: int, seed: int) -> np.ndarray:
    """Each row's fold, with every stratum spread evenly."""
    order = np.lexsort((np.random.RandomState(seed).permutation(len(strata)), strata))
    folds = np.empty(len(strata), dtype=np.intp)
    folds[order] = np.arange(len(strata)) % n
    return folds


def deal_groups(groups: np.ndarray, strata: np.ndarray, n: int, seed: int) -> np.ndarray:
    """Each row's fold, with every group whole and the strata as even as that allows.

    Groups come in a random order, and each joins the fold that holds least of its strata.
    scikit-learn sorts them first, which leaves the seed almost no say.
    """
    group, stratum = (np.unique(values, return_inverse=True)[1] for values in (groups, strata))
    shares = np.zeros((group.max() + 1, stratum.max() + 1))
    np.add.at(shares, (group, stratum), 1)
    shares /= shares.sum(axis=0)
    held, sizes = np.zeros((n, shares.shape[1])), np.zeros(n)
    folds = np.empty(len(shares), dtype=np.intp)
    for next_group in np.random.RandomState(seed).permutation(len(shares)):
        fold = np.lexsort((sizes, (held * shares[next_group]).sum(axis=1).round(12)))[0]
        folds[next_group] = fold
        held[fold] += shares[next_group]
        sizes[fold] += 1
    return folds[group]
