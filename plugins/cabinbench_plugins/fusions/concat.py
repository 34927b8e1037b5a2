from typing import Self

import numpy as np

from cabinbench import Blocks, Fusion


class Concat(Fusion):
    """All blocks side by side."""

    accepts_missing = True

    def fit(self, blocks: Blocks, y: np.ndarray) -> Self:
        return self

    def transform(self, blocks: Blocks) -> np.ndarray:
        return blocks.matrix
