"""`sbs` with a forest, exhaustive and raced, against mlxtend with scikit-learn's forest.

Both get 100 trees, five folds and the same number of threads. The last line is a whole
`cabinbench run` on an empty cache, which also reads the table and scores the chosen columns.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from joblib import parallel_config
from mlxtend.feature_selection import SequentialFeatureSelector, utilities
from sklearn.ensemble import RandomForestClassifier

from cabinbench import Context, Model, confusion, make, score
from planted import planted
from timing import command, compare, timed


def mend_mlxtend() -> None:
    """It compares versions as text, and so takes scikit-learn 1.10 to be older than 1.4."""
    utilities.sklearn_version = "1.9"


mend_mlxtend()
parallel_config("loky", initializer=mend_mlxtend)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=1500)
parser.add_argument("--columns", type=int, default=20)
parser.add_argument("--down-to", type=int, default=18)
parser.add_argument("--threads", type=int, default=2)
options = parser.parse_args()

X, y, _ = planted(options.rows + 10_000, options.columns, seed=0)
X, y, new_X, new_y = X[: options.rows], y[: options.rows], X[options.rows :], y[options.rows :]
context = Context(threads=options.threads)


def ours(race, X, y):
    selector = make("selector", f"sbs[min_features={options.down_to},race={race}]")
    return selector.fit(X, y, context).support_


def mlxtend(X, y, trees=100):
    selector = SequentialFeatureSelector(
        RandomForestClassifier(trees, random_state=0),
        k_features=(options.down_to, options.columns),
        forward=False,
        scoring="precision_macro",
        cv=context.splits(y, 5),
        n_jobs=options.threads,
    )
    return list(selector.fit(X, y).k_feature_idx_)


def held_out(columns):
    predicted = Model("forest").fit(X[:, columns], y).predict(new_X[:, columns])
    return score("macro_f1", confusion(new_y, predicted, 3))


ours("true", X[:100], y[:100])
mlxtend(X[:300], y[:300], trees=1)  # starts its workers
theirs, their_columns = timed(lambda: mlxtend(X, y))
for name, race in (("exhaustive", "false"), ("raced", "true")):
    seconds, columns = timed(lambda race=race: ours(race, X, y), repeats=2)
    work = f"sbs, {name}, {options.rows} x {options.columns} down to {options.down_to}"
    quality = f"Held-out macro-F1 {held_out(columns):.3f} against {held_out(their_columns):.3f}."
    compare(work, seconds, "mlxtend", theirs, quality)

with TemporaryDirectory() as name:
    folder, sides = Path(name), np.repeat(["train", "test"], [len(y), 1000])
    frame = pd.DataFrame(np.r_[X, new_X[:1000]]).add_prefix("x")
    frame.assign(y=np.r_[y, new_y[:1000]], side=sides).to_parquet(folder / "table.parquet")
    seconds, _ = command(
        *("run", "--dataset", f"table[path={folder}/table.parquet,label=y,fold=side]"),
        *("--protocol", "official", "--selector", f"sbs[min_features={options.down_to}]"),
        *("--classifier", "forest", "--jobs", str(options.threads), "--out", folder / "out"),
        cache=folder / "cache",
    )
    compare("the command", seconds, "mlxtend", theirs)
