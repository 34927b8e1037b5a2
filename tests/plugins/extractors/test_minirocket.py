"""`minirocket` against SciPy's convolution, one window and kernel at a time."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.signal import correlate

from cabinbench import Context, InputError, Signal, Signals
from cabinbench_plugins.classifiers.lda import Lda
from cabinbench_plugins.extractors.minirocket import KERNELS, MiniRocket


def batch(windows, rate=1):
    return Signals.from_windows(windows, list("abc")[: windows.shape[2]], rate)


def walks(rows, points, channels=3, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, points, channels)).cumsum(axis=1)


@settings(max_examples=10)
@given(st.integers(3, 90), st.integers(1, 3), st.integers(0, 1000))
def test_equals_the_slow_way(points, channels, seed):
    rocket = MiniRocket(views=3).fit(batch(walks(20, points, channels, seed)))
    (window,) = new = walks(1, points, channels, seed + 1)
    expected = []
    for mix, dilation, thresholds in zip(rocket.mixes_, rocket.dilations_, rocket.thresholds_):
        mixed = np.pad((window - window.mean(axis=0)) @ mix, 4 * dilation)
        for kernel, threshold in zip(KERNELS, thresholds):
            dilated = np.kron(kernel, np.eye(dilation)[0])[: 8 * dilation + 1]
            excess = correlate(mixed, dilated, "valid") - threshold
            expected.append([(excess > 1e-4).mean(), (excess > -1e-4).mean()])
    # A response within single precision of its threshold may fall on either side.
    (found,), (least, most) = rocket.transform(batch(new)).values, np.transpose(expected)
    assert ((least <= found) & (found <= most)).all()


def test_thresholds_lie_evenly_over_the_training_responses():
    training = batch(walks(200, 100))
    shares = MiniRocket().fit(training).transform(training).values.mean(axis=0)
    places = np.linspace(0.1, 0.9, 9)
    assert np.quantile(shares, places) == pytest.approx(places, abs=0.04)


def test_it_tells_waves_of_one_spectrum_by_their_shape():
    random, y = np.random.default_rng(0), np.arange(120) % 2
    saw = (np.arange(128) / 16 + random.random((120, 1))) % 1
    windows = (np.where(y[:, None], saw, 1 - saw) + random.normal(0, 0.2, saw.shape))[..., None]
    X = MiniRocket(views=6).fit(batch(windows[:60])).transform(batch(windows)).values
    assert (Lda().fit(X[:60], y[:60]).predict(X[60:]) == y[60:]).mean() > 0.9


def test_units_and_levels_change_nothing():
    windows = walks(30, 40)
    moved = windows * [1, 1024, 1 / 64] + [4096, 0, 0]
    found = [
        MiniRocket().fit(batch(x)).transform(batch(x[::-1] * 2)).values for x in (windows, moved)
    ]
    assert np.isclose(*found).mean() > 0.999


def test_a_row_depends_on_neither_its_company_nor_threads():
    signal = Signal.regular(walks(1, 400)[0], list("abc"), 1)
    windows = Signals.cut([(signal, np.array([0.0, 50, 90]), np.array([200.0, 55, 190]))], "abc")
    rocket = MiniRocket().fit(windows)
    together = rocket.transform(windows, Context(threads=2)).values
    alone = [rocket.transform(windows.take(np.array([row]))).values[0] for row in range(3)]
    np.testing.assert_array_equal(alone, together)


def test_rate_averages_first():
    windows = walks(10, 123)
    averaged = batch(windows[:, :120].reshape(10, 30, 4, 3).mean(axis=2), 15)
    fast = batch(windows, 60)
    found = MiniRocket(rate=15).fit(fast).transform(fast).values
    assert np.isclose(found, MiniRocket().fit(averaged).transform(averaged).values).mean() > 0.99


@pytest.mark.filterwarnings("error")
def test_a_lost_channel_empties_only_its_views_and_a_dead_one_has_none():
    windows = walks(10, 40)
    windows[..., 2], windows[0, :, 0] = 0.1, np.nan
    rocket = MiniRocket().fit(batch(windows))
    empty = np.isnan(rocket.transform(batch(windows)).values).reshape(10, 30, -1).any(axis=2)
    assert not rocket.mixes_[:, 2].any() and not empty[1:].any()
    assert list(empty[0]) == list(rocket.mixes_[:, 0] != 0)
    with pytest.raises(InputError, match="no channel varies"):
        MiniRocket(channels=("c",)).fit(batch(windows))


def test_damaged_state_is_refused():
    rocket = MiniRocket().fit(batch(walks(5, 20)))
    rocket.check_state()
    rocket.dilations_[0] = -5
    with pytest.raises(ValueError, match="dilations"):
        rocket.check_state()
