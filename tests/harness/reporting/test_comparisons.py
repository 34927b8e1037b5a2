import re

import numpy as np
import pytest
from scipy.stats import rankdata

from cabinbench.reporting.boards import leaderboard, render
from cabinbench.reporting.statistics.comparisons import effects
from cabinbench.reporting.statistics.ranking import rank
from stores import Results, made_from


def test_the_leak_gap_pairs_equal_pipelines_on_equal_data(tmp_path):
    Results(tmp_path).add(0.3)
    Results(tmp_path).add(0.3, classifier="alone")
    Results(tmp_path, protocol="random", leaky=True).add(0.9)
    Results(tmp_path, protocol="random", leaky=True, shuffled=True).add(0)
    Results(tmp_path, dataset="other", protocol="random", leaky=True).add(0.9)
    rows = leaderboard(tmp_path).dropna(subset="leak_gap")
    honest, leaky = rows.macro_f1
    assert list(rows.protocol) == ["subject", "random"]
    assert list(rows.leak_gap) == [leaky - honest] * 2
    assert f"{leaky - honest:+.3f}" in render(tmp_path)


def test_an_effect_compares_only_rows_that_differ_in_nothing_else(tmp_path):
    results = Results(tmp_path)
    for classifier, skill in ("svm", 0.2), ("knn", 0.4):
        results.add(skill, classifier=classifier)
        results.add(skill + 0.2, classifier=classifier, selector="mi")
    results.add(1, classifier="unmatched", selector="mi")
    scores = leaderboard(tmp_path).pivot(index="classifier", columns="selector", values="macro_f1")
    (effect,) = (e for e in effects(rank([tmp_path]).tables[0]) if e.axis == "selector")
    assert (effect.value, effect.baseline, len(effect.pairs)) == ("mi", "none", 2)
    assert effect.difference.change == pytest.approx((scores.mi - scores.none).mean())
    assert (
        0 < effect.difference.interval[0] < effect.difference.change < effect.difference.interval[1]
    )


def test_mean_ranks_cover_the_pipelines_that_finished_everywhere(tmp_path):
    for dataset, skills in {"a": (0.2, 0.5, 0.8), "b": (0.8, 0.2, 0.5), "c": (0.2, 2, 2)}.items():
        for name, skill in zip("xyz", skills):
            Results(tmp_path, dataset=dataset).add(skill, classifier=name)
    Results(tmp_path, dataset="a").add(1, classifier="once")
    rows = leaderboard(tmp_path).dropna(subset="mean_rank")
    scores = rows.pivot(index="dataset", columns="classifier", values="macro_f1")
    expected = rankdata(-scores, axis=1).mean(0)
    np.testing.assert_allclose(rows.groupby("classifier").mean_rank.first(), expected)
    assert "Mean ranks" in render(tmp_path)


def test_splits_are_averaged_for_the_pipelines_that_finished_on_all(tmp_path):
    for seed, skill in enumerate([0.2, 0.4, 0.9]):
        results = Results(tmp_path, split_seed=seed)
        results.add(skill)
        results.add(skill, adapter="per_subject", access="transductive")
        results.add(0.5, classifier="svm", failing=[0] * (seed == 1))
    Results(tmp_path, protocol="loso").add(0.1)
    board = leaderboard(tmp_path)
    split = board[(board["protocol"] == "subject") & (board["classifier"] == "logistic")]
    means = split.groupby("access")["macro_f1"].transform("mean")
    assert split["mean_over_splits"].tolist() == pytest.approx(means.tolist())
    assert board.drop(split.index)["mean_over_splits"].isna().all()
    first, second = render(tmp_path, format="md").split("###")[1:3]
    assert "mean over splits" in first
    assert f"{means.iloc[0]:.3f}" in first
    assert re.search(r"svm +\| +- \| +- \| +- \| +0\.\d+ - 0\.\d+", first)
    assert "Failed (svm)" in first
    assert "mean over splits (transductive)" in second


def test_only_real_repeats_are_averaged_and_they_carry_the_audit(tmp_path):
    finding = {"check": "duplicates", "message": "copies abound"}
    for seed in 0, 1:
        Results(tmp_path, split_seed=seed).add(0.5, classifier="svm", seeds=range(seed + 1))
        Results(tmp_path, split_seed=seed, protocol="loso").add(0.5)
        Results(tmp_path, split_seed=seed, dataset="few", subjects=3).add(0.5)
    assert leaderboard(tmp_path)["mean_over_splits"].isna().all()
    for seed in 0, 1:
        Results(tmp_path / "b", split_seed=seed, audit=[finding] * seed).add(0.5)
        Results(tmp_path / "b", split_seed=seed, protocol="random", leaky=True).add(0.9)
    text = render(tmp_path / "b", format="md")
    assert "findings (duplicates)" in text.split("###")[1]
    assert "copies abound" in text
    assert text.count("Leak gap") == 2


def effect_cells(folder):
    section = next(s for s in render(folder, format="md").split("### ") if s.startswith("Effects"))
    lines = [line.split("|") for line in section.splitlines() if "|" in line]
    return {(line[2].strip(), line[3].strip()) for line in lines[2:]}


def test_only_the_component_that_widens_access_is_tagged_in_the_effects(tmp_path):
    results = Results(tmp_path)
    for classifier in "logistic", "boosting":
        results.add(0.4, classifier=classifier)
        results.add(0.6, classifier=classifier, adapter="per_subject", access="transductive")
        results.add(0.5, classifier=classifier, extractor="history", access="causal")
    assert effect_cells(tmp_path) == {
        ("boosting", "logistic"),
        ("per_subject (transductive)", "none"),
        ("history (causal)", "default"),
    }


def test_a_stale_row_enters_no_comparison(tmp_path):
    for about in {}, {"split_seed": 1}, {"protocol": "random", "leaky": True}, {"dataset": "b"}:
        results = Results(tmp_path, **about)
        results.add(0.3)
        results.add(0.4, classifier="svm")
        results.add(0.5, selector="sfs")
        results.add(0.9, selector="mi", about=made_from("mi"))
    results.outdate("mi")
    board = leaderboard(tmp_path)
    stale = board[board["selector"] == "mi"]
    assert list(stale["status"]) == ["stale"] * 4
    derived = ["rank", "tied_with_leader", "macro_f1", "leak_gap", "mean_rank", "mean_over_splits"]
    assert stale[derived].isna().all(axis=None)
    assert board.drop(stale.index)[derived].notna().any().all()
    assert effect_cells(tmp_path) == {("svm", "logistic"), ("sfs", "none")}
    assert "mi" not in render(tmp_path, format="md").split("###")[1]
