"""The recipe `auto` beside MiniRocket, and FLAML on catch22 with five times its CPU time.

    python -m venv /tmp/peers && /tmp/peers/bin/pip install aeon "flaml[automl]" pycatch22
    python benchmarks/auto.py --peers /tmp/peers/bin/python [TASK...]

All run on one thread and the same folds, and `auto` from a cold cache. Without --peers, it
times `auto` alone. The task `road` takes two minutes, and `sim1` over half an hour.
"""

import json
import os
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import cabinbench
from cabinbench.evaluation.loaded import Loaded
from timing import command

# Each task's dataset and protocol.
TASKS = {
    "road": ("advitam[task=road]", "subject"),
    "muse": ("muse", "loso"),
    "uta_rldd": ("uta_rldd", "official"),
    "drivedb": ("drivedb", "loso"),
    "sim1": ("sim1", "subject"),
}
PEERS = {"flaml": "FLAML", "minirocket": "MiniRocket"}
BUDGET = 5  # times our CPU seconds


def ours(task: str, recipe: str, folder: Path) -> tuple[float, pd.DataFrame]:
    """The CPU seconds of the whole command, and its predictions by sample."""
    dataset, protocol = TASKS[task]
    flags = ["--dataset", dataset, "--protocol", protocol, "--recipe", recipe, "--format", "json"]
    before = os.times()
    _, text = command(
        *("run", *flags, "--jobs", "0", "--threads", "1", "--out", folder / "out"),
        cache=folder / "cache",
    )
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    return seconds, pd.read_parquet(json.loads(text)[0]["predictions"]).set_index("sample")


def samples(task: str) -> tuple[np.ndarray, np.ndarray]:
    """The samples' names, and their rows of a table or their windows of channels × points."""
    loaded = Loaded(cabinbench.make("dataset", TASKS[task][0]), {})
    batches = [loaded.source.batch(name, loaded.scored) for name in loaded.source.kinds]
    if batches[0].kind == "table":
        return loaded.outline.samples, np.hstack([batch.values for batch in batches])
    windows = []
    for batch in batches:
        points = batch.lo[:, None] + np.arange(round(batch.duration[0] * batch.rate.max()))
        values = batch.values.take(points, axis=0, mode="clip")
        windows.append(np.where((points < batch.hi[:, None])[..., None], values, np.nan).mT)
    return loaded.outline.samples, np.concatenate(windows, axis=1)


def measure(task: str, recipe: str, python: Path | None, peers: list[str], folder: Path) -> None:
    seconds, predictions = ours(task, recipe, folder)
    score = f1_score(predictions["true"], predictions["predicted"], average="macro")
    print(f"{task}: {recipe} {score:.3f} in {seconds:.0f} CPU s", flush=True)
    if python is None:
        return
    names, X = samples(task)
    y, groups, folds = (
        pd.factorize(predictions.loc[names, column])[0] for column in ("true", "subject", "fold")
    )
    np.savez(
        file := folder / "task.npz", X=X, y=y, groups=groups, folds=folds, budget=BUDGET * seconds
    )
    for peer in (peer for peer in peers if peer == "flaml" or X.ndim == 3):
        line = [python, Path(__file__).with_name("auto_peers.py"), file, peer]
        found = json.loads(subprocess.check_output(line, text=True).splitlines()[-1])
        score = f1_score(y, found["labels"], average="macro")
        print(f"{task}: {PEERS[peer]} {score:.3f} in {found['seconds']:.0f} CPU s", flush=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=f"of {', '.join(TASKS)}; road by default")
    parser.add_argument("--peers", type=Path, help="the Python that has the peers")
    parser.add_argument("--only", choices=PEERS, help="one of the peers")
    parser.add_argument("--recipe", default="auto")
    options = parser.parse_args()
    if strangers := set(options.tasks) - set(TASKS):
        sys.exit(cabinbench.unknown("task", min(strangers), TASKS))
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    for task in options.tasks or ["road"]:
        with TemporaryDirectory() as folder:
            peers = [options.only] if options.only else list(PEERS)
            measure(task, options.recipe, options.peers, peers, Path(folder))
