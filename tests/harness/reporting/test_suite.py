"""The table of recipes by tasks."""

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from cabinbench.reporting.boards import leaderboard, render
from cabinbench.reporting.statistics.ranking import rank
from cabinbench.reporting.statistics.suite import recipe_suite
from cabinbench.store.migration import DEFAULTS
from stores import Results


def add(results, skill, recipe, **more):
    """A recipe's row, which becomes another classifier on each dataset."""
    became = f"{recipe} on {results.record['dataset']}"
    about = {"matrix": {"classifier": "recipe"}, "defaults": {"recipe": "none", **DEFAULTS}}
    results.add(skill, recipe=recipe, classifier=became, about=about, **more)


def test_recipes_are_ranked_and_set_against_the_baseline_across_protocols(tmp_path):
    for dataset, protocol, skill in ("a", "subject", 0.2), ("b", "loso", 0.3), ("c", "loso", 0.1):
        results = Results(tmp_path, dataset=dataset, protocol=protocol)
        results.add(0.3 if dataset == "c" else 0.1)
        results.add(0.9, classifier="no recipe")
        add(results, 2 * skill, "good")
        add(results, 0.8, "peeking", access="transductive")
    add(results, 0.95, "lone")
    add(Results(tmp_path, dataset="a", protocol="random", leaky=True), 1, "good")
    add(Results(tmp_path, dataset="b", shuffled=True), 0, "good")

    good, baseline, lone, peeking = recipe_suite(rank([tmp_path]).tables).entries
    assert [e.rank for e in (good, baseline, lone, peeking)] == [4 / 3, 5 / 3, None, 1]
    board = leaderboard(tmp_path).query("not leaky and not shuffled").set_index("dataset")
    gains = board[board.recipe == "good"].macro_f1 - board[board.classifier == "logistic"].macro_f1
    assert good.gain == pytest.approx(gains.mean())
    assert good.interval == pytest.approx(tuple(ttest_1samp(gains, 0).confidence_interval()))
    assert (baseline.gain, lone.gain) == (None, None) and np.isnan(lone.scores).sum() == 2
    text = render(tmp_path)
    assert text.startswith("Recipes by tasks\n") and "peeking (transductive)" in text
    assert "Recipes by tasks" in render(tmp_path, format="html")


def test_one_task_makes_no_suite(tmp_path):
    Results(tmp_path).add(0.1)
    add(Results(tmp_path), 0.5, "good")
    assert "Recipes by tasks" not in render(tmp_path)
