import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score, recall_score

from cabinbench import Context, InputError, Model
from cabinbench.contracts.report import Report
from cabinbench_plugins.classifiers.forest import Forest
from cabinbench_plugins.classifiers.forest.bins import N_BINS, encode, find_edges
from cabinbench_plugins.classifiers.forest.trees import LEAF, Rules, find_leaves, grow


def table(rows=300, missing=0.1, seed=0):
    X, y = make_classification(rows, 8, n_informative=4, n_classes=3, random_state=seed)
    X[np.random.default_rng(seed).random(X.shape) < missing] = np.nan
    return X, y


def purity(left, y, draws):
    sides = [np.bincount(y[side], draws[side]) for side in (left, ~left)]
    return sum((counts**2).sum() / counts.sum() for counts in sides)


def every_cut(codes, draws, min_leaf):
    for column in codes:
        for last in range(N_BINS):
            for left in (column <= last, (column <= last) & (column > 0)):
                if min(draws[left].sum(), draws[~left].sum()) >= min_leaf:
                    yield left


@given(st.integers(0, 999), st.integers(2, 6), st.integers(1, 4), st.sampled_from([3, N_BINS]))
def test_each_split_is_the_purest_and_each_leaf_holds_its_rows(seed, classes, min_leaf, bins):
    random = np.random.default_rng(seed)
    codes = random.integers(bins, size=(2, 16), dtype=np.uint8)
    y, draws = random.integers(classes, size=16), random.integers(4, size=16, dtype=np.uint16)
    nobody = np.empty((0, 0), np.uint8), np.empty((0, 0))
    rules = Rules(classes, 2, 99, min_leaf)
    nodes, leaves = grow(codes, y, draws, seed, np.arange(2), rules, *nobody)
    found = find_leaves(nodes, codes)

    def check(node, rows):
        column, goes_left, child = nodes[node]
        cuts = list(every_cut(codes[:, rows], draws[rows], min_leaf))
        if column == LEAF:
            assert not cuts or len(set(y[rows])) == 1
            shares = np.bincount(y[rows], draws[rows], classes) / draws[rows].sum()
            np.testing.assert_allclose(leaves[child], shares, rtol=1e-6)
            assert (found[rows] == child).all()
            return
        left = (goes_left >> codes[column, rows].astype(int) & 1) == 1
        best = max(purity(cut, y[rows], draws[rows]) for cut in cuts)
        assert purity(left, y[rows], draws[rows]) == pytest.approx(best)
        check(child, rows[left])
        check(child + 1, rows[~left])

    check(0, np.flatnonzero(draws))


def test_bins_keep_order_and_are_not_wasted_on_a_frequent_value():
    random = np.random.default_rng(0)
    mostly_zero = np.where(random.random(5000) < 0.9, 0, random.normal(size=5000))
    X = np.c_[mostly_zero, random.integers(63, size=5000) ** 3, np.full(5000, np.nan)]
    sparse, discrete, empty = encode(X, find_edges(X, random.integers(2, size=5000)))
    assert (np.diff(sparse[np.argsort(mostly_zero)].astype(int)) >= 0).all()
    assert len(set(sparse)) >= 60
    assert set(discrete) == set(range(1, N_BINS))
    assert not empty.any()


def skewed():
    X, y = make_classification(
        8000, 12, n_informative=6, n_classes=3, weights=[0.85, 0.1], class_sep=1.5, random_state=0
    )
    return np.exp(2 * X), y


def rare_tail():
    X = np.random.default_rng(0).normal(size=(8000, 4))
    return X, (X[:, 0] > 2.5).astype(int)


def discrete():
    X, y = make_classification(6000, 15, n_informative=6, n_classes=3, random_state=0)
    return X.round().clip(-2, 2), y


def many_classes():
    shape = {"n_informative": 10, "n_classes": 25, "n_clusters_per_class": 1, "class_sep": 2}
    return make_classification(6000, 16, **shape, random_state=0)


def digits():
    return load_digits(return_X_y=True)


def gaps():
    return table(6000, missing=0.2)


@pytest.mark.thorough
@pytest.mark.slow
@pytest.mark.parametrize("data", [skewed, rare_tail, discrete, many_classes, digits, gaps])
def test_scores_as_scikit_learn_does(data):
    X, y = data()
    ours, theirs = (
        f1_score(y[1::2], model.fit(X[::2], y[::2]).predict(X[1::2]), average="macro")
        for model in (Forest(), RandomForestClassifier(random_state=0))
    )
    assert ours > theirs - 0.01


def test_missing_values_can_be_the_signal_and_unseen_ones_follow_the_majority():
    X = np.r_[np.full(20, np.nan), np.arange(40.0)][:, None]
    forest = Forest(n_estimators=9).fit(X, np.isnan(X[:, 0]))
    assert forest.predict([[np.nan], [-np.inf], [7], [np.inf]]).tolist() == [1, 0, 0, 0]
    for cut in (5, 35):
        forest = Forest(n_estimators=9).fit(X[20:], X[20:, 0] > cut)
        assert forest.predict([[np.nan]])[0] == (cut == 5)


def test_the_seed_matters_and_threads_do_not():
    X, y = table()
    one, two, other = (
        Forest(n_estimators=20).fit(X, y, context).predict_proba(X, context)
        for context in (Context(), Context(threads=2), Context(seed=1))
    )
    np.testing.assert_array_equal(one, two)
    assert (one != other).any()


@pytest.mark.parametrize("weights", ["balanced", {"rare": 20}])
def test_class_weights_raise_the_rare_class_recall(weights):
    X, y = make_classification(3000, 6, weights=[0.95], class_sep=0.5, random_state=0)

    def recall(class_weight):
        model = Model(Forest(n_estimators=30, min_samples_leaf=10, class_weight=class_weight))
        model.fit(X[::2], y[::2], Context(classes=("common", "rare")))
        return recall_score(y[1::2], model.predict(X[1::2]))

    assert recall(weights) > recall(None) + 0.1


def test_max_depth_bounds_the_tree():
    assert max(map(len, Forest(n_estimators=5, max_depth=2).fit(*table()).nodes_)) == 7


def test_importance_is_out_of_bag_so_noise_gets_none():
    X = np.random.default_rng(0).normal(size=(1000, 4))
    y = 2 * X[:, 3] + X[:, 1] > 0
    context = Context(columns=tuple("abcd"), report=Report([], []))
    found = Forest(n_estimators=30, importance=True).fit(X, y, context).feature_importances_
    assert found[3] > 2 * found[1] > 0.1
    assert np.abs(found[[0, 2]]).max() < 0.01
    assert context.report.exhibits[0]["names"] == list("abcd")


def test_subset_predictions_equal_refits_and_a_hurried_one_is_a_smaller_forest():
    X, y = table()
    context, subsets = Context(seed=3, threads=2), [(0, 2, 5), (1,), tuple(range(8))]
    splits = context.splits(y, 3)
    settings = {"min_samples_leaf": 2, "class_weight": "balanced"}
    predictor = Forest(n_estimators=25, **settings).subset_predictor(X, y, splits, context)
    for effort, trees in ((1, 25), (0.2, 5)):
        for subset, predicted in zip(subsets, predictor.predict(subsets, effort), strict=True):
            for train, held in splits:
                refit = Forest(n_estimators=trees, **settings)
                refit.fit(X[train][:, subset], y[train], context)
                np.testing.assert_array_equal(predicted[held], refit.predict(X[held][:, subset]))


@pytest.mark.parametrize(
    "bad",
    [
        {"n_estimators": 0},
        {"max_features": 1.5},
        {"max_features": 0},
        {"max_depth": 0},
        {"min_samples_leaf": 0},
        {"class_weight": {0: -1}},
    ],
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Forest(**bad).fit(*table())
