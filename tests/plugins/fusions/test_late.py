from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from cabinbench import Blocks, Context, InputError, make
from cabinbench_plugins.classifiers.argmax import Argmax
from cabinbench_plugins.fusions.late import Late, learn_weights

RULES = {"mean": lambda a, b: a + b, "product": lambda a, b: a * b}


def normalised(p):
    return p / p.sum(axis=1, keepdims=True)


def modalities(seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=240)
    return rng.normal(size=(240, 3)) + 1.5 * np.eye(3)[y], rng.normal(size=(240, 30)), y


@pytest.mark.parametrize("rule", RULES)
def test_training_rows_are_pooled_out_of_fold_and_new_rows_from_full_fits(rule):
    (*training, y), (*new, _) = modalities(), modalities(1)
    context, late = Context(groupings=(np.arange(240) // 20,)), Late(rule=rule)
    model, cv = LogisticRegression(), context.splits(y, 5)

    held = [cross_val_predict(model, X, y, cv=cv, method="predict_proba") for X in training]
    pooled = late.fit_transform(Blocks.of(a=training[0], b=training[1]), y, context)
    np.testing.assert_allclose(pooled, normalised(RULES[rule](*held)))

    full = [model.fit(X, y).predict_proba(rows) for X, rows in zip(training, new)]
    pooled = late.transform(Blocks.of(a=new[0], b=new[1]))
    np.testing.assert_allclose(pooled, normalised(RULES[rule](*full)))


@pytest.mark.parametrize("rule", ["mean", "product", "learned"])
def test_a_missing_modality_has_no_say(rule):
    good, noise, y = modalities()
    noise[:60], good[:10] = np.nan, np.nan
    blocks = Blocks.of(good=good, noise=noise, never=np.full((240, 2), np.nan))
    late = Late(rule=rule)
    np.testing.assert_allclose(late.fit_transform(blocks, y).sum(axis=1), 1)
    pooled = late.transform(blocks)
    alone = LogisticRegression().fit(good[10:], y[10:]).predict_proba(good[10:60])
    np.testing.assert_allclose(pooled[10:60], normalised(alone ** late.weights_[0]))
    np.testing.assert_allclose(pooled[:10], np.tile(np.bincount(y) / 240, (10, 1)))


def test_learned_weights_see_through_a_model_that_memorises_noise():
    good, noise, y = modalities()
    late = make("fusion", "late[rule=learned,estimator=tree]")
    trusted, ignored = late.fit(Blocks.of(good=good, noise=noise), y).weights_
    assert trusted > 5 * ignored


def test_learned_weights_recover_the_exponents_that_drew_the_labels():
    rng = np.random.default_rng(0)
    evidence = np.log(rng.dirichlet(np.ones(3), (8000, 2)))
    truth = rng.multinomial(1, normalised(np.exp([1.5, 0.4] @ evidence))) == 1
    np.testing.assert_allclose(learn_weights(evidence, truth), [1.5, 0.4], atol=0.08)


def test_a_modalitys_blocks_are_averaged_before_the_product():
    good, noise, y = modalities()
    parts = {"good": good, "left": noise[:, :15], "right": noise[:, 15:]}
    blocks = replace(Blocks.of(**parts), modalities=("good",) * 3 + ("noise",) * 30)
    a, b, c = (LogisticRegression().fit(X, y).predict_proba(X) for X in parts.values())
    pooled = Late(per="block").fit(blocks, y).transform(blocks)
    np.testing.assert_allclose(pooled, normalised(a * (b + c)))


def test_argmax_averages_sets_of_probabilities_and_refuses_other_columns():
    X, y = np.array([[0.9, 0.1, 0.3, 0.7], [0.4, 0.6, 0.2, 0.8]]), np.array([1, 0])
    np.testing.assert_allclose(Argmax().fit(X, y).predict_proba(X), [[0.6, 0.4], [0.3, 0.7]])
    assert Argmax().fit(X, y).predict(X).tolist() == [0, 1]
    for features in (X[:, :3], X * 2):
        with pytest.raises(InputError, match="late or stacking"):
            Argmax().fit(features, y)
