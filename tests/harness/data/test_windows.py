"""Windows and splits, against slow and obvious versions."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image

from cabinbench import (
    Dataset,
    EventLog,
    Images,
    InputError,
    Interval,
    Recording,
    Signal,
)
from cabinbench.evaluation.loaded import Loaded

SEEDS = st.integers(0, 10**6)


class Given(Dataset):
    content: object

    def load(self):
        return self.content


def clock(rate, start, end):
    """A signal whose value is its own time."""
    time = np.arange(start * rate, end * rate) / rate
    return Signal(time, time[:, None].copy(), ["t"], rate)


def drive(seed):
    """Two rates, events, a gap in everything from 20 to 25 s, and a label change."""
    rng = np.random.default_rng(seed)
    streams = {}
    for name, rate in (("slow", 4), ("fast", 60)):
        time = np.r_[clock(rate, 0, 20).time, clock(rate, 25, 40).time]
        streams[name] = Signal(time, time[:, None].copy(), ["t"], rate)
    starts = rng.uniform(0, 40, 30)
    streams["eye"] = EventLog(starts, starts + rng.uniform(0, 3, 30), rng.choice(["a", "b"], 30))
    change = float(rng.integers(8, 14))
    return Recording(
        "r", streams, [Interval(0, change, "x"), Interval(change, 99, "y")], "s"
    ), change


@given(SEEDS, st.sampled_from([1, 2.5, 6]), st.sampled_from([0.1, 0.75, 3]))
def test_windows_hold_their_own_time_of_every_modality(seed, window, step):
    recording, change = drive(seed)
    data = Loaded(Given(content=[recording]), {"window": window, "step": step})
    expected = [
        (label, lo + k * step)
        for lo, hi, label in ((0, change, "x"), (change, 20, "y"), (25, 40, "y"))
        for k in range(400)
        if lo + k * step + window <= hi + 1e-9
    ]
    assert data.scored["label"].tolist() == [label for label, _ in expected]
    np.testing.assert_allclose(data.scored["start"], [start for _, start in expected])
    rows = data.scored.sample(5, random_state=seed)
    for last in (window, 0.5):
        spans = [(end - last, end) for end in rows["end"]]
        for name in ("slow", "fast"):
            time = recording.streams[name].time
            for cut, (lo, hi) in zip(data.source.batch(name, rows).tail(last), spans):
                inside = time[(time > lo - 1e-9) & (time < hi - 1e-9)]
                np.testing.assert_array_equal(cut.values[:, 0], inside)
                np.testing.assert_allclose(cut.time, inside - lo, atol=1e-9)
        log = recording.streams["eye"]
        for cut, (lo, hi) in zip(data.source.batch("eye", rows).tail(last), spans):
            for kind in "ab":
                shared = np.minimum(log.end, hi) - np.maximum(log.start, lo)
                own = np.sort((cut.end - cut.start)[cut.type == kind])
                np.testing.assert_allclose(own, np.sort(shared[(shared > 0) & (log.type == kind)]))


def test_a_batch_holds_nothing_of_other_samples():
    data = Loaded(Given(content=[drive(0)[0]]), {"window": 2.0, "step": 1.0})
    batch = data.source.batch("slow", data.scored).take(np.array([4, 0, 1]))
    assert batch.values[:, 0].tolist() == [*np.arange(0, 3, 0.25), *np.arange(4, 6, 0.25)]


def test_a_missing_modality_drops_no_sample():
    both = Recording("a", {"car": clock(4, 0, 6), "eye": clock(60, 0, 3)}, "x", "s")
    one = Recording("b", {"car": clock(4, 0, 6)}, "y", "s")
    data = Loaded(Given(content=[both, one]), {"window": 3.0})
    assert data.source.batch("eye", data.scored).present.tolist() == [True, False, False, False]


def test_denser_training_windows_belong_to_their_own_stretch():
    data = Loaded(Given(content=[drive(1)[0]]), {"window": 3.0})
    windows, owners = data.training(0.5)
    assert len(windows) > 4 * len(data.scored)
    assert windows["label"].tolist() == data.scored["label"][owners].tolist()
    assert (abs(windows["end"] - data.scored["end"][owners].to_numpy()) < 3).all()


def test_contradicting_labels_are_refused():
    labels = [Interval(0, 5, "x"), Interval(4, 9, "y")]
    with pytest.raises(InputError, match="both 'x' and 'y' at 4 s"):
        Loaded(Given(content=[Recording("r", {"car": clock(4, 0, 9)}, labels)]), {})


def test_input_past_a_limit_is_refused_before_it_is_unpacked(tmp_path):
    Image.new("1", (10_001, 10_000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="more than 100,000,000 pixels"):
        Images([tmp_path / "huge.png"])[0]
    with pytest.raises(InputError, match="more than 20,000,000 windows"):
        Loaded(Given(content=[drive(0)[0]]), {"window": 1.0, "step": 1e-6})
