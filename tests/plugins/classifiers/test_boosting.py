import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.metrics import balanced_accuracy_score

from cabinbench import Context, InputError
from cabinbench_plugins import extras
from cabinbench_plugins.classifiers.boosting import Boosting


def table(rows, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes + 1, rows).clip(max=classes - 1)
    X = rng.normal(size=(rows, 20)) + y[:, None] * (np.arange(20) < 4)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


@pytest.mark.parametrize("classes", [2, 3])
def test_equals_lightgbms_own_classifier_on_any_number_of_threads(classes):
    X, y = table(600, classes)
    settings = {"n_estimators": 30, "learning_rate": 0.07, "num_leaves": 12, "max_bin": 31}
    chosen = {"min_child_samples": 6, "colsample_bytree": 0.5, "class_weight": "balanced"}
    oracle = LGBMClassifier(**settings, **chosen, extra_trees=True, random_state=3, verbosity=-1)
    expected = oracle.set_params(n_jobs=1).fit(X, y).booster_.predict(X)
    for threads in (1, 2):
        ours = Boosting(n_estimators=30).fit(X, y, Context(seed=3, threads=threads))
        found = ours.predict_proba(X)
        np.testing.assert_allclose(found if classes > 2 else found[:, 1], expected, atol=1e-9)


def test_it_learns_from_thirty_rows():
    X, y = table(330, 2)
    # LightGBM's own leaf size allows no split here, which scores 0.5.
    assert balanced_accuracy_score(y[30:], Boosting().fit(X[:30], y[:30]).predict(X[30:])) > 0.6


def test_a_bad_setting_and_a_lacking_extra_are_named(monkeypatch):
    with pytest.raises(InputError, match="num_leaves"):
        Boosting(num_leaves=1).fit(*table(50, 2))
    monkeypatch.setattr(extras, "find_spec", lambda library: None)
    with pytest.raises(InputError, match=r"\.\[boosting\]"):
        Boosting().fit(*table(50, 2))
