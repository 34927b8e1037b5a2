"""Access follows from what runs, and a row whose result depends on its neighbours is not ranked."""

import numpy as np
import pandas as pd
import pytest

import cabinbench
import kit

SOURCE = """
    import pandas as pd
    class Smooth(cb.Extractor):
        kinds = ("table",)
        def transform(self, X):
            rolling = pd.DataFrame(X.values).rolling(25, min_periods=1, center=True)
            return cb.Table(rolling.mean().to_numpy(), X.columns)

    class Centre(cb.Extractor):
        kinds = ("table",)
        def fit(self, X, y): pass
        def transform(self, X):
            return cb.Table(X.values - X.values.mean(axis=0), X.columns)

    class Clock(cb.Extractor):
        kinds = ("signal",)
        def transform(self, X):
            return cb.Table(X.start[:, None], ["since"])

    class Watch(cb.Extractor):
        kinds = ("table",)
        def transform(self, X):
            log(rows=X.values[:, 0])
            return X

    class Noisy(cb.Extractor):
        kinds = ("table",)
        def transform(self, X):
            return cb.Table(X.values + np.random.normal(size=X.values.shape), X.columns)

    class Follow(cb.Extractor):
        kinds = ("table",)
        def fit(self, X, y):
            self.mean_ = X.values.mean(axis=0)
        def transform(self, X):
            self.mean_ = (self.mean_ + X.values.mean(axis=0)) / 2
            return cb.Table(X.values - self.mean_, X.columns)

    class Jitter(cb.Extractor):
        kinds = ("table",)
        def fit(self, X, y):
            self.random_ = np.random.default_rng(0)
        def transform(self, X):
            return cb.Table(self.random_.normal(X.values), X.columns)

    from sklearn.linear_model import LogisticRegression, SGDClassifier
    from sklearn.neighbors import KNeighborsClassifier
    NET, SHARED = SGDClassifier("log_loss", alpha=0.1, random_state=0), LogisticRegression()

    class Tune(cb.Classifier):
        def fit(self, X, y):
            NET.partial_fit(X, y, classes=[0, 1, 2])
        def predict_proba(self, X):
            return NET.predict_proba(X)

    class Bank(cb.Classifier):
        seen = []
        def fit(self, X, y):
            self.seen.append((X, y))
        def predict(self, X):
            return KNeighborsClassifier().fit(*map(np.concatenate, zip(*self.seen))).predict(X)

    class Anew(cb.Classifier):
        def fit(self, X, y):
            SHARED.fit(X, y)
        def predict_proba(self, X):
            return SHARED.predict_proba(X)

    class Balance(cb.Classifier):
        def fit(self, X, y): pass
        def predict(self, X):
            return X[:, 0].argsort().argsort() * 3 // len(X)

    class Wrapper(cb.Classifier):
        inner: str = "cluster_refine"
        def fit(self, X, y, context):
            self.model_ = cb.Model(self.inner).fit(X, y, context)
        def predict_proba(self, X):
            return self.model_.predict_proba(X)
"""
EXTRACTORS = ("Smooth", "Centre", "Clock", "Watch", "Noisy", "Follow", "Jitter")
CLASSIFIERS = ("Balance", "Wrapper", "Tune", "Bank", "Anew")


@pytest.fixture
def run(tmp_path):
    names = {"extractor": {name.lower(): name for name in EXTRACTORS}}
    names["classifier"] = {name.lower(): name for name in CLASSIFIERS}
    matrix = {"dataset": kit.drivers(tmp_path / "d.csv"), "folds": 2}
    matrix["plugins"] = kit.plugin(tmp_path / "p.py", SOURCE, **names)
    return lambda **keys: cabinbench.run(matrix, out=tmp_path / "o", jobs=0, **keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"extractor": "smooth"},
        {"extractor": "centre"},
        {"extractor": "follow"},
        {"classifier": "balance"},
        {"extractor": "clock", "dataset": "distraction_sim[drivers=2,seconds=20,step=1]"},
    ],
)
def test_a_stage_that_uses_other_rows_fails_its_row(run, keys):
    (row,) = run(**keys).itertuples()
    assert row.status == "failed"
    assert f"{next(iter(keys.values()))} leaks: a row's result depends on the other" in row.error


@pytest.mark.parametrize(
    "keys",
    [
        {"extractor": "noisy"},
        {"extractor": "jitter"},
        {"classifier": "majority[strategy=uniform]"},
        {"classifier": "knn"},
    ],
)
def test_one_that_draws_at_random_or_breaks_ties_does_not(run, keys):
    assert run(**keys)["status"].tolist() == ["ok"]


@pytest.mark.parametrize("name", ["tune", "bank"])
def test_a_stage_that_keeps_what_other_folds_taught_it_fails_its_row(run, name):
    (row,) = run(classifier=name).itertuples()
    assert row.status == "failed"
    assert f"{name} leaks: it keeps what it learned in other folds" in row.error


def test_a_shared_model_that_each_fit_starts_anew_does_not(run):
    assert run(classifier="anew")["status"].tolist() == ["ok"]


def test_a_stateless_extractor_gets_its_rows_shuffled_and_they_return_in_order(tmp_path, run):
    frame = pd.read_csv(tmp_path / "d.csv").assign(car_a=np.arange(120))
    frame.to_csv(tmp_path / "d.csv", index=False)
    board = run(extractor=["watch", "identity"], modalities="car")
    rows = kit.drain(tmp_path / "p.py")[0]["rows"]
    assert sorted(rows) == list(range(120))
    assert abs(np.corrcoef(rows, range(120))[0, 1]) < 0.3
    assert board["macro_f1"].nunique() == 1


def test_access_follows_from_what_runs(run):
    inner = ["wrapper", "wrapper[inner=knn]", "wrapper[inner=choose[knn,cluster_refine]]"]
    board = run(classifier=inner).set_index("classifier").loc[inner]
    assert board["access"].tolist() == ["transductive", "inductive", "transductive"]
    assert set(board["status"]) == {"ok"}


def test_features_that_are_all_missing_fail_the_row(tmp_path, run):
    frame = pd.read_csv(tmp_path / "d.csv").assign(eye_a=np.nan, eye_b=np.nan)
    frame.to_csv(tmp_path / "d.csv", index=False)
    board = run(modalities=["eye", "all"]).set_index("modalities")
    assert board["status"].to_dict() == {"all": "ok", "eye": "failed"}
    assert "eye" in board.loc["eye", "error"]


def test_per_subject_is_skipped_where_every_driver_has_one_label(tmp_path, run, capsys):
    frame = pd.read_csv(tmp_path / "d.csv").assign(state=np.arange(120) // 20 % 2)
    frame.to_csv(tmp_path / "one.csv", index=False)
    datasets = [kit.table(tmp_path / name) for name in ("d.csv", "one.csv")]
    assert len(run(dataset=datasets, adapter=["none", "per_subject"])) == 3
    assert "would erase the label: every driver has just one" in capsys.readouterr().err
