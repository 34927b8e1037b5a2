"""The matrix, from a TOML file, flags or Python: its keys, and the combinations that they span."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    create_model,
)

from cabinbench.contracts.space import Choice, Dimension, Float, Int
from cabinbench.errors import InputError, unknown
from cabinbench.experiment.axes import (
    AXES,
    BY_NAME,
    ROW_AXES,
    Axis,
    Components,
    Place,
    Whole,
    Words,
    axes_at,
)
from cabinbench.registry.objects import Namer
from cabinbench.registry.syntax import canonical, show, split
from cabinbench.store.records import FROM_RECIPE

MAX_ROWS = 100_000
# The axes that make one pipeline differ from another.
PIPELINE = axes_at(Place.RECIPE, Place.INPUT, Place.WINDOWS, Place.STAGE)
# Those that a recipe sets, unless the user does.
RECIPE_PARTS = tuple(name for name in PIPELINE if name not in ("recipe", "modalities"))
STRICT = ConfigDict(extra="forbid", defer_build=True)


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def as_text(value: Any) -> str:
    """An axis's value in its one spelling, from text, a number, a table or an estimator."""
    if isinstance(value, Mapping) and "use" not in value:
        raise InputError(f"the table {show(value)} needs 'use', the name of a component")
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    return canonical(value if isinstance(value, str) else show(value))


def _field(axis: Axis) -> Any:
    """An axis as a pydantic field: a list of values, of which a lone one may be written bare."""
    value: Any = Annotated[str, BeforeValidator(as_text)]
    if isinstance(axis.type, Whole):
        value = Annotated[int, Field(ge=axis.type.least, lt=2**32)]
    elif isinstance(axis.type, Words) and axis.name not in PIPELINE:
        value = Literal[axis.type.options]
    values = Annotated[list[value], BeforeValidator(_listed), Field(min_length=1)]
    return values, [] if axis.default is None else [axis.default]


AxisKeys: Any = create_model("AxisKeys", __config__=STRICT, **{a.name: _field(a) for a in AXES})


class PipelineKeys(AxisKeys):
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=80)] = ""


class SpaceRange(BaseModel):
    model_config = STRICT

    low: int | float
    high: int | float
    log: bool = False


class MatrixKeys(AxisKeys):
    pipeline: list[PipelineKeys] = []
    exclude: list[AxisKeys] = []
    space: dict[str, dict[str, Annotated[list[Any], Field(min_length=1)] | SpaceRange]] = {}
    plugins: Annotated[list[Path], BeforeValidator(_listed)] = []
    shuffle_labels: bool = False
    training_scores: bool = False
    replay: bool = False
    false_alarms_per_hour: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1.0


@dataclass(frozen=True)
class Combination:
    """One row of a matrix: a value of every axis, its seeds, and its `[[pipeline]]`'s name."""

    values: dict[str, str | int]
    seeds: tuple[int, ...]
    name: str = ""


@dataclass(frozen=True)
class Matrix:
    """A checked matrix. Its paths start at `folder`, or for `flags` at the working directory."""

    keys: MatrixKeys
    folder: Path
    flags: frozenset[str]
    objects: Mapping[str, object] = field(default_factory=dict)  # from Python, by their names

    @classmethod
    def read(cls, source: str | Path | Mapping[str, Any] | None, **flags: Any) -> Matrix:
        """From a TOML file or a mapping, whose values `flags` replace."""
        flags = {name: value for name, value in flags.items() if value is not None}
        written, folder = dict(source) if isinstance(source, Mapping) else {}, Path.cwd()
        if isinstance(source, str | Path):
            written, folder = _read_toml(Path(source)), Path(source).resolve().parent
        namer = Namer()
        try:
            keys = MatrixKeys.model_validate(_named(written | flags, namer))
        except ValidationError as error:
            raise InputError(_explain(error.errors()[-1])) from None
        if "false_alarms_per_hour" in keys.model_fields_set and "replay" not in written | flags:
            raise InputError("false_alarms_per_hour is the budget of a replay; add replay = true")
        return cls(keys, folder, frozenset(flags), namer.objects)

    def base(self, key: str) -> Path:
        """Where the paths in a key's values start."""
        return Path.cwd() if key in self.flags else self.folder

    @property
    def plugins(self) -> list[Path]:
        return [(self.base("plugins") / path).resolve() for path in self.keys.plugins]

    @property
    def shuffle_labels(self) -> bool:
        return self.keys.shuffle_labels

    @property
    def names_no_stage(self) -> bool:
        """Whether the whole pipeline is left at its defaults."""
        return not any(written & {"recipe", *RECIPE_PARTS} for *_, written in self._blocks())

    @cached_property
    def written_spaces(self) -> dict[str, object]:
        """The `[space]` tables as they were written."""
        return dict(self.keys.model_dump(include={"space"})["space"]) if self.keys.space else {}

    @property
    def spaces(self) -> dict[str, dict[str, Dimension]]:
        return {
            component: {name: _dimension(values) for name, values in space.items()}
            for component, space in self.keys.space.items()
        }

    def combinations(self) -> Iterator[Combination]:
        """The rows, without those that `exclude` matches."""
        blocks = self._blocks()
        if not all(block["dataset"] for _, block, _ in blocks):
            raise InputError("name a dataset, as in --dataset sim1; `cabinbench list` shows them")
        size = sum(math.prod(map(len, block.values())) for _, block, _ in blocks)
        if size > MAX_ROWS:
            raise InputError(f"the matrix has {size:,} rows, and the limit is {MAX_ROWS:,}")
        rules = list(map(_given, self.keys.exclude))
        for axis, values in (item for rule in rules for item in rule.items()):
            known = [value for _, block, _ in blocks for value in block[axis]]
            for value in values:
                if axis not in ROW_AXES or not any(_matches(other, value) for other in known):
                    raise InputError(unknown(f"{axis} to exclude", value, known))
        for name, block, written in blocks:
            seeds = tuple(sorted(set(block["seed"])))
            for chosen in product(*(block[axis] for axis in ROW_AXES)):
                row = dict(zip(ROW_AXES, chosen))
                if row["recipe"] != "none":
                    row |= {axis: FROM_RECIPE for axis in RECIPE_PARTS if axis not in written}
                if not any(_excludes(rule, row) for rule in rules):
                    yield Combination(row, seeds, name)

    def _blocks(self) -> list[tuple[str, dict[str, list[Any]], set[str]]]:
        """The name, the values and the written axes of the top level and of each `[[pipeline]]`.

        Where the top level varies a stage, a pipeline that leaves it out gets the default.
        """
        whole = {axis.name: getattr(self.keys, axis.name) for axis in AXES}
        varied = {name: [BY_NAME[name].default] for name in PIPELINE if whole[name][1:]}
        flagged = {name: whole[name] for name in self.flags & set(whole)}
        # With a stage replaced, a pipeline is no longer what its name says.
        intact = self.flags.isdisjoint(PIPELINE)
        written = set(_given(self.keys))
        listed = [
            (
                pipeline.name if intact else "",
                whole | varied | _given(pipeline) | flagged,
                {*(written - set(varied)), *_given(pipeline), *flagged},
            )
            for pipeline in self.keys.pipeline
        ]
        spans = not listed or varied or written & {"classifier", "recipe"}
        return [("", whole, written), *listed] if spans else listed


def _named(keys: Any, namer: Namer) -> Any:
    """A matrix's keys, or its list of pipelines, with names in place of Python objects."""
    if isinstance(keys, list | tuple):
        return [_named(each, namer) for each in keys]
    if not isinstance(keys, Mapping):
        return keys
    named = (axis.name for axis in AXES if isinstance(axis.type, Components))
    axes = {key: namer.axis(keys[key]) for key in named if key in keys}
    blocks = {key: _named(keys[key], namer) for key in ("pipeline", "exclude") if key in keys}
    return {**keys, **axes, **blocks}


def _given(keys: BaseModel) -> dict[str, list[Any]]:
    """The axes that were written, and not left at their defaults."""
    return {name: getattr(keys, name) for name in keys.model_fields_set & set(BY_NAME)}


def _excludes(rule: Mapping[str, list[Any]], row: Mapping[str, Any]) -> bool:
    return all(any(_matches(row[axis], value) for value in rule[axis]) for axis in rule)


def _matches(value: Any, pattern: Any) -> bool:
    """A bare name stands for that component with any parameters."""
    named = str(value).startswith(f"{pattern}[") and len(split(value, "+")) == 1
    return bool(value == pattern or named)


def _dimension(values: list[Any] | SpaceRange) -> Dimension:
    if isinstance(values, list):
        return Choice(*(None if value == "none" else value for value in values))
    try:
        if isinstance(values.low, int) and isinstance(values.high, int):
            return Int(values.low, values.high, values.log)
        return Float(values.low, values.high, values.log)
    except ValueError as error:
        raise InputError(str(error)) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save it in that encoding") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _explain(error: Any) -> str:
    names = [part for part in error["loc"] if isinstance(part, str) and part != "SpaceRange"]
    if error["type"] == "extra_forbidden":
        inner: dict[str, type[BaseModel]] = {
            "space": SpaceRange,
            "pipeline": PipelineKeys,
            "exclude": AxisKeys,
        }
        model = inner[names[0]] if names[1:] else MatrixKeys
        return unknown("key", names[-1], model.model_fields)
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    return f"{'.'.join(names)} cannot be {error['input']!r}: {error['msg'].lower()}"
