"""The base class of dataset plugins."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cabinbench.contracts.parameters import Parameters
from cabinbench.data.recordings import Recording, Samples


@dataclass(frozen=True)
class Download:
    """A file that `cabinbench fetch` saves as `name`; a zip archive is unpacked instead."""

    url: str
    name: str
    checksum: str | None


class Dataset(Parameters):
    """A source of recordings or ready samples. Annotated attributes are its parameters.

    The attributes below describe it; `load` may set those that depend on the files. The harness
    adds the options `name`, `classes`, `positive`, `where`, `window` and `step` to every dataset.
    """

    classes: Sequence[str] | None = None  # in their order; None sorts the labels that occur
    positive: str | None = None
    ordered: bool = False  # whether the classes are levels, so that weighted kappa has meaning
    extractors: Mapping[str, str] = {}  # the default of each modality; else its kind's
    sensors: Mapping[str, str] = {}  # such as "ecg"; picks a modality's default preprocessing
    units: Mapping[str, Mapping[str, str]] = {}  # of each modality's channels, where known
    window: float | None = None  # seconds; None makes each labelled stretch one sample
    step: float | None = None  # None is the window's length
    simulated: bool = False
    citation: str = ""
    licence: str = ""
    caveat: str = ""  # what a reader of any score on this data must know
    dropped: Mapping[str, int] = {}  # what the reader left out, by cause
    downloads: Sequence[Download] = ()
    downloads_into: str = ""  # the name of another dataset, if it reads that one's files
    labelled: bool = True  # the harness sets False to read new files for a model to label

    def files(self) -> Iterable[Path]:
        """Every file that `load` reads. Their names and content key the cache."""
        return [value for value in vars(self).values() if isinstance(value, Path)]

    def load(self) -> Samples | Iterable[Recording]:
        """Read the data. Recordings that are yielded one by one need not all fit in memory."""
        raise NotImplementedError(f"{type(self).__name__} has no load method")

    def standalone(self) -> dict[str, Any] | None:
        """Return the parameters that an exported model keeps, to read new files as these were.

        With None it keeps those that were given, and a new file takes the place of `path`.
        """
        return None

    @classmethod
    def draft(cls, path: Path) -> tuple[dict[str, Any], str] | None:
        """Guess how to read a bare file or folder, for `inspect`; None if this dataset cannot.

        Return the dataset's parameters, and the text that a user would save and edit, if any.
        """
        return None
