"""The shortcut audit names what was planted, and leaves honest features alone."""

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

from cabinbench.contracts.protocols import Split
from cabinbench.evaluation.shortcuts import Shortcuts, _macro_f1
from cabinbench.evaluation.tree import SmallTree, binned

N = 600
DRIVER, TICK = np.divmod(np.arange(N), N // 10)


def splits(groups, folds=5):
    tests = (groups % folds == fold for fold in range(folds))
    return [Split("", np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]


def raised(X, y, groups=DRIVER, folds=5):
    """The columns that each check names."""
    audit, names = Shortcuts(y, splits(groups, folds), groups), list(range(X.shape[1]))
    found = {
        "label": audit.label_copies(X, names) or audit.label_rule(X, names),
        "clock": audit.clock_columns(X, names),
        "missing": audit.missingness(dict(enumerate(np.isnan(X).T))),
    }
    return {k: set(v.columns) for k, v in found.items() if v and v.well_above_chance}


def clean(kind, rng):
    classes = rng.integers(2, 6)
    y = {
        "in blocks": TICK * classes // (N // 10),
        "by driver": DRIVER % classes,
        "rare class": rng.integers(1, classes, N) * (rng.random(N) > 0.06),
    }.get(kind, rng.integers(0, classes, N))
    X = rng.normal(size=(N, 10))
    if kind == "column per class":
        X[:, :classes] += 3 * np.eye(classes)[y]
    else:
        X[:, :3] += 3 * y[:, None]
    if kind == "flags":
        X[:, :3] = (y[:, None] % 2) ^ (rng.random((N, 3)) < 0.12)
    if kind in ("gaps", "by driver"):
        X[(rng.random(X.shape) < 0.15) | (rng.random((10, 10)) < 0.2)[DRIVER]] = np.nan
    shaped = {"answers": X.round().clip(0, 4), "skewed": np.exp(X), "floored": X.clip(0)}
    return shaped.get(kind, X), y


@pytest.mark.parametrize(
    "kind",
    [
        *("plain", "in blocks", "by driver", "rare class", "column per class"),
        *("flags", "gaps", "answers", "skewed", "floored"),
    ],
)
def test_strong_honest_features_raise_nothing(kind):
    for seed in range(20 if kind == "plain" else 5):
        assert raised(*clean(kind, np.random.default_rng(seed))) == {}, seed


@pytest.mark.parametrize(
    "plant",
    [
        lambda y, rng: np.eye(3)[y][:, 1:],
        lambda y, rng: np.eye(3)[y][:, 1:2],
        lambda y, rng: np.eye(3)[y][:, 1:] + rng.normal(0, 0.05, (N, 2)),
        lambda y, rng: abs(np.eye(3)[y][:, 1:] - (rng.random((N, 2)) < 0.01)),
        lambda y, rng: np.eye(3)[y][:, 1:] * rng.random((N, 2)),
        lambda y, rng: 7.0 * y,
        lambda y, rng: y + rng.random(N),
        lambda y, rng: y + 3 * rng.integers(0, 4, N),
        lambda y, rng: np.where(rng.random(N) < 0.3, np.nan, y),
    ],
    ids=["one-hot", "one flag", "noisy", "slips", "zero", "code", "rating", "scenario", "gaps"],
)
def test_columns_made_from_the_label_are_named(plant):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, N)
    X = np.c_[rng.normal(size=(N, 4)) + y[:, None], plant(y, rng)]
    assert raised(X, y) == {"label": set(range(4, X.shape[1]))}


def test_a_label_that_is_a_rule_over_two_columns_is_named():
    X = np.random.default_rng(0).normal(size=(N, 20)).round(1)
    assert raised(X, 1 * ((X[:, 3] > -0.5) & (X[:, 9] < 0.5))) == {"label": {3, 9}}


def test_columns_that_are_blank_unless_a_task_ran_are_named_among_many_gaps():
    rng = np.random.default_rng(0)
    y, X = rng.integers(0, 3, N), rng.normal(size=(N, 100))
    X[:, :98][rng.random((N, 98)) < 0.1] = X[y != 1, 98] = X[y != 2, 99] = np.nan
    assert raised(X, y, folds=10)["missing"] == {98, 99}


@pytest.mark.parametrize("order", [np.arange(N), np.random.default_rng(0).permutation(N)])
@pytest.mark.parametrize("time", [TICK / 4, 1.7e9 + 86400 * DRIVER + TICK, 100.0 - TICK])
def test_a_clock_is_named_if_tasks_come_in_a_fixed_order(time, order):
    rng = np.random.default_rng(0)
    y = 1 * (rng.integers(26, 35, 10)[DRIVER] < TICK)
    X = np.c_[rng.normal(size=(N, 2)) + y[:, None], time]
    assert raised(X[order], y[order], DRIVER[order]) == {"clock": {2}}
    assert raised(X[order], (y ^ DRIVER // 5)[order], DRIVER[order]) == {}


def test_nothing_is_learnt_from_test_rows():
    """The column is the label in the first fold's test rows, and its opposite in all others."""
    y = np.random.default_rng(0).integers(0, 2, N)
    column = np.where(DRIVER % 5 == 0, y, 1 - y)[:, None].astype(float)
    assert Shortcuts(y, splits(DRIVER)[:1], DRIVER).label_copies(column, ["x"]).score == 0


@pytest.mark.parametrize("rows", [2, 5, 12, 40])
def test_tiny_constant_and_empty_data_raise_nothing(rows):
    X = np.c_[np.ones(rows), np.full(rows, np.nan), np.random.default_rng(0).normal(size=rows)]
    assert raised(X, np.arange(rows) % 2, np.arange(rows) * 2 // rows, folds=2) == {}


def test_the_tree_and_its_score_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 3
    codes = binned(rng.normal(size=(3000, 3)) + 1.5 * np.eye(3)[y], 32)
    ours = SmallTree.fit(codes, y).predict(codes)
    peer = DecisionTreeClassifier(max_depth=5, min_samples_leaf=3, min_impurity_decrease=2 / 3000)
    assert (ours == peer.fit(codes, y).predict(codes)).mean() > 0.99
    assert _macro_f1(y, ours) == pytest.approx(f1_score(y, ours, average="macro"))
