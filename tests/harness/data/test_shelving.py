"""Large recordings lie in the cache one by one, and give what they give in memory."""

import numpy as np
import pandas as pd
import pytest

import cabinbench
import kit
from cabinbench.cache import MAPPED_BYTES

SOURCE = """
    import weakref
    def values(driver):
        return np.random.default_rng(driver).normal(size=(70_000, 8))

    class Large(cb.Dataset):
        rate: float = 1000
        window = 10.0
        def load(self):
            alive = []
            for driver in range(3):
                log(alive=sum(each() is not None for each in alive))
                signal = cb.Signal.regular(values(driver), list("abcdefgh"), self.rate)
                alive.append(weakref.ref(signal))
                yield cb.Recording("r", {"eeg": signal}, "ab"[driver % 2], str(driver))
                del signal
"""


@pytest.fixture
def plugin(tmp_path, empty_cache, monkeypatch):
    monkeypatch.setattr("cabinbench.data.streams.CHUNK_BYTES", 2**22)
    return kit.plugin(tmp_path / "p.py", SOURCE, dataset={"large": "Large"})


def features(plugin, stat="mean", dataset="large"):
    extractor = f"window_stats[stats=[{stat}]]"
    return cabinbench.features(dataset, extractor=extractor, plugins=plugin, jobs=0)


def expected(stat):
    windows = [np.random.default_rng(n).normal(size=(7, 10_000, 8)) for n in range(3)]
    return getattr(np, stat)(np.vstack(windows), axis=1)


def test_recordings_are_read_one_at_a_time_and_only_once(plugin):
    for stat in ("mean", "max"):
        np.testing.assert_allclose(features(plugin, stat).filter(like="eeg."), expected(stat))
    assert [entry["alive"] for entry in kit.drain(plugin)] == [0, 0, 0]


@pytest.mark.parametrize("harm", ["lost", "damaged"])
def test_a_recording_that_the_cache_loses_is_read_again(plugin, empty_cache, harm):
    features(plugin)
    large = [path for path in empty_cache.rglob("*") if path.stat().st_size > MAPPED_BYTES]
    assert len(large) == 3
    content = bytearray(large[0].read_bytes())
    content[-100] ^= 1
    large[0].unlink() if harm == "lost" else large[0].write_bytes(content)
    np.testing.assert_allclose(features(plugin, "max").filter(like="eeg."), expected("max"))


def test_a_cache_that_cannot_be_written_changes_nothing(plugin, monkeypatch):
    usual = features(plugin)
    monkeypatch.setenv("CABINBENCH_CACHE", str(plugin / "no folder"))
    pd.testing.assert_frame_equal(features(plugin), usual)


def test_a_window_of_under_two_samples_points_to_the_time_unit(plugin):
    with pytest.raises(cabinbench.InputError, match=r"under two samples.*'time_unit'"):
        features(plugin, dataset="large[rate=0.05]")
