"""scikit-learn's own classifiers, each given a name and a search space."""

from cabinbench import Choice, Float, Int, Register


def register_all(register: Register) -> None:
    register(
        "random_forest",
        "sklearn.ensemble:RandomForestClassifier",
        space={"max_features": Choice("sqrt", "log2", 0.3), "min_samples_leaf": Int(1, 32, True)},
        summary="scikit-learn's random forest.",
    )
    register(
        "knn",
        "sklearn.neighbors:KNeighborsClassifier",
        space={"n_neighbors": Int(1, 50, log=True), "weights": Choice("uniform", "distance")},
        summary="A vote of the nearest neighbours.",
    )
    register(
        "naive_bayes",
        "sklearn.naive_bayes:GaussianNB",
        space={"var_smoothing": Float(1e-9, 1e-1, log=True)},
        summary="Gaussian naive Bayes.",
    )
    register(
        "tree",
        "sklearn.tree:DecisionTreeClassifier",
        space={"max_depth": Int(2, 32, log=True), "min_samples_leaf": Int(1, 64, log=True)},
        summary="One decision tree.",
    )
    register(
        "majority",
        "sklearn.dummy:DummyClassifier",
        summary="Always the most common training class: the score to beat.",
    )
