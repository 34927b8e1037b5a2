import numpy as np
import pytest
from torch import nn

from cabinbench import Blocks, Context, Model, confusion, make, score
from cabinbench.contracts.report import Report


def clusters(rows, shares, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), rows, p=shares)
    X = rng.normal(size=(rows, 36)) + 0.6 * rng.normal(size=(len(shares), 36))[y]
    return X - X.mean(axis=0), y


def shapes(net):
    return [layer.out_features for layer in net if isinstance(layer, nn.Linear)]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("shares", [[5 / 6, 1 / 6], [0.25] * 4], ids=["one in six", "four classes"])
def test_deep_elu_learns_on_every_seed(shares, seed):
    X, y = clusters(1000, shares, seed)
    model = Model("deep_elu").fit(X[:400], y[:400], Context(seed))
    assert score("macro_f1", confusion(y[400:], model.predict(X[400:]), len(shares))) > 0.85


def test_the_defaults_are_the_studies_nets():
    X, y = clusters(60, [0.5, 0.5], 0)
    assert shapes(make("classifier", "deep_elu[epochs=1]").fit(X, y).net_) == [15] * 13 + [2]
    assert shapes(make("classifier", "mlp[epochs=1]").fit(X, y).net_) == [60] * 3 + [2]


@pytest.mark.parametrize("name", ["mlp", "deep_elu"])
def test_quadrants_that_no_line_separates_are_learned_under_their_own_labels(name):
    X = np.random.default_rng(0).normal(size=(1200, 2))
    y = np.where(X[:, 0] * X[:, 1] > 0, "same", np.where(X[:, 0] > 0, "right", "left"))
    model = make("classifier", name).fit(X[:900], y[:900])
    assert np.mean(model.predict(X[900:]) == y[900:]) > 0.9
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.fixture(scope="module")
def gated():
    """`good` tells the class and `weak` hints at it; each is missing for a third of the rows."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1500)
    good, weak = (np.eye(3)[y] * gap + rng.normal(size=(1500, 3)) for gap in (5, 2))
    good[::3], weak[1::3] = np.nan, np.nan
    blocks = Blocks.of(good=good * 100, weak=weak, never=np.full((1500, 2), np.nan))
    context = Context(report=Report([], []))
    fusion = make("fusion", "gated[epochs=25]").fit(blocks.take(np.arange(900)), y[:900], context)
    return fusion, blocks.take(np.arange(900, 1500)), y[900:], context.report


def test_gated_uses_whichever_modality_a_sample_has(gated):
    fusion, blocks, y, report = gated
    right = fusion.transform(blocks).argmax(axis=1) == y
    assert right[::3].mean() > 0.78 and right[1::3].mean() > 0.97 and right[2::3].mean() > 0.97
    gates = dict(zip(report.exhibits[-1]["names"], report.exhibits[-1]["values"]))
    assert gates["good"] > gates["weak"] > gates["never"] == 0


def test_gated_treats_each_row_alone_even_one_without_any_modality(gated):
    fusion, blocks, *_ = gated
    alone = fusion.transform(blocks.take(np.array([7])))
    np.testing.assert_allclose(alone[0], fusion.transform(blocks)[7], atol=1e-6)
    nothing = Blocks.of(**{name: m * np.nan for name, m in blocks.by_modality().items()})
    np.testing.assert_allclose(fusion.transform(nothing), 1 / 3, atol=0.15)


def test_gated_can_hand_on_its_code(gated):
    _, blocks, y, _ = gated
    fusion = make("fusion", "gated[output=features,units=5,epochs=1]").fit(blocks, y)
    assert fusion.transform(blocks).shape == (600, 5)
