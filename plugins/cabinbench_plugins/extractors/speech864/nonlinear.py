"""Three measures of how irregular a frame's waveform is.

The largest Lyapunov exponent is Rosenstein, Collins and De Luca's (1993), approximate entropy is
Pincus's (1991), and the fractal dimension is Higuchi's (1988). The first two compare every run of
three samples with every other, and share that one pass.
"""

import numpy as np

from .frames import dot, kernel

TOLERANCE = 0.2  # of the standard deviation: runs that differ by no more than this match
APART = 10  # a neighbour is more than this many samples away, so on another orbit
HORIZON = 5  # samples over which neighbours are followed
SCALES = 8  # Higuchi's longest stride


@kernel
def dynamics(frames: np.ndarray) -> np.ndarray:
    """Rows of exponent (per sample), entropy and dimension, with a column per frame."""
    out = np.full((3, len(frames)), np.nan)
    for t in range(len(frames)):
        x = frames[t].copy()
        x -= x.mean()
        spread = np.sqrt(dot(x, x) / len(x))
        if spread > 1e-7:  # below the resolution of 24-bit audio, there is only rounding
            x /= np.float32(spread)
            pairs, triples, nearest = _compare(x)
            out[0, t] = _divergence(x, nearest)
            out[1, t] = _mean_log(pairs / len(pairs)) - _mean_log(triples / len(triples))
            out[2, t] = _higuchi(x)
    return out


@kernel
def _compare(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many runs match each run of two and of three, and each triple's nearest neighbour."""
    runs, followed = len(x) - 2, len(x) - 1 - HORIZON
    # Sentinels make every pass a whole number of vectors, and give the last pair no third.
    size = -(-(runs + 1) // 32) * 32
    y = np.full(size + 2, 1e9, np.float32)
    y[: len(x)] = x
    pairs, triples = np.zeros(size, np.int32), np.zeros(size, np.int32)
    nearest, least = np.zeros(size, np.int32), np.full(size, np.inf, np.float32)
    # Adding `barred[size + j - i]` puts the triples close in time to i out of reach.
    barred = np.zeros(2 * size, np.float32)
    barred[size - APART : size + APART + 1] = np.inf
    limit = np.float32(TOLERANCE**2)
    for i in range(runs + 1):
        first, second, third = y[i], y[i + 1], y[i + 2] if i < runs else -y[i + 2]
        penalty = barred[size - i :]
        usable = np.float32(0 if i < followed else np.inf)
        for j in range(size):
            a, b, c = y[j] - first, y[j + 1] - second, y[j + 2] - third
            a, b, c = a * a, b * b, c * c
            pair = (a <= limit) & (b <= limit)
            pairs[j] += pair
            triples[j] += pair & (c <= limit)
            distance = a + b + c + penalty[j] + usable
            closer = distance < least[j]
            nearest[j] = np.int32(i) if closer else nearest[j]
            least[j] = distance if closer else least[j]
    return pairs[: runs + 1], triples[:runs], nearest[:followed]


@kernel
def _divergence(x: np.ndarray, nearest: np.ndarray) -> float:
    """The slope over time of the mean log distance between neighbours."""
    squares = np.empty((HORIZON, len(nearest)))
    for i, j in enumerate(nearest):
        a, b = (x[i] - x[j]) ** 2, (x[i + 1] - x[j + 1]) ** 2
        for ahead in range(HORIZON):
            c = (x[i + ahead + 2] - x[j + ahead + 2]) ** 2
            squares[ahead, i] = a + b + c + 1e-12
            a, b = b, c
    distances = np.array([_mean_log(row) / 2 for row in squares])
    return _slope(np.arange(float(HORIZON)), distances)


@kernel
def _higuchi(x: np.ndarray) -> float:
    """How fast the curve's length grows as the stride shrinks."""
    lengths = np.full(SCALES, 1e-30)
    for k in range(1, SCALES + 1):
        for start in range(k):
            total, strides = 0.0, (len(x) - 1 - start) // k
            for i in range(start, start + strides * k, k):
                total += abs(x[i + k] - x[i])
            lengths[k - 1] += total * (len(x) - 1) / (strides * k**3)
    return -_slope(np.log(np.arange(1.0, SCALES + 1)), np.log(lengths))


@kernel
def _mean_log(values: np.ndarray) -> float:
    """With one logarithm for the product of each 16 values, which cannot underflow here."""
    total = 0.0
    for start in range(0, len(values), 16):
        total += np.log(values[start : start + 16].prod())
    return total / len(values)


@kernel
def _slope(x: np.ndarray, y: np.ndarray) -> float:
    x = x - x.mean()
    return (x * y).sum() / (x * x).sum()
