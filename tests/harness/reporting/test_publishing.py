import json
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from cabinbench import InputError, compare, leaderboard, publish, render, run
from cabinbench.cli import app
from cabinbench.reporting.boards import FORMATS
from stores import Results, made_from

EVERYTHING = ["recall", "log_loss", "robustness", "cost", "weighted_kappa"]


def contents(folder):
    return {file.name: file.read_text("utf-8") for file in folder.iterdir()}


@pytest.mark.parametrize("ids", [["subject"], ["recording"], []])
def test_a_new_row_fares_against_published_rows_as_in_a_joint_run(tmp_path, ids):
    theirs, mine, joint, published = (tmp_path / name for name in "tmjp")
    for split in 0, 1:
        for folder in theirs, joint:
            results = Results(folder, ids=ids, split_seed=split)
            results.add(0.5, classifier="svm", seeds=[0, 2], blanked=["gaze", "vehicle"])
            results.add(0.3, name="weak", record={"notes": ["approximated"]})
            results.add(0.7, classifier="rnn", record={"access": "causal"})
        for folder in mine, joint:
            Results(folder, ids=ids, split_seed=split).add(0.52, classifier="mine")
    publish(theirs, output=published)
    shutil.rmtree(theirs)
    expected = leaderboard(joint, metrics=EVERYTHING).drop(columns="predictions")
    for folders in (published, mine), (mine, published):
        merged = leaderboard(*folders, metrics=EVERYTHING).drop(columns="predictions")
        pd.testing.assert_frame_equal(merged, expected, check_exact=True)
    rows = ["mine", "svm"]
    assert compare(mine, published, rows=rows) == compare(joint, rows=rows)
    assert all("svm" in render(mine, published, format=format) for format in FORMATS)
    assert len(leaderboard(published, joint)) == len(expected)


def test_a_real_run_merges_with_its_published_rival(tmp_path):
    keys = {"dataset": "distraction_sim[drivers=6,seconds=20]", "folds": 2, "jobs": 0}
    for name in "lda", "naive_bayes":
        run(out=tmp_path / name, classifier=name, **keys)
    words = ["leaderboard", tmp_path / "lda", "--format", "published", "--output", tmp_path / "p"]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    merged, joint = (leaderboard(tmp_path / "naive_bayes", tmp_path / f) for f in ("p", "lda"))
    same = ["id", "rank", "macro_f1", "macro_f1_ci", "tied_with_leader"]
    pd.testing.assert_frame_equal(merged[same], joint[same])


def test_only_finished_rows_are_published_and_no_sample_or_local_path(tmp_path):
    dataset = r'table[label=y,path="/home/a person/x.csv",other=C:\home\y.csv]'
    results = Results(tmp_path / "run", dataset=dataset, citation="See https://example.org/a/b")
    results.add(0.5, about={"base": "/home/me"}, record={"notes": ["read /home/me/w.txt"]})
    results.add(0.5, classifier="broken", failing=[0])
    results.add(0.5, classifier="edited", about=made_from("edited"))
    results.outdate("edited")
    publish(tmp_path / "run", output=tmp_path / "p")
    written = contents(tmp_path / "p")
    assert set(written) == {"counts.json", "leaderboard.json", "leaderboard.md"}
    for absent in "home", "broken", "edited", str(tmp_path):
        assert absent not in str(written)
    assert "https://example.org/a/b" in written["counts.json"]
    ((seed,),) = (row["counts"] for row in json.loads(written["counts.json"])["tables"][0]["rows"])
    assert [sum(subject) for subject in seed] == [20] * 30
    publish(tmp_path / "p", output=tmp_path / "p")
    assert contents(tmp_path / "p") == written


def test_published_rows_do_not_go_stale(tmp_path):
    Results(tmp_path / "old").add(0.5, about=made_from("logistic"))
    publish(tmp_path / "old", output=tmp_path / "p")
    mine = Results(tmp_path / "mine")
    mine.add(0.7, key="new")
    mine.outdate("logistic")
    assert list(leaderboard(tmp_path / "mine", tmp_path / "old")["status"]) == ["ok", "stale"]
    assert list(leaderboard(tmp_path / "mine", tmp_path / "p")["rank"]) == [1, 2]


@pytest.mark.parametrize(
    "design, said",
    [
        ({"split_seed": 7}, "split seed 7 against 0"),
        ({"folds": 5}, "folds 5 against 3"),
        ({"protocol": "loso"}, "protocol loso against subject"),
        ({"subjects": 29, "data": "fewer"}, "samples 580 against 600; subjects 29 against 30"),
        ({"data": "edited"}, "the samples' values, labels or ids"),
    ],
)
def test_a_table_that_does_not_merge_says_what_differs(tmp_path, design, said):
    Results(tmp_path / "run").add(0.5)
    Results(tmp_path / "run", protocol="random", split_seed=3).add(0.5)
    publish(tmp_path / "run", output=tmp_path / "p")
    Results(tmp_path / "mine", **design).add(0.5, classifier="svm")
    folders = tmp_path / "mine", tmp_path / "p"
    assert render(*folders, width=999).count(f"differs in {said}.") == 1
    assert said in render(*folders, format="json")
    assert list(leaderboard(*folders)["rank"]) == [1, 1, 1]


@pytest.mark.parametrize("has_counts", [True, False])
def test_a_leaderboard_of_other_samples_is_replaced_only_on_request(tmp_path, has_counts):
    output = tmp_path / "p"
    Results(tmp_path / "first").add(0.5)
    Results(tmp_path / "subset", subjects=12, data="subset").add(0.9)
    publish(tmp_path / "first", output=output)
    if not has_counts:
        (output / "counts.json").unlink()
        with pytest.raises(InputError, match=r"no counts\.json.*cabinbench run"):
            render(output)
    before = contents(output)
    with pytest.raises(InputError, match="other samples of drivers"):
        publish(tmp_path / "subset", output=output)
    assert contents(output) == before
    publish(tmp_path / "first", output=output)
    publish(tmp_path / "subset", output=output, new_samples=True)
    assert list(leaderboard(output)["ci_units"]) == [12]


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ('"format":1', '"format":2', "upgrade cabinbench"),
        ('"seeds":[0]', '"seeds":[0,1]', "damaged"),
        ('"counts":[[[', '"counts":[[[9', "damaged"),
        ('"counts":[[[', '"counts":[[[0.', "whole numbers"),
        ('"leaky"', '"leaking"', "lacks 'leaky'"),
        ('"driver 0"', '"somebody"', "do not fit the samples"),
        ("\n]}\n", "", "damaged"),
    ],
)
def test_damaged_counts_are_refused(tmp_path, old, new, cause):
    Results(tmp_path / "run").add(0.5)
    counts, *_ = publish(tmp_path / "run", output=tmp_path / "p")
    counts.write_text(counts.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        render(tmp_path / "run", tmp_path / "p")
