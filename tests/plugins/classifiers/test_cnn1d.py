from dataclasses import replace

import numpy as np
import pytest

from cabinbench import Context, EventLog, Events, InputError, Model, Signal, Signals, Table
from cabinbench.contracts.report import Report
from cabinbench_plugins.classifiers.cnn1d import on_grid


@pytest.mark.parametrize("rate", [1, 30, 59.94, 256])
def test_the_grid_holds_the_mean_of_each_stretch(rate):
    windows = np.random.default_rng(0).normal(size=(3, 24, 2))
    windows[0, :4, 0] = windows[1, 5] = windows[2] = np.nan
    expected = np.ma.masked_invalid(windows.reshape(3, 6, 4, 2)).mean(axis=2).filled(np.nan)
    grid = on_grid(Signals.from_windows(windows, ["a", "b"], rate), 6)
    np.testing.assert_allclose(grid, expected.transpose(0, 2, 1), atol=1e-6)


def test_a_pause_of_the_sensor_stays_a_gap():
    signal = Signal(np.array([10.0, 11, 14]), np.array([[1.0], [2], [5]]), ["a"], 1.0)
    batch = Signals.cut([(signal, np.array([10.0]), np.array([15.0]))], ["a"])
    np.testing.assert_array_equal(on_grid(batch, 5), [[[1, 2, np.nan, np.nan, 5]]])


def test_events_become_shares_of_time():
    log = EventLog(np.array([0.5, 3.2]), np.array([2.25, 3.2]), np.array(["blink", "click"]))
    span = np.array([0.0]), np.array([4.0])
    grid = on_grid(Events.cut([(log, *span), (None, *span)], ["blink", "click"]), 4)
    np.testing.assert_allclose(grid[0], [[0.5, 1, 0.25, 0], [0, 0, 0, 1]])
    assert np.isnan(grid[1]).all()


def tones(rows, seed):
    """Only frequency tells the class, in two modalities of which one may be missing."""
    rng = np.random.default_rng(seed)
    y, X = rng.integers(2, size=rows), {}
    for gone, (name, rate) in enumerate({"fast": 32, "slow": 16}.items()):
        phase = (1 + 2 * y[:, None]) * np.arange(rate) / rate + rng.random((rows, 1))
        wave = 500 + 50 * np.sin(2 * np.pi * phase) + rng.normal(0, 10, phase.shape)
        wave[gone::3] = np.nan
        X[name] = Signals.from_windows(wave[..., None], ["x"], rate)
    return X | {"age": Table(np.ones((rows, 1)), ["years"])}, y


@pytest.fixture(scope="module")
def fitted():
    context = Context(report=Report([], []))
    model = Model("cnn1d[width=8,batch_size=32,epochs=10]").fit(*tones(300, 0), context)
    return model, context.report


def test_it_learns_from_whichever_modality_is_there(fitted):
    model, report = fitted
    X, y = tones(150, 1)
    assert np.mean(model.predict(X) == y) > 0.95
    assert report.notes == ["cnn1d leaves out age: it has no signals or events"]
    alone = {name: batch.take(np.array([4])) for name, batch in X.items()}
    np.testing.assert_allclose(model.predict_proba(alone)[0], model.predict_proba(X)[4], atol=1e-5)
    blank = model.predict_proba({name: batch.blank() for name, batch in X.items()})
    np.testing.assert_allclose(blank, 0.5, atol=0.25)


def test_the_thread_budget_does_not_change_it():
    X, y = tones(200, 0)
    one, two = (Model("cnn1d[epochs=1]").fit(X, y, Context(threads=n)) for n in (1, 2))
    assert np.array_equal(one.predict_proba(X), two.predict_proba(X))


def test_it_refuses_other_channels_than_it_learned(fitted):
    X, _ = tones(6, 1)
    with pytest.raises(InputError, match="slow"):
        fitted[0].predict(X | {"slow": replace(X["slow"], channels=["y"])})


def test_it_refuses_data_without_signals():
    X, y = tones(20, 0)
    with pytest.raises(InputError, match="needs signals or events"):
        Model("cnn1d").fit({"age": X["age"]}, y)
