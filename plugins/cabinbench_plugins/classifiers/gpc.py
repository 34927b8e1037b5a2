from collections.abc import Callable
from typing import Self

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from scipy.linalg import solve_triangular
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit, softmax

from cabinbench import Classifier, Context, Float
from cabinbench_plugins.algebra import (
    Matrix,
    device_for,
    diagonal,
    fetch,
    lapack,
    like,
    symmetric_times,
)
from cabinbench_plugins.kernels import Gamma, Nystrom, in_chunks, kernel_gamma, rbf

Product = Callable[[np.ndarray], np.ndarray]
# Over the basis: the mean's weights, then the scale and Cholesky factor that give the variance.
Posterior = tuple[np.ndarray, np.ndarray, np.ndarray]

NEWTON_ITERATIONS = 100
# The standard normal on a grid, to average the sigmoid over.
GRID = np.linspace(-5, 5, 61)
DENSITY = softmax(-(GRID**2) / 2)


class Gpc(Classifier):
    """A Gaussian process classifier, by Laplace's approximation.

    Algorithms 3.1 and 3.2 of Rasmussen and Williams (2006), with the logistic likelihood and the
    kernel `amplitude` × exp(-`gamma` |a - b|²). Several classes go one against the rest. With more
    than `exact_rows` training rows, the kernel gives way to a Nyström map of `rank` columns.
    """

    gamma: Gamma = "scale"
    amplitude: PositiveFloat = 1.0
    exact_rows: NonNegativeInt = 4000
    rank: PositiveInt = 256

    space = {"gamma": Float(1e-4, 1.0, log=True), "amplitude": Float(0.1, 100.0, log=True)}

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        X, y = self.check_training(X, y)
        self.classes_ = np.unique(y)
        self.gamma_ = kernel_gamma(self.gamma, X)
        modelled = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        targets = [y == label for label in modelled]
        if len(X) > self.exact_rows:
            context.report.note(
                f"gpc: past {self.exact_rows} rows, a Nyström map of rank {self.rank} "
                "approximates the kernel"
            )
            self.nystrom_: Nystrom | None = Nystrom.fit(X, self.gamma_, self.rank, context.seed)
            self.posteriors_ = self._fit_mapped(self._basis(X), targets)
        else:
            self.nystrom_, self.rows_ = None, X.copy()
            K = self._basis(self.rows_, device_for(len(X), context.device))
            self.posteriors_ = self._fit_exact(K, targets)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        X = self.check_rows(X)
        p = in_chunks(self._against_the_rest, X)
        return (
            np.hstack([1 - p, p]) if len(self.classes_) == 2 else p / p.sum(axis=1, keepdims=True)
        )

    def _basis(self, X: np.ndarray, device: str = "cpu") -> Matrix:
        """Each row's kernel with the training rows, or its Nyström features, in float32."""
        if self.nystrom_:
            return (self.nystrom_.transform(X) * np.sqrt(self.amplitude)).astype(np.float32)
        K = rbf(X, self.rows_, self.gamma_, np.float32, device)
        K *= self.amplitude
        return K

    def _fit_exact(self, K: Matrix, targets: list[np.ndarray]) -> list[Posterior]:
        posteriors = []
        for target in targets:
            a, root = find_mode(lambda v: symmetric_times(K, v), target)
            B = K * like(root, K)
            B *= like(root, K)[:, None]
            posteriors.append((a, root, _factor_plus_identity(B)))
        return posteriors

    def _fit_mapped(self, Z: np.ndarray, targets: list[np.ndarray]) -> list[Posterior]:
        posteriors = []
        for target in targets:
            a, root = find_mode(lambda v: Z @ (v.astype(np.float32) @ Z), target)
            weighted = Z * root[:, None]
            factor = _factor_plus_identity(weighted.T @ weighted)
            posteriors.append((a @ Z, np.ones(Z.shape[1], np.float32), factor))
        return posteriors

    def _against_the_rest(self, X: np.ndarray) -> np.ndarray:
        """Return each class's probability against the rest, averaged over its latent posterior."""
        basis, columns = self._basis(X), []
        for weights, root, factor in self.posteriors_:
            v = solve_triangular(factor, (basis * root).T, lower=True, check_finite=False)
            explained = np.einsum("ij,ij->j", v, v)
            if self.nystrom_:
                # v is what stays uncertain within the map; outside it, the prior stands.
                explained = np.einsum("ij,ij->i", basis, basis) - explained
            mean, spread = basis @ weights, np.sqrt((self.amplitude - explained).clip(0))
            columns.append(expit(mean[:, None] + spread[:, None] * GRID) @ DENSITY)
        return np.column_stack(columns)


def find_mode(times_K: Product, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `a` such that f = Ka is the posterior's mode, and the root of the curvature there.

    Each Newton update corrects the last, so a loose solve in float32 leaves no lasting error.
    """
    a, f = np.zeros(len(target)), np.zeros(len(target))

    def log_posterior(a: np.ndarray, f: np.ndarray) -> float:
        return target @ f - np.logaddexp(0, f).sum() - a @ f / 2

    for _ in range(NEWTON_ITERATIONS):
        p = expit(f)
        da = _newton_update(times_K, np.sqrt(p * (1 - p)), target - p - a)
        df, before = times_K(da), log_posterior(a, f)
        while abs(df).max() > 1e-3 and log_posterior(a + da, f + df) < before:
            da, df = da / 2, df / 2
        a, f = a + da, f + df
        if abs(df).max() < 1e-2:
            break
    return a, np.sqrt(expit(f) * expit(-f)).astype(np.float32)


def _newton_update(times_K: Product, root: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """(I + WK)⁻¹ gradient, by conjugate gradients on the well-conditioned B = I + √W K √W."""
    B = LinearOperator((len(root),) * 2, lambda v: v + root * times_K(root * v), dtype=float)
    right = root * times_K(gradient)
    # The update is a small difference of large terms, so the gradient's size sets the tolerance.
    tolerance = 0.03 * np.linalg.norm(root * gradient)
    return gradient - root * cg(B, right, rtol=0, atol=tolerance, maxiter=500)[0]


def _factor_plus_identity(A: Matrix) -> np.ndarray:
    """The lower Cholesky factor of I + A, in the memory of the symmetric A."""
    diagonal(A)[:] += 1
    return fetch(lapack("potrf", A.T, overwrite_a=True))
