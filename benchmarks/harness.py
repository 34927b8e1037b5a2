"""The harness against a scikit-learn Pipeline loop on sim1, and how fast it starts.

Needs CABINBENCH_DATA. Ours starts from the raw files with an empty cache; the peer is handed the
finished features and folds, and stores nothing.
"""

import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import cabinbench
from cabinbench.store.folder import Store
from timing import command, compare, timed

SELECTORS = {"none": None, "mi[k=10]": 10, "mi[k=20]": 20, "mi[k=30]": 30}
CLASSIFIERS = {
    "logistic": LogisticRegression(max_iter=1000),
    "svm": SVC(),
    "random_forest": RandomForestClassifier(random_state=0),
    "knn": KNeighborsClassifier(),
    "naive_bayes": GaussianNB(),
    "tree": DecisionTreeClassifier(random_state=0),
}


def peer_fold(
    X: np.ndarray, y: np.ndarray, test: np.ndarray, k: int | None, name: str
) -> np.ndarray:
    select = [SelectKBest(mutual_info_classif, k=k)] if k else []
    steps = [StandardScaler(), SimpleImputer(strategy="median"), *select, CLASSIFIERS[name]]
    return make_pipeline(*steps).fit(X[~test], y[~test]).predict(X[test])


def distinct_fits(store: Store) -> tuple[Counter[str], np.ndarray]:
    """How often each stage was fitted, and the seconds of fitting, predicting and blanking.

    A shared fit is stored with the same times in every row that it serves.
    """
    costs = {
        (cost["stage"], fold["fold"], cost["fit_s"], cost["predict_s"], cost["others_s"])
        for row in store.rows()
        for fold in store.folds(row)
        for cost in fold["costs"]
        if not cost["stage"].startswith("extractor")
    }
    return Counter(cost[0] for cost in costs), np.sum([cost[2:] for cost in costs], axis=0)


def against_the_pipeline_loop(folder: Path) -> None:
    out, cache, cores = folder / "out", folder / "cache", cpu_count()
    flags = [f"--selector={name}" for name in SELECTORS] + [
        f"--classifier={c}" for c in CLASSIFIERS
    ]
    line = "run", "--dataset=sim1", *flags, "--out", out
    table = cabinbench.features("sim1")  # also compiles the Numba kernels
    ours, _ = command(*line, cache=cache)
    fits, seconds = distinct_fits(store := Store(out))
    fit, predict, blank = seconds
    print(f"fits: {dict(fits)}; {fit:.1f} s, {predict:.1f} s to predict, {blank:.1f} s to blank")
    ratios = ours * cores / (fit + predict + blank), ours * cores / (fit + predict)
    print("the run took {:.2f}x that per core; {:.2f}x if blanking is not counted".format(*ratios))
    print(f"a finished matrix again: {command(*line, cache=cache, repeats=3)[0]:.2f} s")

    samples = pd.read_parquet(store.samples(*store.tables())).set_index("sample")
    folds, y = samples["fold"][table["sample"]].to_numpy(), table["label"].to_numpy(dtype=str)
    X = table.filter(like=".").to_numpy()
    cases = list(product(SELECTORS.values(), CLASSIFIERS, range(5)))
    work = (delayed(peer_fold)(X, y, folds == fold, k, name) for k, name, fold in cases)
    theirs, predicted = timed(lambda: Parallel(n_jobs=cores)(work))
    true = y[np.argsort(folds, kind="stable")]
    rows = np.concatenate(predicted).reshape(-1, len(y))
    peer_f1 = np.mean([f1_score(true, row, average="macro") for row in rows])
    quality = (
        f"Mean macro-F1 {cabinbench.leaderboard(out)['macro_f1'].mean():.3f} and {peer_f1:.3f}"
    )
    compare("sim1, 4 selectors x 6 classifiers", ours, "Pipeline loop", theirs, quality)


def start_up(folder: Path) -> None:
    cache = folder / "cache"
    print(f"--help: {command('--help', cache=cache, repeats=3)[0]:.2f} s")
    print(f"demo: {command('demo', '--out', folder / 'demo', cache=folder / 'new')[0]:.1f} s")
    print(f"list, the first time: {command('list', cache=cache)[0]:.2f} s")
    print(f"list: {command('list', cache=cache, repeats=3)[0]:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        start_up(Path(scratch))
        against_the_pipeline_loop(Path(scratch))
