import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

from cabinbench import Context, InputError
from cabinbench.contracts.report import Report
from cabinbench_plugins.classifiers.lssvm import Lssvm, iterative


def table(rows=120, classes=3, seed=0):
    return make_classification(rows, 6, n_informative=4, n_classes=classes, random_state=seed)


def textbook(X, Y, new, gamma, C):
    """Suykens and Vandewalle's bordered system."""
    ones = np.ones((len(X), 1))
    system = np.block([[0, ones.T], [ones, rbf_kernel(X, gamma=gamma) + np.eye(len(X)) / C]])
    solution = np.linalg.solve(system, np.vstack([np.zeros(Y.shape[1]), Y]))
    return rbf_kernel(new, X, gamma=gamma) @ solution[1:] + solution[0]


def refits(X, y, splits, gamma, C):
    Y = np.where(y[:, None] == np.unique(y), 1.0, -1.0)
    outputs = np.empty_like(Y)
    for train, held in splits:
        outputs[held] = textbook(X[train], Y[train], X[held], gamma, C)
    return outputs


@pytest.mark.parametrize("calibrate", [True, False])
def test_outputs_solve_the_textbook_system(calibrate):
    X, y = table()
    model = Lssvm(C=10, gamma=0.3, calibrate=calibrate).fit(X[:90], y[:90])
    expected = textbook(X[:90], 2 * np.eye(3)[y[:90]] - 1, X[90:], 0.3, 10)
    np.testing.assert_allclose(model.outputs(X[90:]), expected, atol=1e-9)
    np.testing.assert_array_equal(model.predict(X[90:]), expected.argmax(axis=1))


@given(st.integers(0, 999), st.integers(2, 4), st.integers(2, 10), st.floats(0.01, 1000))
def test_closed_form_equals_refits(seed, classes, folds, C):
    X, y = table(60, classes, seed)
    subjects = np.random.default_rng(seed).integers(12, size=60)
    splits = Context(groupings=(subjects,)).splits(y, folds)
    predictor = Lssvm(C=C, gamma="auto", search_precision="float64").subset_predictor(X, y, splits)
    expected = refits(X[:, [0, 2, 3]], y, splits, 1 / 3, C)
    np.testing.assert_allclose(predictor.outputs((0, 2, 3)), expected, atol=1e-7)


@pytest.mark.parametrize(("rows", "iterates"), [(100, False), (600, True)])
@pytest.mark.parametrize("subset", [(1,), (0, 1, 2, 3, 4, 5)])
def test_float32_is_close_even_where_a_fold_trains_without_a_class(rows, iterates, subset):
    X, y = table(rows)
    splits = Context().splits(y, 4)
    y[splits[0][1][:5]] = 3
    predictor = Lssvm(gamma=0.1).subset_predictor(X, y, splits)
    assert bool(predictor.iterations) == iterates
    expected = refits(X[:, subset], y, splits, 0.1, 1)
    np.testing.assert_allclose(predictor.outputs(subset), expected, atol=2e-3)


def test_conjugate_gradients_converge_and_else_give_way_to_float64():
    X, y = table(600)
    splits = Context().splits(y, 4)
    predictor = Lssvm(gamma=0.1).subset_predictor(X, y, splits)
    expected = refits(X, y, splits, 0.1, 1)
    found = iterative.held_out(predictor.X, predictor.Y, 0.1, 1, predictor.folds, iterations=12)
    np.testing.assert_allclose(found[predictor.unsort], expected, atol=2e-3)
    predictor.iterations = 1
    np.testing.assert_allclose(predictor.outputs(tuple(range(6))), expected, atol=1e-9)


@pytest.mark.parametrize("rows", [100, 600])
def test_far_outliers_do_not_spoil_the_search(rows):
    X, y = table(rows)
    X[:10, 0] += 1e5
    splits = Context().splits(y, 4)
    found = Lssvm(gamma=0.5).subset_predictor(X, y, splits).outputs((0, 1))
    np.testing.assert_allclose(found, refits(X[:, :2], y, splits, 0.5, 1), atol=5e-3)


def test_nystrom_folds_equal_refits_on_the_same_landmarks():
    X, y = table(200)
    context = Context(report=Report([]))
    splits = context.splits(y, 4)
    model = Lssvm(C=3, gamma=0.2, search_exact_rows=0, search_rank=30)
    predictor = model.subset_predictor(X, y, splits, context)
    centres = predictor.X[predictor.landmarks]
    root = np.linalg.cholesky(rbf_kernel(centres, gamma=0.2))
    mapped = np.linalg.solve(root, rbf_kernel(centres, X, gamma=0.2)).T
    found = predictor.outputs(tuple(range(6)))
    for train, held in splits:
        ridge = Ridge(alpha=1 / 3).fit(mapped[train], 2 * np.eye(3)[y[train]] - 1)
        np.testing.assert_allclose(found[held], ridge.predict(mapped[held]), atol=1e-5)
    assert "30 landmarks" in context.report.notes[0]


def test_nystrom_fit_is_near_exact_and_calibration_keeps_its_labels():
    X, y = table(900)
    exact, calibrated, plain = (
        Lssvm(**settings).fit(X[:600], y[:600]).predict(X[600:])
        for settings in (
            {},
            {"exact_rows": 0, "rank": 150},
            {"exact_rows": 0, "rank": 150, "calibrate": False},
        )
    )
    assert np.mean(exact == calibrated) > 0.98
    np.testing.assert_array_equal(calibrated, plain)


def test_calibration_lowers_the_loss_and_holds_out_subjects():
    X, y = table(600)
    fitted, plain = (Lssvm(calibrate=c).fit(X[:400], y[:400]) for c in (True, False))
    assert log_loss(y[400:], fitted.predict_proba(X[400:])) < log_loss(
        y[400:], plain.predict_proba(X[400:])
    )
    # Each subject is ten copies of one row with a random label: nothing carries over to others.
    subjects = np.arange(400) // 10
    X, y = X[subjects], np.random.default_rng(0).integers(2, size=40)[subjects]
    honest = Lssvm().fit(X, y, Context(groupings=(subjects,)))
    assert honest.sharpness_ < Lssvm().fit(X, y).sharpness_ / 3


def test_constant_columns_give_the_majority():
    assert Lssvm().fit(np.ones((9, 2)), np.arange(9) < 6).predict(np.ones((1, 2)))[0]


@pytest.mark.parametrize("name", ["C", "gamma", "rank", "search_rank"])
def test_bad_parameters_are_named(name):
    with pytest.raises(InputError, match=f"'{name}'"):
        Lssvm(**{name: 0}).fit(*table())
