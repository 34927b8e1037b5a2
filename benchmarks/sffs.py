"""`sffs` against mlxtend's floating search around the same exact LS-SVM, on one thread.

Both get the same ten folds and follow the same rules. mlxtend refits the model, in float64 and
without its calibration, which a search by accuracy does not need.
"""

import argparse

import numpy as np
from mlxtend.feature_selection import SequentialFeatureSelector, utilities
from threadpoolctl import threadpool_limits

from cabinbench import Context, make
from planted import planted
from timing import compare, timed

# mlxtend compares versions as text, and so takes 1.10 to be older than 1.4.
utilities.sklearn_version = "1.9"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, nargs="+", default=[300, 1000, 2000])
parser.add_argument("--columns", type=int, default=10)
parser.add_argument("--max-features", type=int, default=6)
options = parser.parse_args()
lssvm = f"lssvm[gamma=auto,calibrate=false,search_exact_rows={max(options.rows)}]"


def ours(X, y):
    settings = f"max_features={options.max_features},lookahead=0,cautious=true,estimator={lssvm}"
    selector = make("selector", f"sffs[{settings}]").fit(X, y)
    return np.flatnonzero(selector.support_).tolist(), selector.scores_.max()


def mlxtend(X, y):
    selector = SequentialFeatureSelector(
        make("classifier", lssvm),
        k_features=(1, options.max_features),
        floating=True,
        scoring="accuracy",
        cv=Context().splits(y, 10),
    ).fit(X, y)
    return list(selector.k_feature_idx_), selector.k_score_


def measure(rows):
    X, y, _ = planted(rows, options.columns, seed=0)
    seconds, (columns, accuracy) = timed(lambda: ours(X, y), repeats=2)
    theirs, (their_columns, their_accuracy) = timed(lambda: mlxtend(X, y))
    picks = "The same columns" if columns == their_columns else "Other columns"
    quality = f"{picks}; accuracy {accuracy:.4f} against {their_accuracy:.4f}."
    compare(f"sffs, {rows} rows", seconds, "mlxtend", theirs, quality)


with threadpool_limits(1):
    for rows in options.rows:
        measure(rows)
