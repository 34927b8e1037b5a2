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
