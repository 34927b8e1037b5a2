from itertools import combinations

import numpy as np
import pytest
from mlxtend.feature_selection import SequentialFeatureSelector, utilities
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB

from cabinbench import Classifier, Context, InputError, SubsetScorer, make
from cabinbench.contracts.report import Report
from cabinbench_plugins.classifiers.forest import Forest
from cabinbench_plugins.classifiers.lssvm import Lssvm
from cabinbench_plugins.selectors.sequential import Sbs, Sffs, Sfs

# mlxtend compares versions as text, and so takes 1.10 to be older than 1.4.
utilities.sklearn_version = "1.9"

EXACT = Lssvm(gamma="auto", calibrate=False, search_precision="float64")


def table(seed=0):
    return make_classification(90, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=seed)


def planted(rows, seed):
    """Columns 0 to 2 decide the class, 3 to 5 are their duplicates, and the rest is noise."""
    X = np.random.default_rng(seed).normal(size=(rows, 14))
    X[:, 3:6] = X[:, :3]
    return X, (X[:, :3].sum(axis=1) > 0).astype(int)


class Lookup(Classifier):
    """Gets `right[subset]` of its rows right, or else as many as the subset has columns."""

    right: dict | None = None
    can_hurry: bool = False

    asked = []

    def subset_predictor(self, X, y, splits, context):
        self.y = y
        self.asked.clear()
        return self

    def predict(self, subsets, effort):
        for subset in subsets:
            self.asked.append((subset, effort))
            right = (self.right or {}).get(subset, len(subset))
            yield np.where(np.arange(len(self.y)) < right, self.y, 1 - self.y)


def blank(width):
    return np.zeros((100, width)), np.arange(100) % 2


@pytest.mark.parametrize(("estimator", "seed"), [(GaussianNB(), 0), (EXACT, 1), (EXACT, 4)])
@pytest.mark.parametrize(
    ("selector", "settings", "theirs"),
    [
        (Sfs, {"max_features": 5}, {"k_features": (1, 5)}),
        (Sbs, {"min_features": 2}, {"k_features": (2, 8), "forward": False}),
        (
            Sffs,
            {"max_features": 6, "lookahead": 0, "cautious": True},
            {"k_features": (1, 6), "floating": True},
        ),
    ],
)
def test_picks_what_mlxtend_picks(selector, settings, theirs, estimator, seed):
    X, y = table(seed)
    ours = selector(estimator=estimator, metric="accuracy", folds=3, **settings).fit(X, y)
    cv = Context().splits(y, 3)
    peer = SequentialFeatureSelector(estimator, scoring="accuracy", cv=cv, **theirs).fit(X, y)
    assert tuple(np.flatnonzero(ours.get_support())) == peer.k_feature_idx_
    path = [peer.subsets_[size] for size in sorted(peer.subsets_)]
    assert ours.subsets_ == [list(step["feature_idx"]) for step in path]
    np.testing.assert_allclose(ours.scores_, [step["avg_score"] for step in path])


def test_floating_undoes_a_greedy_start_and_looks_ahead_to_do_so():
    right = {(0,): 50, (0, 1): 55, (0, 1, 2): 80, (1, 2): 70}

    def chosen(selector, **settings):
        fitted = selector(estimator=Lookup(right=right), max_features=2, **settings).fit(*blank(5))
        return np.flatnonzero(fitted.support_).tolist()

    assert chosen(Sfs) == chosen(Sffs, lookahead=0) == chosen(Sffs, cautious=True) == [0, 1]
    assert chosen(Sffs) == [1, 2]


def test_lookahead_grows_to_the_longest_run_of_removals():
    right = {(0,): 50, (0, 1): 55, (0, 1, 2): 60, (0, 1, 2, 3): 65, (1, 2, 3): 70, (2, 3): 75}
    fitted = Sffs(estimator=Lookup(right=right), max_features=3).fit(*blank(8))
    assert len(fitted.subsets_[-1]) == 3 + 2
    assert np.flatnonzero(fitted.support_).tolist() == [2, 3]
    assert len(set(Lookup.asked)) == len(Lookup.asked)


def test_a_random_start_follows_the_seed():
    starts = [
        Sffs(estimator=Lookup(), start="random").fit(*blank(6), Context(seed=seed)).subsets_[0][0]
        for seed in (0, 0, 1, 2, 3)
    ]
    assert starts[0] == starts[1]
    assert len(set(starts)) > 2


def test_a_race_scores_all_roughly_a_quarter_better_and_the_winner_in_full():
    right = {subset: sum(subset) // 2 for subset in combinations(range(16), 15)}
    fitted = Sbs(estimator=Lookup(right=right, can_hurry=True), min_features=15)
    assert fitted.fit(*blank(16)).subsets_[0] in (list(range(1, 16)), [0, *range(2, 16)])
    efforts = [effort for subset, effort in Lookup.asked if len(subset) == 15]
    assert efforts == [0.04] * 16 + [0.16] * 4 + [1]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "text",
    [
        "sfs[max_features=3]",
        "sffs[max_features=3]",
        "sbs[min_features=3,estimator=lssvm]",
        "sbs[min_features=3]",
    ],
)
def test_planted_columns_are_found_among_noise_and_duplicates(text, seed):
    fitted = make("selector", text).fit(*planted(400, seed))
    three = next(subset for subset in fitted.subsets_ if len(subset) == 3)
    assert sorted(column % 3 for column in three if column < 6) == [0, 1, 2]
    assert {column % 3 for column in np.flatnonzero(fitted.support_[:6])} == {0, 1, 2}


def test_inner_folds_hold_out_subjects():
    random = np.random.default_rng(0)
    subjects = np.arange(600) // 10
    y = random.integers(2, size=60)[subjects]
    X = np.c_[random.normal(size=60)[subjects], y + random.normal(size=600)]
    selector = Sfs(estimator=Forest(n_estimators=10), max_features=1, folds=5)
    assert selector.fit(X, y).subsets_ == [[0]]  # the column that only names the subject
    assert selector.fit(X, y, Context(groupings=(subjects,))).subsets_ == [[1]]


def test_curve_ranking_and_approximations_are_reported():
    X, y = planted(400, 0)
    start = np.arange(400.0)
    context = Context(
        columns=tuple("abcdefghijklmn"),
        spans=np.c_[np.zeros(400), start, start + 2],
        report=Report([], []),
    )
    fitted = Sbs(estimator=Forest(n_estimators=20), min_features=11).fit(X, y, context)
    curve, ranking = context.report.exhibits
    assert curve["x"] == [11, 12, 13, 14]
    assert set(ranking["names"]) == set(np.array(context.columns)[fitted.support_])
    assert ranking["names"][0] in "abcdef"
    assert [note.split()[1] for note in context.report.notes] == ["searched", "raced"]
    thinned = Sbs(estimator=Forest(n_estimators=20), min_features=11).fit(X[::2], y[::2])
    np.testing.assert_array_equal(fitted.scores_, thinned.scores_)


@pytest.mark.parametrize("estimator", ["lssvm", "naive_bayes", "forest[n_estimators=9]"])
def test_gaps_absent_classes_and_narrow_tables(estimator):
    X, y = planted(100, 0)
    X = np.c_[np.where(X[:, 9] > 1.5, np.nan, X[:, :3].sum(axis=1)), np.full(100, np.nan), X[:, 7]]
    context = Context(classes=("a", "absent", "b"), positive=2)
    assert Sbs(estimator=estimator).fit(X, 2 * y, context).support_.all()
    fitted = Sffs(estimator=estimator, metric="f1", folds=3, start="random").fit(
        X[:, [0, 2]], 2 * y, context
    )
    assert fitted.support_[0]
    assert fitted.scores_.max() > 0.8


def test_a_shortcut_gets_class_weights_by_name_as_refits_do():
    class Refitted(Classifier):
        class_weight: dict | None = None

        def fit(self, X, y, context):
            self.forest_ = Forest(n_estimators=9, class_weight=self.class_weight).fit(X, y, context)
            return self

        def predict_proba(self, X):
            return self.forest_.predict_proba(X)

    X, y = table()
    context, weights = Context(classes=("a", "absent", "b", "c")), {"b": 9}
    fast, slow = (
        SubsetScorer(estimator, X, y + (y > 0), context).scores([(0, 1), (2, 3, 4)])
        for estimator in (
            Forest(n_estimators=9, class_weight=weights),
            Refitted(class_weight=weights),
        )
    )
    np.testing.assert_array_equal(fast, slow)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sbs[min_features=0]", "min_features"),
        ("sfs[max_features=0]", "max_features"),
        ("sffs[lookahead=-1]", "lookahead"),
        ("sffs[folds=1]", "folds"),
        ("sffs[metric=acuracy]", "accuracy"),
        ("sffs[estimator=none]", "estimator"),
    ],
)
def test_bad_parameters_are_named(text, cause):
    with pytest.raises(InputError, match=cause):
        make("selector", text).fit(*table())
