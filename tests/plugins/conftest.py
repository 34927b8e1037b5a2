import numpy as np
import pytest


@pytest.fixture(scope="session")
def shifted():
    """Makes source rows, their labels, target rows and theirs: the same classes, moved."""

    def draw(n=60, m=90, columns=8, classes=3, apart=1.0, seed=0):
        rng = np.random.default_rng(seed)
        centres = rng.normal(0, apart, (classes, columns))
        y, truth = np.arange(n) % classes, rng.permutation(m) % classes
        source = centres[y] + rng.standard_normal((n, columns))
        target = centres[truth] + rng.standard_normal((m, columns)) + rng.normal(0, 0.5, columns)
        return source, y, target, truth

    return draw
