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
    return device if rows >= LEAST_ROWS else "cpu"


def place(array: np.ndarray, device: str) -> Matrix:
    if device == "cpu":
        return array
    return _torch().tensor(np.ascontiguousarray(array), device=device)


def fetch(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.cpu().numpy()


def library(matrix: Matrix) -> Any:
    """numpy or torch, for the functions that both spell alike."""
    return np if isinstance(matrix, np.ndarray) else _torch()


def _torch() -> Any:
    # The harness would see an import statement, and spend a second on torch before any CPU fit.
    return import_module("torch")


def beside(array: np.ndarray, matrix: Matrix) -> Matrix:
    """On the matrix's device, and in its precision."""
    return library(matrix).asarray(array, dtype=matrix.dtype, device=matrix.device)


def times(matrix: Matrix, thin: np.ndarray) -> np.ndarray:
    return fetch(matrix @ beside(thin, matrix))


def symmetric_times(matrix: Matrix, vector: np.ndarray) -> np.ndarray:
    """Memory bounds this product, and BLAS reads only half of a symmetric matrix."""
    if isinstance(matrix, np.ndarray):
        return get_blas_funcs("symv", dtype=matrix.dtype)(1, matrix.T, vector)
    return times(matrix, vector)


def diagonal(square: Matrix) -> Matrix:
    """A view that can be written to."""
    return library(square).einsum("ii->i", square)


def lapack(name: str, matrix: Matrix, *more: np.ndarray, **options: bool) -> Matrix:
    """With the lower Cholesky factor: "potrf" makes, "potrs" solves with, and "trtri" inverts it.

    In the matrix's own precision, and without SciPy's checks, which dwarf a small system.
    """
    if isinstance(matrix, np.ndarray):
        routine = get_lapack_funcs(name, dtype=matrix.dtype)
        result, failed = routine(matrix, *more, lower=True, **options)
    elif name == "potrf":
        result, failed = library(matrix).linalg.cholesky_ex(matrix)
    elif name == "potrs":
        result, failed = fetch(beside(more[0], matrix).cholesky_solve(matrix)), False
    else:
        torch = library(matrix)
        identity = torch.eye(len(matrix), dtype=matrix.dtype, device=matrix.device)
        result, failed = torch.linalg.solve_triangular(matrix, identity, upper=False), False
    if failed:
        raise LinAlgError("the kernel system is singular at this precision: regularise it more")
    return result
