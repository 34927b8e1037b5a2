"""What every kind of modality has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

# Timestamps are floats: one that is this close to a window's edge is on it.
TICK = 1e-6


class Batch(ABC):
    """One modality of many samples. `batch[i]` decodes one, or gives None where it is missing."""

    kind: ClassVar[str]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, row: int) -> Any: ...

    @property
    @abstractmethod
    def present(self) -> np.ndarray:
        """Which samples have this modality."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> Self:
        """A batch of these samples, which holds no data of any other."""

    @abstractmethod
    def blank(self) -> Self:
        """The same number of samples, all missing."""

    def apart(self) -> Self:
        """The same samples, stored so that nothing tells which of them were neighbours."""
        return self

    def tail(self, seconds: float) -> Self:
        """The last `seconds` of each sample. A kind without a time axis stays whole."""
        return self

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))


def ranges(lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
    """All of `lo[0]:hi[0]`, then all of `lo[1]:hi[1]`, and so on, as one index."""
    sizes = hi - lo
    return np.repeat(lo - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
