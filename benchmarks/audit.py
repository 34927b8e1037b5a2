"""What the audit adds to a run, and how the search for copies grows. Needs CABINBENCH_DATA."""

import cProfile
import os
import pstats
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import cabinbench
from cabinbench.contracts.protocols import Split
from cabinbench.data.fingerprints import fingerprints
from cabinbench.evaluation.copies import copies
from timing import timed

# The audit's three ways in, by file and function.
ENTRIES = {("survey.py", "of"), ("audit.py", "audit"), ("audit.py", "audit_features")}


def share_of_run(name: str, folder: Path, **matrix: object) -> None:
    """In one process and from an empty cache. Profiling slows the audit's Python code most."""
    os.environ["CABINBENCH_CACHE"] = str(folder / "cache")
    with cProfile.Profile() as profile:
        run = partial(cabinbench.run, out=folder / "out", jobs=0, **matrix)
        seconds, board = timed(run)
    calls = pstats.Stats(profile).stats.items()
    spent = sum(times[3] for (file, _, call), times in calls if (Path(file).name, call) in ENTRIES)
    added = spent / (seconds - spent)
    print(f"{name}, {len(board)} row(s): {seconds:.1f} s; audit {spent:.2f} s, adds {added:.1%}")
    for finding in board["audit"].iloc[0]:
        print("   ", finding["message"])


def small_table(path: Path) -> str:
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 1000)
    frame = pd.DataFrame(random.normal(y[:, None] / 3, 1, (1000, 30))).add_prefix("x")
    frame.assign(y=y, driver=np.arange(1000) // 50).to_csv(path, index=False)
    return f"table[path={path},label=y,subject=driver]"


def search_for_copies() -> None:
    for rows in (10_000, 100_000, 1_000_000):
        values, drivers = np.random.default_rng(0).normal(size=(rows, 20)), np.arange(rows) % 100
        values[1::100] = values[::100].round(3)
        prints = fingerprints(cabinbench.Table(values, [f"x{i}" for i in range(20)]))
        tests = (drivers % 5 == fold for fold in range(5))
        splits = [Split("", np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
        seconds, (found, _) = timed(partial(copies, prints, splits, drivers))
        print(f"copies among {rows:,} rows: {seconds:.2f} s; {found:,} of {rows // 50:,} found")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        first, second = Path(scratch, "table"), Path(scratch, "sim1")
        share_of_run("1,000 samples", first, dataset=small_table(Path(scratch, "t.csv")))
        classifiers = ["logistic", "forest", "knn", "naive_bayes", "tree"]
        rows = {"classifier": classifiers, "selector": ["none", "mi[k=20]"]}
        share_of_run("sim1", second, dataset="sim1", **rows)
    search_for_copies()
