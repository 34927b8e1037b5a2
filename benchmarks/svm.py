"""`svm` beside two SVCs: one fit, then predictions as a run of three modalities makes."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.svm import SVC
from sklearnex.svm import SVC as IntelSVC
from threadpoolctl import threadpool_limits

from cabinbench_plugins.classifiers.svm import Svm
from timing import compare, timed

PASSES = 4  # all modalities, then each one blanked


def fold(model: Any, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    model.fit(X, y)
    return np.array([model.predict(new) for _ in range(PASSES)])


@threadpool_limits.wrap(1)
def main() -> None:
    for rows, columns in ((6000, 39), (24_000, 47), (1150, 864)):
        X, y = make_classification(
            rows * 5 // 4, columns, n_informative=12, n_classes=4, flip_y=0.2, random_state=0
        )
        task = X[:rows], y[:rows], X[rows:]
        work = f"svm, fit on {rows} × {columns} and {PASSES} passes of prediction, 1 thread"
        ours, a = timed(partial(fold, Svm(), *task), 2)
        intel = IntelSVC()
        intel.n_jobs = 1
        for name, peer in {"scikit-learn": SVC(), "scikit-learn-intelex": intel}.items():
            theirs, b = timed(partial(fold, peer, *task), 2)
            compare(work, ours, name, theirs, f"{(a == b).mean():.2%} of labels equal.")


if __name__ == "__main__":
    main()
