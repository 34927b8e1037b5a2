import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from cabinbench_plugins.extractors.drift import Drift
from cabinbench_plugins.extractors.sliding import summarise


@given(st.integers(0, 10_000))
def test_ranges_in_any_order_match_numpy(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(80) < 0.3, np.nan, rng.normal(1e4, 1, 80))
    lo, hi = np.sort(rng.integers(0, 81, (2, 30)), axis=0)
    for row, found in enumerate(zip(*summarise(values, lo, hi))):
        own = values[lo[row] : hi[row]]
        own = own[~np.isnan(own)]
        expected = [own.mean(), own.std(), own.min(), own.max()] if len(own) else [np.nan] * 4
        np.testing.assert_allclose(found, [len(own), *expected], rtol=0, atol=1e-7)


def columns(table):
    return dict(zip(table.columns, table.values.T))


def test_a_window_is_set_against_each_span_of_its_past(windows):
    x = np.random.default_rng(0).normal(size=400)
    x[250] = np.nan
    found = columns(Drift(history=90, scales=2).transform(windows({"x": x}, 2, [60], [160])))
    window, short, long = x[300:320], x[240:320], x[120:320]
    assert found["x_mean_90s"] == pytest.approx(np.nanmean(long))
    assert found["x_missing_30s"] == pytest.approx(1 / 80)
    assert found["x_shift_0s_vs_30s"] == pytest.approx(window.mean() - np.nanmean(short))
    shift = np.nanmean(short) - np.nanmean(long)
    assert found["x_z_30s_vs_90s"] == pytest.approx(shift / np.nanstd(long))
    ratio = np.abs(np.diff(window)).mean() / np.nanmean(np.abs(np.diff(long)))
    assert found["x_log_change_0s_vs_90s"] == pytest.approx(np.log(ratio), abs=2e-3)
    moving = pd.Series(long).rolling(60, min_periods=1).mean().to_numpy()[59:]
    z = (moving[-1] - moving.mean()) / moving.std()
    assert found["x_moving_mean_z_90s"] == pytest.approx(z)


@given(st.integers(0, 10_000))
def test_a_row_is_the_same_to_the_bit_alone_and_in_shuffled_company(windows, seed):
    rng = np.random.default_rng(seed)
    channels = {"x": rng.normal(size=300), "steps": rng.integers(-2, 3, 300) / 10}
    channels["x"][rng.integers(300, size=3)] = 1e15, np.nan, np.inf
    ends = rng.permutation(np.arange(10, 300, 7))
    batch, drift = windows(channels, 1, ends - 70, ends), Drift(history=60, smoothing=6)
    together = drift.transform(batch).values
    for row in rng.integers(len(ends), size=3):
        alone = drift.transform(batch.take(np.array([row]))).values
        np.testing.assert_array_equal(alone[0], together[row])


def test_no_column_counts_how_much_past_there_is(windows):
    ends = np.arange(40, 400, 20)
    x = np.tile([1.0, 3.0, np.nan, np.nan], 100)
    drift = Drift(history=180, scales=2, smoothing=8)
    rows = drift.transform(windows({"x": x}, 1, ends - 200, ends)).values
    np.testing.assert_allclose(rows, np.broadcast_to(rows[-1], rows.shape), atol=1e-8)
