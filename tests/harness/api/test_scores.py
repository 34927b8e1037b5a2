"""Scores are right, repeatable, and the ones that plain scikit-learn gives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn import metrics as sk
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import cabinbench
import kit
from cabinbench.store.folder import Store


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=40))
def test_metrics_equal_scikit_learns(pairs):
    true, predicted = np.array(pairs).T
    counts = cabinbench.confusion(true, predicted, 4)
    fixed = {"labels": range(4), "zero_division": 0}
    expected = {
        "macro_f1": sk.f1_score(true, predicted, average="macro", **fixed),
        "f1": sk.f1_score(true, predicted, average="weighted", **fixed),
        "accuracy": sk.accuracy_score(true, predicted),
        "macro_precision": sk.precision_score(true, predicted, average="macro", **fixed),
        "macro_recall": sk.recall_score(true, predicted, average="macro", **fixed),
    }
    if len(set(true)) > 1:
        kappa = sk.cohen_kappa_score(true, predicted, labels=range(4), weights="quadratic")
        expected["weighted_kappa"] = kappa
    for metric, value in expected.items():
        assert cabinbench.score(metric, counts) == pytest.approx(value, abs=1e-12)
    per_class = sk.f1_score(true, predicted, average=None, **fixed)
    assert cabinbench.score("f1", counts, positive=2) == pytest.approx(per_class[2])


@pytest.mark.parametrize("positive", [None, "c1"])
def test_the_leaderboard_equals_scikit_learn_on_the_stored_predictions(tmp_path, positive):
    dataset = kit.drivers(tmp_path / "d.csv") | ({"positive": positive} if positive else {})
    classifiers = ["logistic", "svm", "knn", "majority"]
    board = cabinbench.run(dataset=dataset, classifier=classifiers, out=tmp_path / "o", jobs=0)
    assert len(board) == 4
    assert board["macro_f1"].is_monotonic_decreasing
    for row in board.to_dict("records"):
        stored = pd.read_parquet(row["predictions"])
        true, predicted = stored["true"], stored["predicted"]
        assert len(stored) == stored["sample"].nunique() == 120
        average = (
            {"labels": [positive], "average": "macro"} if positive else {"average": "weighted"}
        )
        assert row["f1"] == pytest.approx(sk.f1_score(true, predicted, **average))
        assert row["macro_f1"] == pytest.approx(sk.f1_score(true, predicted, average="macro"))
        assert row["accuracy"] == pytest.approx(sk.accuracy_score(true, predicted))
        best = stored[["p_c0", "p_c1", "p_c2"]].idxmax(axis=1).str.removeprefix("p_")
        assert best.tolist() == predicted.tolist()


@pytest.mark.parametrize(
    ("scale", "scaler"), [("zscore", StandardScaler), ("minmax", MinMaxScaler)]
)
def test_a_row_equals_a_pipeline_fitted_on_the_training_fold(tmp_path, scale, scaler):
    dataset = kit.drivers(tmp_path / "d.csv")
    frame = pd.read_csv(tmp_path / "d.csv")
    frame.loc[::7, "car_a"] = np.nan
    frame.to_csv(tmp_path / "d.csv", index=False)
    cabinbench.run(dataset=dataset, scale=scale, out=tmp_path / "o", jobs=0)
    store = Store(tmp_path / "o")
    (row,) = store.rows()
    X = frame.filter(regex="car|eye")
    for fold, stored in pd.read_parquet(store.predictions(row)).groupby("fold"):
        test = frame["driver"].isin(stored["subject"])
        oracle = make_pipeline(scaler(), SimpleImputer(strategy="median"), LogisticRegression())
        oracle.fit(X[~test], frame["state"][~test])
        np.testing.assert_allclose(stored.filter(like="p_c"), oracle.predict_proba(X[test]), 1e-6)
        blanked = pd.read_parquet(store.fold_file(row, "blanked", 0, fold))
        without = oracle.predict(X[test].assign(eye_a=np.nan, eye_b=np.nan))
        assert blanked["eye"].tolist() == without.tolist()


def test_workers_and_the_order_of_axes_change_no_prediction(tmp_path, monkeypatch):
    axes = {
        "selector": ["none", "mi[k=2]"],
        "classifier": ["random_forest[n_estimators=5]", "choose[knn,tree]"],
        "seed": [0, 1],
        "trials": [0, 3],
    }
    dataset = kit.drivers(tmp_path / "d.csv")
    backwards = {axis: values[::-1] for axis, values in reversed(axes.items())}
    for jobs, matrix in ((1, axes), (2, backwards)):
        monkeypatch.setenv("CABINBENCH_CACHE", str(tmp_path / f"cache{jobs}"))
        out = tmp_path / f"o{jobs}"
        board = cabinbench.run(matrix, dataset=dataset, folds=2, out=out, jobs=jobs, threads=1)
        assert board["status"].tolist() == ["ok"] * 8
    kit.same_predictions(tmp_path / "o1", tmp_path / "o2")


def test_a_class_that_training_lacks_keeps_its_column(tmp_path):
    dataset = kit.drivers(tmp_path / "d.csv", classes=2)
    frame = pd.read_csv(tmp_path / "d.csv")
    frame.loc[frame["driver"] == "d00", "state"] = "a_rare"
    frame.to_csv(tmp_path / "d.csv", index=False)
    cabinbench.run(dataset=dataset, protocol="loso", out=tmp_path / "o", jobs=0)
    (stored,) = kit.predictions(tmp_path / "o").values()
    alone = stored[stored["subject"] == "d00"]
    assert (alone["p_a_rare"] == 0).all()
    assert set(alone["predicted"]) == {"c0", "c1"}


@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.parametrize(
    ("dataset", "honest", "expected"), [("sim1", "subject", 0.51), ("uta_rldd", "official", 0.56)]
)
def test_the_leak_gap_on_real_people(tmp_path, dataset, honest, expected):
    protocols = [honest, "random"]
    board = cabinbench.run(
        dataset=dataset, classifier="forest", protocol=protocols, out=tmp_path
    ).set_index("protocol")
    assert board.loc[honest, "macro_f1"] == pytest.approx(expected, abs=0.025)
    assert board.loc["random", "macro_f1"] > 0.95
    assert board.loc[protocols, "leaky"].tolist() == [False, True]
