"""Input checks that let a component on a matrix serve as a scikit-learn estimator outside a run."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

FLOATS = (np.float64, np.float32)


class MatrixChecks:
    """Turns a DataFrame or any array-like into a float matrix, with scikit-learn's checks.

    A run's own arrays skip those checks, which take longer than a small fit does.
    """

    def check_training(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the training rows and labels as arrays, and remember the columns."""
        numbered = type(y) is np.ndarray and y.dtype.kind == "i"
        if numbered and self._is_ready(X) and y.shape == (len(X),) and len(X) > 1:
            self.n_features_in_ = X.shape[1]
            vars(self).pop("feature_names_in_", None)
            return X, y
        X, y = validate_data(
            self, X, y, dtype=FLOATS, ensure_min_samples=2, ensure_all_finite=self._needs_finite
        )
        check_classification_targets(y)
        return X, y

    def check_rows(self, X: Any) -> np.ndarray:
        """Return new rows as an array, and refuse other columns than those of the training rows."""
        if self._is_ready(X) and X.shape[1] == getattr(self, "n_features_in_", None):
            return X
        check_is_fitted(self)
        return validate_data(
            self,
            X,
            reset=False,
            dtype=FLOATS,
            ensure_all_finite=self._needs_finite,
            ensure_min_samples=0,
        )

    @property
    def _needs_finite(self) -> bool:
        return not getattr(self, "accepts_missing", False)

    def _is_ready(self, X: Any) -> bool:
        is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in FLOATS
        return is_matrix and (not self._needs_finite or bool(np.isfinite(X).all()))
