"""The peers of `auto.py`, which runs this in an environment with aeon, FLAML and pycatch22.

It reads the samples and folds from an .npz file, and prints each peer's labels and CPU seconds.
"""

import json
import sys
import time
import warnings

import numpy as np

# FLAML's budget then counts CPU seconds, so a busy machine does not shorten its search.
time.time = time.process_time
PENALTIES = np.logspace(-1, 5, 7)


def bridged(windows: np.ndarray) -> np.ndarray:
    """The windows with each hole bridged by a line. A channel with no value stays missing."""
    windows, points = windows.copy(), np.arange(windows.shape[2])
    for series in windows.reshape(-1, len(points)):
        if 0 < (seen := np.isfinite(series)).sum() < len(points):
            series[:] = np.interp(points, points[seen], series[seen])
    return windows


def ridges(X, y, new, penalties):
    """The labels of a balanced `RidgeClassifier` at each penalty, from one Gram matrix."""
    from scipy.linalg import solve

    classes, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    weights = (len(y) / len(classes) / counts)[codes]
    targets = 2 * np.eye(len(classes))[codes] - 1
    centre, offset = np.average(X, 0, weights), np.average(targets, 0, weights)
    roots = np.sqrt(weights)[:, None]
    X = (X - centre) * roots
    gram, across, labels = X @ X.T, (new - centre) @ X.T, []
    for alpha in penalties:
        dual = solve(gram + alpha * np.eye(len(X)), (targets - offset) * roots, assume_a="pos")
        labels.append(classes[(across @ dual + offset).argmax(axis=1)])
    return labels


def minirocket(windows, y, groups, folds):
    """MiniRocket at aeon's defaults, and a ridge whose penalty is picked on held-out drivers."""
    from aeon.transformations.collection.convolution_based import MiniRocket
    from sklearn.metrics import f1_score
    from sklearn.model_selection import GroupKFold
    from sklearn.preprocessing import StandardScaler

    windows, labels = bridged(windows), np.empty_like(y)
    for fold in np.unique(folds):
        train = folds != fold
        low, middle, high = np.nanpercentile(windows[train], [10, 50, 90], axis=(0, 2))[..., None]
        scaled = np.nan_to_num((windows - middle) / np.where(high > low, high - low, 1))
        # aeon refuses a window in which a channel barely varies.
        scaled += np.random.default_rng(0).normal(0, 1e-5, scaled.shape)
        X = MiniRocket(random_state=0).fit(scaled[train]).transform(scaled)
        X = StandardScaler().fit(X[train]).transform(X)
        own, known = X[train], y[train]
        inner = np.empty((len(PENALTIES), len(known)), dtype=int)
        for fit, held in GroupKFold(3).split(own, known, groups[train]):
            inner[:, held] = ridges(own[fit], known[fit], own[held], PENALTIES)
        alpha = PENALTIES[np.argmax([f1_score(known, each, average="macro") for each in inner])]
        labels[~train] = ridges(own, known, X[~train], [alpha])[0]
    return labels


def catch22(windows: np.ndarray) -> np.ndarray:
    """Each channel's catch22 features, with its mean, its spread and its share missing."""
    from pycatch22 import catch22_all

    def describe(series):
        if not np.isfinite(series).all():
            return [np.nan] * 24
        return catch22_all(series.tolist(), catch24=True)["values"]

    features = [np.concatenate(list(map(describe, window))) for window in bridged(windows)]
    return np.hstack([features, np.isnan(windows).mean(axis=2)])


def flaml(X, y, groups, folds, seconds):
    """FLAML with inner splits by driver. It gets these seconds on top of those for its features."""
    from flaml import AutoML
    from sklearn.impute import SimpleImputer

    X = catch22(X) if X.ndim == 3 else X
    X, labels = np.where(np.isfinite(X), X, np.nan), np.empty_like(y)
    for fold in np.unique(folds):
        train, search = folds != fold, AutoML()
        # Its linear learners refuse missing values. The indicators keep what those tell.
        filled = SimpleImputer(strategy="median", add_indicator=True).fit(X[train]).transform(X)
        search.fit(
            filled[train],
            y[train],
            task="classification",
            metric="macro_f1",
            time_budget=seconds / len(np.unique(folds)),
            split_type="group",
            groups=groups[train],
            eval_method="cv",
            n_splits=3,
            n_jobs=1,
            seed=0,
            verbose=0,
        )
        labels[~train] = search.predict(filled[~train])
    return labels


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    given, peer = np.load(sys.argv[1]), sys.argv[2]
    task = [given[name] for name in ("X", "y", "groups", "folds")]
    labels = flaml(*task, float(given["budget"])) if peer == "flaml" else minirocket(*task)
    print(json.dumps({"labels": labels.tolist(), "seconds": time.process_time()}))
