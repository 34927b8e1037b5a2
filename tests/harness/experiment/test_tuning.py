import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import cabinbench
import kit


def tuned(tmp_path, dataset=None, **keys):
    dataset = dataset or kit.drivers(tmp_path / "d.csv")
    board = cabinbench.run(dataset=dataset, folds=2, out=tmp_path / "o", jobs=0, **keys)
    assert board["status"].tolist() == ["ok"]
    return kit.folds(tmp_path / "o")[0]


def test_a_grid_scores_as_scikit_learn_does_on_the_training_subjects(tmp_path):
    space = {"knn": {"n_neighbors": [1, 15]}}
    keys = {"classifier": "knn[weights=uniform]", "scale": "none", "inner_folds": 9}
    tuning = tuned(tmp_path, sampler="grid", space=space, **keys)["tuning"]
    assert tuning["inner_folds"] == 3, "capped at the training subjects"
    (stored,) = kit.predictions(tmp_path / "o").values()
    frame = pd.read_csv(tmp_path / "d.csv")
    train = frame[~frame["driver"].isin(stored["subject"][stored["fold"] == 0])]
    expected = {}
    for k in (5, 1, 15):
        X, y, cv = train.filter(regex="car|eye"), train["state"], LeaveOneGroupOut()
        predicted = cross_val_predict(KNeighborsClassifier(k), X, y, groups=train["driver"], cv=cv)
        expected[k] = f1_score(y, predicted, average="macro")
    name = "classifier.knn.n_neighbors"
    assert {t["params"][name]: t["score"] for t in tuning["trials"]} == pytest.approx(expected)
    assert tuning["chosen"] == {name: max(expected, key=expected.get)}


def test_a_study_starts_at_the_defaults_prunes_and_leaves_set_parameters_alone(tmp_path):
    fold = tuned(tmp_path, classifier="tree[min_samples_leaf=2]", selector="mi", trials=14)
    trials = fold["tuning"]["trials"]
    assert len(trials) == 14
    assert trials[0]["params"] == {"selector.mi.k": 20, "classifier.tree.max_depth": None}
    assert {trial["state"] for trial in trials} == {"complete", "pruned"}
    used = fold["parameters"][-1]["params"]
    assert used["min_samples_leaf"] == 2
    assert used["max_depth"] == fold["tuning"]["chosen"]["classifier.tree.max_depth"]


def test_choose_works_on_any_stage_and_survives_a_failing_option(tmp_path):
    fold = tuned(
        tmp_path,
        scale="choose[zscore,minmax]",
        selector="choose[none,mi[k=3]+mi[k=2]]",
        classifier="choose[majority,logistic[C=choose[1,10]],tree[max_depth=-1]]",
    )
    assert len(fold["tuning"]["trials"]) == 2 * 2 * 4
    assert fold["tuning"]["chosen"]["classifier"].startswith("logistic")
    assert any("a trial failed" in note for note in fold["notes"])


def test_lookback_and_train_step_leave_the_scored_instants_alone(tmp_path):
    source = """
        class Span(cb.Extractor):
            kinds = ("signal",)
            def transform(self, signals):
                log(points=np.unique(signals.hi - signals.lo), rows=len(signals))
                return cb.Table(np.array([[s.values.std()] for s in signals]), ["std"])
    """
    spy = kit.plugin(tmp_path / "span.py", source, extractor={"span": "Span"})
    board = cabinbench.run(
        dataset="distraction_sim[drivers=4,seconds=12]",
        modalities="head",
        extractor="span",
        lookback=["none", 1, "choose[1,3]"],
        train_step=["none", 0.5],
        folds=2,
        plugins=spy,
        out=tmp_path / "o",
        jobs=0,
    )
    assert board["status"].tolist() == ["ok"] * 6
    assert board["table"].nunique() == 1
    seen = {(*entry["points"], entry["rows"]) for entry in kit.drain(spy)}
    spot_checks = {(60, 8), (180, 8)}
    assert seen - spot_checks == {(points, 12 * n) for points in (60, 180) for n in (7, 19)}
    stored = kit.predictions(tmp_path / "o").values()
    assert len({tuple(frame["sample"]) for frame in stored}) == 1
