from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.utils.class_weight import compute_sample_weight

from cabinbench import Classifier, Context, Float, InputError, Int
from cabinbench_plugins.extras import needs


class Boosting(Classifier):
    """Gradient-boosted trees by LightGBM, set for many noisy columns and few subjects.

    Each small tree sees `colsample_bytree` of the columns, and with `extra_trees` tries one random
    threshold in each, which makes single subjects hard to memorise. By default, that share is
    15% of the columns but at least 10, and `min_child_samples` is 1% of the rows, from 2 to 40.
    Needs the extra `boosting`.
    """

    n_estimators: PositiveInt = 200
    learning_rate: PositiveFloat = 0.07
    num_leaves: Annotated[int, Field(ge=2)] = 12
    min_child_samples: NonNegativeInt | None = None
    colsample_bytree: Annotated[float, Field(gt=0, le=1)] | None = None
    extra_trees: bool = True
    reg_lambda: NonNegativeFloat = 0.0
    max_bin: Annotated[int, Field(ge=2)] = 31
    class_weight: dict | Literal["balanced"] | None = "balanced"

    space = {
        "learning_rate": Float(0.01, 0.3, log=True),
        "num_leaves": Int(3, 64, log=True),
        "min_child_samples": Int(2, 200, log=True),
        "colsample_bytree": Float(0.05, 1.0, log=True),
    }
    accepts_missing = True

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        needs("lightgbm", "boosting")
        import lightgbm

        X, y = self.check_training(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = compute_sample_weight(self.class_weight, y)
        try:
            self.booster_ = lightgbm.train(
                self._settings(X, context),
                lightgbm.Dataset(X, codes, weight=weights),
                self.n_estimators,
            )
        except lightgbm.basic.LightGBMError as error:
            raise InputError(f"boosting: {error}") from error
        if context.columns:
            gains = self.booster_.feature_importance("gain")
            context.report.ranking("Share of the gain", context.columns, gains / (gains.sum() or 1))
        return self

    def predict_proba(self, X: np.ndarray, context: Context = Context()) -> np.ndarray:
        X = self.check_rows(X)
        given = np.asarray(self.booster_.predict(X, num_threads=context.threads))
        return given if given.ndim == 2 else np.column_stack([1 - given, given])

    def _settings(self, X: np.ndarray, context: Context) -> dict[str, object]:
        rows, columns = X.shape
        classes = len(self.classes_)
        settings = {
            "objective": "multiclass" if classes > 2 else "binary",
            "num_class": classes if classes > 2 else 1,
            "min_child_samples": min(max(rows // 100, 2), 40),
            "colsample_bytree": min(max(0.15, 10 / columns), 1),
            # Sorting every row to find a few bins would take a third of a fit. This many still hold
            # five rows of the smallest leaf.
            "bin_construct_sample_cnt": max(rows // 8, 32 * self.max_bin),
            "seed": context.seed,
            "num_threads": context.threads,
            # Each column's sums stay with one thread, so their number changes nothing.
            "force_col_wise": True,
            "deterministic": True,
            "verbosity": -1,
        }
        ours = ("n_estimators", "class_weight")
        return settings | {
            k: v for k, v in self.get_params().items() if k not in ours and v is not None
        }
