"""`lda` beside scikit-learn's shrunk LDA, on a long table and on one as wide as an encoder's."""

from functools import partial
from typing import Any

import numpy as np
from scipy.stats import zscore
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from cabinbench_plugins.classifiers.lda import Lda
from timing import compare, timed


def fold(model: Any, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return model.fit(X, y).predict(new)


def main() -> None:
    for rows, columns in ((10_000, 900), (1150, 3072)):
        X, y = make_classification(2 * rows, columns, n_informative=40, n_classes=4, random_state=0)
        X = zscore(X)
        task, truth = (X[:rows], y[:rows], X[rows:]), y[rows:]
        models = Lda(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5)
        (ours, a), (theirs, b) = (timed(partial(fold, model, *task), 2) for model in models)
        quality = f"Accuracy {(a == truth).mean():.3f} against {(b == truth).mean():.3f}."
        compare(f"lda, {rows} × {columns}", ours, "scikit-learn", theirs, quality)


if __name__ == "__main__":
    main()
