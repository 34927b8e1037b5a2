"""What all conformance tests share."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from cabinbench.errors import PluginError

# Float32 sums differ a little with the company that a row keeps in a batch.
TOLERANCE = 1e-4
Check = tuple[str, Callable[[], object]]


class Suite(Protocol):
    def all(self) -> Iterator[Check]:
        """Each check with its title. The others build on the first."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise PluginError(otherwise)


def close(first: np.ndarray, second: np.ndarray) -> bool:
    same_shape = first.shape == second.shape
    return same_shape and np.allclose(first, second, TOLERANCE, TOLERANCE, equal_nan=True)
