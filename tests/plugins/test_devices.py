"""The kernel methods give the same answers through torch as through NumPy.

"cpu:0" is torch's name for the CPU, so it takes the GPU's path on any machine.
"""

import numpy as np
import pytest
import torch
from sklearn.datasets import make_classification

from cabinbench import Context, Model, SubsetScorer, Unlabelled, make
from cabinbench_plugins import algebra

DEVICES = ["cpu:0", *["cuda"] * torch.cuda.is_available()]
X, Y = make_classification(700, 8, n_informative=5, n_classes=3, random_state=0)


def classifier(text):
    return lambda device: (
        Model(text).fit(X[:600], Y[:600], Context(device=device)).predict_proba(X[600:])
    )


def search(text):
    return lambda device: SubsetScorer(
        text, X, Y, Context(device=device), metric="accuracy", folds=5
    ).scores([(0, 3), (1, 2, 7)])


def transfer(device):
    context = Context(device=device, target=Unlabelled(X[400:] + 0.3))
    return make("adapter", "manifold_transfer[k=5]").fit(X[:400], Y[:400], context).transform(X)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("work", "tolerance"),
    [
        (classifier("lssvm"), 1e-6),
        (classifier("lssvm[exact_rows=100,rank=50]"), 1e-6),
        (classifier("gpc"), 2e-3),
        (search("lssvm"), 5e-3),
        (search("lssvm[search_exact_rows=100,search_rank=50]"), 1e-9),
        (transfer, 2e-2),
    ],
)
def test_a_device_changes_no_result(work, tolerance, device, monkeypatch):
    expected, moved, tensor = work("cpu"), [], torch.tensor
    monkeypatch.setattr(
        torch, "tensor", lambda *a, **k: moved.append(k["device"]) or tensor(*a, **k)
    )
    np.testing.assert_allclose(work(device), expected, atol=tolerance)
    assert set(moved) == {device}


def test_a_small_problem_stays_on_the_cpu():
    assert [algebra.device_for(rows, "cuda") for rows in (100, 5000)] == ["cpu", "cuda"]
