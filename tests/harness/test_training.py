from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from torch import nn

from cabinbench import Context, InputError, training
from cabinbench.contracts.report import Report

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 4))
Y = (X[:, 0] + rng.normal(size=120) > 0).astype(int)


def linear():
    return nn.Linear(4, 2)


def wide():
    return nn.Sequential(nn.Linear(4, 256), nn.ReLU(), nn.Dropout(0.1), nn.Linear(256, 2))


class Spy(nn.Linear):
    """Notes what it meets while training. Its first column names the row."""

    def __init__(self):
        super().__init__(4, 2)
        self.rows, self.threads = set(), set()

    def forward(self, x):
        if self.training:
            self.rows |= set(x[:, 0].int().tolist())
            self.threads.add(torch.get_num_threads())
        return super().forward(x)


def test_a_linear_net_reaches_logistic_regression():
    settings = {"epochs": 200, "batch_size": 120, "learning_rate": 0.1, "validation": 0}
    net = training.train(linear, X, Y, anneal=True, **settings)
    expected = LogisticRegression(C=np.inf).fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(training.probabilities(net, X), expected, atol=2e-3)


def test_the_seed_alone_decides_even_among_threads():
    def run(seed):
        return training.outputs(training.train(wide, X, Y, Context(seed), epochs=3), X)

    state = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        first, other, again = pool.map(run, [0, 1, 0])
    assert np.array_equal(first, again) and not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_whole_subjects_are_held_out_and_the_thread_budget_is_kept():
    subjects, threads = np.arange(120) // 12, torch.get_num_threads()
    context = Context(threads=threads + 1, groupings=(subjects,))
    net = training.train(Spy, np.c_[np.arange(120), X[:, 1:]], Y, context, epochs=2)
    assert sorted(np.bincount(subjects[list(net.rows)], minlength=10)) == [0] * 2 + [12] * 8
    assert net.threads == {threads + 1} and torch.get_num_threads() == threads


def test_it_stops_early_and_keeps_the_best_epoch():
    context = Context(report=Report([], []))
    net = training.train(wide, X, Y, context, epochs=300, learning_rate=0.01, patience=5)
    losses, accuracies = context.report.exhibits
    held_losses, held = losses["lines"]["validation"], context.holdout(Y)[1]
    assert len(held_losses) == np.argmin(held_losses) + 6 == len(accuracies["lines"]["training"])
    kept = log_loss(Y[held], training.probabilities(net, X[held]))
    assert kept == pytest.approx(min(held_losses), abs=1e-5)


def test_outputs_keep_their_order_across_chunks():
    many, net = np.random.default_rng(1).normal(size=(200_000, 4)), linear().eval()
    expected = many @ net.weight.detach().numpy().T + net.bias.detach().numpy()
    np.testing.assert_allclose(training.outputs(net, many), expected, atol=1e-5)
    assert training.outputs(net, many[:0]).shape == (0, 2)


def test_no_batch_is_left_with_one_row():
    def build():
        return nn.Sequential(nn.BatchNorm1d(4), linear())

    net = training.train(build, X[:65], Y[:65], epochs=1, batch_size=64, validation=0)
    assert net[0].num_batches_tracked == 2


@pytest.mark.parametrize("hardware", [False, True])
def test_only_images_use_bfloat16_and_only_on_hardware_that_has_it(monkeypatch, hardware):
    monkeypatch.setattr(training, "has_bfloat16", lambda _: hardware)

    def types_met(layer, inputs):
        met = []
        layer.register_forward_hook(lambda _, __, out: met.append(out.dtype))
        net = nn.Sequential(layer, nn.Flatten())
        training.train(lambda: net, inputs, Y, epochs=1, batch_size=120, validation=0)
        training.outputs(net, inputs)
        return met

    first = torch.bfloat16 if hardware else torch.float32
    assert types_met(nn.Conv2d(1, 2, 2), X.reshape(-1, 1, 2, 2)) == [first, torch.float32]
    assert types_met(linear(), X) == [torch.float32] * 2


def test_a_loss_that_is_not_a_number_fails_the_fit():
    with pytest.raises(FloatingPointError, match="learning rate"):
        training.train(linear, X * np.nan, Y, epochs=1)


@pytest.mark.parametrize("wrong", [{"epochs": 0}, {"batch_size": 0}, {"validation": 0.9}])
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        training.train(linear, X, Y, **{"epochs": 1} | wrong)
