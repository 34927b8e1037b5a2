import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from cabinbench import InputError, run
from cabinbench.reporting.boards import leaderboard, render
from kit import drivers
from stores import COST, Results


@pytest.mark.parametrize("positive", [None, "tired"])
def test_every_score_is_scikit_learns_on_the_stored_predictions(tmp_path, positive):
    classes = ["angry", "calm", "tired"]
    Results(tmp_path, classes=classes, positive=positive).add(0.4, seeds=[0, 3])
    asked = ["macro_precision", "macro_recall", "weighted_kappa", "recall", "log_loss"]
    (row,) = json.loads(render(tmp_path, format="json", metrics=asked))

    def oracle(stored):
        pair = stored["true"], stored["predicted"]
        f1 = {"labels": [positive], "average": "macro"} if positive else {"average": "weighted"}
        return {
            "macro_f1": metrics.f1_score(*pair, average="macro"),
            "f1": metrics.f1_score(*pair, **f1),
            "accuracy": metrics.accuracy_score(*pair),
            "macro_precision": metrics.precision_score(*pair, average="macro"),
            "macro_recall": metrics.recall_score(*pair, average="macro"),
            "weighted_kappa": metrics.cohen_kappa_score(*pair, weights="quadratic"),
            "recall_calm": metrics.recall_score(*pair, average=None)[1],
            "log_loss": metrics.log_loss(pair[0], stored[[f"p_{c}" for c in classes]]),
        }

    seeds = [oracle(stored) for _, stored in pd.read_parquet(row["predictions"]).groupby("seed")]
    assert row["seed"] == [0, 3]
    for name, expected in pd.DataFrame(seeds).mean().items():
        assert row[name] == pytest.approx(expected, abs=1e-12), name
    assert row["macro_f1_ci"][0] < row["macro_f1"] < row["macro_f1_ci"][1]


def test_robustness_and_cost(tmp_path):
    results = Results(tmp_path)
    stored = results.add(0.8, blanked=["gaze", "vehicle"])
    results.add(0.1, modalities="gaze", record={"probabilities": False})
    both, one = leaderboard(tmp_path, metrics=["robustness", "cost", "log_loss"]).itertuples()
    blanked = pd.read_parquet(results.store.fold_file(stored, "blanked", 0, 0).parent)
    true = results.classes[results.true]
    assert both.without_gaze == pytest.approx(metrics.f1_score(true, blanked.gaze, average="macro"))
    assert (both.fit_s, both.predict_ms, both.peak_mb) == pytest.approx((4, 1, 50))
    assert np.isnan([one.without_gaze, one.log_loss]).all()


def test_training_scores_show_what_a_classifier_memorises(tmp_path):
    classifiers = ["knn[n_neighbors=1]", "majority", "cluster_refine"]
    dataset = drivers(tmp_path / "drivers.csv")
    keys = {"dataset": dataset, "classifier": classifiers, "folds": 2, "jobs": 0}
    for asked in (False, True):
        run(**keys, training_scores=asked, out=tmp_path / "out")
        scores = leaderboard(tmp_path / "out", metrics=["training"])["training_accuracy"]
        assert len(scores) == 3 and scores.notna().any() == asked
    board = leaderboard(tmp_path / "out", metrics=["training"]).set_index("classifier")
    memoriser, constant, transductive = board.loc[classifiers].itertuples()
    assert memoriser.training_accuracy == memoriser.training_macro_f1 == 1 > memoriser.accuracy
    assert (constant.training_accuracy, constant.training_macro_f1) == pytest.approx((1 / 3, 1 / 6))
    assert np.isnan(transductive.training_accuracy)


def test_a_search_counts_in_the_cost_and_an_untimed_one_is_noted(tmp_path):
    results, tuning = Results(tmp_path), {"metric": "macro_f1", "chosen": {}, "trials": []}
    search = COST | {"stage": "search", "fit_s": 30.0, "predict_s": 0.0}
    results.add(0.8, classifier="timed", record={"tuning": tuning, "costs": [COST, search]})
    results.add(0.5, classifier="untimed", record={"tuning": tuning})
    assert list(leaderboard(tmp_path, metrics=["cost"])["fit_s"]) == [32, 4]
    assert "(untimed): fit time leaves out the search" in render(tmp_path, metrics=["cost"])


def test_only_finished_rows_are_ranked_and_transductive_ones_apart(tmp_path):
    results = Results(tmp_path)
    results.add(0.2, classifier="weak")
    results.add(0.7, classifier="strong")
    results.add(0.9, classifier="peeks", access="transductive")
    results.add(1, classifier="broken", failing=[1])
    results.add(1, classifier="stopped", unfinished=[2])
    results.announce(dataset="lost", error="no such file")
    rows = json.loads(render(tmp_path, format="json"))
    assert [(r["classifier"], r["status"], r["rank"], r["tied_with_leader"]) for r in rows] == [
        ("strong", "ok", 1, True),
        ("weak", "ok", 2, False),
        ("broken", "failed", None, None),
        ("stopped", "partial", None, None),
        ("peeks", "ok", 1, True),
        ("logistic", "failed", None, None),
    ]
    assert rows[2]["macro_f1"] is rows[3]["macro_f1"] is None
    assert list(leaderboard(tmp_path, tables=[]).error) == ["no such file"]


def test_a_missing_seed_makes_a_row_partial(tmp_path):
    results = Results(tmp_path)
    results.add(0.5)
    results.announce(seeds=[1])
    assert list(leaderboard(tmp_path).error) == ["3 of 6 folds are done"]


@pytest.mark.parametrize(
    "ids, said",
    [
        (["subject"], "resample 30 subjects"),
        (["recording"], "resample 60 recordings"),
        ([], "resample 600 samples"),
    ],
)
def test_the_table_says_what_is_resampled(tmp_path, ids, said):
    Results(tmp_path, ids=ids).add(0.5)
    text = render(tmp_path, width=200)
    assert said in text and "Too few" not in text


def test_an_interval_over_grouped_samples_is_the_binomial_one(tmp_path):
    Results(tmp_path, subjects=300, ids=[]).add(0.4)
    (row,) = leaderboard(tmp_path).itertuples()
    width = 2 * 1.96 * np.sqrt(row.accuracy * (1 - row.accuracy) / 6000)
    assert np.ptp(row.accuracy_ci) == pytest.approx(width, rel=0.12)


@pytest.mark.parametrize("subjects, has_interval", [(3, False), (12, True)])
def test_too_few_subjects(tmp_path, subjects, has_interval):
    Results(tmp_path, subjects=subjects).add(0.5)
    assert f"Too few subjects ({subjects})" in render(tmp_path)
    assert bool(leaderboard(tmp_path).macro_f1_ci[0]) == has_interval


def test_merging_ranks_together_only_equal_data_and_splits(tmp_path):
    mine, theirs = tmp_path / "mine", tmp_path / "theirs"
    Results(mine).add(0.3, classifier="svm")
    Results(mine).add(0.5, classifier="knn", unfinished=[0])
    Results(theirs).add(0.3, classifier="svm")
    Results(theirs).add(0.5, classifier="knn")
    Results(theirs, data="edited").add(0.9, classifier="tree")
    rows = leaderboard(mine, theirs, mine)
    tables = sorted(list(zip(t.classifier, t["rank"])) for _, t in rows.groupby("table"))
    assert tables == [[("knn", 1), ("svm", 2)], [("tree", 1)]]
    assert all(f"table {table[:8]}" in render(mine, theirs) for table in rows.table)


def test_one_pipeline_from_different_code_is_shown_with_its_store(tmp_path):
    for name in "old", "new":
        Results(tmp_path / name).add(0.3, key=name)
    text = render(tmp_path / "old", tmp_path / "new", width=300)
    assert str(tmp_path / "old") in text and str(tmp_path / "new") in text


def test_bad_input_names_its_cause(tmp_path):
    results = Results(tmp_path)
    path = results.store.fold_file(results.add(0.5), "predictions", 0, 1)
    with pytest.raises(InputError, match="did you mean 'log_loss'"):
        render(tmp_path, metrics=["logloss"])
    with pytest.raises(InputError, match="did you mean 'latex'"):
        render(tmp_path, format="laetx")
    stored = pd.read_parquet(path)
    for damage, cause in [
        (lambda: stored[1:].to_parquet(path), "199 rows for 200 samples"),
        (lambda: stored.assign(predicted="bored").to_parquet(path), "none of the classes"),
        (lambda: stored.drop(columns="predicted").to_parquet(path), "damaged"),
        (lambda: path.write_bytes(b"torn"), "damaged"),
        (path.unlink, "missing"),
    ]:
        damage()
        with pytest.raises(InputError, match=cause):
            render(tmp_path)


def test_text_needs_no_heavy_library_and_no_plugin(tmp_path):
    Results(tmp_path).add(0.5)
    code = "import sys, cabinbench as b; b.render(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert not {"pandas", "scipy", "matplotlib", "sklearn", "cabinbench_plugins"} & set(loaded)
