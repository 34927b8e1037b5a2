"""A loaded dataset without its data: all that planning, splitting and auditing need."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Ids:
    """Each row's opaque number, which indexes `names`."""

    codes: np.ndarray
    names: np.ndarray

    def named(self, rows: np.ndarray) -> np.ndarray:
        return self.names[self.codes[rows]]


@dataclass(frozen=True)
class Modality:
    kind: str
    extractor: str
    digest: str
    spare_digest: str


@dataclass(frozen=True, eq=False)
class Outline:
    """Arrays have an entry for each scored sample; what the dataset does not know is None."""

    classes: tuple[str, ...]
    positive: str | None
    modalities: Mapping[str, Modality]
    samples: np.ndarray
    y: np.ndarray
    subjects: Ids | None
    recordings: Ids | None
    domains: Ids | None
    folds: Ids | None
    spans: np.ndarray | None  # recording, start and end
    fingerprints: np.ndarray  # equal for samples of equal content; 0 for one without any
    digest: str  # of the samples and their labels
    rows_digest: str  # of the labels and ids alone
    windowed: bool
    n_spare: int
    ordered: bool
    simulated: bool
    caveat: str
    citation: str
    licence: str

    def __len__(self) -> int:
        return len(self.y)
