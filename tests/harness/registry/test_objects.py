"""Running a matrix of Python objects: data in memory, a notebook's classes, and instances."""

import pickle
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import cabinbench as cb
import kit
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.reading import AxisReader
from cabinbench.pipeline.hosting import Hosted

CELL = """
import functools
import numpy as np
import cabinbench as cb

SIGN = 1

@functools.cache
def sign():
    return SIGN

def distance(X, centres):
    return sign() * ((X[:, None] - centres) ** 2).sum(axis=2)

class Centroids(cb.Classifier):
    shrink: float = 0.0

    def fit(self, X, y):
        self.centres_ = np.array([X[y == c].mean(axis=0) for c in np.unique(y)]) * (1 - self.shrink)
        return self

    def predict_proba(self, X):
        return np.eye(len(self.centres_))[distance(X, self.centres_).argmin(axis=1)]

class Even(cb.Selector):
    def fit(self, X, y):
        self.support_ = np.arange(X.shape[1]) % 2 == 0
        return self

    def get_support(self):
        return self.support_
"""


@pytest.fixture
def cell(monkeypatch):
    """Runs text as a notebook would, and returns the notebook's variables."""
    main = type(sys)("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)

    def execute(text):
        exec(compile(text, "<cell>", "exec"), vars(main))
        return main

    return execute


@pytest.fixture
def on_disk(tmp_path):
    return kit.drivers(tmp_path / "drivers.csv")


@pytest.fixture
def dataset(on_disk):
    frame = pd.read_csv(on_disk["path"])
    return {key: value for key, value in on_disk.items() if key != "path"} | {"data": frame}


@pytest.fixture
def run(tmp_path, dataset):
    def running(out="out", **keys):
        keys = {"dataset": dataset, "folds": 2, "jobs": 0} | keys
        return cb.run(out=tmp_path / out, **keys)

    return running


def recordings():
    rng, time = np.random.default_rng(0), np.arange(200) / 10
    return [
        cb.Recording(
            label,
            {"car": cb.Signal(time, rng.normal(3 * level, size=(200, 1)), ["speed"], 10)},
            label,
            subject=f"d{driver}",
        )
        for driver in range(4)
        for level, label in enumerate(["calm", "angry"])
    ]


def built(axis, value):
    matrix = Matrix.read(None, **{axis: value})
    return AxisReader(matrix).part(axis, getattr(matrix.keys, axis)[0]).build()


def test_a_dataframe_scores_as_its_file_does_and_is_keyed_by_content(
    run, dataset, on_disk, tmp_path
):
    first = run()
    assert first["macro_f1"][0] == run("file", dataset=on_disk)["macro_f1"][0] > 0.5
    assert run(dataset=dataset | {"data": dataset["data"].copy()})["id"][0] == first["id"][0]
    dataset["data"][["car_a", "eye_a"]] = 0.0
    assert run()["macro_f1"].item() < 0.5
    titles = [
        line for line in cb.render(tmp_path / "out").splitlines() if "protocol subject" in line
    ]
    assert len(set(titles)) == 2 and max(map(len, titles)) < 80, titles


def test_a_bare_dataframe_is_told_to_name_its_columns(run, dataset):
    with pytest.raises(cb.InputError, match="needs its columns named"):
        run(dataset=dataset["data"])


def test_data_stays_out_of_jobs(dataset):
    large = dataset | {"data": pd.concat([dataset["data"]] * 100)}
    matrix = Matrix.read(None, dataset=large)
    assert len(pickle.dumps(AxisReader(matrix).dataset(matrix.keys.dataset[0]).load)) < 20_000


def test_recordings_in_memory_take_a_datasets_options(run):
    windowed = {"use": recordings(), "window": 5, "name": "Track day"}
    assert cb.inspect(recordings()).samples.loc["all"].sum() == 8
    assert len(cb.features(windowed, jobs=0)) == 32
    assert len(cb.dry_run(dataset=[windowed, iter(recordings())], folds=2, jobs=0).rows) == 2
    assert run(dataset=windowed)["macro_f1"].item() > 0.9


def test_samples_in_memory_score_as_the_table_does_and_are_left_unchanged(run, dataset):
    frame = dataset["data"]
    index = pd.DataFrame({"label": frame["state"], "subject": frame["driver"]})
    columns = {name: [f"{name}_a", f"{name}_b"] for name in ("car", "eye")}
    samples = cb.Samples(index, {m: cb.Table(frame[c].to_numpy(), c) for m, c in columns.items()})
    found = run(dataset=samples)
    assert found["macro_f1"].item() == run("table")["macro_f1"].item()
    assert run(dataset=samples)["id"].item() == found["id"].item()


def test_a_name_titles_the_table_and_leaves_the_rows_as_they_are(run, dataset, tmp_path):
    before = run()
    run(dataset=dataset | {"name": "First"})
    after = run(dataset=dataset | {"name": "Pilot & 50% study"})
    assert after[["id", "status"]].values.tolist() == before[["id", "status"]].values.tolist()
    text, latex = (cb.render(tmp_path / "out", format=form) for form in ("table", "latex"))
    assert "Pilot & 50% study" in text and r"Pilot \& 50\% study" in latex
    assert not any(word in text + latex for word in ("First", "DataFrame", "label="))


def test_an_edit_is_scored_anew_and_makes_older_rows_stale(run, cell, tmp_path):
    notebook = cell(CELL)
    first = run(classifier=[notebook.Centroids, notebook.Centroids(shrink=0.1), "majority"])
    assert set(first["classifier"]) == {"Centroids", "Centroids[shrink=0.1]", "majority"}
    cell("SIGN = -1")
    second = run(classifier=notebook.Centroids).set_index("classifier")
    assert second["macro_f1"]["Centroids"] < 0.3 < first["macro_f1"].max()
    assert second["status"].to_dict() == {
        "Centroids": "ok",
        "majority": "ok",
        "Centroids[shrink=0.1]": "stale",
    }
    cell(CELL)
    assert set(run(classifier="majority").query("status == 'stale'")["classifier"]) == {"Centroids"}
    for file in (tmp_path / "out").rglob("*.*"):
        assert b"centres" not in file.read_bytes()


def test_classes_nest_in_others_and_can_be_named_in_text(run, cell):
    notebook = cell(CELL)
    selectors = [{"use": "sfs", "estimator": notebook.Centroids, "max_features": 2}, "Even+mi[k=1]"]
    own = make_pipeline(FunctionTransformer(cell("f = lambda X: X * SIGN").f), notebook.Centroids())
    first = run(selector=selectors, classifier=own)
    assert first["status"].tolist() == ["ok", "ok"] and first["macro_f1"].min() > 0.4
    cell("SIGN = -1")
    second = run(selector=selectors, classifier=own)
    assert set(second["id"]) == set(first["id"]) and second["macro_f1"].max() < 0.4


@pytest.mark.parametrize(
    "how", ["import factor; return factor.SIGN", "return int(open(FILE).read()[7:])"]
)
def test_an_edit_of_a_file_that_a_class_imports_or_reads_is_seen(
    run, cell, tmp_path, monkeypatch, how
):
    monkeypatch.syspath_prepend(tmp_path)
    notebook = cell(f"{CELL}\nFILE = {str(tmp_path / 'factor.py')!r}\ndef sign(): {how}")
    scores = []
    for sign in (1, -1):
        (tmp_path / "factor.py").write_text(f"SIGN = {sign}")
        scores += [run(classifier=notebook.Centroids)["macro_f1"].item()]
    assert scores[1] < 0.3 < 0.5 < scores[0]


def test_two_classes_of_one_name_are_two_rows(run):
    def always(label):
        class Constant:
            def fit(self, X, y):
                return self

            def predict(self, X):
                return np.full(len(X), label)

        return Constant

    assert set(run(classifier=[always(0), always(1)()])["classifier"]) == {"Constant", "Constant-2"}


def test_an_instance_that_hides_its_arguments_is_refused(run):
    class Hiding:
        def __init__(self, k=1):
            self.twice = 2 * k

    with pytest.raises(cb.InputError, match="cannot be rebuilt"):
        run(classifier=Hiding(3))


def test_check_takes_a_class_or_an_instance(cell):
    notebook = cell(CELL)
    assert "seeding" in cb.check(notebook.Centroids(shrink=0.1))[0].passed
    assert cb.check(notebook.Even)[0].component == "selector Even"
    cell("def distance(X, centres): return ((X[:, None] - X.mean(0) - centres) ** 2).sum(2)")
    with pytest.raises(AssertionError, match="depends on the other test rows"):
        cb.check(notebook.Centroids)


def test_export_refits_in_this_process_and_refuses_after_an_edit(run, cell, on_disk, tmp_path):
    row = run(classifier=cell(CELL).Centroids)["id"].item()
    model = cb.export(tmp_path / "out", row)
    found = model.predict(on_disk["path"])
    assert (found["predicted"] == pd.read_csv(on_disk["path"])["state"]).mean() > 0.5
    with pytest.raises(cb.InputError, match="Centroids exists only in"):
        model.save(tmp_path / "model.zip")
    cell("SIGN = -1")
    with pytest.raises(cb.InputError, match="the code of Centroids has changed"):
        cb.export(tmp_path / "out", row)


def test_a_model_of_a_dataframe_is_saved_without_it(run, on_disk, tmp_path, monkeypatch):
    row = run(selector=SelectKBest(lambda X, y: X.std(axis=0), k=2))["id"].item()
    cb.export(tmp_path / "out", row, tmp_path / "model.zip")
    monkeypatch.setattr("cabinbench.registry.objects._remembered", {})
    assert len(cb.predict(tmp_path / "model.zip", on_disk["path"])) == 120
    with pytest.raises(cb.InputError, match="a store keeps only its name"):
        cb.export(tmp_path / "out", row)


def test_an_instance_is_rebuilt_with_the_very_same_parameters():
    grid = {"max_depth": [None, 2], "class_weight": [{0: 2, 1: 1}], "criterion": ["none"]}
    assert built("classifier", GridSearchCV(DecisionTreeClassifier(), grid)).param_grid == grid
    assert built("selector", SelectKBest(mutual_info_classif)).score_func is mutual_info_classif


def test_instances_are_shown_and_compared_by_short_labels(run, tmp_path):
    run(classifier=[LogisticRegression(C=2), make_pipeline(DecisionTreeClassifier())])
    piped = "sklearn.pipeline:Pipeline[steps=[[decisiontreeclassifier,DecisionTreeClassifier]]]"
    assert "._" not in cb.render(tmp_path / "out")
    assert 0 < cb.compare(tmp_path / "out", rows=["LogisticRegression[C=2]", piped]).p <= 1


def test_a_search_is_given_the_subjects_or_gets_a_note(run, tmp_path):
    for out, cv in (("grouped", GroupKFold(2)), ("plain", 2)):
        search = GridSearchCV(LogisticRegression(), {"C": np.logspace(-1, 1, 2)}, cv=cv)
        found = run(out, classifier=search, selector=SelectKBest(mutual_info_classif, k=2))
        assert found["macro_f1"].item() > 0.4
        assert ("share subjects" in str(kit.folds(tmp_path / out)[0]["notes"])) == (cv == 2)


def test_catboost_gets_the_seed_and_threads_and_leaves_no_files(run, tmp_path, monkeypatch):
    from catboost import CatBoostClassifier

    def given(estimator):
        return Hosted(estimator, cb.Context(seed=7, threads=3)).component

    assert given(make_pipeline(CatBoostClassifier()))[0].get_params() == {
        "random_state": 7,
        "thread_count": 3,
        "allow_writing_files": False,
    }
    assert "random_state" not in given(CatBoostClassifier(random_seed=1)).get_params()
    (empty := tmp_path / "empty").mkdir()
    monkeypatch.chdir(empty)
    run(classifier=CatBoostClassifier(iterations=5, silent=True), seed=[0, 1])
    (rows,) = kit.predictions(tmp_path / "out").values()
    assert not np.allclose(*(part["p_c0"] for _, part in rows.groupby("seed")))
    assert not list(empty.iterdir())


@pytest.mark.slow
def test_a_skorch_net_gets_float32_and_the_seed(run, cell, tmp_path):
    from skorch import NeuralNetClassifier

    notebook = cell(
        "from torch import nn\n"
        "class Net(nn.Sequential):\n"
        "    def __init__(self, units=2):\n"
        "        super().__init__(nn.Linear(4, units), nn.Linear(units, 3), nn.Softmax(-1))"
    )
    net = NeuralNetClassifier(notebook.Net, module__units=8, lr=0.5, train_split=None, verbose=0)
    found = run(classifier=net)
    assert found["macro_f1"].item() > 0.4
    assert (
        found["classifier"]
        .item()
        .endswith("[lr=0.5,module=<class Net>,module__units=8,train_split=none,verbose=0]")
    )
    run("again", classifier=net, recompute=True)
    kit.same_predictions(tmp_path / "out", tmp_path / "again")


def test_a_path_in_quotes_keeps_a_backslash_before_a_letter(on_disk, tmp_path):
    with pytest.raises(cb.InputError, match=r"data\\train does not exist"):
        cb.inspect(r'table[path="data\train",label=state]')


HELPED = """
    import distances

    class Helped(cb.Classifier):
        def fit(self, X, y):
            self.centres_ = np.array([X[y == c].mean(axis=0) for c in np.unique(y)])
            return self

        def predict_proba(self, X):
            return np.eye(3)[distances.between(X, self.centres_).argmin(axis=1)]
"""
HELPER = "def between(X, centres): return {} * ((X[:, None] - centres) ** 2).sum(axis=2)"


@pytest.mark.parametrize("jobs", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_plugins_helper_is_imported_and_its_edit_is_seen(run, tmp_path, monkeypatch, jobs):
    monkeypatch.setattr(sys, "path", [*sys.path])
    plugin = kit.plugin(tmp_path / "helped.py", HELPED, classifier={"helped": "Helped"})
    scores = []
    for sign in (1, -1):
        (tmp_path / "distances.py").write_text(HELPER.format(sign))
        scores += [run(classifier="helped", plugins=[plugin], jobs=jobs)["macro_f1"].item()]
    assert scores[1] < 0.3 < 0.5 < scores[0]


@pytest.mark.slow
def test_workers_run_the_code_that_is_in_memory(run, cell, tmp_path, monkeypatch, empty_cache):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "beside.py").write_text(HELPER.format(1))
    notebook = cell(
        CELL + "import beside\ndef distance(X, c): return sign() * beside.between(X, c)"
    )
    (tmp_path / "beside.py").write_text(HELPER.format(-1))  # and it is not imported again
    keys = {"classifier": notebook.Centroids(shrink=0.1), "selector": notebook.Even}
    assert run(jobs=1, **keys)["macro_f1"].item() > 0.5
    run("here", recompute=True, **keys)
    kit.same_predictions(tmp_path / "out", tmp_path / "here")
    assert not list(tmp_path.glob("*.pickle"))


@pytest.mark.slow
def test_dask_workers_get_classes_and_helpers(run, cell, tmp_path, monkeypatch, empty_cache):
    from distributed import Client, LocalCluster

    (folder := tmp_path / "plugin").mkdir()
    plugin = kit.plugin(folder / "helped.py", HELPED, classifier={"helped": "Helped"})
    (folder / "distances.py").write_text(HELPER.format(1))
    own = {"CABINBENCH_CACHE": str(tmp_path / "worker")}
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": own}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        notebook = cell(CELL)
        keys = {"classifier": [notebook.Centroids, "helped"], "selector": notebook.Even}
        with Client(cluster) as client:
            found = run(scheduler=client, plugins=[plugin], **keys)
            # A module that is imported inside a function does not travel.
            (tmp_path / "only_here.py").write_text("SIGN = 1")
            monkeypatch.syspath_prepend(tmp_path)
            cell("def sign():\n    import only_here\n    return only_here.SIGN")
            with pytest.raises(cb.InputError, match="other code for what Centroids imports"):
                run(scheduler=client, classifier=notebook.Centroids)
    assert found["macro_f1"].nunique() == 1 and found["macro_f1"].min() > 0.5
    assert list((tmp_path / "worker").rglob("distances.py"))
    sent = [file.read_bytes() for file in (tmp_path / "worker").rglob("*.pickle")]
    assert len(sent) == 2 and not any(b"DataFrame" in each for each in sent)
