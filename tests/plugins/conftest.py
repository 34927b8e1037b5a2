import numpy as np
import pytest

from cabinbench import Signal, Signals


@pytest.fixture(scope="session")
def windows():
    """Cut named channels into windows; by default into one, of the whole signal."""

    def cut(channels, rate, starts=(0,), ends=None, time=None):
        values = np.column_stack(list(channels.values())).astype(float)
        time = np.arange(len(values)) / rate if time is None else time
        ends = [len(values) / rate] if ends is None else ends
        signal = Signal(time, values, list(channels), rate)
        return Signals.cut([(signal, np.array(starts, float), np.array(ends, float))], [*channels])

    return cut


@pytest.fixture(scope="session")
def shifted():
    """Makes source rows, their labels, target rows and theirs: the same classes, moved."""

    def draw(n=60, m=90, columns=8, classes=3, apart=1.0, seed=0):
        rng = np.random.default_rng(seed)
        centres = rng.normal(0, apart, (classes, columns))
        y, truth = np.arange(n) % classes, rng.permutation(m) % classes
        source = centres[y] + rng.standard_normal((n, columns))
        target = centres[truth] + rng.standard_normal((m, columns)) + rng.normal(0, 0.5, columns)
        return source, y, target, truth

    return draw
