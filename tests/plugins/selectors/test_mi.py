import numpy as np
import pytest
from sklearn.feature_selection import mutual_info_classif

from cabinbench import Context, InputError
from cabinbench.contracts.report import Report
from cabinbench_plugins.selectors.mi import MutualInformation, mutual_information


def planted(seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, 400, p=[0.6, 0.3, 0.1])
    return rng.normal(size=(400, 5)) + y[:, None] * [0, 3, 0.3, 1.5, 0], y


@pytest.mark.parametrize("neighbours", [1, 3, 7])
def test_scores_are_scikit_learns_also_on_tied_values(neighbours):
    X, y = planted(neighbours)
    X[:, 3] = X[:, 3].round()
    expected = mutual_info_classif(X, y, n_neighbors=neighbours, random_state=4)
    for threads in (1, 2):
        scores = mutual_information(X, y, neighbours, seed=4, threads=threads)
        np.testing.assert_allclose(scores, expected, atol=1e-9)


def test_a_column_is_scored_where_it_has_values():
    X, y = planted()
    y[-1] = 3
    X[:150, 1], X[:, 0], X[:, 4] = np.nan, np.nan, 7
    scores = mutual_information(X, y)
    assert scores[1] == pytest.approx(mutual_info_classif(X[150:, [1]], y[150:])[0])
    assert scores[0] == scores[4] == 0


def test_keeps_the_top_k_and_reports_the_ranking():
    X, y = planted()
    context = Context(columns=tuple("abcde"), report=Report([], []))
    assert MutualInformation(k=2).fit(X, y, context).get_support().tolist() == [0, 1, 0, 1, 0]
    assert context.report.exhibits[0]["names"][:2] == ["b", "d"]
    assert MutualInformation(k=99).fit(X, y).get_support().all()
    with pytest.raises(InputError, match=r"'k' .* greater than 0"):
        MutualInformation(k=0).fit(X, y)
