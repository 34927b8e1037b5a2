"""The axes of a matrix, each declared once. Flags, TOML keys, row records and columns follow.

The order is that of the data's way, and the stages of a pipeline run in it. This file imports
nothing heavy, since the command line is built from it.
"""

from dataclasses import dataclass
from enum import Enum, auto


class Place(Enum):
    """What an axis decides."""

    TABLE = auto()  # the samples and folds, which rows must share to be ranked together
    RECIPE = auto()  # the values of the axes from here to the last stage that the user leaves out
    INPUT = auto()  # the modalities, and the components that each goes through before they join
    WINDOWS = auto()  # how much of each recording is read: a field of `Pipeline`
    STAGE = auto()  # a `Stage` that gets the features of all modalities
    SEARCH = auto()  # how tuning goes
    SEED = auto()  # the repetitions within one row


@dataclass(frozen=True)
class Whole:
    """A whole number from `least` up."""

    least: int = 0


@dataclass(frozen=True)
class Seconds:
    """A number of seconds above 0, or `none`."""


@dataclass(frozen=True)
class Words:
    """One of some fixed words. In a stage, `none` leaves the stage out."""

    options: tuple[str, ...]


@dataclass(frozen=True)
class Components:
    """Registered components of one kind."""

    kind: str
    chained: bool = False  # `a+b` and `none`
    parallel: bool = False  # `a&b`
    by_modality: bool = False  # `gaze=a,vehicle=b` and `default`


@dataclass(frozen=True)
class Text:
    """Text that is checked where it is used, such as names of the dataset's modalities."""


@dataclass(frozen=True)
class Axis:
    name: str
    type: Whole | Seconds | Words | Components | Text
    default: str | int | None
    place: Place
    help: str


AXES = (
    Axis(
        "dataset", Components("dataset"), None, Place.TABLE, "Such as sim1, or table[path=a.csv]."
    ),
    Axis("protocol", Components("protocol"), "subject", Place.TABLE, "Who is held out."),
    Axis(
        "recipe",
        Components("recipe"),
        "none",
        Place.RECIPE,
        "A whole pipeline, such as auto; other flags replace its parts.",
    ),
    Axis("modalities", Text(), "all", Place.INPUT, "Such as vehicle,gaze."),
    Axis(
        "preprocess",
        Components("preprocessor", chained=True, by_modality=True),
        "default",
        Place.INPUT,
        "Such as ecg=ecg_beats,eeg=filter[low=1]+artefacts, or none.",
    ),
    Axis("lookback", Seconds(), "none", Place.WINDOWS, "Seconds read from each window's end."),
    Axis("train_step", Seconds(), "none", Place.WINDOWS, "Seconds between training windows."),
    Axis(
        "extractor",
        Components("extractor", chained=True, parallel=True, by_modality=True),
        "default",
        Place.INPUT,
        "Such as gaze=window_stats+pca.",
    ),
    Axis("scale", Words(("zscore", "minmax", "none")), "zscore", Place.STAGE, "Of each column."),
    Axis("adapter", Components("adapter", True), "none", Place.STAGE, "Such as per_subject."),
    Axis("selector", Components("selector", True), "none", Place.STAGE, "Such as mi[k=20]."),
    Axis("fusion", Components("fusion", True), "concat", Place.STAGE, "Such as stacking."),
    Axis("classifier", Components("classifier"), "logistic", Place.STAGE, "Or module:Class."),
    Axis("split_seed", Whole(), 0, Place.TABLE, "The seed of the folds."),
    Axis("folds", Whole(2), 5, Place.TABLE, "How many folds."),
    Axis("inner_folds", Whole(2), 3, Place.SEARCH, "How many folds score each trial of tuning."),
    Axis("trials", Whole(), 0, Place.SEARCH, "How many settings tuning tries."),
    Axis("sampler", Words(("tpe", "grid")), "tpe", Place.SEARCH, "How tuning picks its trials."),
    Axis("metric", Text(), "macro_f1", Place.SEARCH, "What tuning maximises."),
    Axis("seed", Whole(), 0, Place.SEED, "The seed of the models."),
)
BY_NAME = {axis.name: axis for axis in AXES}
# Those that have one value in a row.
ROW_AXES = tuple(axis.name for axis in AXES if axis.place is not Place.SEED)


def axes_at(*places: Place) -> tuple[str, ...]:
    """The names of the axes in these places, in order."""
    return tuple(axis.name for axis in AXES if axis.place in places)
