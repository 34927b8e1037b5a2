import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from cabinbench import Signal, Signals

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")
# Mirrors of Hugging Face advise an endless wait, and its client overflows past 24 days.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 86_400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CABINBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CABINBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def data_root():
    return Path(os.environ["CABINBENCH_DATA"])


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that both are tested."""
    folder, root = tmp_path_factory.mktemp("dist"), Path(__file__).parents[1]
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, root]
    subprocess.run(build, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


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


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("CABINBENCH_DATA"):
        reason = "needs the public data sets: set CABINBENCH_DATA"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
