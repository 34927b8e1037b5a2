from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from cabinbench.reporting.statistics.bootstrap import DRAWS, TEST_LEVEL, Bootstrap
from cabinbench.store.metrics import score


def study(rng, subjects, pipelines, classes=3, one_label=False):
    """Sizes and counts of equally good pipelines, on subjects of unequal size and difficulty."""
    sizes = rng.lognormal(4.5, 0.4, subjects).astype(int)
    ease = rng.normal(0.6, 0.8, subjects) + rng.normal(0, 0.4, (pipelines, subjects))
    right, eye = 1 / (1 + np.exp(-ease[..., None, None])), np.eye(classes)
    shares = rng.dirichlet(np.full(classes, 5), subjects)
    true = rng.multinomial(sizes, eye[shares.argmax(1)] if one_label else shares)
    return sizes, rng.multinomial(true, right * eye + (1 - right) * (1 - eye) / (classes - 1))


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


def test_max_t_equals_a_loop_over_all_pairs():
    sizes, counts = study(np.random.default_rng(1), 40, 15)
    bootstrap = Bootstrap(sizes)
    scores, draws = scored(counts, bootstrap)
    scores += np.linspace(0, 0.12, 15)
    t = [abs(stats.zscore(a - b)) for a, b in combinations(draws.astype(float), 2)]
    threshold = bootstrap._widened(np.quantile(np.max(t, axis=0), TEST_LEVEL))
    best = scores.argmax()
    expected = scores[best] - scores <= threshold * (draws[best] - draws).std(1)
    assert 1 < expected.sum() < 15
    np.testing.assert_array_equal(bootstrap.tied(scores, draws), expected)


def test_a_perfect_score_has_an_interval_of_no_width():
    assert Bootstrap(np.ones(30)).interval(1.0, np.ones(DRAWS)) == (1, 1)


def test_identical_rows_are_tied_and_hide_no_difference():
    sizes, counts = study(np.random.default_rng(2), 30, 2)
    bootstrap = Bootstrap(sizes)
    scores, draws = scored(counts[[0, 0, 1]], bootstrap)
    assert bootstrap.tied(scores - [0, 0, 0.2], draws).tolist() == [True, True, False]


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


@pytest.mark.slow
@pytest.mark.parametrize(
    "pipelines, one_label, studies",
    [(2, False, 1000), (24, False, 500), (24, True, 500), (100, False, 200)],
)
def test_equal_pipelines_are_seldom_called_different(pipelines, one_label, studies):
    rng, called = np.random.default_rng(0), []
    for _ in range(studies):
        sizes, counts = study(rng, 30, pipelines, one_label=one_label)
        bootstrap = Bootstrap(sizes)
        called.append(not bootstrap.tied(*scored(counts, bootstrap)).all())
    print(f"false differences {np.mean(called):.3f}")
    assert np.mean(called) <= 0.06
