"""What audio and images share: each sample is a source, decoded only when it is read."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from cabinbench.data.batch import Batch


class Media(Batch):
    """A batch of clips or pictures. Its sources stay private: file names give labels away."""

    def __init__(self, sources: Sequence[Any]) -> None:
        self._sources = list(sources)

    def __len__(self) -> int:
        return len(self._sources)

    @property
    def present(self) -> np.ndarray:
        return np.array([source is not None for source in self._sources], dtype=bool)

    def take(self, rows: np.ndarray) -> Self:
        return self._with([self._sources[row] for row in np.arange(len(self))[rows]])

    def blank(self) -> Self:
        return self._with([None] * len(self))

    def content(self) -> list[Any]:
        """For the harness: what this batch's cache key is made of."""
        return self._sources

    def _with(self, sources: Sequence[Any]) -> Self:
        return type(self)(sources)
