"""The eigenproblem of the transfer methods: (Φᵀ(EEᵀ + L)Φ + λI)A = ΦᵀHΦAΨ.

A pencil is the pair of matrices in such a problem. Only the thin matrix E changes between
iterations, so all else is computed once.
"""

import numpy as np
from scipy import sparse

from cabinbench_plugins.algebra import Matrix, library, times

TOLERANCE = 1e-2  # on the residuals of unit eigenvectors, relative to λ
MAX_REFINEMENTS = 30


class Pencil:
    """Solves the problem directly, for features Φ of a modest width."""

    def __init__(self, features: np.ndarray, L: sparse.csr_array, lam: float) -> None:
        self.L, self.lam, self.converged = L, lam, True
        self.features = np.empty((len(features), 0))
        self.penalty = self.scatter = np.empty((0, 0))
        self._append(features)

    def solve(self, E: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the `k` smallest eigenvalues Ψ, their unit eigenvectors A, and ΦA."""
        gaps, width = self.features.T @ E, self.features.shape[1]
        penalty = self.penalty + gaps @ gaps.T + self.lam * np.eye(width)
        # The scatter is singular, so ask for the largest eigenvalues of the inverse problem.
        # NumPy's LAPACK, not SciPy's: on few cores their two thread pools stall each other.
        whiten = np.linalg.inv(np.linalg.cholesky(penalty))
        inverse, turned = np.linalg.eigh(whiten @ self.scatter @ whiten.T)
        inverse, A = inverse[::-1][:k], whiten.T @ turned[:, ::-1][:, :k]
        A /= np.linalg.norm(A, axis=0)
        # Directions in which the rows do not vary are arbitrary.
        useful = max(1, np.count_nonzero(inverse > 1e-12 * inverse[0]))
        return 1 / inverse[:useful].clip(1e-300), A[:, :useful], self.features @ A[:, :useful]

    def _append(self, new: np.ndarray) -> None:
        self.features = np.hstack([self.features, new])
        self.penalty = _bordered(self.penalty, self.features.T @ (self.L @ new))
        self.scatter = _bordered(self.scatter, self.features.T @ (new - new.mean(axis=0)))


class KernelPencil(Pencil):
    """Solves it for Φ = K by block Davidson iteration, with no product of two n × n matrices.

    A is sought in an orthonormal basis that starts as K's dominant subspace. Outside that subspace
    the left side is nearly λI, so the residuals point straight at what the basis lacks. The basis
    is kept from one E to the next, and then needs only a few more columns.
    """

    def __init__(self, K: Matrix, L: sparse.csr_array, lam: float, k: int) -> None:
        self.K = K
        # The start affects only the speed of convergence, so any seed and float32 will do.
        basis = np.random.default_rng(0).standard_normal((len(K), min(len(K), 2 * k + 180)))
        rough = library(K).asarray(K, dtype=library(K).float32)
        for _ in range(2):
            basis = np.linalg.qr(times(rough, basis).astype(float))[0]
        self.basis = basis
        super().__init__(times(K, basis), L, lam)

    def solve(self, E: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        for _ in range(MAX_REFINEMENTS):
            values, coordinates, Z = super().solve(E, k)
            A = self.basis @ coordinates
            gradient = E @ (E.T @ Z) + self.L @ Z - (Z - Z.mean(axis=0)) * values
            new = self._directions(times(self.K, gradient) / self.lam + A)
            self.converged = not new.size
            if self.converged:
                break
            self.basis = np.hstack([self.basis, new])
            self._append(times(self.K, new))
        return values, A, Z

    def _directions(self, residuals: np.ndarray) -> np.ndarray:
        """Return orthonormal columns for the part of the residuals that exceeds the tolerance."""
        residuals = residuals - self.basis @ (self.basis.T @ residuals)
        squares, mix = np.linalg.eigh(residuals.T @ residuals)
        large = squares > max(TOLERANCE**2, 1e-8 * squares[-1])
        return residuals @ (mix[:, large] / np.sqrt(squares[large]))


def _bordered(symmetric: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Grow a symmetric matrix by new last columns, and the matching rows."""
    return np.hstack([np.vstack([symmetric, columns[: len(symmetric)].T]), columns])
