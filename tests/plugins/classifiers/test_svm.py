import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.svm import SVC

from cabinbench import Context, Model
from cabinbench.contracts.report import Report
from cabinbench_plugins.classifiers import svm
from cabinbench_plugins.classifiers.platt import couple
from cabinbench_plugins.classifiers.svm import Svm


def problem(classes, rows=300):
    X, y = make_classification(2 * rows, 8, n_informative=5, n_classes=classes, random_state=0)
    return X[:rows], y[:rows], X[rows:], y[rows:]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 100, "gamma": 0.01},
        {"kernel": "linear", "decision_function_shape": "ovo"},
        {"kernel": "poly", "degree": 2, "coef0": 1.0, "gamma": "auto"},
        {"class_weight": "balanced", "break_ties": True},
        {"class_weight": {0: 5.0}},
    ],
)
def test_labels_and_decisions_are_scikit_learns(classes, options):
    X, y, new, _ = problem(classes)
    ours, theirs = Svm(**options).fit(X, y), SVC(**options).fit(X, y)
    np.testing.assert_array_equal(ours.predict(new), theirs.predict(new))
    np.testing.assert_allclose(
        ours.decision_function(new), theirs.decision_function(new), atol=1e-6
    )


@pytest.mark.parametrize("precomputed", [0, 5000])
def test_sample_weights_with_zeros_on_both_kernel_paths(monkeypatch, precomputed):
    monkeypatch.setattr(svm, "PRECOMPUTED_ROWS", precomputed)
    X, y, new, _ = problem(3)
    weights = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
    ours, theirs = Svm().fit(X, y, sample_weight=weights), SVC().fit(X, y, weights)
    np.testing.assert_allclose(
        ours.decision_function(new), theirs.decision_function(new), atol=1e-6
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"C": 100, "gamma": 0.01}, {"C": 1e-3}, {"cache_size": 0.1}, {"class_weight": {0: 5.0}}],
)
@pytest.mark.parametrize("rows", [30, 900])
def test_the_solver_for_many_rows_finds_libsvms_optimum(monkeypatch, options, rows):
    monkeypatch.setattr(svm, "LIBSVM_ROWS", 0)
    X, y, new, _ = problem(3, rows)
    X[1], y[1] = X[0], (y[0] + 1) % 3
    weights = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
    options = options | {"tol": 1e-7, "decision_function_shape": "ovo"}
    ours = Svm(**options).fit(X, y, sample_weight=weights)
    theirs = SVC(**options).fit(X, y, weights)
    # Both round the kernel to single precision, each in its own way.
    np.testing.assert_allclose(
        ours.decision_function(new), theirs.decision_function(new), rtol=1e-3, atol=2e-3
    )


@pytest.mark.parametrize("options", [{"tol": 1e-300}, {"C": 1e9}, {"gamma": 1e9}])
def test_the_solver_for_many_rows_ends_at_extremes(monkeypatch, options):
    monkeypatch.setattr(svm, "LIBSVM_ROWS", 0)
    X, y, *_ = problem(2, 600)
    expected = SVC(**options | {"tol": 1e-3}).fit(X, y).predict(X)
    np.testing.assert_array_equal(Svm(**options).fit(X, y).predict(X), expected)


def test_probabilities_exist_only_on_request():
    assert not Model("svm").has_probabilities
    assert Model("svm[probability=true]").has_probabilities


def test_platt_probabilities_are_scikit_learns_on_the_same_subject_splits():
    X, y, new, _ = problem(2)
    context = Context(groupings=(np.arange(len(y)) // 20,))
    theirs = CalibratedClassifierCV(SVC(gamma=0.1), cv=context.splits(y, 3), ensemble=False)
    ours = Svm(gamma=0.1, probability=True).fit(X, y, context)
    expected = theirs.fit(X, y).predict_proba(new)
    np.testing.assert_allclose(ours.predict_proba(new), expected, atol=1e-3)


def test_coupling_recovers_the_probabilities_behind_consistent_pairs():
    p = np.random.default_rng(0).dirichlet(np.ones(5), 30)
    i, j = np.triu_indices(5, 1)
    np.testing.assert_allclose(couple(p[:, i] / (p[:, i] + p[:, j]), 5), p, atol=1e-9)


def test_probabilities_when_each_class_is_one_subject():
    y = np.arange(60) // 20
    X = np.random.default_rng(0).normal(size=(60, 2)) + 9 * y[:, None]
    model = Svm(probability=True).fit(X, y, Context(groupings=(y,)))
    np.testing.assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("probability", [False, True])
def test_past_exact_rows_it_approximates_and_says_so(probability):
    X, y, new, _ = problem(3)
    context = Context(report=Report([]))
    exact = Svm(exact_rows=300, probability=probability).fit(X, y, context)
    assert not context.report.notes
    mapped = Svm(exact_rows=299, rank=200, probability=probability).fit(X, y, context)
    assert "Nyström" in context.report.notes[0]
    assert (mapped.predict(new) == exact.predict(new)).mean() > 0.95
