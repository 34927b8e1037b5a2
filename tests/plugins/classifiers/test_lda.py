import numpy as np
import pytest
from sklearn.covariance import EmpiricalCovariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from cabinbench_plugins.classifiers.lda import Lda


class Ridged(EmpiricalCovariance):
    def fit(self, X, y=None):
        super().fit(X)
        self.covariance_ += 0.3 * np.eye(X.shape[1])
        return self


@pytest.mark.parametrize(("rows", "columns"), [(200, 6), (30, 80)])
def test_equals_scikit_learn_on_tall_and_wide_tables(rows, columns):
    rng = np.random.default_rng(0)
    y = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    X, new = rng.normal(size=(rows, columns)) + y[:, None] / 3, rng.normal(size=(20, columns))
    centre, spread = X.mean(axis=0), X.std(axis=0)
    oracle = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=Ridged())
    expected = oracle.fit((X - centre) / spread, y).predict_proba((new - centre) / spread)
    ours = Lda(ridge=0.3, clip=None, priors="training").fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(new), expected, atol=1e-9)

    even = expected / np.bincount(y)
    found = Lda(ridge=0.3, clip=None).fit(X, y).predict_proba(new)
    np.testing.assert_allclose(found, even / even.sum(axis=1, keepdims=True), atol=1e-9)


def test_an_outlier_or_a_column_that_was_constant_cannot_outvote_the_rest():
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 12)) + 3 * y[:, None]
    X[:, 0] = 0.1
    model = Lda().fit(X, y)
    assert model.predict(np.r_[1e9, 1e9, np.zeros(10)][None]) == 0
    assert Lda(clip=None).fit(X, y).predict(np.r_[0, 1e9, np.zeros(10)][None]) == 1
