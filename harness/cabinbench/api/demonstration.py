"""A first run, on simulated drivers, and what it shows in one screen."""

from pathlib import Path
from typing import Any

import pandas as pd

from cabinbench.api.running import run
from cabinbench.reporting.boards import render

DATASET = {"use": "distraction_sim", "drivers": 10, "step": 0.5, "name": "Simulated drivers"}
MATRIX = {
    "dataset": DATASET,
    "protocol": ["subject", "random"],
    "classifier": ["logistic", "knn", "majority"],
}
REPORT = "report.html"
SUMMARY = """\
Three classifiers tell distracted from attentive driving, in {drivers} simulated drivers.
Macro-F1 runs from 0 to 1; `majority` always gives one answer, and is the score to beat.

{table}

A random split trains and tests on the same drivers, and flatters: {flattered} gains {gain:.2f}.
On drivers that it has never seen, {leader} does best. cabinbench ranks by that score.

The report, with intervals, the leak audit and each row's errors:
  {report}
Next, real drivers:
  cabinbench fetch sim1
  cabinbench run --dataset sim1 --recipe auto --out runs/sim1"""


def demo(out: str | Path = "runs/demo", **keys: Any) -> pd.DataFrame:
    """Run a small matrix on simulated drivers, and write its `report.html` into `out`."""
    board = run(MATRIX, out=out, **keys)
    Path(out, REPORT).write_text(render(out, format="html"), encoding="utf-8")
    return board


def summary(board: pd.DataFrame, out: Path) -> str:
    """The demo's scores under both protocols, and what they mean."""
    from tabulate import tabulate

    scores = board.pivot_table("macro_f1", "classifier", "protocol")[["subject", "random"]]
    scores = scores.sort_values("subject", ascending=False)
    gains = scores["random"] - scores["subject"]
    heads = ["classifier", "unseen drivers", "random split (leaky)"]
    return SUMMARY.format(
        drivers=DATASET["drivers"],
        table=tabulate(scores, heads, floatfmt=".3f"),
        flattered=gains.idxmax(),
        gain=gains.max(),
        leader=scores.index[0],
        report=out / REPORT,
    )
