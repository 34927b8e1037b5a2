import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cabinbench import InputError, make
from cabinbench_plugins.kernels import Nystrom, kernel_gamma, rbf


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-6)])
def test_rbf_keeps_its_digits_far_from_the_origin_and_beside_outliers(dtype, tolerance):
    X = np.random.default_rng(0).normal(size=(700, 5)) + 1e6
    X[:3] += 700
    K = rbf(X, X[:40], 0.3, dtype)
    assert K.dtype == dtype
    np.testing.assert_allclose(K, np.exp(-0.3 * cdist(X, X[:40], "sqeuclidean")), atol=tolerance)


def test_nystrom_nears_the_kernel_with_rank_and_bears_duplicate_rows():
    X = np.random.default_rng(0).normal(size=(100, 3)).repeat(2, axis=0)
    maps = [Nystrom.fit(X, 0.3, rank, seed=0).transform(X) for rank in (10, 60, 999)]
    errors = [abs(Z @ Z.T - rbf(X, X, 0.3)).mean() for Z in maps]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-7


def test_gamma_of_constant_data_and_bad_gamma():
    assert kernel_gamma("scale", np.ones((4, 2))) == 1
    with pytest.raises(InputError, match="gamma"):
        make("classifier", "svm[gamma=-1]")
