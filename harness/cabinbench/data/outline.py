"""A loaded dataset without its data: all that planning, splitting and auditing need."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cabinbench.data.streams import StreamLayout
from cabinbench.data.survey import Survey


@dataclass(frozen=True, eq=False)
class Ids:
    """The subject, recording, domain or fold of each sample: `codes` index `names`."""

    codes: np.ndarray
    names: np.ndarray

    def named(self, rows: np.ndarray) -> np.ndarray:
        return self.names[self.codes[rows]]


@dataclass(frozen=True, eq=False)
class Modality:
    """One modality of a dataset. `streams` and `shelved` have an entry for each recording."""

    layout: StreamLayout
    extractor: str | None  # the dataset's default
    sensor: str | None
    rate: float | None  # of a signal; the highest, if its recordings differ
    digest: str  # of the scored samples
    calibration_digest: str
    size: int  # the bytes of its streams
    streams: tuple[str | None, ...]  # the digest of each stream; empty for ready samples
    shelved: tuple[str | None, ...]  # the cache key of each stream that is kept apart

    @property
    def kind(self) -> str:
        return self.layout.kind


@dataclass(frozen=True, eq=False)
class Outline:
    """The scored samples' labels and ids, with an entry for each; what is unknown is None."""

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
    starts: np.ndarray | None  # in seconds, even where recordings are unknown
    file_rows: np.ndarray | None  # where a table's samples stand in its file
    surveys: Mapping[str, Survey]  # what the audit keeps of each modality
    digest: str  # of the samples and their labels
    rows_digest: str  # of the labels and ids alone
    stretches_digest: str  # of where other windows than the scored ones could lie
    owners: np.ndarray  # the number of each sample's recording, or of a ready sample itself
    calibration_owners: np.ndarray  # the same for the samples that have no label
    recorded: bool  # whether the samples were cut from recordings
    step: float | None  # the seconds between windows, if the harness cuts them
    dropped: Mapping[str, int]  # what was left out, by cause
    ordered: bool
    simulated: bool
    caveat: str
    citation: str
    licence: str

    @property
    def windowed(self) -> bool:
        return self.step is not None

    @property
    def subject_decides(self) -> bool:
        """Whether every subject has just one label."""
        if not self.subjects:
            return False
        pairs = np.unique(self.subjects.codes * len(self.classes) + self.y)
        return len(pairs) == len(self.subjects.names)

    def __len__(self) -> int:
        return len(self.y)
