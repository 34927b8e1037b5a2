"""`portfolio`'s exponents and priors, and `additive`."""

import numpy as np
import pytest
from scipy.special import log_softmax, ndtr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from cabinbench import Blocks, Context, make
from cabinbench_plugins.classifiers.portfolio import best_shifts, fit_exponents


def evidence(random, y, *noises):
    """Members' log probabilities of two classes, by member, class and row."""
    margins = np.array([y - 0.5 + random.normal(0, noise, len(y)) for noise in noises])
    return log_softmax(np.stack([0 * margins, margins], axis=1), axis=1), margins.T


def test_without_a_ridge_two_classes_give_logistic_regression():
    random = np.random.default_rng(0)
    y = random.integers(2, size=600)
    members, margins = evidence(random, y, 0.7, 1.2)
    exponents, offsets = fit_exponents(members, y, np.ones(len(y)), 0)
    oracle = LogisticRegression(C=np.inf, tol=1e-8).fit(margins, y)
    assert exponents == pytest.approx(oracle.coef_[0], abs=0.01)
    assert np.diff(offsets) == pytest.approx(oracle.intercept_, abs=0.01)


def test_twins_share_their_weight_and_a_contrary_member_gets_none():
    random = np.random.default_rng(0)
    y = random.integers(2, size=300)
    (good,), _ = evidence(random, y, 1)
    exponents, _ = fit_exponents(np.array([good, good, good[::-1]]), y, np.ones(len(y)), 0.1)
    assert exponents[0] == pytest.approx(exponents[1]) and exponents[0] > exponents[2] == 0


@pytest.mark.parametrize("rare", [0.03, 0.2, 0.5])
def test_the_shift_is_about_the_best_threshold(rare):
    random = np.random.default_rng(0)
    y = (random.random(20_000) < rare).astype(int)
    odds = 1.5 * random.normal(1.5 * y - 0.75) + np.log(rare / (1 - rare))
    (shift,) = np.diff(best_shifts(np.column_stack([0 * odds, odds])))

    def exact_f1(shift):
        threshold = -(shift + np.log(rare / (1 - rare))) / 1.5
        hits, rejections = rare * ndtr(0.75 - threshold), (1 - rare) * ndtr(0.75 + threshold)
        errors = 1 - hits - rejections
        return hits / (2 * hits + errors) + rejections / (2 * rejections + errors)

    assert exact_f1(shift) > exact_f1(np.linspace(-1, 4, 500)).max() - 0.001


def test_a_rare_class_scores_better_than_with_equal_or_natural_priors():
    random = np.random.default_rng(0)
    y = (random.random(8000) < 0.05).astype(int)
    X, half = random.normal(0.8 * y[:, None], size=(len(y), 3)), len(y) // 2

    def score(text, *context):
        model = make("classifier", text).fit(X[:half], y[:half], *context)
        return f1_score(y[half:], model.predict(X[half:]), average="macro")

    ours = score("portfolio[estimators=[lda]]", Context(groupings=(np.arange(half) % 20,)))
    assert ours > max(score("lda"), score("lda[ridge=0.01,priors=training]")) + 0.03


def test_additive_reads_both_tails_and_gaps_in_any_unit():
    random = np.random.default_rng(0)
    y, X = np.arange(900) % 3, random.normal(size=(900, 3))
    X[y == 1, 0] += random.choice([-4, 4], 300)
    X[y == 2, 1] = X[:, 2] = np.nan
    model = make("classifier", "additive").fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.9
    stretched = make("classifier", "additive").fit(np.exp(5 * X[:600]), y[:600])
    assert stretched.predict_proba(np.exp(5 * X)) == pytest.approx(model.predict_proba(X))


def test_a_block_that_is_apart_is_seen_only_by_its_own_models():
    random, y = np.random.default_rng(0), np.arange(200) % 2
    X = Blocks.of(weak=random.normal(y[:, None] / 2, 1, (200, 3)), wide=random.normal(y[:, None]))
    model = make("classifier", "portfolio[estimators=[lda],per_block=[lda],apart=[wi*]]").fit(X, y)
    seen = {expert.name: list(expert.columns) for expert in model.panel_.experts}
    assert (seen["concat.Lda"], seen["wide.Lda"]) == ([0, 1, 2], [3])
