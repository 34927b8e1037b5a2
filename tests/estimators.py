"""Writes `formats/scikit-learn-VERSION.zip`: its estimators, fitted, and their outputs."""

import json
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import sklearn
from sklearn.utils import all_estimators

from cabinbench.models import foreign

X = np.random.RandomState(0).uniform(1, 3, (24, 3))
Y = np.arange(24) % 3
SMALL = {"n_estimators": 2, "max_iter": 3, "hidden_layer_sizes": (2,), "min_samples_leaf": 2}
FIXED = {"random_state": 0, "n_components": 2}


def outputs(estimator):
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(estimator, m))
    found = getattr(estimator, method)(X[:6] * 0.9 + 0.2)
    return np.asarray(found.toarray() if hasattr(found, "toarray") else found, dtype=float)


def fitted(cls):
    estimator = cls()
    known = estimator.get_params()
    return estimator.set_params(**{k: v for k, v in (SMALL | FIXED).items() if k in known}).fit(
        X, Y
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    path = Path(__file__).parent / f"formats/scikit-learn-{sklearn.__version__}.zip"
    expected = {}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, cls in all_estimators(["classifier", "transformer"]):
            with suppress(Exception):  # it needs parameters or other data, or no model can hold it
                content = foreign.dumps(fitted(cls))
                expected[name] = outputs(foreign.loads(content)).round(9).tolist()
                archive.writestr(name, content)
        archive.writestr("outputs.json", json.dumps(expected))
