"""A real Dask scheduler and two workers on loopback, each with a cache of its own."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
import soundfile
from distributed import Client

import cabinbench
import kit
from cabinbench.cache import Cache
from cabinbench.data.shelving import SHELVED_BYTES
from cabinbench.execution.shipping import pack
from cabinbench.experiment.drafting import Drafter
from cabinbench.experiment.graph.builder import GraphBuilder
from cabinbench.experiment.graph.evaluator import Evaluator
from cabinbench.experiment.graph.machine import Machine
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.rows import MatrixPlan

pytestmark = pytest.mark.slow

MODEL = """
    class Loudness(cb.Extractor):
        kinds = ("audio",)
        def transform(self, clips):
            return cb.Table(np.array([[wave.std()] for wave, _ in clips]), ["loudness"])

    class Slow(cb.Classifier):
        def fit(self, X, y):
            log(worker=os.getppid())
            time.sleep(0.3)
            self.means_ = np.array([X[y == k].mean(axis=0) for k in np.unique(y)])
        def predict(self, X):
            return ((X[:, None] - self.means_) ** 2).sum(axis=2).argmin(axis=1)
"""


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers' processes."""
    file, processes = tmp_path / "scheduler.json", []

    def start(*arguments, **environment):
        line = [
            sys.executable,
            "-P",
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        line += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", str(file)]
        processes.append(subprocess.Popen(line, env=os.environ | environment, cwd=tmp_path))

    start("scheduler", "--port", "0")
    for name in ("north", "south"):
        (tmp_path / name).mkdir()
        paths = os.pathsep.join([str(tmp_path / name), os.environ.get("PYTHONPATH", "")])
        own = {"CABINBENCH_CACHE": str(tmp_path / name / "cache"), "PYTHONPATH": paths}
        start("worker", "--name", name, "--nthreads", "1", "--no-nanny", **own)
    try:
        kit.wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def plugin(tmp_path):
    names = {"extractor": {"loudness": "Loudness"}, "classifier": {"slow": "Slow"}}
    return kit.plugin(tmp_path / "model.py", MODEL, **names)


def test_predictions_equal_the_local_ones_though_a_worker_is_killed(
    tmp_path, cluster, plugin, monkeypatch
):
    address, workers = cluster
    matrix = {"dataset": kit.drivers(tmp_path / "d.csv"), "plugins": plugin, "trials": 3}
    matrix |= {"selector": ["none", "mi[k=2]"], "classifier": ["slow", "knn"], "folds": 3}
    monkeypatch.setenv("CABINBENCH_CACHE", str(tmp_path / "client"))
    with ThreadPoolExecutor() as threads:
        run = threads.submit(cabinbench.run, matrix, scheduler=address, out=tmp_path / "far")
        fitting = set()

        def both_have_fitted():
            fitting.update(entry["worker"] for entry in kit.drain(plugin))
            return len(fitting) == 2 or run.done()

        kit.wait_for(both_have_fitted)
        assert not run.done(), run.result()
        orphans = psutil.Process(workers[0].pid).children()
        workers[0].kill()
        assert run.result()["status"].tolist() == ["ok"] * 4
    assert fitting == {worker.pid for worker in workers}
    kit.wait_for(lambda: not any(map(kit.alive, orphans)))
    monkeypatch.setenv("CABINBENCH_CACHE", str(tmp_path / "local"))
    cabinbench.run(matrix, out=tmp_path / "near", jobs=1)
    kit.same_predictions(tmp_path / "near", tmp_path / "far")


def test_a_worker_with_other_code_is_refused_by_name(tmp_path, cluster, monkeypatch):
    for folder, solver in (("north", "svd"), ("south", "lsqr"), (".", "svd")):
        source = "from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Base\n"
        source += f"class Model(Base):\n    preferred = {solver!r}\n"
        (tmp_path / folder / "lab.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    dataset = kit.drivers(tmp_path / "d.csv")
    with Client(cluster[0], set_as_default=False) as client:
        with pytest.raises(cabinbench.InputError, match=r"worker south is refused.*'lab:Model'"):
            cabinbench.run(dataset=dataset, classifier="lab:Model", scheduler=client, out=tmp_path)
        assert client.status == "running"


def test_files_travel_with_the_data(tmp_path, plugin, monkeypatch):
    """A packed job and dataset work once the originals are gone."""
    (clips := tmp_path / "clips").mkdir()
    for level in range(1, 5):
        soundfile.write(clips / f"{level}.wav", np.tile([level / 8, -level / 8], 400), 8000)
    index = {"file": [f"{level}.wav" for level in range(1, 5)], "state": list("abab")}
    pd.DataFrame(index).to_csv(clips / "index.csv", index=False)
    dataset = {"use": "files", "path": clips / "index.csv", "label": "state", "audio": "file"}
    plan = MatrixPlan(
        Matrix.read(None, dataset=dataset, plugins=plugin, extractor="loudness"), Machine()
    )
    load = next(iter(plan.datasets.values())).load
    data = Evaluator(Cache()).get(load)
    pipeline = Drafter(plan.reader, data.outline).inputs(plan.combinations[0].values).assemble()
    features = GraphBuilder(load, data.outline, Machine()).supply(pipeline, pipeline.branches[0])
    job, parcel = pack(features.chunks[0]), pack(data)
    shutil.rmtree(clips)
    plugin.unlink()
    monkeypatch.setenv("CABINBENCH_CACHE", str(tmp_path / "far"))
    Cache().write(load.key, pickle.loads(parcel))
    found = Evaluator(Cache()).get(pickle.loads(job)).table.values
    np.testing.assert_allclose(found[:, 0], [0.125, 0.25, 0.375, 0.5])


def test_large_recordings_are_preprocessed_on_the_workers(tmp_path, cluster, monkeypatch):
    random, points = np.random.default_rng(0), SHELVED_BYTES // 16
    for driver in "abcd":
        for state, swing in (("calm", 1), ("busy", 1.02)):
            np.save(tmp_path / f"{driver}_{state}.npy", random.normal(0, swing, (points, 2)))
    brain = {"files": "{subject}_{label}.npy", "rate": 256}
    about = {"window": 20, "modalities": {"brain": brain}}
    matrix = {"dataset": {"use": "recordings", "description": about, "folder": str(tmp_path)}}
    matrix |= {"preprocess": "rereference", "classifier": "knn", "folds": 2}
    monkeypatch.setenv("CABINBENCH_CACHE", str(tmp_path / "client"))
    board = cabinbench.run(matrix, scheduler=cluster[0], out=tmp_path / "far")
    assert board["status"].tolist() == ["ok"]
    monkeypatch.setenv("CABINBENCH_CACHE", str(tmp_path / "local"))
    cabinbench.run(matrix, out=tmp_path / "near", jobs=0)
    kit.same_predictions(tmp_path / "near", tmp_path / "far")
