"""The matrix, from a TOML file, flags or Python: its keys, and the combinations that they span."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)

from cabinbench.contracts.space import Choice, Dimension, Float, Int
from cabinbench.errors import InputError, unknown
from cabinbench.registry.syntax import canonical, show, split

MAX_ROWS = 100_000
STAGES = (
    *("modalities", "lookback", "train_step", "extractor", "scale"),
    *("adapter", "selector", "fusion", "classifier"),
)
T = TypeVar("T")


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _text(value: Any) -> str:
    if isinstance(value, Mapping) and "use" not in value:
        raise InputError(f"the table {show(value)} needs 'use', the name of a component")
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return canonical(value if isinstance(value, str) else show(value))


Axis = Annotated[list[T], BeforeValidator(_listed), Field(min_length=1)]
Text = Annotated[str, BeforeValidator(_text)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Folds = Annotated[int, Field(ge=2)]


class Axes(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    dataset: Axis[Text] = []
    protocol: Axis[Text] = ["subject"]
    modalities: Axis[Text] = ["all"]
    lookback: Axis[Text] = ["none"]
    train_step: Axis[Text] = ["none"]
    extractor: Axis[Text] = ["default"]
    scale: Axis[Text] = ["zscore"]
    adapter: Axis[Text] = ["none"]
    selector: Axis[Text] = ["none"]
    fusion: Axis[Text] = ["concat"]
    classifier: Axis[Text] = ["logistic"]
    split_seed: Axis[Seed] = [0]
    folds: Axis[Folds] = [5]
    inner_folds: Axis[Folds] = [3]
    trials: Axis[Annotated[int, Field(ge=0)]] = [0]
    sampler: Axis[Literal["tpe", "grid"]] = ["tpe"]
    metric: Axis[Text] = ["macro_f1"]
    seed: Axis[Seed] = [0]

    @property
    def given(self) -> dict[str, list[Any]]:
        return {
            name: getattr(self, name) for name in self.model_fields_set & set(Axes.model_fields)
        }


AXES = tuple(name for name in Axes.model_fields if name != "seed")


class Named(Axes):
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=80)] = ""


class Range(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    low: int | float
    high: int | float
    log: bool = False


class Keys(Axes):
    pipeline: list[Named] = []
    exclude: list[Axes] = []
    space: dict[str, dict[str, Annotated[list[Any], Field(min_length=1)] | Range]] = {}
    plugins: Annotated[list[Path], BeforeValidator(_listed)] = []
    shuffle_labels: bool = False


@dataclass(frozen=True)
class Matrix:
    """Paths in the file start at its `folder`; those in `flags` at the working directory."""

    keys: Keys
    folder: Path
    flags: frozenset[str]

    @classmethod
    def read(cls, source: str | Path | Mapping[str, Any] | None, **flags: Any) -> "Matrix":
        flags = {name: value for name, value in flags.items() if value is not None}
        written, folder = dict(source) if isinstance(source, Mapping) else {}, Path.cwd()
        if isinstance(source, str | Path):
            written, folder = _read_toml(Path(source)), Path(source).resolve().parent
        try:
            keys = Keys.model_validate(written | flags)
        except ValidationError as error:
            raise InputError(_explain(error.errors()[-1])) from None
        return cls(keys, folder, frozenset(flags))

    def base(self, key: str) -> Path:
        return Path.cwd() if key in self.flags else self.folder

    @property
    def plugins(self) -> list[Path]:
        return [(self.base("plugins") / path).resolve() for path in self.keys.plugins]

    @property
    def spaces(self) -> dict[str, dict[str, Dimension]]:
        return {
            component: {name: _dimension(values) for name, values in space.items()}
            for component, space in self.keys.space.items()
        }

    def combinations(self) -> Iterator[dict[str, Any]]:
        """A value of every axis for each row; `seed` stays a list, since a row holds its seeds."""
        blocks = self._blocks()
        if not all(block["dataset"] for block in blocks):
            raise InputError("name a dataset, as in --dataset sim1; `cabinbench list` shows them")
        size = sum(math.prod(map(len, block.values())) for block in blocks)
        if size > MAX_ROWS:
            raise InputError(f"the matrix has {size:,} rows, and the limit is {MAX_ROWS:,}")
        rules = [rule.given for rule in self.keys.exclude]
        for axis, values in (item for rule in rules for item in rule.items()):
            known = [value for block in blocks for value in block[axis]]
            for value in values:
                if axis == "seed" or not any(_matches(other, value) for other in known):
                    raise InputError(unknown(f"{axis} to exclude", value, known))
        for block in blocks:
            seeds = sorted(set(block.pop("seed")))
            for chosen in product(*block.values()):
                row = dict(zip(block, chosen))
                if not any(_excludes(rule, row) for rule in rules):
                    yield row | {"seed": seeds}

    def _blocks(self) -> list[dict[str, list[Any]]]:
        """The product, and each `[[pipeline]]`. That takes the default where a stage varies."""
        whole = {name: getattr(self.keys, name) for name in Axes.model_fields}
        varied = {name: Axes.model_fields[name].default for name in STAGES if whole[name][1:]}
        flagged = {name: whole[name] for name in self.flags & set(whole)}
        # With a stage replaced, a pipeline is no longer what its name says.
        intact = self.flags.isdisjoint(STAGES)
        listed = [
            whole | varied | pipeline.given | flagged | {"name": [pipeline.name if intact else ""]}
            for pipeline in self.keys.pipeline
        ]
        spans = not listed or varied or "classifier" in self.keys.model_fields_set
        return [whole, *listed] if spans else listed


def _excludes(rule: Mapping[str, list[Any]], row: Mapping[str, Any]) -> bool:
    return all(any(_matches(row[axis], value) for value in rule[axis]) for axis in rule)


def _matches(value: Any, pattern: Any) -> bool:
    """A bare name stands for that component with any parameters."""
    named = str(value).startswith(f"{pattern}[") and len(split(value, "+")) == 1
    return bool(value == pattern or named)


def _dimension(values: list[Any] | Range) -> Dimension:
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
    names = [part for part in error["loc"] if isinstance(part, str) and part != "Range"]
    if error["type"] == "extra_forbidden":
        inner: dict[str, type[BaseModel]] = {"space": Range, "pipeline": Named, "exclude": Axes}
        model = inner[names[0]] if names[1:] else Keys
        return unknown("key", names[-1], model.model_fields)
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    return f"{'.'.join(names)} cannot be {error['input']!r}: {error['msg'].lower()}"
