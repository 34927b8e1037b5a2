"""The transfer method as its paper writes it, with dense matrices: the peer in transfer.py."""

import numpy as np
from scipy import linalg
from scipy.sparse import csgraph
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph
from sklearn.svm import SVC


def dense_transfer(
    source: np.ndarray,
    y: np.ndarray,
    target: np.ndarray,
    k: int = 60,
    lam: float = 0.1,
    gamma: float = 1.0,
    mu: float = 0.5,
    iterations: int = 10,
) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """The target's labels, the embedding of all rows, and the objective at each iteration."""
    rows, n = np.vstack([source, target]), len(source)
    K = rbf_kernel(rows, gamma=1 / (rows.shape[1] * rows.var()))
    edges = kneighbors_graph(rows, 10)
    L = csgraph.laplacian(edges.maximum(edges.T), normed=True).tocsr()
    fixed = mu / np.linalg.norm(L.data) * K @ (L @ K) + lam * np.eye(len(K))
    centred = K - K.mean(axis=0)
    scatter = centred.T @ centred

    gaps = [np.r_[np.full(n, 1 / n), np.full(len(target), -1 / len(target))]]
    labels, objectives = None, []
    for _ in range(iterations):
        E = np.column_stack(gaps)
        penalty = fixed + (K @ E) @ (K @ E).T / np.linalg.norm(E.T @ E)
        inverse, A = linalg.eigh(scatter, penalty, subset_by_index=(len(K) - k, len(K) - 1))
        Z = centred @ (A / np.linalg.norm(A, axis=0))[:, ::-1]
        labels, before = SVC().fit(Z[:n], y).predict(Z[n:]), labels
        objectives.append(float((1 / inverse).sum()))
        stalled = len(objectives) > 2 and objectives[-1] >= objectives[-2]
        if stalled or np.array_equal(labels, before):
            break
        gaps[1:] = [
            gamma**0.5 * np.r_[(y == c) / (y == c).sum(), (labels == c) / -(labels == c).sum()]
            for c in np.unique(labels)
        ]
    return labels, Z, objectives
