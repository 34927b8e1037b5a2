"""`gpc` beside scikit-learn's GaussianProcessClassifier, with the same fixed kernel."""

from sklearn.datasets import make_classification
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.preprocessing import scale

from cabinbench_plugins.classifiers.gpc import Gpc
from timing import compare, timed

TRAINING, NEW, COLUMNS = 3840, 2160, 36


def main() -> None:
    X, y = make_classification(
        TRAINING + NEW, COLUMNS, n_informative=12, weights=[5 / 6], random_state=0
    )
    X = scale(X)
    train, labels, new = X[:TRAINING], y[:TRAINING], X[TRAINING:]
    gpc = Gpc(gamma=1 / COLUMNS)
    peer = GaussianProcessClassifier(RBF((COLUMNS / 2) ** 0.5), optimizer=None)
    ours, p = timed(lambda: gpc.fit(train, labels).predict_proba(new), repeats=3)
    theirs, q = timed(lambda: peer.fit(train, labels).predict_proba(new))
    work = f"gpc, fit on {TRAINING} × {COLUMNS} and {NEW} probabilities"
    compare(work, ours, "scikit-learn", theirs, f"Probabilities within {abs(p - q).max():.5f}.")


if __name__ == "__main__":
    main()
