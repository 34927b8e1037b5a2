"""`ensemble` beside a StackingClassifier of scikit-learn's like models, on one thread.

Both predict the same five folds with each member, weigh the members on that, and refit them.
"""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from threadpoolctl import threadpool_limits

from cabinbench import Context, make
from timing import compare, timed

TRAINING, NEW, COLUMNS = 3000, 3000, 100
LDA = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5)
# The second member, and scikit-learn's with the same numbers of trees, leaves, columns and bins.
TREES = {
    "forest": RandomForestClassifier(random_state=0),
    "boosting[extra_trees=false]": HistGradientBoostingClassifier(
        learning_rate=0.07,
        max_iter=200,
        max_leaf_nodes=12,
        max_features=0.15,
        max_bins=31,
        early_stopping=False,
        random_state=0,
    ),
}


@threadpool_limits.wrap(1)
def main() -> None:
    X, y = make_classification(
        TRAINING + NEW, COLUMNS, n_informative=15, n_classes=4, random_state=0
    )

    def measure(model, repeats: int) -> tuple[float, float]:
        seconds, labels = timed(
            lambda: model.fit(X[:TRAINING], y[:TRAINING]).predict(X[TRAINING:]), repeats
        )
        return seconds, np.mean(labels == y[TRAINING:])

    for name, trees in TREES.items():
        ours, a = measure(make("classifier", f"ensemble[estimators=[lda,{name}]]"), 2)
        peer = StackingClassifier(
            [("lda", LDA), ("trees", trees)], cv=Context().splits(y[:TRAINING])
        )
        theirs, b = measure(peer, 1)
        work = f"ensemble of lda and {name}, {TRAINING} × {COLUMNS}"
        compare(work, ours, "scikit-learn", theirs, f"Accuracy {a:.3f} against {b:.3f}.")


if __name__ == "__main__":
    main()
