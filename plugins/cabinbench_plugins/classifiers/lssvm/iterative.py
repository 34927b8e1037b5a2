"""The exact LS-SVM's held-out outputs by conjugate gradients, all folds and classes at once.

An iteration costs one product with the kernel, so a few are cheaper than its Cholesky factor.
An RBF kernel is close to one of low rank, and with that as preconditioner a few are enough.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import LinAlgError

from cabinbench_plugins.algebra import lapack
from cabinbench_plugins.kernels import rbf

TOLERANCE = 3e-4  # of each residual, relative to its start
LANDMARKS = 128


def worthwhile_iterations(rows: int, systems: int, C: float) -> int:
    """Return how many to allow for this many folds × classes, or 0 if factoring is faster."""
    as_costly_as_factoring = rows / (3 * systems)
    expected = 8 * np.sqrt(max(C, 1))
    return int(3 * as_costly_as_factoring) if expected <= as_costly_as_factoring else 0


def held_out(
    X: np.ndarray, Y: np.ndarray, gamma: float, C: float, folds: Sequence[slice], iterations: int
) -> np.ndarray:
    """As `Exact.held_out`, in float32. Fails unless it converges within `iterations`."""
    A = rbf(X, X, gamma, np.float32)
    # Vectors are stacked by fold and class, and are zero on their own fold's rows.
    in_training = np.ones((len(folds), 1, len(X)), np.float32)
    for train, fold in zip(in_training, folds):
        train[:, fold] = 0
    precondition = _preconditioner(A, C, folds, in_training)
    np.fill_diagonal(A, 1 + 1 / C)

    # The classes' indicators sum to 1, so their solutions also give A⁻¹1, which the bias needs.
    residual = in_training * np.ascontiguousarray(Y.T > 0)
    enough = TOLERANCE**2 * _dot(residual, residual)
    sums, fitted = np.zeros_like(enough), np.zeros_like(residual)
    direction = precondition(residual)
    progress = _dot(residual, direction)
    for _ in range(iterations):
        image = _times(direction, A)
        length = _ratio(progress, _dot(direction, image))
        sums += length * direction.sum(axis=-1, keepdims=True)
        image *= length
        fitted += image
        residual -= image * in_training
        if (_dot(residual, residual) <= enough).all():
            bias = sums / sums.sum(axis=1, keepdims=True)
            fitted += bias * (1 - fitted.sum(axis=1, keepdims=True))
            return 2 * np.hstack([own[:, fold] for own, fold in zip(fitted, folds)]).T - 1
        preconditioned = precondition(residual)
        progress, before = _dot(residual, preconditioned), progress
        direction = preconditioned + _ratio(progress, before) * direction
    raise LinAlgError(f"no convergence in {iterations} iterations")


def _preconditioner(
    K: np.ndarray, C: float, folds: Sequence[slice], in_training: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Applies (UᵀU + I/C)⁻¹, up to a factor, on each fold's training rows. UᵀU is close to K."""
    stride = -(-len(K) // LANDMARKS)
    landmarks = K[::stride]
    eye = np.eye(len(landmarks), dtype=K.dtype)
    factor = lapack("potrf", landmarks[:, ::stride] + 1e-3 * eye)
    U = lapack("trtri", factor) @ landmarks
    grams = np.stack([U[:, fold] @ U[:, fold].T for fold in folds])
    factors = (lapack("potrf", gram.T) for gram in grams.sum(0) + eye / C - grams)
    roots = np.stack([lapack("trtri", factor) for factor in factors])

    def apply(vectors: np.ndarray) -> np.ndarray:
        return vectors - _times(_times(vectors, U.T) @ roots.mT @ roots, U) * in_training

    return apply


def _times(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply a stack of vectors by a matrix in one product; `@` would make one per fold."""
    return (vectors.reshape(-1, len(matrix)) @ matrix).reshape(*vectors.shape[:2], -1)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.vecdot(a, b)[..., None]


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, with 0 for a system that is already solved, as when a fold lacks some class."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
