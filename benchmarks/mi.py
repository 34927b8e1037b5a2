"""The `mi` selector's scores beside scikit-learn's mutual_info_classif, on one thread each."""

from sklearn.datasets import make_classification
from sklearn.feature_selection import mutual_info_classif

from cabinbench_plugins.selectors.mi import mutual_information
from timing import compare, timed

ROWS, COLUMNS = 10_600, 39


def main() -> None:
    X, y = make_classification(ROWS, COLUMNS, n_informative=12, n_classes=4, random_state=0)
    ours, a = timed(lambda: mutual_information(X, y), repeats=3)
    theirs, b = timed(lambda: mutual_info_classif(X, y, random_state=0), repeats=2)
    quality = f"Scores within {abs(a - b).max():.1e}."
    compare(f"mi, {ROWS} × {COLUMNS}", ours, "scikit-learn", theirs, quality)


if __name__ == "__main__":
    main()
