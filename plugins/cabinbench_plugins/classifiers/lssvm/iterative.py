"""The exact LS-SVM's held-out outputs by conjugate gradients, all folds and classes at once.

A step costs one product with the kernel, so a few steps are cheaper than its Cholesky factor.
An RBF kernel is close to one of low rank, and with that as preconditioner a few are enough.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import LinAlgError

from cabinbench_plugins.algebra import lapack
from cabinbench_plugins.kernels import rbf

TOLERANCE = 3e-4  # of each residual, relative to its start
LANDMARKS = 128


def worthwhile_steps(rows: int, systems: int, C: float) -> int:
    """How many steps to allow for this many folds × classes: 0 where factoring should win."""
    as_costly_as_factoring = rows / (3 * systems)
    expected = 8 * np.sqrt(max(C, 1))
    return int(3 * as_costly_as_factoring) if expected <= as_costly_as_factoring else 0


def held_out(
    X: np.ndarray, Y: np.ndarray, gamma: float, C: float, folds: Sequence[slice], steps: int
) -> np.ndarray:
    """As `Exact.held_out`, in float32. Fails if it takes more than `steps` steps."""
    A = rbf(X, X, gamma, np.float32)
    # Vectors are stacked by fold and class, and are zero on their own fold's rows.
    trains = np.ones((len(folds), 1, len(X)), np.float32)
    for train, fold in zip(trains, folds):
        train[:, fold] = 0
    precondition = _preconditioner(A, C, folds, trains)
    np.fill_diagonal(A, 1 + 1 / C)

    # The classes' indicators sum to 1, so their solutions also give A⁻¹1, which the bias needs.
    residual = trains * np.ascontiguousarray(Y.T > 0)
    enough = TOLERANCE**2 * _dot(residual, residual)
    sums, fitted = np.zeros_like(enough), np.zeros_like(residual)
    direction = precondition(residual)
    progress = _dot(residual, direction)
    for _ in range(steps):
        image = _times(direction, A)
        length = _ratio(progress, _dot(direction, image))
        sums += length * direction.sum(axis=-1, keepdims=True)
        image *= length
        fitted += image
        residual -= image * trains
        if (_dot(residual, residual) <= enough).all():
            bias = sums / sums.sum(axis=1, keepdims=True)
            fitted += bias * (1 - fitted.sum(axis=1, keepdims=True))
            return 2 * np.hstack([own[:, fold] for own, fold in zip(fitted, folds)]).T - 1
        eased = precondition(residual)
        progress, before = _dot(residual, eased), progress
        direction = eased + _ratio(progress, before) * direction
    raise LinAlgError(f"no convergence in {steps} steps")


def _preconditioner(
    K: np.ndarray, C: float, folds: Sequence[slice], trains: np.ndarray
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
        return vectors - _times(_times(vectors, U.T) @ roots.mT @ roots, U) * trains

    return apply


def _times(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """One product for the whole stack; `@` would make one for each fold."""
    return (vectors.reshape(-1, len(matrix)) @ matrix).reshape(*vectors.shape[:2], -1)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.vecdot(a, b)[..., None]


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 for a system that is already solved, as when a fold trains without some class."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
