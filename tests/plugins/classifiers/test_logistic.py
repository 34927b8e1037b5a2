import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from cabinbench import make


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("C=0.05", {"alpha": 20}),
        ("class_weight=balanced", {"class_weight": "balanced"}),
        ("l1_ratio=1,C=0.5", {"l1_ratio": 1, "alpha": 2}),
    ],
)
def test_it_equals_scikit_learn_without_a_warning(classes, ours, theirs):
    X, y = make_classification(200, 8, n_informative=4, n_classes=classes, random_state=0)
    X, y = X[:170], np.array(list("abc"))[y[:170]]
    peer = LogisticRegression(max_iter=1000, random_state=0, **theirs).fit(X, y)
    model = make("classifier", f"logistic[{ours}]").fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-12)
    assert (model.predict(X) == peer.predict(X)).all()
