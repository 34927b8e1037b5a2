"""Covariances between channels, as points in the tangent space at their mean."""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from numba import njit
from scipy.sparse.linalg import LinearOperator, cg

from cabinbench import Extractor, InputError, Signals, Table
from cabinbench_plugins.extractors.channels import Patterns, matching

TOLERANCE, MOST_STEPS = 1e-6, 20


class Covariance(Extractor):
    """The covariance matrix of a window's channels, flattened in tangent space.

    After Barachant et al. (2012). Each matrix is shrunk by the OAS rule, whitened by the Riemannian
    mean of the training matrices, and replaced by its logarithm. Moments at which any channel is
    missing are left out, and so is a window that loses half of its points.
    """

    channels: Patterns | None = None

    kinds = ("signal",)

    def fit(self, batch: Signals, y: np.ndarray | None = None) -> Self:
        self.fit_transform(batch)
        return self

    def fit_transform(self, batch: Signals, y: np.ndarray | None = None) -> Table:
        matrices, usable = self._matrices(batch)
        if not usable.any():
            raise InputError(
                "covariance: no training window has all channels for half of its length; "
                "leave out a dead one with `channels`"
            )
        self.whitener_, logs = _riemannian_mean(matrices)
        return self._flattened(batch, logs, usable)

    def transform(self, batch: Signals) -> Table:
        matrices, usable = self._matrices(batch)
        logs = _applied(np.log, self.whitener_ @ matrices @ self.whitener_)
        return self._flattened(batch, logs, usable)

    def _matrices(self, batch: Signals) -> tuple[np.ndarray, np.ndarray]:
        """The shrunk covariances of the usable windows, and which those are."""
        values, channels = np.asarray(batch.values, float), matching(batch, self.channels)
        sample, counts = _covariances(values, np.array(channels), batch.lo, batch.hi)
        variance = np.trace(sample, axis1=1, axis2=2) / len(channels)
        usable = (2 * counts >= batch.duration * batch.rate) & (variance > 0)
        sample, counts, variance = sample[usable], counts[usable], variance[usable]
        # Oracle approximating shrinkage (Chen et al. 2010), in scikit-learn's form.
        squares = (sample**2).mean(axis=(1, 2)) / variance**2
        excess = (counts + 1) * (squares - 1 / len(channels))
        shrinkage = (squares + 1) / np.maximum(excess, squares + 1)
        target = (shrinkage * variance)[:, None, None] * np.eye(len(channels))
        return (1 - shrinkage)[:, None, None] * sample + target, usable

    def _flattened(self, batch: Signals, logs: np.ndarray, usable: np.ndarray) -> Table:
        names = [batch.channels[channel] for channel in matching(batch, self.channels)]
        i, j = np.triu_indices(len(names))
        values = np.full((len(batch), len(i)), np.nan)
        values[usable] = logs[:, i, j] * np.where(i == j, 1, np.sqrt(2))
        return Table(values, [f"{a}_with_{b}" for a, b in combinations_with_replacement(names, 2)])


def _riemannian_mean(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse square root of the mean, and each matrix's logarithm once whitened by it.

    Newton's method, in a frame that whitens the current estimate. It takes three or four steps
    where gradient descent takes ten or more, and each costs an eigendecomposition of every matrix.
    """
    # Scaled alike, so that a few loud windows do not pull the start away.
    sizes = np.trace(matrices, axis1=1, axis2=2)
    start = (matrices / sizes[:, None, None]).mean(axis=0) * np.exp(np.log(sizes).mean())
    frame = _applied(lambda values: values**-0.5, start)
    for remaining in reversed(range(MOST_STEPS)):
        values, vectors = np.linalg.eigh(frame @ matrices @ frame.T)
        logs = (vectors * np.log(values)[:, None, :]) @ vectors.mT
        gradient = logs.mean(axis=0)
        if np.linalg.norm(gradient) < TOLERANCE or not remaining:
            break
        frame = _applied(np.exp, -_newton_step(np.log(values), vectors, gradient) / 2) @ frame
    # The frame is a rotation away from the symmetric root.
    left, roots, right = np.linalg.svd(frame)
    rotation = left @ right
    return (right.T * roots) @ right, rotation.T @ logs @ rotation


def _newton_step(logs: np.ndarray, vectors: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """In a matrix's own eigenvectors, its Hessian scales each entry by x / tanh(x)."""
    half = np.abs(logs[:, :, None] - logs[:, None, :]) / 2 + 1e-12
    curvature, size = half / np.tanh(half), gradient.size

    def hessian(flat: np.ndarray) -> np.ndarray:
        turned = vectors.mT @ flat.reshape(gradient.shape) @ vectors
        return (vectors @ (curvature * turned) @ vectors.mT).mean(axis=0).ravel()

    step, _ = cg(LinearOperator((size, size), hessian, dtype=float), gradient.ravel(), rtol=1e-3)
    return step.reshape(gradient.shape)


def _applied(function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray) -> np.ndarray:
    """The function of symmetric matrices that this one is of their eigenvalues."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.mT


@njit(cache=True, nogil=True)
def _covariances(
    values: np.ndarray, channels: np.ndarray, lo: np.ndarray, hi: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each window's covariance over the moments that have every channel, and their number."""
    width = len(channels)
    out, counts = np.zeros((len(lo), width, width)), np.zeros(len(lo))
    points, origin = np.empty((max(np.append(hi - lo, 0)), width)), np.empty(width)
    for row in range(len(lo)):
        sums, n = np.zeros(width), 0
        for i in range(lo[row], hi[row]):
            # From the first whole moment, so that a constant's deviations are exactly 0.
            if n == 0:
                for c in range(width):
                    origin[c] = values[i, channels[c]]
            point, broken = points[n], 0
            for c in range(width):
                point[c] = values[i, channels[c]] - origin[c]
            for c in range(width):
                broken += not abs(point[c]) < np.inf
            if not broken:
                n += 1
                for c in range(width):
                    sums[c] += point[c]
        if n < 2:
            continue
        products, counts[row] = points[:n].T @ points[:n], n
        for a in range(width):
            for b in range(width):
                out[row, a, b] = (products[a, b] - sums[a] * sums[b] / n) / n
    return out, counts
