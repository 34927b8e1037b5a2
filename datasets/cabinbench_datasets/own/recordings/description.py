"""The TOML file that describes a study, checked before any data is read."""

import tomllib
from dataclasses import field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, PositiveFloat, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from cabinbench import InputError, unknown
from cabinbench_datasets.own.format import Format

STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
HEADER = "header"  # as `time`: the date in a device file's header
Names = Annotated[list[str], Field(min_length=1)]


@dataclass(config=STRICT, kw_only=True)
class Range:
    min: float = float("-inf")
    max: float = float("inf")
    above: float = float("-inf")
    below: float = float("inf")

    def holds(self, values: Any) -> Any:
        closed = (self.min <= values) & (values <= self.max)
        return closed & (self.above < values) & (values < self.below)


Test = bool | float | str | Range
Conditions = dict[str, Test | list[Test]]


@dataclass(config=STRICT, kw_only=True, eq=False)
class Source(Format):
    """Where some files are, whose they are, and what their clock is."""

    files: str | Names
    reader: str | None = None
    stream: str | None = None
    subject: str | None = None
    recording: str | None = None
    time: str | None = None
    rate: PositiveFloat | None = None
    start: str | None = None
    end: str | None = None
    duration: str | None = None
    offset: float | str = 0.0
    from_first: bool = False
    sort: bool = False
    repeats: Literal["first", "spread"] | None = None
    empty_rows: Literal["skip", "missing"] | None = None

    def __post_init__(self) -> None:
        if self.start and (self.time not in (None, HEADER) or self.rate):
            raise ValueError("'start' is for events and intervals; it excludes 'time' and 'rate'")
        if (self.end or self.duration) and not self.start:
            raise ValueError("'end' and 'duration' need 'start'")
        if self.end and self.duration:
            raise ValueError("set 'end' or 'duration', not both")

    @property
    def patterns(self) -> list[str]:
        return [self.files] if isinstance(self.files, str) else self.files

    @property
    def named(self) -> list[str]:
        """The columns that say whose a row is, and when."""
        names = self.subject, self.recording, self.time, self.start, self.end, self.duration
        return [name for name in names if name]

    @property
    def named_channels(self) -> list[str]:
        """The same in a device file, whose header is no column."""
        return [name for name in self.named if name != HEADER]


@dataclass(config=STRICT, kw_only=True, eq=False)
class Modality(Source):
    channels: Names | dict[str, str] | None = None
    drop: list[str] = field(default_factory=list)
    valid: dict[str, Range] = field(default_factory=dict)
    scale: dict[str, float] = field(default_factory=dict)
    type: str | None = None
    extractor: str | None = None
    sensor: str | None = None
    where: Conditions = field(default_factory=dict)
    units: str | dict[str, str] = field(default_factory=dict)
    track: Literal["frames", "sound"] | None = None


@dataclass(config=STRICT, kw_only=True)
class Rule:
    label: str
    where: Conditions


@dataclass(config=STRICT, kw_only=True, eq=False)
class Labels(Source):
    column: str | None = None
    rules: list[Rule] = field(default_factory=list)
    where: Conditions = field(default_factory=dict)
    bins: dict[str, list[float]] | None = None
    around: tuple[float, float] | None = None
    default: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.column) == bool(self.rules):
            raise ValueError("set either 'column' or 'rules'")
        if self.bins and not self.column:
            raise ValueError("'bins' needs the 'column' of ratings")
        if self.bins and self.default:
            raise ValueError(
                "'default' would also label the ratings that are in none of the 'bins'"
            )
        if self.around and not (self.time and self.around[0] < self.around[1]):
            raise ValueError("'around' is [from, to] in seconds, counted from each row's 'time'")
        if self.start and not (self.end or self.duration):
            raise ValueError("intervals need 'end' or 'duration'; with 'time' a label lasts a row")

    @property
    def per_row(self) -> bool:
        """Whether each row's label lasts until the next row."""
        return bool(self.time or self.rate) and not (self.start or self.around)

    @property
    def deciding(self) -> list[str]:
        """The columns that the label is made from."""
        return [self.column] if self.column else [n for rule in self.rules for n in rule.where]


@dataclass(config=STRICT, kw_only=True, eq=False)
class Info(Source):
    domain: str | None = None
    fold: str | None = None


@dataclass(config=STRICT, kw_only=True)
class Description:
    modalities: Annotated[dict[str, Modality], Field(min_length=1)]
    labels: Labels | None = None
    info: Info | None = None
    folder: str = "."
    window: PositiveFloat | None = None
    step: PositiveFloat | None = None
    levels: list[str] = field(default_factory=list)
    positive: str | None = None
    baseline: list[str] | PositiveFloat = field(default_factory=list)
    rename: dict[Literal["subject", "recording", "label"], dict[str, str]] = field(
        default_factory=dict
    )
    citation: str = ""
    licence: str = ""

    @property
    def baseline_names(self) -> list[str]:
        return self.baseline if isinstance(self.baseline, list) else []

    @property
    def label_columns(self) -> list[str]:
        return self.labels.deciding if self.labels else []


def written_description(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a description: {error}") from None


def checked_description(written: dict[str, Any], origin: str) -> Description:
    try:
        return TypeAdapter(Description).validate_python(_spelt_out(written))
    except ValidationError as error:
        raise InputError(f"{origin}: {_complaint(error)}") from None


def _spelt_out(written: dict[str, Any]) -> dict[str, Any]:
    """Copy `[format]`, and what `like` names, into each table that they apply to."""
    shared, modalities = written.pop("format", {}), written.get("modalities", {})
    if not (isinstance(shared, dict) and isinstance(modalities, dict)):
        raise InputError("write [format] and [modalities.NAME] as tables")
    named = [*modalities.items(), ("info", written.get("info")), ("labels", written.get("labels"))]
    tables = [(name, table) for name, table in named if isinstance(table, dict)]
    copied = {option.name for option in fields(Source)} - {"missing"}
    earlier: dict[str, dict[str, Any]] = {}
    for name, table in tables:
        like = table.pop("like", None)
        if like is not None and str(like) not in earlier:
            raise InputError(f"'like' of {name}: {unknown('earlier table', like, earlier)}")
        model = {key: value for key, value in earlier.get(like, {}).items() if key in copied}
        table.update(shared | model | table)
        earlier[name] = table
    return written


def _complaint(error: ValidationError) -> str:
    problems = error.errors()
    # A misspelt key also makes the right one missing, and says more.
    for problem in problems:
        if problem["type"] == "unexpected_keyword_argument":
            *within, key = map(str, problem["loc"])
            kinds = {"modalities": Modality, "labels": Labels, "info": Info}
            kind: Any = kinds.get(within[0], Source) if within else Description
            kind = (
                Range if {"valid", "where"} & set(within) else Rule if "rules" in within else kind
            )
            known = [*(option.name for option in fields(kind)), "like" if within else "format"]
            return f"{'.'.join(within) or 'at the top'}: {unknown('key', key, known)}"
    place = [str(part) for part in problems[0]["loc"] if part not in ("str", "float", "bool")]
    return f"{'.'.join(place)}: {problems[0]['msg'].removeprefix('Value error, ')}"
