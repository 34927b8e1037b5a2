"""The base class of protocols, which say who is held out."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from cabinbench.contracts.parameters import Parameters
from cabinbench.data.outline import Outline


@dataclass(frozen=True, eq=False)
class Split:
    """One fold: the numbers of its training and test samples, and a name for what it holds out."""

    name: str
    train: np.ndarray
    test: np.ndarray

    @classmethod
    def testing(cls, name: str, test: np.ndarray) -> Self:
        """The fold that tests the samples of this mask, and trains on all others."""
        return cls(name, np.flatnonzero(~test), np.flatnonzero(test))


class Protocol(Parameters):
    """A way to split a dataset into folds. Annotated attributes are its parameters."""

    # Whether splits inside a training fold hold out whole subjects, or else recordings.
    holds_out_groups: ClassVar[bool] = True
    # Whether the test side of its one fold is what an exported model should adapt to.
    names_target: ClassVar[bool] = False

    def splits(self, samples: Outline, folds: int, seed: int) -> list[Split]:
        """The folds, in which no sample is tested twice. `NotApplicable` skips a dataset."""
        raise NotImplementedError(f"{type(self).__name__} has no splits method")
