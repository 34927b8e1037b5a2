"""The leaderboard in memory: its tables and their rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from cabinbench.reporting.statistics.bootstrap import Bootstrap
from cabinbench.reporting.statistics.paired import PairedTest
from cabinbench.reporting.statistics.predictions import StoredPredictions, TrueLabels, Units
from cabinbench.store.folder import Store
from cabinbench.store.records import (
    ACCESS_LEVELS,
    FROM_RECIPE,
    Access,
    Finding,
    FoldRecord,
    RowRecord,
    TableRecord,
    widest,
)

Scores = dict[str, float | None]  # by column
Bounds = tuple[float, float]  # of a 95% interval
GroupScores = Mapping[str, float | Bounds | None]  # by column; NAME_ci holds NAME's interval


@dataclass(eq=False)
class BoardRow:
    """One pipeline on one table. If its status is "ok", `ranking` fills in its scores."""

    folder: Path
    store: Store | None  # None for a published row, which has counts but no predictions
    record: RowRecord
    folds: list[FoldRecord]
    expected: int  # folds, over all seeds
    stale: str | None = None  # what has changed since it was scored
    published_scores: dict[str, GroupScores] = field(default_factory=dict)  # by group of columns
    scores: Scores = field(default_factory=dict)
    intervals: dict[str, Bounds] = field(default_factory=dict)
    counts: np.ndarray = field(init=False)  # by seed, unit, true class and predicted class
    contributions: np.ndarray = field(init=False)  # each unit's part of macro-F1
    rank: int | None = None
    tied: bool | None = None  # cannot be told from the leader

    @cached_property
    def axes(self) -> dict[str, str]:
        """Each axis's value, or `FROM_RECIPE`, so that a recipe is one pipeline on any dataset."""
        values = {axis: str(value) for axis, value in self.record["axes"].items()}
        return values | dict.fromkeys(self.from_recipe, FROM_RECIPE)

    @cached_property
    def from_recipe(self) -> list[str]:
        """The axes that were left to its recipe."""
        return [axis for axis, value in self.record["matrix"].items() if value == FROM_RECIPE]

    @cached_property
    def defaults(self) -> dict[str, str]:
        """The default of each axis that describes the pipeline, in the order of the axes."""
        return {axis: str(value) for axis, value in self.record["defaults"].items()}

    @cached_property
    def access(self) -> Access:
        ran = (fold["access"] for fold in self.folds if "access" in fold)
        return widest([self.record["access"], *ran])

    @property
    def name(self) -> str:
        return self.record.get("name", "")

    @property
    def method(self) -> str:
        """Its classifier, or its recipe if that has picked the classifier."""
        return self.axes["recipe" if "classifier" in self.from_recipe else "classifier"]

    @property
    def is_replayed(self) -> bool:
        return bool(self.record["matrix"].get("replay"))

    @property
    def macro_f1(self) -> float:
        return self.scores["macro_f1"] or 0.0

    @cached_property
    def done(self) -> int:
        return sum(fold["status"] == "ok" for fold in self.folds)

    @cached_property
    def status(self) -> str:
        if self.stale:
            return "stale"
        if self.record["table"] is None or self.done < len(self.folds):
            return "failed"
        return "ok" if self.done == self.expected else "partial"

    @property
    def error(self) -> str | None:
        if self.stale:
            return f"{self.stale}; run the row again"
        if failed := [fold for fold in self.folds if fold["status"] == "failed"]:
            first = failed[0]
            where = f"first in fold {first['fold']}, seed {first['seed']}"
            return f"{len(failed)} of {self.expected} folds failed, {where}: {first['error']}"
        if self.status == "partial":
            return f"{self.done} of {self.expected} folds are done"
        return self.record.get("error")

    @cached_property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for fold in self.folds for note in fold.get("notes", ())))

    @cached_property
    def audit(self) -> list[Finding]:
        return distinct_findings(found for fold in self.folds for found in fold.get("audit", ()))

    @cached_property
    def versions(self) -> dict[str, str]:
        """The versions of Python and of the libraries that the row was made with."""
        provenance = self.record["provenance"]
        versions = {"python": provenance.get("python"), **provenance.get("versions", {})}
        return {library: version for library, version in versions.items() if version}

    @property
    def search_is_untimed(self) -> bool:
        """Whether the row was tuned, but its costs leave the search out, as format 1's do."""
        return any(
            fold.get("tuning") and all(cost["stage"] != "search" for cost in fold.get("costs", ()))
            for fold in self.folds
        )

    def is_unset(self, axis: str, value: str) -> bool:
        """Whether this value goes without saying. A default that overrides a recipe does not."""
        overrides = axis in self.record.get("overrides", ())
        return axis in self.from_recipe or (value == self.defaults.get(axis) and not overrides)

    def pipeline(self, but: str = "") -> tuple[str, ...]:
        """The values that identify this pipeline in any table, leaving out the axis `but`."""
        return tuple(self.axes[axis] for axis in self.defaults if axis != but)


@dataclass(eq=False)
class BoardTable:
    """Rows that were scored on the same samples and folds."""

    record: TableRecord
    store: Store | None = None  # a store that has the samples' labels
    published_units: Units | None = None
    rows: list[BoardRow] = field(default_factory=list)
    dataset_title: str = ""
    title: str = ""
    unmerged: list[str] = field(default_factory=list)  # why another folder's rows are not here

    @cached_property
    def labels(self) -> TrueLabels:
        assert self.store
        return TrueLabels(self.store, self.record)

    @cached_property
    def units(self) -> Units:
        return self.published_units or self.labels.units

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.units.sizes)

    @cached_property
    def test(self) -> PairedTest:
        return PairedTest(self.units.sizes)

    @property
    def ranked(self) -> list[BoardRow]:
        return finished(self.rows)

    @property
    def is_stale(self) -> bool:
        return all(row.stale for row in self.rows)

    @property
    def positive(self) -> int | None:
        name = self.record["positive"]
        return None if name is None else self.record["classes"].index(name)

    @property
    def flags(self) -> list[str]:
        """The marks that go with this table's scores wherever they are shown."""
        record = self.record
        raised = {
            "leaky": record["leaky"],
            "unverified": record["leaky"] is None,
            "simulated": record["simulated"],
            "shuffled labels": record["shuffled"],
            "stale": self.is_stale,
        }
        return [flag for flag, is_raised in raised.items() if is_raised]

    @cached_property
    def mixed_libraries(self) -> list[str]:
        """The libraries of which the ranked rows used more than one version."""
        used = grouped(item for row in self.ranked for item in row.versions.items())
        return [library for library, versions in used.items() if len(set(versions)) > 1]

    def by_access(self) -> dict[Access, list[BoardRow]]:
        """The rows of each access level, which are ranked apart."""
        groups = grouped((row.access, row) for row in self.rows)
        return {level: groups[level] for level in ACCESS_LEVELS if level in groups}

    def predictions(self, row: BoardRow) -> StoredPredictions:
        assert row.store
        return StoredPredictions(row.store, row.record, self.labels)


@dataclass
class Board:
    """Everything that a leaderboard shows."""

    tables: list[BoardTable]
    unloaded: list[BoardRow]  # their dataset did not load
    shown: tuple[str, ...]  # the groups of columns


def finished(rows: Iterable[BoardRow]) -> list[BoardRow]:
    """The rows that have scores: not failed, partial or stale."""
    return [row for row in rows if row.status == "ok"]


def distinct_findings(findings: Iterable[Finding]) -> list[Finding]:
    return list({finding["message"]: finding for finding in findings}.values())


def grouped[Key, Value](pairs: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    """The values of each key, in the order of first appearance."""
    groups: dict[Key, list[Value]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups
