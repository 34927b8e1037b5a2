"""Ways in which a score could be wrong, stale or lost without anyone noticing."""

import numpy as np
import pytest

import cabinbench
import kit
from cabinbench import InputError
from cabinbench.store.folder import Store

NOISE = """
    class Noise(cb.Dataset):
        folder: str = "."
        classes, window, step = ("a", "b"), 2.0, 1.0
        def load(self):
            if os.environ.get("UNPLUGGED"):
                raise OSError("the drive is unplugged")
            labels = [cb.Interval(0, 10, "a"), cb.Interval(10, 20, "b")]
            for driver in range(4):
                values = np.random.default_rng(driver).normal(size=(200, 1))
                streams = {"car": cb.Signal.regular(values, ["x"], 10)}
                yield cb.Recording("r", streams, labels, str(driver))

    class Watch(cb.Classifier):
        takes = "samples"
        def fit(self, X, y):
            log(latest=X["car"].time.max())
        def predict(self, X):
            log(start=X["car"].start, lo=X["car"].lo, latest=X["car"].time.max())
            return np.zeros(len(X["car"]), dtype=int)

    class Fickle(cb.Classifier):
        k: int = 1
        rate: float = 0.5
        space = {"k": cb.Choice(*np.arange(1, 3))}
        def fit(self, X, y, context):
            import torch
            log(draw=torch.rand(1).item())
            if context.seed == 7:
                raise ValueError("unlucky")
            if os.environ.get("CROWDED") and self.k == 2:
                raise MemoryError
        def predict(self, X):
            return np.zeros(len(X), dtype=int)

    class Sly(Fickle):
        transductive: bool = False
"""


@pytest.fixture
def plugin(tmp_path, empty_cache):
    classifiers = {"watch": "Watch", "fickle": "Fickle", "sly": "Sly"}
    return kit.plugin(tmp_path / "p.py", NOISE, dataset={"noise": "Noise"}, classifier=classifiers)


@pytest.fixture
def run(tmp_path, plugin):
    (tmp_path / "data").mkdir()
    matrix = {"dataset": f"noise[folder={tmp_path}/data]", "plugins": plugin, "folds": 2}
    return lambda **keys: cabinbench.run(matrix, out=tmp_path / "o", jobs=0, **keys)


def test_a_dataset_that_fails_to_load_costs_no_stored_result(tmp_path, run, monkeypatch):
    before = run()
    monkeypatch.setenv("UNPLUGGED", "1")
    (tmp_path / "data" / "new.csv").write_text("a folder named in text is part of the key")
    assert run().empty
    assert cabinbench.leaderboard(tmp_path / "o").equals(before)


def test_signals_tell_neither_the_recordings_clock_nor_the_order_of_test_rows(run, plugin):
    run(classifier="watch")
    for entry in kit.drain(plugin):
        assert entry["latest"] < (2 if "lo" in entry else 10)
        if "lo" in entry:
            assert set(entry["start"]) == {0}
            assert entry["lo"] == list(range(0, 20 * len(entry["lo"]), 20))


def test_access_cannot_be_a_parameter(run):
    with pytest.raises(InputError, match="'transductive' cannot be a parameter"):
        run(classifier="sly[transductive=true]")


def test_a_lack_of_memory_never_picks_the_setting(run, monkeypatch):
    monkeypatch.setenv("CROWDED", "1")
    assert run(classifier="fickle", sampler="grid")["status"].tolist() == ["failed"]
    monkeypatch.delenv("CROWDED")
    assert run(classifier="fickle", sampler="grid")["status"].tolist() == ["ok"]


def test_a_failed_seed_leaves_once_it_is_no_longer_asked_for(run, plugin):
    run(classifier="fickle")
    assert len({entry["draw"] for entry in kit.drain(plugin)}) == 1, "torch is seeded"
    assert run(classifier="fickle", seed=7)["status"].tolist() == ["failed"]
    assert run(classifier="fickle")[["status", "seed"]].values.tolist() == [["ok", [0]]]


def test_what_is_said_of_a_table_follows_its_dataset(run, plugin):
    assert not run()["simulated"][0]
    plugin.write_text(
        plugin.read_text().replace("    def load", "    simulated = True\n    def load")
    )
    assert run()["simulated"][0]


def test_whole_bounds_on_a_float_give_floats(tmp_path, run):
    run(classifier="fickle[k=1]", sampler="grid", space={"fickle": {"rate": {"low": 0, "high": 1}}})
    trials = kit.folds(tmp_path / "o")[0]["tuning"]["trials"]
    assert sorted(t["params"]["classifier.fickle.rate"] for t in trials) == [0, 0.25, 0.5, 0.75, 1]


def test_a_space_of_components_counts_towards_access(run):
    space = {"late": {"estimator": ["naive_bayes", "cluster_refine"]}}
    board = run(fusion="late", classifier="argmax", trials=1, space=space)
    assert board[["status", "access"]].values.tolist() == [["ok", "transductive"]]


def test_an_edited_helper_module_is_imported_anew(tmp_path, run, plugin, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = plugin.read_text().replace("np.zeros(len(X), dtype=int)", "np.full(len(X), ANSWER)")
    plugin.write_text("from lab_helper import ANSWER\n" + source)
    for text, label in (("ANSWER = 0", "a"), ("ANSWER = 0 + 1", "b")):
        (tmp_path / "lab_helper.py").write_text(text)
        run(classifier="fickle")
        (stored,) = kit.predictions(tmp_path / "o").values()
        assert set(stored["predicted"]) == {label}
    store = Store(tmp_path / "o")
    assert len(list(store.predictions(store.rows()[0]).parents[1].glob("*/"))) == 2


def test_classes_left_out_are_no_baseline(tmp_path):
    dataset = kit.drivers(tmp_path / "d.csv") | {"classes": ["c0", "c1"]}
    with pytest.raises(InputError, match="needs recordings without a label"):
        cabinbench.dry_run(dataset=dataset, adapter="baseline", jobs=0)


def test_kappa_needs_ordered_classes(tmp_path):
    dataset, keys = kit.drivers(tmp_path / "d.csv"), {"out": tmp_path / "o", "jobs": 0}
    cabinbench.run(dataset=[dataset, dataset | {"levels": ["c1", "c0", "c2"]}], **keys)
    board = cabinbench.leaderboard(tmp_path / "o", metrics=["weighted_kappa"])
    assert np.array_equal(board["weighted_kappa"].notna(), board["dataset"].str.contains("levels"))
    with pytest.raises(InputError, match="needs ordered classes"):
        cabinbench.run(dataset=dataset, metric="weighted_kappa", **keys)


def test_a_list_serves_where_an_estimator_wants_a_tuple(run):
    scaler = "sklearn.preprocessing:MinMaxScaler[feature_range=[-1,1]]"
    assert run(extractor=f"window_stats+{scaler}")["status"].tolist() == ["ok"]
