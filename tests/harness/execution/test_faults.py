"""Whatever dies, the other rows finish and nothing is lost."""

import errno
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import cabinbench
import kit
from cabinbench.registry.syntax import show

FAULTY = """
    import ctypes, sys

    class OutOfMemoryError(RuntimeError):
        pass

    class Faulty(cb.Classifier):
        fault: str = "no"
        pause: float = 0.0
        knob: float = 0.5
        space = {"knob": cb.Float(0, 1)}

        def fit(self, X, y):
            log(fault=self.fault, pid=os.getpid(), rows=len(X), total=X.sum(), knob=self.knob)
            print("chatter")
            time.sleep(self.pause)
            self.means_ = np.array([X[y == k].mean(axis=0) * self.knob for k in np.unique(y)])
            if self.fault == "raises":
                raise ZeroDivisionError("on purpose")
            if self.fault == "exits":
                sys.exit(3)
            if self.fault == "hangs":
                time.sleep(600)
            if self.fault == "segfaults":
                ctypes.string_at(0)
            if self.fault == "gpu":
                raise OutOfMemoryError("CUDA out of memory")
            if self.fault == "writes":
                X[:] = 0
            if self.fault == "hoards":
                self.hoard_ = [np.ones(2**23) for _ in range(24)]
                time.sleep(600)

        def predict_proba(self, X):
            near = np.exp(-((X[:, None] - self.means_) ** 2).sum(axis=2) / 8)
            near /= near.sum(axis=1, keepdims=True)
            return {"nan": near * np.nan, "short": near[1:]}.get(self.fault, near)

    class Unreadable(cb.Dataset):
        def load(self):
            ctypes.string_at(0)
"""
CAUSES = {
    "raises": "ZeroDivisionError: on purpose",
    "exits": "SystemExit: 3",
    "hangs": "time limit of 8 s",
    "segfaults": "SIGSEGV",
    "hoards": "memory limit of 1 GB",
    "writes": "read-only",
    "gpu": "CUDA out of memory",
    "nan": "sum to 1",
    "short": "predict_proba gave",
}


@pytest.fixture
def faulty(tmp_path):
    names = {"classifier": {"faulty": "Faulty"}, "dataset": {"unreadable": "Unreadable"}}
    return kit.plugin(tmp_path / "faulty.py", FAULTY, **names)


def start(tmp_path, faulty, *flags, out="o", cache="cache"):
    dataset = show(kit.drivers(tmp_path / "d.csv"))
    line = ["run", "--dataset", dataset, "--plugin", faulty, "--out", tmp_path / out, *flags]
    return subprocess.Popen(
        [sys.executable, "-m", "cabinbench", *map(str, line)],
        env=os.environ | {"CABINBENCH_CACHE": str(tmp_path / cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell ignores Ctrl-C for what it runs in the background, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_each_fault_fails_its_own_row_with_its_cause(tmp_path, faulty):
    board = cabinbench.run(
        dataset=kit.drivers(tmp_path / "d.csv"),
        protocol="random[test=0.5]",
        classifier=[*(f"faulty[fault={fault}]" for fault in CAUSES), "faulty", "knn"],
        plugins=faulty,
        time_limit=8,
        memory_limit=1,
        out=tmp_path / "o",
    ).set_index("classifier")
    assert board.loc[["faulty", "knn"], "status"].tolist() == ["ok", "ok"]
    for fault, cause in CAUSES.items():
        assert board.loc[f"faulty[fault={fault}]", "status"] == "failed"
        assert cause in board.loc[f"faulty[fault={fault}]", "error"]
    tries = [entry["fault"] for entry in kit.drain(faulty)]
    assert (tries.count("gpu"), tries.count("raises")) == (2, 1), "a full GPU is tried again alone"


def test_a_dataset_that_crashes_fails_only_its_rows(tmp_path, faulty):
    run = start(tmp_path, faulty, "--dataset", "unreadable", "--classifier", "faulty")
    printed, _ = run.communicate()
    assert run.returncode == 1
    assert "SIGSEGV" in printed
    assert "chatter" not in printed
    assert sorted(cabinbench.leaderboard(tmp_path / "o")["status"]) == ["failed", "ok"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_stopped_run(tmp_path, faulty, how):
    run = start(tmp_path, faulty, "--classifier", "faulty[fault=hangs]")
    kit.wait_for(faulty.with_suffix(".log").exists)
    workers = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(how)
    _, said = run.communicate(timeout=60)
    assert workers
    kit.wait_for(lambda: not any(map(kit.alive, workers)))
    if how == signal.SIGINT:
        assert run.returncode == 130
        assert "the same command resumes" in said


@pytest.mark.thorough
@pytest.mark.slow
def test_twenty_kills_change_nothing_and_no_finished_fold_is_fitted_again(tmp_path, faulty):
    flags = ["--classifier", "faulty[pause=0.05]", "--trials", "3", "--folds", "6", "--jobs", "2"]
    flags += [item for seed in range(6) for item in ("--seed", seed)]
    assert start(tmp_path, faulty, *flags, out="whole", cache="other").wait() == 0
    kit.drain(faulty)
    moments, finished = random.Random(0), {}

    def stored():
        return list((tmp_path / "o").glob("rows/*/*/folds/seed-*.json"))

    # The kills fall by turns in the start-up, after a first fit, and after a first stored fold.
    cues = [lambda: True, lambda: kit.drain(faulty), lambda: len(stored()) > len(finished)]
    for kill in range(20):
        run = start(tmp_path, faulty, *flags)
        kit.wait_for(cues[kill % 3])
        time.sleep(moments.uniform(0, 0.4 if kill % 3 else 1.5))
        assert run.poll() is None
        run.kill()
        run.communicate()
        kit.drain(faulty)
        for file in stored():
            finished.setdefault(file, file.read_bytes())
    assert start(tmp_path, faulty, *flags).wait() == 0
    kit.same_predictions(tmp_path / "whole", tmp_path / "o")
    # A record holds its fits' times, so a second fit would not give the same bytes.
    assert all(file.read_bytes() == content for file, content in finished.items())
    outer_fits = [entry for entry in kit.drain(faulty) if entry["rows"] == 100]
    assert 0 < len(outer_fits) <= 36 - len(finished) <= 30


def test_two_runs_share_a_cache_and_a_folder(tmp_path, faulty):
    flags = "--classifier", "faulty[pause=0.1]", "--jobs", "0"
    runs = [start(tmp_path, faulty, *flags, "--classifier", own) for own in ("knn", "tree")]
    assert [run.wait() for run in runs] == [0, 0]
    assert cabinbench.leaderboard(tmp_path / "o")["status"].tolist() == ["ok"] * 3


def test_a_full_disk_costs_a_recompute_or_gives_an_error(tmp_path, empty_cache, monkeypatch):
    keys = {"dataset": kit.drivers(tmp_path / "d.csv"), "jobs": 0}
    full, replace = [empty_cache], Path.replace

    def replace_unless_full(draft, target):
        if any(folder in target.parents for folder in full) and "row.json" not in target.name:
            raise OSError(errno.ENOSPC, "No space left on device", str(target))
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_unless_full)
        cabinbench.run(out=tmp_path / "a", **keys)
        full.append(tmp_path / "b" / "rows")
        with pytest.raises(OSError, match="No space left"):
            cabinbench.run(out=tmp_path / "b", **keys)
    assert cabinbench.leaderboard(tmp_path / "b")["status"].tolist() == ["partial"]
    cabinbench.run(out=tmp_path / "b", **keys)
    kit.same_predictions(tmp_path / "a", tmp_path / "b")


def test_the_cache_keeps_within_its_bound_and_spares_other_files(
    tmp_path, empty_cache, monkeypatch
):
    monkeypatch.setenv("CABINBENCH_CACHE_GB", "0.00002")
    cabinbench.run(dataset=kit.drivers(tmp_path / "d.csv"), out=tmp_path / "o", jobs=0)
    assert 0 < cabinbench.cache_usage().gigabytes <= 0.00002
    (empty_cache / "mine.txt").write_text("keep")
    assert "0 files" in kit.cli("cache", "--prune", "0").stdout
    assert (empty_cache / "mine.txt").exists()
