"""Tables in which it is known which columns matter."""

import numpy as np

INFORMATIVE = 6


def planted(rows, columns, seed):
    """Three classes, decided by six columns. Three others are noisy copies; the rest is noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    a, b, c, d, e, f = X[:, :INFORMATIVE].T
    evidence = np.c_[a + 1.2 * b * c, d + 1.2 * (np.abs(e) - 0.8) + 0.7 * f, np.zeros(rows)]
    y = (evidence + random.normal(scale=0.15, size=(rows, 3))).argmax(axis=1)
    X[:, INFORMATIVE : INFORMATIVE + 3] += 2 * X[:, [0, 3, 5]]
    order = random.permutation(columns)
    return X[:, order] / X.std(axis=0)[order], y, order < INFORMATIVE
