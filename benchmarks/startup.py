"""Small commands on an empty cache, beside a bare scikit-learn script that scores their table."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from timing import command, timed

REPEATS = 5
BARE = """
import sys
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X = pd.read_csv(sys.argv[1])
y, drivers = X.pop("state"), X.pop("driver")
model = make_pipeline(StandardScaler(), LogisticRegression())
print(f1_score(y, cross_val_predict(model, X, y, groups=drivers, cv=GroupKFold()), average="macro"))
"""


def cold(*arguments: str | Path, out: bool = False) -> float:
    with TemporaryDirectory() as folder:
        place = ["--out", Path(folder, "out")] if out else []
        return command(*arguments, *place, cache=Path(folder, "cache"))[0]


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        X, y = make_classification(1000, 20, n_informative=8, n_classes=3, random_state=0)
        frame = pd.DataFrame(X).add_prefix("x").assign(state=y, driver=np.arange(1000) // 50)
        frame.to_csv(path := Path(folder, "table.csv"), index=False)
        dataset = f"table[path={path},label=state,subject=driver]"
        script = [sys.executable, "-c", BARE, path]
        works = {
            "bare script": lambda: timed(lambda: subprocess.check_output(script))[0],
            "run": lambda: cold("run", "--dataset", dataset, "--classifier", "logistic", out=True),
            "list": lambda: cold("list"),
        }
        best = pd.DataFrame(
            [{name: work() for name, work in works.items()} for _ in range(REPEATS)]
        )
    for name, seconds in best.min().items():
        print(f"{name}: {seconds:.2f} s, {seconds / best['bare script'].min():.2f} of the script's")
