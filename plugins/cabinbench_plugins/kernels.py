"""The RBF kernel as one matrix product, and its low-rank approximation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import NonNegativeFloat

from cabinbench_plugins.algebra import Matrix, diagonal, library, place

CHUNK_ROWS = 512

Gamma = NonNegativeFloat | Literal["scale", "auto"]


def kernel_gamma(gamma: Gamma, X: np.ndarray) -> float:
    """Turn `gamma` into a number: "scale" is 1 / (columns × variance), and "auto" 1 / columns."""
    if gamma == "scale":
        variance = float(X.var())
        return 1 / (X.shape[1] * variance) if variance else 1.0
    if gamma == "auto":
        return 1 / X.shape[1]
    return float(gamma)


def rbf(
    A: np.ndarray, B: np.ndarray, gamma: float, dtype: type = np.float64, device: str = "cpu"
) -> Matrix:
    """exp(-gamma |a - b|²) for every row a of A and b of B. Pass the training rows as B."""
    if not len(B):
        return place(np.empty((len(A), 0), dtype), device)
    K = rbf_to(B, gamma, dtype, device)(A)
    if A is B:
        diagonal(K)[:] = 1
    return K


def rbf_to(
    B: np.ndarray, gamma: float, dtype: type = np.float64, device: str = "cpu"
) -> Callable[[np.ndarray], Matrix]:
    """Return `rbf` as a function of A alone, so that B is prepared only once."""
    # Expanding the square cancels digits far from the origin. A median ignores outliers.
    centre = np.median(B[:: 1 + len(B) // 16], axis=0)
    b = (B - centre) * np.sqrt(gamma)
    right = place(np.column_stack([b, np.ones(len(b)), -np.einsum("ij,ij->i", b, b)]), device)
    # Smaller values change no sum, but lead to subnormal numbers, which are very slow.
    floor, xp = 2 * float(np.log(np.finfo(dtype).eps)), library(right)
    # With few columns the product is cheap, and what counts is that its rows stay in the cache.
    at_once = 8 + 2**15 // len(B) if device == "cpu" and B.shape[1] < 32 else CHUNK_ROWS

    def kernel(A: np.ndarray) -> Matrix:
        a = (A - centre) * np.sqrt(gamma)
        left = np.column_stack([2 * a, -np.einsum("ij,ij->i", a, a), np.ones(len(a))])
        left = place(left, device)
        K = xp.empty((len(A), len(B)), dtype=getattr(xp, np.dtype(dtype).name), device=device)
        for start in range(0, len(A), at_once):
            rows = K[start : start + at_once]
            rows[:] = left[start : start + at_once] @ right.T
            xp.exp(xp.clip(rows, floor, 0, out=rows), out=rows)
        return K

    return kernel


def in_chunks(function: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
    """Apply a function to some rows of X at a time, so that no whole kernel matrix is held."""
    starts = range(0, max(len(X), 1), CHUNK_ROWS)
    return np.concatenate([function(X[start : start + CHUNK_ROWS]) for start in starts])


@dataclass(frozen=True, eq=False)
class Nystrom:
    """Features whose dot products approximate the RBF kernel (Williams and Seeger 2001).

    `Nystrom.fit(X, gamma, rank, seed).transform(rows)` has at most `rank` columns.
    """

    landmarks: np.ndarray
    projection: np.ndarray
    gamma: float

    @classmethod
    def fit(cls, X: np.ndarray, gamma: float, rank: int, seed: int) -> Self:
        landmarks = X[np.random.RandomState(seed).permutation(len(X))[:rank]]
        values, vectors = np.linalg.eigh(rbf(landmarks, landmarks, gamma))
        kept = values > 1e-10 * values[-1]
        return cls(landmarks, vectors[:, kept] / np.sqrt(values[kept]), gamma)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return in_chunks(lambda rows: rbf(rows, self.landmarks, self.gamma) @ self.projection, X)
