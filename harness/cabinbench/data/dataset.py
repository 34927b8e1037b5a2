"""What a dataset plugin is, and the two forms in which it hands over its data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cabinbench.parts.parameters import Parameters

if TYPE_CHECKING:
    import pandas as pd

    from cabinbench.data.audio import Sound
    from cabinbench.data.batch import Batch
    from cabinbench.data.events import EventLog
    from cabinbench.data.images import Frames
    from cabinbench.data.signals import Signal


class Interval(NamedTuple):
    """A label that holds from `start` up to `end`, in seconds on the recording's clock."""

    start: float
    end: float
    label: str


@dataclass(frozen=True, eq=False)
class Recording:
    """Streams on one clock, which the harness cuts into windows.

    `labels` is one label for the whole recording, or intervals; time outside them is not used.
    With None, the recording is never scored and can serve as a driver's baseline. `name` is
    unique within its subject. `meta` holds whatever users may filter on with `where`.
    """

    name: str
    streams: "Mapping[str, Signal | EventLog | Sound | Frames]"
    labels: str | Sequence[Interval] | None
    subject: str | None = None
    domain: str | None = None
    fold: str | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Samples:
    """Ready samples: a row of `index` and of each modality's batch for every one.

    `index` has `label` (null where a sample is not to be scored), and where known `sample` (a
    unique name), `subject`, `recording`, `start`, `end`, `domain` and `fold`. Other columns are
    metadata for `where`. No component ever sees the index.
    """

    index: "pd.DataFrame"
    modalities: "Mapping[str, Batch]"


@dataclass(frozen=True)
class Download:
    """A file that `cabinbench fetch` saves as `name`; a zip archive is unpacked instead."""

    url: str
    name: str
    checksum: str | None


class Dataset(Parameters):
    """A source of recordings or ready samples. Annotated attributes are its parameters.

    The attributes below describe it; `load` may set those that depend on the files. The harness
    adds the options `classes`, `positive`, `where`, `window` and `step` to every dataset.
    """

    classes: Sequence[str] | None = None  # in their order; None sorts the labels that occur
    positive: str | None = None
    ordered: bool = False  # whether the classes are levels, so that weighted kappa has meaning
    extractors: Mapping[str, str] = {}  # the default of each modality; else its kind's
    window: float | None = None  # seconds; None makes each labelled stretch one sample
    step: float | None = None  # None is the window's length
    simulated: bool = False
    citation: str = ""
    licence: str = ""
    caveat: str = ""  # what a reader of any score on this data must know
    dropped: Mapping[str, int] = {}  # what the reader left out, by cause
    downloads: Sequence[Download] = ()
    labelled: bool = True  # the harness sets False to read new files for a model to label

    def files(self) -> Iterable[Path]:
        """Every file that `load` reads. Their names and content key the cache."""
        return [value for value in vars(self).values() if isinstance(value, Path)]

    def load(self) -> Samples | Iterable[Recording]:
        raise NotImplementedError(f"{type(self).__name__} has no load method")
