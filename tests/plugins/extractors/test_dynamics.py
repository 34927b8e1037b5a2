"""`dynamics` against pandas and SciPy, one window at a time."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import signal, stats

from cabinbench import Context, InputError, Signal, Signals
from cabinbench_plugins.extractors.dynamics import BANDS, Dynamics


def features(windows, rate=1, threads=1, **options):
    batch = Signals.from_windows(np.asarray(windows, dtype=float), ["a", "b"], rate)
    table = Dynamics(**options).transform(batch, Context(threads=threads))
    return pd.DataFrame(table.values, columns=table.columns)


def walks(rows, points, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, points, 2)).cumsum(axis=1).round(1)


def slowly(a, b):
    def log(size):
        return np.log(size + a.std(ddof=0) / 1000)

    z, zb = ((x - x.mean()) / x.std(ddof=0) for x in (a, b))
    dz, dzb = (x.diff() / np.sqrt((x.diff() ** 2).mean()) for x in (a, b))
    d, time = a.diff(), np.linspace(-1, 1, len(a))
    taper = signal.windows.hann(len(a) + 2)[1:-1]
    hertz, power = signal.periodogram(z.fillna(0), 2, taper, detrend=False, return_onesided=False)
    hertz, power = abs(hertz[1 : len(a) // 2 + 1]).round(6), power[1 : len(a) // 2 + 1]
    bands = pd.Series(power).groupby(pd.cut(hertz, BANDS), observed=False).sum() / power.sum()
    return {
        "a_mean": a.mean(),
        **{f"a_q{q}": a.quantile(q / 100) for q in (0, 10, 50, 90, 100)},
        "a_missing": a.isna().mean(),
        "a_dropouts": a.isna().astype(float).diff().abs().mean(),
        "a_log_std": log(a.std(ddof=0)),
        "a_log_q25_q75": log(stats.iqr(a.dropna())),
        "a_log_q50_q100": log(a.max() - a.median()),
        "a_log_d1_mean": log(d.abs().mean()),
        "a_log_d1_q75": log(d.abs().quantile(0.75)),
        "a_log_d2_q90": log(d.diff().abs().quantile(0.9)),
        "a_log_d3_mean": log(d.diff().diff().abs().mean()),
        "a_log_lag4": log(a.diff(4).abs().mean()),
        "a_skew": stats.skew(a.dropna()),
        "a_log_kurtosis": np.log(stats.kurtosis(a.dropna(), fisher=False)),
        "a_d1_skew": (dz**3).mean(),
        "a_still": (d.dropna() == 0).mean(),
        "a_rising": np.sign(d).mean(),
        "a_persistence": np.sign(d * d.shift()).mean(),
        "a_trend": (z * time).mean(),
        "a_bend": (z * (time**2 - 1 / 3)).mean(),
        "a_auto6": (z * z.shift(6)).mean(),
        "a_d1_auto2": (dz * dz.shift(2)).mean(),
        **{f"a_log_band{n}": np.log(share + 1e-4) for n, share in enumerate(bands, start=1)},
        "a_with_b": (z * zb).mean(),
        "a_d1_with_b": (dz * dzb).mean(),
        "a_d1_after_b": (dz * dzb.shift()).mean(),
    }


@given(st.integers(20, 61), st.sampled_from([0, 0.15]), st.integers(0, 1000))
def test_equals_the_slow_way(points, gaps, seed):
    windows = walks(2, points, seed)
    windows[np.random.default_rng(seed).random(windows.shape) < gaps] = np.nan
    expected = pd.Series(slowly(*map(pd.Series, windows[1].T)))
    np.testing.assert_allclose(features(windows).loc[1, expected.index], expected, atol=1e-9)


def test_a_row_depends_on_neither_its_company_nor_threads():
    windows = walks(1500, 30)
    together = features(windows, threads=2)
    np.testing.assert_allclose(features(windows[[1400]]), together.loc[[1400]], atol=1e-12)


def test_overlapping_windows_of_several_lengths():
    values = walks(1, 200)[0]
    start, end = np.array([0.0, 10, 15]), np.array([40.0, 35, 55])
    batch = Signals.cut([(Signal.regular(values, ["a", "b"], 1), start, end)], ["a", "b"])
    each = [features([values[int(lo) : int(hi)]]).iloc[0] for lo, hi in zip(start, end)]
    np.testing.assert_allclose(Dynamics().transform(batch).values, each, atol=1e-12)


def test_only_level_spread_and_change_know_the_unit():
    windows, parts = walks(3, 40), ("shape", "rhythm", "coupling")
    moved = features(windows * 1024 + 4096, parts=parts)
    np.testing.assert_allclose(moved, features(windows, parts=parts), atol=1e-8)


def test_rate_averages_and_squash_compresses():
    windows = walks(2, 123)
    averaged = np.arcsinh(windows[:, :120] / 2).reshape(2, 30, 4, 2).mean(axis=2)
    batch = Signals.from_windows(windows, ["a", "b"], 60)
    found = Dynamics(rate=15, squash=2).transform(batch).values
    np.testing.assert_allclose(found, features(averaged), atol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("points", [1, 2, 5, 30])
def test_constant_absent_and_short_windows_give_gaps_not_noise(points):
    row = features([np.column_stack([np.full(points, 0.1), np.full(points, np.inf)])]).iloc[0]
    assert row["a_q50"] == 0.1 and row["a_missing"] == 0 and row["b_missing"] == 1
    assert row[["a_log_std", "a_skew", "a_auto1", "a_log_band3", "b_mean", "a_with_b"]].isna().all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"parts": ("levels",)}, "did you mean 'level'"),
        ({"parts": ("coupling",), "channels": ("a",)}, "two channels"),
        ({"squash": 0}, "greater than 0"),
    ],
)
def test_bad_parameters_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        features(walks(1, 20), **options)
