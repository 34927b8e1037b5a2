"""The stage before windowing: once for each recording, by sensor, and with its reach declared."""

import numpy as np
import pytest

import cabinbench
import kit
from cabinbench import InputError, Signal

SOURCE = """
    class Drives(cb.Dataset):
        sensor: str = "wheel"
        first: int = 0
        classes, window = ("calm", "busy"), 2.0
        def load(self):
            self.sensors = {"car": self.sensor}
            for driver in range(self.first, 4):
                rng = np.random.default_rng(driver)
                for label, swing in (("calm", 1), ("busy", 4)):
                    car = cb.Signal.regular(swing * rng.normal(size=(200, 1)), ["x"], 10)
                    eye = cb.Signal.regular(rng.normal(size=(200, 1)), ["y"], 10)
                    yield cb.Recording(label, {"car": car, "eye": eye}, label, str(driver))

    class Size(cb.Preprocessor):
        memory: float = 0.0
        lookahead: float = 0.0
        def transform(self, signal):
            log(points=len(signal.time))
            return {"signal": cb.Signal(signal.time, abs(signal.values), signal.channels, 10)}

    class Jerks(cb.Preprocessor):
        memory = lookahead = 0.0
        outputs = {"level": "signal", "jerks": "events"}
        extractors = {"jerks": "count"}
        def transform(self, signal):
            at = signal.time[abs(signal.values[:, 0]) > 3]
            return {"level": signal, "jerks": cb.EventLog(at, at, np.full(len(at), "jerk"))}

    class Count(cb.Extractor):
        kinds = ("events",)
        def transform(self, events):
            return cb.Table(np.diff(events.offsets)[:, None] * 1.0, ["count"])

    class Centre(cb.Preprocessor):
        memory = lookahead = 1.0
        def transform(self, s):
            return {"signal": cb.Signal(s.time, s.values - s.values.mean(0), s.channels, s.rate)}

    class Ahead(cb.Preprocessor):
        memory, lookahead = 0.0, 0.5
        points: int = 128
        def transform(self, s):
            later = np.roll(s.values, -self.points, axis=0)
            return {"signal": cb.Signal(s.time, later, s.channels, s.rate)}

    @cb.hookimpl
    def register_defaults(register):
        register("wheel", preprocess="size")
"""
NAMES = {"dataset": {"drives": "Drives"}, "extractor": {"count": "Count"}}
NAMES["preprocessor"] = {name.lower(): name for name in ("Size", "Jerks", "Centre", "Ahead")}


@pytest.fixture
def plugin(tmp_path, empty_cache):
    return kit.plugin(tmp_path / "p.py", SOURCE, **NAMES)


@pytest.fixture
def run(tmp_path, plugin):
    matrix = {"dataset": "drives", "plugins": plugin, "folds": 2, "classifier": "naive_bayes"}
    return lambda **keys: cabinbench.run(matrix, out=tmp_path / "o", **{"jobs": 0} | keys)


def test_a_sensor_brings_its_preprocessing_which_runs_once_for_each_recording(run, plugin):
    means = "window_stats[stats=[mean]]"
    board = run(preprocess=["default", "none"], extractor=means, lookback=["none", 1])
    assert len(kit.drain(plugin)) == 8
    scores = board.query("lookback == 'none'").set_index("preprocess")["macro_f1"]
    assert scores["default"] == 1 > scores["none"]
    run(dataset=["drives[window=4]", "drives[first=1]"])
    assert not kit.drain(plugin), "neither other windows nor other company repeats it"


def test_each_output_gets_its_own_extractor_and_can_be_named(plugin):
    def columns(**keys):
        table = cabinbench.features("drives", modalities="car", plugins=plugin, jobs=0, **keys)
        return table.filter(like="car.")

    both = columns(preprocess="size+jerks")
    assert list(both) == [
        *(f"car.level.x_{s}" for s in ("mean", "median", "std")),
        "car.jerks.count",
    ]
    busy = abs(4 * np.random.default_rng(0).normal(size=600)[400:]).reshape(10, 20)
    np.testing.assert_allclose(both["car.level.x_mean"][10:20], busy.mean(axis=1))
    assert both["car.jerks.count"][10:20].tolist() == (busy > 3).sum(axis=1).tolist()
    assert list(columns(preprocess="jerks", extractor="car.level=none")) == ["car.jerks.count"]


@pytest.mark.parametrize(
    ("spec", "access"),
    [
        ("size[memory=30,lookahead=5]", "inductive"),
        ("size[memory=20]+size[memory=11]", "causal"),
        ("size[lookahead=5.1]", "transductive"),
        ("size[memory=inf]", "transductive"),
        ("choose[size,size[memory=60]]", "causal"),
    ],
)
def test_memory_and_lookahead_decide_the_access(run, spec, access):
    assert run(preprocess=spec)[["status", "access"]].values.tolist() == [["ok", access]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"dataset": "drives[sensor=weel]"}, "unknown sensor 'weel'; did you mean 'wheel'"),
        ({"preprocess": "cart=size"}, "did you mean 'car'"),
        ({"preprocess": "car=face_track"}, "'car' is of kind signal, and face_track takes image"),
        ({"preprocess": "choose[size,jerks]"}, "must make the same streams"),
        ({"preprocess": "jerks", "extractor": "car.jerk=count"}, "did you mean 'car.jerks'"),
    ],
)
def test_what_does_not_fit_is_named(run, keys, message):
    with pytest.raises(InputError, match=message):
        run(**keys)


def test_an_exported_model_preprocesses_as_the_run_did(tmp_path, run, plugin):
    (row,) = run(preprocess="car=size+jerks", jobs=1)["id"]
    cabinbench.export(tmp_path / "o", row, tmp_path / "m", plugins=[plugin])
    found = cabinbench.predict(tmp_path / "m", "drives[first=3]", plugins=[plugin])
    assert found["predicted"].tolist() == found["recording"].tolist()


def test_one_stream_can_be_preprocessed_alone(plugin):
    signal = Signal.regular(np.array([[-4.0], [1.0]]), ["x"], 10)
    made = cabinbench.preprocess("size+jerks", signal, [plugin])
    assert (made["level"].values.tolist(), made["jerks"].start.tolist()) == ([[4], [1]], [0])


@pytest.mark.parametrize(("name", "fault"), [("centre", "memory"), ("ahead", "lookahead")])
def test_check_finds_a_preprocessor_that_looks_further_than_it_says(plugin, name, fault):
    with pytest.raises(AssertionError, match=f"beyond its {fault}"):
        cabinbench.check(name, [plugin])


def test_check_passes_one_that_looks_just_as_far(plugin):
    (verdict,) = cabinbench.check("ahead[points=64]", [plugin])
    assert {"memory", "lookahead"} < set(verdict.passed)
