import numpy as np
import pytest
from scipy import stats

from cabinbench.reporting.statistics.bootstrap import DRAWS, Bootstrap
from cabinbench.store.metrics import score
from stores import study


def scored(counts, bootstrap):
    return score("macro_f1", counts.sum(1)), score("macro_f1", bootstrap.resample(counts))


def test_draws_are_those_of_whole_subjects():
    sizes, counts = study(np.random.default_rng(0), 8, 2)
    times = np.random.default_rng(0).multinomial(8, np.full(8, 1 / 8), DRAWS)
    expected = np.einsum("du,suij->sdij", times, counts)
    np.testing.assert_array_equal(Bootstrap(sizes).resample(counts), expected)


@pytest.mark.parametrize("n", [5, 12, 30, 200])
def test_the_widening_is_students(n):
    expected = stats.t.ppf(0.975, n - 1) * np.sqrt(n / (n - 1))
    assert Bootstrap(np.ones(n))._widened(stats.norm.ppf(0.975)) == pytest.approx(expected, 0.01)


def test_a_perfect_score_has_an_interval_of_no_width():
    assert Bootstrap(np.ones(30)).interval(1.0, np.ones(DRAWS)) == (1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("subjects, one_label", [(30, False), (30, True), (68, False)])
def test_intervals_cover_the_truth(subjects, one_label):
    rng = np.random.default_rng(0)
    truth = score("macro_f1", study(rng, 200_000, 1, one_label=one_label)[1][0].sum(0))
    covered = []
    for _ in range(1000):
        sizes, counts = study(rng, subjects, 1, one_label=one_label)
        bootstrap = Bootstrap(sizes)
        scores, draws = scored(counts, bootstrap)
        low, high = bootstrap.interval(scores[0], draws[0])
        covered.append(low <= truth <= high)
    print(f"coverage {np.mean(covered):.3f}")
    assert 0.93 <= np.mean(covered) <= 0.97
