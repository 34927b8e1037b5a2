import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from cabinbench import Context, InputError, make

EVERYTHING = "window_stats[stats=all,quantiles=[0.1,0.975]]"


def oracle(time, values, expected):
    x = pd.Series(values).replace([np.inf, -np.inf], np.nan)
    valid, rates, deviation = x.notna(), x.diff() / pd.Series(time).diff(), x - x.mean()
    sides = np.sign(deviation[valid & (deviation != 0)])
    lagged, squares = (deviation * deviation.shift()).sum(min_count=1), (deviation**2).sum()
    return {
        **{name: x.agg(name) for name in ("mean", "median", "std", "min", "max", "count")},
        "range": x.max() - x.min(),
        "iqr": x.quantile(0.75) - x.quantile(0.25),
        "q10": x.quantile(0.1),
        "q97.5": x.quantile(0.975),
        "slope": np.polyfit(time[valid], x[valid], 1)[0] if valid.sum() > 1 else np.nan,
        "rate_mean": rates.abs().mean(),
        "rate_std": rates.std(),
        "rate_max": rates.abs().max(),
        "autocorr": lagged / (squares or 1),
        "crossings": (sides.diff().abs() == 2).sum() if valid.sum() > 1 else np.nan,
        "missing": 1 - valid.sum() / max(expected, 1),
    }


def messy(windows, seed, points, count):
    """Windows of any length, order and overlap, over ties, holes and infinities."""
    random = np.random.default_rng(seed)
    x = random.normal(size=points)
    x = np.round(x * 2) if seed % 2 else x
    x[random.random(points) < random.choice([0, 0.1, 0.8])] = np.nan
    x[random.random(points) < 0.02] = random.choice([np.inf, -np.inf])
    edges = np.sort(random.integers(0, points + 1, size=(2, count)), axis=0)
    return windows({"x": x}, 4, *edges / 4)


@pytest.mark.parametrize("points", [5, 40, 1500])
@pytest.mark.parametrize("seed", range(4))
def test_every_statistic_equals_pandas(windows, seed, points):
    batch = messy(windows, seed, points, count=12)
    table = make("extractor", EVERYTHING).transform(batch)
    for row, (lo, hi) in enumerate(zip(batch.lo, batch.hi)):
        wanted = oracle(batch.time[lo:hi], batch.values[lo:hi, 0], hi - lo)
        wanted = {f"x_{name}": value for name, value in wanted.items()}
        found = dict(zip(table.columns, table.values[row]))
        assert found == pytest.approx(wanted, abs=1e-9, nan_ok=True)


@given(seed=st.integers(0, 10**6), points=st.sampled_from([3, 20, 70, 900]))
def test_a_window_gives_the_same_bits_alone_as_among_others(windows, seed, points):
    batch, extractor = messy(windows, seed, points, count=15), make("extractor", EVERYTHING)
    alone = [extractor.transform(batch.take(np.array([row]))).values for row in range(len(batch))]
    np.testing.assert_array_equal(extractor.transform(batch).values, np.vstack(alone))


def test_a_huge_outlier_leaves_no_trace_in_later_windows(windows):
    clean = np.random.default_rng(0).normal(size=600)
    starts = np.arange(0, 9, 0.1)
    first, second = (
        make("extractor", EVERYTHING).transform(windows({"x": x}, 60, starts, starts + 1)).values
        for x in (clean, np.r_[1e150, clean[1:]])
    )
    np.testing.assert_array_equal(first[1:], second[1:])


def test_spread_survives_a_large_offset_and_a_constant_has_none(windows):
    noise = np.random.default_rng(0).normal(size=50)
    batch = windows({"far": 1e9 + noise, "flat": np.full(50, 0.1)}, 10)
    far, flat = make("extractor", "window_stats[stats=std]").transform(batch).values[0]
    assert far == pytest.approx(noise.std(ddof=1), rel=1e-6)
    assert flat == 0


def test_points_that_the_sensor_skipped_count_as_missing(windows):
    batch = windows({"x": np.ones(6)}, 2, [0], [5], time=np.array([0, 0.5, 1, 3.5, 4, 4.5]))
    assert make("extractor", "window_stats[stats=missing]").transform(batch).values == 0.4


def test_channels_are_chosen_by_pattern_and_threads_change_nothing(windows):
    batch = windows({"Gaze_x": [1, 2, 6], "speed": [0, 0, 0], "gaze_y": [4, 4, 4]}, 1)
    table = make("extractor", 'window_stats[channels="gaze*"]').transform(batch, Context(threads=2))
    stats = ("mean", "median", "std")
    assert table.columns == [f"{name}_{stat}" for name in ("Gaze_x", "gaze_y") for stat in stats]
    assert table.values[0] == pytest.approx([3, 2, 7**0.5, 4, 4, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("stats=[meen]", "did you mean 'mean'"),
        ("stats=[]", "needs a statistic"),
        ("quantiles=[25]", "less than or equal to 1"),
        ("channels=[sped]", "did you mean 'speed'"),
    ],
)
def test_bad_options_are_named(windows, options, message):
    with pytest.raises(InputError, match=message):
        make("extractor", f"window_stats[{options}]").transform(windows({"speed": [1, 2]}, 1))
