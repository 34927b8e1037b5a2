"""The features as they travel between stages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Blocks:
    """The features in one `matrix`, with each column's name, block and modality."""

    matrix: np.ndarray
    columns: tuple[str, ...]
    blocks: tuple[str, ...]
    modalities: tuple[str, ...]

    @classmethod
    def of(cls, **matrices: np.ndarray) -> Self:
        """Make one block of each named matrix, with numbered columns."""
        owners = tuple(name for name, matrix in matrices.items() for _ in range(matrix.shape[1]))
        columns = (f"{name}.{i}" for name, m in matrices.items() for i in range(m.shape[1]))
        return cls(np.hstack(list(matrices.values())), tuple(columns), owners, owners)

    def __len__(self) -> int:
        return len(self.matrix)

    def by_block(self) -> dict[str, np.ndarray]:
        """Each block's columns, as a matrix."""
        return self._grouped(self.blocks)

    def by_modality(self) -> dict[str, np.ndarray]:
        """Each modality's columns, as a matrix."""
        return self._grouped(self.modalities)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, matrix=self.matrix[rows])

    def keep(self, columns: np.ndarray) -> Self:
        """Only the columns with these numbers."""
        names = (self.columns, self.blocks, self.modalities)
        places = np.asarray(columns).tolist()
        kept = (tuple([values[place] for place in places]) for values in names)
        return type(self)(self.matrix.take(columns, axis=1), *kept)

    def _grouped(self, owners: Sequence[str]) -> dict[str, np.ndarray]:
        names = np.asarray(owners)
        return {name: self.matrix.compress(names == name, axis=1) for name in dict.fromkeys(owners)}
