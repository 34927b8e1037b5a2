"""Named numbers: a modality of kind `table`, and what every extractor returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cabinbench.data.batch import Batch


@dataclass(frozen=True, eq=False)
class Table(Batch):
    """Named `columns` of numbers, with a row of `values` for each sample. NaN is missing.

    An extractor that gives several blocks names each column's block in `blocks`.
    """

    values: np.ndarray
    columns: Sequence[str]
    blocks: Sequence[str] | None = None

    kind = "table"

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or self.values.shape[1] != len(self.columns):
            raise ValueError(f"{len(self.columns)} column names for shape {self.values.shape}")
        if self.blocks is not None and len(self.blocks) != len(self.columns):
            raise ValueError(f"{len(self.blocks)} block names for {len(self.columns)} columns")

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, row: int) -> np.ndarray | None:
        return None if np.isnan(self.values[row]).all() else self.values[row]

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.values).all(axis=1)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])

    def blank(self) -> Self:
        return replace(self, values=np.full(self.values.shape, np.nan))
