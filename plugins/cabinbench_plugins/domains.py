"""What transfer methods share: the target's rows, and two penalties that tie them to the source.

Rows are stacked with the source first. Both penalties are quadratic forms over those rows.
"""

import numpy as np
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from cabinbench import Context, Unlabelled


def target_of(X: np.ndarray, context: Context) -> Unlabelled:
    """Return the unlabelled test side, which is empty when a model is fitted on all the data."""
    nobody = np.empty(0, dtype=np.intp)
    return context.target or Unlabelled(X[:0], nobody, nobody)


def mean_gaps(
    y: np.ndarray,
    targets: int,
    guesses: np.ndarray | None,
    marginal: float = 1.0,
    conditional: float = 1.0,
) -> np.ndarray:
    """Return the thin factor E of the discrepancy matrix M = EEᵀ, scaled to a Frobenius norm of 1.

    Each column subtracts a target mean from a source mean: over all rows, then class by class under
    the target's pseudo-labels `guesses`. A class that the target lacks has no gap to close.
    """
    sides = [(marginal, np.ones(len(y), dtype=bool), np.ones(targets, dtype=bool))]
    if guesses is not None:
        sides += [(conditional, y == label, guesses == label) for label in np.unique(y)]
    columns = [
        np.sqrt(weight) * np.concatenate([source / source.sum(), target / -target.sum()])
        for weight, source, target in sides
        if weight and target.any()
    ]
    if not columns:
        return np.zeros((len(y) + targets, 1))
    E = np.column_stack(columns)
    return E / np.sqrt(np.linalg.norm(E.T @ E))


def laplacian(X: np.ndarray, neighbors: int, metric: str = "euclidean") -> sparse.csr_array:
    """Return the normalised Laplacian of the graph that links each row to its nearest rows."""
    n, neighbors = len(X), min(neighbors, len(X) - 1)
    if metric == "precomputed":
        # A few rows at a time stay in the cache; scikit-learn ranks the whole matrix at once.
        nearest = np.empty((n, neighbors), dtype=np.intp)
        for start in range(0, n, 32):
            distances = X[start : start + 32].copy()
            np.fill_diagonal(distances[:, start:], np.inf)
            nearest[start : start + 32] = distances.argpartition(neighbors - 1)[:, :neighbors]
        links = np.arange(n).repeat(neighbors), nearest.ravel()
        edges = sparse.csr_array((np.ones(nearest.size), links), shape=(n, n))
    else:
        edges = sparse.csr_array(kneighbors_graph(X, neighbors, metric=metric))
    edges = edges.maximum(edges.T)
    shrink = sparse.diags_array(edges.sum(axis=1) ** -0.5)
    return sparse.csr_array(sparse.eye_array(len(X)) - shrink @ edges @ shrink)
