import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from cabinbench import Context, InputError
from cabinbench.contracts.report import Report
from cabinbench_plugins.classifiers.gpc import Gpc


def problem(classes, rows=250, **options):
    X, y = make_classification(
        rows + 100, 8, n_informative=5, n_classes=classes, random_state=classes, **options
    )
    return X[:rows], y[:rows], X[rows:]


def reference(X, y, new, gamma, amplitude):
    kernel = ConstantKernel(amplitude) * RBF((2 * gamma) ** -0.5)
    return GaussianProcessClassifier(kernel, optimizer=None).fit(X, y).predict_proba(new)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("gamma", [1e-4, 0.05, 0.5])
@pytest.mark.parametrize("amplitude", [0.1, 1.0, 100.0])
def test_probabilities_are_scikit_learns(classes, gamma, amplitude):
    X, y, new = problem(classes)
    ours = Gpc(gamma=gamma, amplitude=amplitude).fit(X, y).predict_proba(new)
    np.testing.assert_allclose(ours, reference(X, y, new, gamma, amplitude), atol=0.003)


def test_separable_rare_and_repeated_rows():
    X, y, new = problem(2, class_sep=6, weights=[0.97], flip_y=0)
    X, y = X.repeat(2, axis=0), y.repeat(2)
    ours = Gpc(gamma=0.01, amplitude=100.0).fit(X, y).predict_proba(new)
    np.testing.assert_allclose(ours, reference(X, y, new, 0.01, 100.0), atol=0.003)


def test_a_map_of_full_rank_is_exact_and_is_noted():
    X, y, new = problem(3)
    context = Context(report=Report([]))
    exact = Gpc(amplitude=9.0, exact_rows=250).fit(X, y, context)
    assert not context.report.notes
    mapped = Gpc(amplitude=9.0, exact_rows=249, rank=250).fit(X, y, context)
    assert "Nyström" in context.report.notes[0]
    np.testing.assert_allclose(mapped.predict_proba(new), exact.predict_proba(new), atol=1e-3)


def test_constant_columns_give_the_class_shares():
    X, y = np.zeros((400, 3)), (np.arange(400) < 100).astype(int)
    np.testing.assert_allclose(Gpc().fit(X, y).predict_proba(X[:1]), [[0.75, 0.25]], atol=0.01)
    with pytest.raises(InputError, match="amplitude"):
        Gpc(amplitude=0).fit(X, y)
