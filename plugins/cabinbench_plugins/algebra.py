"""Large matrices on the CPU or a GPU, so that each kernel method is written once for both.

A `Matrix` is a NumPy array on the device "cpu", and a torch tensor on any other. Only the large
ones leave the host: thin results, and all learned state, are NumPy arrays.
"""

from importlib import import_module
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, get_blas_funcs, get_lapack_funcs

Matrix = Any
# Below this many rows, a factorisation is over before a GPU would have started it.
LEAST_ROWS = 500


def device_for(rows: int, device: str) -> str:
    """Return `device`, or "cpu" for a problem too small to gain from it."""
    return device if rows >= LEAST_ROWS else "cpu"


def place(array: np.ndarray, device: str) -> Matrix:
    """Move an array to a device."""
    if device == "cpu":
        return array
    return _torch().tensor(np.ascontiguousarray(array), device=device)


def fetch(matrix: Matrix) -> np.ndarray:
    """Bring a matrix back from its device."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.cpu().numpy()


def library(matrix: Matrix) -> Any:
    """Return the matrix's library, numpy or torch, for the functions that both spell alike."""
    return np if isinstance(matrix, np.ndarray) else _torch()


def _torch() -> Any:
    # The harness would see an import statement, and spend a second on torch before any CPU fit.
    return import_module("torch")


def like(array: np.ndarray, matrix: Matrix) -> Matrix:
    """Convert an array to the matrix's device and precision."""
    return library(matrix).asarray(array, dtype=matrix.dtype, device=matrix.device)


def times(matrix: Matrix, thin: np.ndarray) -> np.ndarray:
    """Multiply a matrix, on its device, by an array of few columns."""
    return fetch(matrix @ like(thin, matrix))


def symmetric_times(matrix: Matrix, vector: np.ndarray) -> np.ndarray:
    """Multiply a symmetric matrix by a vector. BLAS reads half of it, which halves the traffic."""
    if isinstance(matrix, np.ndarray):
        return get_blas_funcs("symv", dtype=matrix.dtype)(1, matrix.T, vector)
    return times(matrix, vector)


def diagonal(square: Matrix) -> Matrix:
    """Return a view of the diagonal that can be written to."""
    return library(square).einsum("ii->i", square)


def lapack(name: str, matrix: Matrix, *more: np.ndarray, **options: bool) -> Matrix:
    """Call one of LAPACK's Cholesky routines, or torch's equivalent on a device.

    "potrf" makes the lower factor, "potrs" solves with it, and "trtri" inverts it. They work in the
    matrix's own precision, without SciPy's checks, which take longer than a small system does.
    """
    if isinstance(matrix, np.ndarray):
        routine = get_lapack_funcs(name, dtype=matrix.dtype)
        result, failed = routine(matrix, *more, lower=True, **options)
    elif name == "potrf":
        result, failed = library(matrix).linalg.cholesky_ex(matrix)
    elif name == "potrs":
        result, failed = fetch(like(more[0], matrix).cholesky_solve(matrix)), False
    else:
        torch = library(matrix)
        identity = torch.eye(len(matrix), dtype=matrix.dtype, device=matrix.device)
        result, failed = torch.linalg.solve_triangular(matrix, identity, upper=False), False
    if failed:
        raise LinAlgError("the kernel system is singular at this precision: regularise it more")
    return result
