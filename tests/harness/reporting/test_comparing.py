import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from cabinbench import InputError, compare, leaderboard
from cabinbench.cli import app
from stores import NAMES, Results, made_from


def test_the_difference_and_who_gained_follow_from_the_predictions(tmp_path):
    results = Results(tmp_path)
    stored = [results.add(0.6, classifier="svm"), results.add(0.45, name="baseline")]
    found = compare(tmp_path, rows=["svm", "baseline"])
    board = leaderboard(tmp_path)
    assert found.difference == pytest.approx(board["macro_f1"][0] - board["macro_f1"][1])
    assert 0 < found.ci[0] < found.difference < found.ci[1] and found.p < 0.05
    a, b = (pd.read_parquet(results.store.predictions(row)) for row in stored)
    change = ((a.true == a.predicted) * 1 - (b.true == b.predicted)).groupby(a.subject).mean()
    assert found.gained == pytest.approx(change[change > 0].to_dict())
    assert found.lost == pytest.approx(change[change < 0].to_dict())
    assert next(iter(found.gained.values())) == pytest.approx(change.max())
    assert repr(found).startswith("svm beats baseline")

    back = compare(tmp_path, rows=[stored[1]["id"], stored[0]["id"]])
    assert (-back.ci[1], -back.ci[0], back.p) == (*found.ci, found.p)
    assert "baseline loses to svm" in back.summary


def test_the_command_prints_json_or_text(tmp_path):
    results = Results(tmp_path)
    results.add(0.5, classifier="svm")
    results.add(0.5)
    words = ["compare", str(tmp_path), "--row", "svm", "--row", "logistic"]
    printed = json.loads(CliRunner().invoke(app, words).output)
    assert printed["ci"][0] < 0 < printed["ci"][1] and printed["p"] > 0.05
    assert "cannot be told" in CliRunner().invoke(app, [*words, "--format", "text"]).output


def test_names_average_the_splits_and_pass_over_a_leaky_table(tmp_path):
    for about in {}, {"split_seed": 1}, {"protocol": "random", "leaky": True}:
        Results(tmp_path, **about).add(0.6, classifier="svm")
        Results(tmp_path, **about).add(0.4)
    means = leaderboard(tmp_path).groupby("classifier")["mean_over_splits"].first()
    found = compare(tmp_path, rows=["svm", "logistic"])
    assert found.difference == pytest.approx(means["svm"] - means["logistic"])
    assert found.table == "drivers, protocol subject, mean over 2 splits"


def test_two_versions_of_a_row_are_named_by_their_folders(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    Results(old).add(0.3, key="old")
    Results(new).add(0.6, key="new")
    with pytest.raises(InputError, match=r"is 2 rows .* name one: \w+@"):
        compare(old, new, rows=["logistic", "logistic"])
    assert compare(old, new, rows=[f"logistic@{new}", f"logistic@{old}"]).difference > 0.1


def test_what_limits_a_comparison_is_said_and_names_stay_text(tmp_path):
    results = Results(tmp_path, subjects=5, leaky=True)
    results.add(0.9, classifier=NAMES[0], access="transductive")
    results.add(0.2)
    found = compare(tmp_path, rows=[NAMES[0], "logistic"])
    assert found.ci is found.p is None
    assert all(said in repr(found) for said in ("Too few subjects", "Leaky", "Unequal access"))
    assert "<script" not in found._repr_html_()


@pytest.mark.parametrize(
    "rows, cause",
    [
        (["svm"], "name two rows"),
        (["svm", "logistc"], "did you mean 'logistic'"),
        (["svm", "broken"], "it is failed: .*no memory"),
        (["svm", "edited"], "it is stale: the code of edited has changed"),
        (["svm", "elsewhere"], "cannot be paired.* folds 3 against 5"),
        (["svm", "logistic"], "several tables have both rows"),
    ],
)
def test_rows_that_cannot_be_compared_are_refused(tmp_path, rows, cause):
    for dataset in "a", "b":
        results = Results(tmp_path, dataset=dataset)
        results.add(0.5)
        results.add(0.5, classifier="svm")
    results.add(0.5, classifier="broken", failing=[0])
    results.add(0.5, classifier="edited", about=made_from("edited"))
    results.outdate("edited")
    Results(tmp_path, dataset="a", folds=5).add(0.5, classifier="elsewhere")
    with pytest.raises(InputError, match=cause):
        compare(tmp_path, rows=rows)
