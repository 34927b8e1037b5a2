from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from cabinbench.reporting.statistics.paired import PairedTest
from cabinbench.store.metrics import score
from stores import study


def prepared(seed, subjects, pipelines, **design):
    sizes, counts = study(np.random.default_rng(seed), subjects, pipelines, **design)
    test = PairedTest(sizes)
    return test, counts, np.array([test.contributions(each[None]) for each in counts])


@pytest.mark.parametrize("one_label", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_p_value_is_that_of_swapping_subjects_between_the_rows(seed, one_label):
    test, counts, (a, b) = prepared(seed, 24, 2, one_label=one_label)
    stacked = np.concatenate(counts)

    def statistic(x, y, axis):
        first, second = (score("macro_f1", stacked[i.astype(int)].sum(-3)) for i in (x, y))
        return first - second

    subjects = np.arange(48).reshape(2, -1)
    swapped = stats.permutation_test(subjects, statistic, permutation_type="samples", rng=0)
    assert (a - b).sum() == pytest.approx(swapped.statistic)
    assert test.p_value(a - b) == pytest.approx(swapped.pvalue, abs=0.04)


@pytest.mark.parametrize("subjects", [6, 9, 40])
def test_the_interval_holds_the_differences_that_the_test_does_not_reject(subjects):
    test, _, (a, b) = prepared(subjects, subjects, 2)
    low, high = test.interval(a - b)
    shifts = low - 1e-5, low + 1e-5, high - 1e-5, high + 1e-5
    rejected = [test.p_value(a - b - shift * test.shares) <= 0.05 for shift in shifts]
    assert rejected == [True, False, False, True]


def test_the_interval_of_normal_differences_is_students():
    differences = np.random.default_rng(0).normal(0.05, 0.1, 60)
    expected = stats.ttest_1samp(differences, 0).confidence_interval()
    assert PairedTest(np.ones(60)).interval(differences / 60) == pytest.approx(expected, abs=0.002)


def test_stepping_down_equals_a_loop_over_all_pairs():
    test, _, parts = prepared(1, 40, 15)
    parts += np.linspace(0, 0.3, 15)[:, None] * test.shares
    best, kept, sizes = parts.sum(1).argmax(), list(range(15)), []
    while len(kept) not in sizes:
        sizes.append(len(kept))
        pairs = [parts[i] - parts[j] for i, j in combinations(kept, 2)]
        largest = np.max([abs(d @ test._signs) / np.linalg.norm(d) for d in pairs], axis=0)
        t = {i: (d := parts[best] - parts[i]).sum() / (np.linalg.norm(d) or 1) for i in kept}
        kept = [i for i in kept if (np.sum(largest >= t[i]) + 1) / 2000 > 0.05]
    assert len(sizes) > 2  # a later step found a row that the first did not
    assert np.flatnonzero(test.tied(parts)).tolist() == kept


def test_two_rows_are_tied_exactly_if_their_p_value_says_so():
    for seed in range(40):
        test, _, parts = prepared(seed, 6 + seed, 2)
        parts[0] += 0.04 * test.shares
        assert test.tied(parts).all() == (test.p_value(parts[0] - parts[1]) > 0.05)


def test_identical_rows_are_tied_and_hide_no_difference():
    test, _, (a, b) = prepared(2, 30, 2)
    assert test.tied(np.array([a, a, b - 0.2 * test.shares])).tolist() == [True, True, False]
    assert (test.p_value(a - a), test.interval(a - a)) == (1, (0, 0))


@pytest.mark.slow
@pytest.mark.parametrize("pipelines, one_label", [(2, False), (24, False), (24, True)])
def test_equal_pipelines_are_seldom_called_different(pipelines, one_label):
    studies = (prepared(seed, 30, pipelines, one_label=one_label) for seed in range(500))
    errors = sum(not test.tied(parts).all() for test, _, parts in studies)
    assert errors <= stats.binom.ppf(0.99, 500, 0.05)
