"""The two forms in which a dataset hands over its data: recordings, or ready samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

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
