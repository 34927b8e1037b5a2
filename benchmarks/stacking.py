"""The anger study's stack beside scikit-learn's StackingClassifier with the same five models.

Both use the same five folds, a logistic regression on top, and the same BLAS threads. Nothing is
approximated at this size. scikit-learn refits each model on all rows, which the study does not.
"""

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from cabinbench import Blocks, Context, make
from cabinbench_plugins.classifiers.svm import PLATT_FOLDS
from timing import compare, timed

TRAINING, NEW, COLUMNS = 4800, 1200, 36


def stack(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    fusion = make("fusion", "stacking")
    top = LogisticRegression().fit(fusion.fit_transform(Blocks.of(features=X), y), y)
    return top.predict(fusion.transform(Blocks.of(features=new)))


def peer(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    models = {
        "svm": CalibratedClassifierCV(SVC(), cv=PLATT_FOLDS, ensemble=False),
        "naive_bayes": GaussianNB(),
        "tree": DecisionTreeClassifier(random_state=0),
        "logistic": LogisticRegression(max_iter=1000),
        "gpc": GaussianProcessClassifier(RBF((COLUMNS / 2) ** 0.5), optimizer=None),
    }
    whole = StackingClassifier(list(models.items()), LogisticRegression(), cv=Context().splits(y))
    return whole.fit(X, y).predict(new)


def main() -> None:
    X, y = make_classification(
        TRAINING + NEW, COLUMNS, n_informative=12, weights=[5 / 6], random_state=0
    )
    X = scale(X)
    task = X[:TRAINING], y[:TRAINING], X[TRAINING:]
    (ours, a), (theirs, b) = timed(lambda: stack(*task), repeats=2), timed(lambda: peer(*task))
    quality = f"Accuracy {(a == y[TRAINING:]).mean():.4f} against {(b == y[TRAINING:]).mean():.4f}."
    work = f"stacking, fit on {TRAINING} × {COLUMNS} and {NEW} labels"
    compare(work, ours, "scikit-learn", theirs, quality)


if __name__ == "__main__":
    main()
