"""A linear SVM on dense rows by dual coordinate descent (Hsieh et al. 2008).

It solves liblinear's problem, in which the intercept is penalised like a weight. Unlike liblinear
it can start from the duals of a similar problem, and its products are vectorised.
"""

import numpy as np
from numba import njit

TOLERANCE = 1e-3
MAX_PASSES = 100_000


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def descend(
    X: np.ndarray, signs: np.ndarray, C: float, duals: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the weights and the intercept. `duals`, each from 0 to C, are improved in place."""
    weights, intercept, squares = np.zeros(X.shape[1]), (duals * signs).sum(), np.ones(len(X))
    active, threshold = np.arange(len(X)), np.inf
    for row in active:
        for k in range(len(weights)):
            weights[k] += duals[row] * signs[row] * X[row, k]
            squares[row] += X[row, k] ** 2
    np.random.seed(0)
    for _ in range(MAX_PASSES):
        np.random.shuffle(active)
        lowest, highest, kept = 0.0, 0.0, 0
        for row in active:
            decision = intercept
            for k in range(len(weights)):
                decision += weights[k] * X[row, k]
            slope, dual = signs[row] * decision - 1, duals[row]
            at_bound = (dual == 0 and slope > 0) or (dual == C and slope < 0)
            # Shrinking: skip a row that its slope holds at a bound, until the others converge.
            if not at_bound or abs(slope) < threshold:
                active[kept], kept = row, kept + 1
            if not at_bound:
                lowest, highest = min(lowest, slope), max(highest, slope)
                duals[row] = min(max(dual - slope / squares[row], 0.0), C)
                change = (duals[row] - dual) * signs[row]
                intercept += change
                for k in range(len(weights)):
                    weights[k] += change * X[row, k]
        if highest - lowest > TOLERANCE:
            active, threshold = active[:kept], max(highest, -lowest)
        elif len(active) < len(X):
            active, threshold = np.arange(len(X)), np.inf
        else:
            break
    return weights, intercept
