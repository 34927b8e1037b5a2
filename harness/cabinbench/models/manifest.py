"""`model.json`: what a model takes and gives, where it came from, and its steps."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from cabinbench.errors import InputError
from cabinbench.models.ranges import Range, Span
from cabinbench.models.records import Record


class SavedStep(Record):
    """A component. One inside another has a step too, which refers to it by `id`.

    `code` is the digest of its source, `versions` has what else it depends on, such as a hub
    model's commit, and `state` names what it learned.
    """

    id: str
    kind: str
    name: str
    parameters: dict[str, Any]
    code: str
    versions: dict[str, str]
    state_version: int
    state: list[str]


class Origin(Record):
    """The leaderboard's row that was refitted, and its scores on held-out data."""

    id: str | None
    name: str | None
    axes: dict[str, Any]
    scores: dict[str, float]


class SavedDataset(Record):
    """The dataset that reads new files as the training files were read."""

    name: str
    parameters: dict[str, Any]


class Layout(Record):
    """A modality in training: its kind, and its columns, channels or types of event in order.

    `rates` are the slowest and the fastest of the recordings, in Hz. From `lowest_rate` up, a
    resampled signal gave the same answers.
    """

    kind: Literal["table", "signal", "events", "audio", "image"]
    names: list[str]
    units: dict[str, str]
    rates: tuple[PositiveFloat, PositiveFloat] | None
    lowest_rate: PositiveFloat | None
    ranges: dict[str, Range]


class ModelInputs(Record):
    """What a model takes. `durations` are those of its samples, where it has no `window`."""

    dataset: SavedDataset
    window: PositiveFloat | None
    step: PositiveFloat | None
    durations: Span | None
    modalities: dict[str, Layout]


class SavedAlarm(Record):
    """The rule that raises an alarm from the probability of `positive`; see `AlarmRule`."""

    positive: str
    on: NonNegativeFloat
    off: NonNegativeFloat
    hold: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    false_alarms_per_hour: NonNegativeFloat  # the budget that it was chosen for


class Manifest(Record):
    format: Literal[2]
    row: Origin
    classes: list[str]
    domains: list[str]
    seed: int
    libraries: dict[str, str]
    steps: list[SavedStep]
    inputs: ModelInputs
    alarm: SavedAlarm | None

    @field_validator("alarm")
    @classmethod
    def _names_a_class(cls, alarm: SavedAlarm | None, info: ValidationInfo) -> SavedAlarm | None:
        if alarm and alarm.positive not in info.data.get("classes", ()):
            raise ValueError("its positive class is none of the model's")
        return alarm

    @classmethod
    def checked(cls, written: Any) -> Manifest:
        try:
            return cls.model_validate(written)
        except ValidationError as error:
            faults = {"extra_forbidden": "is unknown", "missing": "is missing"}
            problems = [
                f"'{'.'.join(map(str, each['loc']))}' {faults.get(each['type'], 'is invalid')}"
                for each in error.errors()
            ]
            raise InputError(f"in model.json, {' and '.join(problems[:3])}") from None

    def text(self) -> str:
        """Return the JSON, with each list of numbers on one line."""
        written = json.dumps(self.model_dump(), indent=1, ensure_ascii=False, default=str)
        return (
            re.sub(r"\[\n[-+\de.,\s]+\]", lambda found: str(json.loads(found[0])), written) + "\n"
        )
