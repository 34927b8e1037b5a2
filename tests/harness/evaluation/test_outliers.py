"""Sentinel cells are found, and heavy tails are not taken for them."""

import numpy as np
import pytest

from cabinbench import Signals, Table
from cabinbench.data.outliers import outliers


def table(values):
    return Table(values.astype(float), [f"c{i}" for i in range(values.shape[1])])


@pytest.mark.parametrize("value", [65535, 3.4028235e38, -9999, -999.9, 999, -32768, 1e300, 7.7e8])
def test_a_sentinel_is_named_by_row_and_column(value):
    values = np.random.default_rng(0).normal(70, 10, (200, 3))
    values[5, 1], values[::7, 1] = value, np.nan
    (found,) = outliers(table(values))
    assert found[:4] == (5, "c1", value, 1)
    assert found.high == np.nanmax(np.delete(values[:, 1], 5))


def test_a_code_is_found_where_it_fills_most_of_a_column():
    values = np.random.default_rng(0).normal(size=(200, 1))
    values[50:] = -9999
    assert [found[:4] for found in outliers(table(values))] == [(50, "c0", -9999, 150)]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.lognormal(0, 2, shape),
        lambda rng, shape: rng.standard_t(2, shape),
        lambda rng, shape: rng.pareto(1.5, shape).round(),
        lambda rng, shape: rng.integers(0, 256, shape),
        lambda rng, shape: 255 * (rng.random(shape) < 0.1),
        lambda rng, shape: rng.normal(0, 20000, shape).round().clip(-32768, 32767),
        lambda rng, shape: (rng.random(shape) < 0.005) + rng.normal(0, 1e-16, shape),
        lambda rng, shape: np.full(shape, np.nan),
    ],
)
def test_honest_columns_have_none(draw):
    assert outliers(table(draw(np.random.default_rng(0), (500, 100)))) == []


def test_a_sentinel_in_a_signal_is_named_by_window_and_channel():
    windows = np.random.default_rng(0).normal(size=(20, 50, 2))
    windows[7, 31, 1], windows[3, 3, 0] = 65535, 5000
    found = outliers(Signals.from_windows(windows, ["a", "b"], 10))
    assert [each[:4] for each in found] == [(7, "b", 65535, 1)]
