"""`forest` against scikit-learn and scikit-learn-intelex: 100 trees, fit and predict.

The table has the size of the distraction study's: 23,590 rows to fit, 5,898 to predict, 47 columns.
"""

import argparse

from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearnex.ensemble import RandomForestClassifier as IntelForest

from cabinbench import Context, Model
from timing import compare, timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--threads", type=int, default=1)
threads = parser.parse_args().threads

X, y = make_classification(
    29_488, 47, n_informative=15, n_redundant=5, n_classes=3, flip_y=0.05, random_state=0
)


def measure(model, repeats, **context):
    def work(train, test):
        return model.fit(X[:train], y[:train], **context).predict(X[-test:])

    work(200, 10)
    seconds, predicted = timed(lambda: work(23_590, 5_898), repeats)
    return seconds, f1_score(y[-5_898:], predicted, average="macro")


ours, score = measure(Model("forest"), 3, context=Context(threads=threads))
for name, peer, repeats in (
    ("scikit-learn", RandomForestClassifier, 1),
    ("scikit-learn-intelex", IntelForest, 2),
):
    theirs, their_score = measure(peer(n_jobs=threads, random_state=0), repeats)
    quality = f"Macro-F1 {score:.3f} against {their_score:.3f}."
    compare(f"forest, {threads} thread(s)", ours, name, theirs, quality)
