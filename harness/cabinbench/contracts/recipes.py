"""The base class of recipes, which are named whole pipelines, and what they know of a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass

from cabinbench.contracts.parameters import Parameters


@dataclass(frozen=True)
class StreamProfile:
    """A modality, or a stream that its `preprocessors` make of it.

    `sensor`, `channels` and `rate` are always those of the modality as it was recorded.
    """

    name: str
    modality: str
    kind: str
    sensor: str | None = None
    channels: tuple[str, ...] = ()  # or a table's columns, or the types of event
    rate: float | None = None  # of a signal, in Hz; the highest, if its recordings differ
    preprocessors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Profile:
    """The form and size of a dataset. It has neither the dataset's name, its values nor labels."""

    streams: tuple[StreamProfile, ...]
    samples: int
    classes: int
    subjects: int = 0  # 0 if the dataset names none; likewise `domains`
    domains: int = 0
    window: float | None = None  # the median seconds of a sample, if it has a length
    step: float | None = None  # the seconds between windows, if the harness cuts them
    recorded: bool = False  # whether the samples have a past, for `history`


class Recipe(Parameters):
    """A whole pipeline that fits itself to a dataset. Annotated attributes are its parameters.

    Its methods return values of axes, written as in a matrix. Each may raise `NotApplicable`.
    """

    def preprocess(self, modality: StreamProfile, dataset: Profile) -> str:
        """Return the preprocessors of one modality."""
        return "default"

    def extractor(self, stream: StreamProfile, dataset: Profile) -> str:
        """Return the extractors of one stream. From here on, the streams are the preprocessed."""
        return "default"

    def stages(self, dataset: Profile) -> Mapping[str, object]:
        """Return the other axes, from `lookback` to `classifier`. One left out has its default."""
        return {}
