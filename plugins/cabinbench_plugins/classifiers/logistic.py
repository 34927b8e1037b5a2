from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from cabinbench import Classifier, Context, Float


class Logistic(Classifier):
    """Logistic regression.

    scikit-learn fits it, and only the coefficients are kept. As in `svm`, `C` is the inverse of the
    penalty's weight. `l1_ratio` is the share of that penalty that is a lasso.
    """

    C: PositiveFloat = 1.0
    l1_ratio: Annotated[float, Field(ge=0, le=1)] = 0.0
    class_weight: dict | Literal["balanced"] | None = None
    fit_intercept: bool = True
    solver: str = "auto"
    max_iter: PositiveInt = 1000
    tol: NonNegativeFloat = 1e-4
    random_state: int | None = None

    space = {"C": Float(1e-3, 1e2, log=True)}

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        X, y = self.check_training(X, y)
        settings = self.get_params()
        if self.random_state is None:
            settings["random_state"] = context.seed
        fitted = LogisticRegression(alpha=1 / settings.pop("C"), **settings).fit(X, y)
        self.classes_, self.n_iter_ = fitted.classes_, fitted.n_iter_
        self.coef_, self.intercept_ = fitted.coef_, fitted.intercept_
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return each class's score; with two classes, the log odds of the second."""
        scores = self.check_rows(X) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = self.decision_function(X)
        if scores.ndim == 2:
            return softmax(scores, axis=1)
        second = expit(scores)
        return np.column_stack([1 - second, second])
