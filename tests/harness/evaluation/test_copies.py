"""Copies across a split are found though rounded, and chance matches are not taken for them."""

import numpy as np
import pytest

from cabinbench import Signals, Table
from cabinbench.contracts.protocols import Split
from cabinbench.data.fingerprints import fingerprints
from cabinbench.evaluation.copies import copies

SAVED = {
    "exact": lambda x: x,
    "float32": lambda x: x.astype(np.float32).astype(float),
    **{form: np.vectorize(lambda x, f=form: float(f % x)) for form in ("%.6f", "%.3f", "%.3g")},
}


def count(values, drivers):
    names = [f"c{i}" for i in range(values.shape[-1])]
    values = values.astype(float)
    batch = Table(values, names) if values.ndim == 2 else Signals.from_windows(values, names, 10)
    tests = (drivers % 5 == fold for fold in range(5))
    splits = [Split("", np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    return copies(fingerprints(batch), splits, drivers)[0]


def with_copy(values, save, driver=11):
    """Ten drivers, and the first again under another number."""
    each = len(values) // 10
    drivers = np.r_[np.arange(len(values)) // each, np.full(each, driver)]
    return np.concatenate([values, save(values[:each])]), drivers


@pytest.mark.parametrize("save", SAVED)
@pytest.mark.parametrize("shape", [(3,), (8,), (100,), (40, 1), (40, 3), (5, 30)])
def test_a_copied_driver_is_found_however_it_was_saved(shape, save):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, *shape)) * np.resize([1, 300, 0.1], shape[-1])
    if shape[0] > 3:
        values[rng.random(values.shape) < 0.02] = np.nan
    assert count(*with_copy(values, SAVED[save])) == 60


@pytest.mark.parametrize(
    ("scale", "offset", "save"), [(1e-6, 0, "%.3g"), (1, 1e4, "%.3f"), (1e-9, 0, "float32")]
)
def test_the_unit_does_not_matter(scale, offset, save):
    values = np.random.default_rng(0).normal(offset, scale, (300, 6))
    assert count(*with_copy(values, SAVED[save])) == 60


def test_a_copy_on_the_same_side_is_none():
    values = np.random.default_rng(0).normal(size=(300, 6))
    assert count(*with_copy(values, SAVED["%.3f"], driver=10)) == 0


def test_a_copied_driver_is_found_among_rows_that_crowd_together():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 4))
    values[100::2] = rng.integers(0, 4, (450, 4)) / 1000
    assert count(*with_copy(values, SAVED["exact"])) >= 200


def derived(x):
    return np.c_[x, 3.6 * x, x**2, np.sin(x), np.exp(x)]


HONEST = {
    "one column": lambda rng, n: rng.normal(size=(n, 1)),
    "two columns": lambda rng, n: rng.normal(size=(n, 2)),
    "two rounded columns": lambda rng, n: rng.normal(size=(n, 2)).round(2),
    "answers": lambda rng, n: rng.integers(1, 6, (n, 7)),
    "one-hot": lambda rng, n: np.eye(6)[rng.integers(0, 6, (n, 4))].reshape(n, -1),
    "rare flags": lambda rng, n: rng.random((n, 40)) < 0.05,
    "derived columns": lambda rng, n: derived(rng.normal(size=n).round(2)),
    "parked": lambda rng, n: np.where(rng.random((n, 1)) < 0.3, 1.5, rng.normal(size=(n, 6))),
    "counts": lambda rng, n: rng.poisson(5, (n, 8)) * (rng.random((n, 8)) < 0.15),
    "flat sensors": lambda rng, n: rng.integers(0, 99, (n, 1, 2)).repeat(20, axis=1),
    "slow pulse": lambda rng, n: rng.normal(0, 0.2, (n, 20, 1)).cumsum(axis=1).round() + 70,
    "gears": lambda rng, n: (rng.random((n, 20, 1)) < 0.03).cumsum(axis=1),
    "nothing": lambda rng, n: np.full((n, 3), np.nan),
}


@pytest.mark.parametrize("kind", HONEST)
@pytest.mark.parametrize("n", [100, 600, 5000])
def test_honest_data_has_no_copies(kind, n):
    assert count(HONEST[kind](np.random.default_rng(n), n), np.arange(n) * 10 // n) == 0
