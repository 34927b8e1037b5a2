"""The tables and rows of one or more stores, merged."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench.errors import InputError
from cabinbench.reporting.statistics.bootstrap import Bootstrap
from cabinbench.store.folder import Store
from cabinbench.store.records import (
    ACCESS_LEVELS,
    Access,
    Finding,
    FoldRecord,
    RowRecord,
    TableRecord,
    widest,
)
from cabinbench.store.staleness import Staleness, newest


@dataclass(eq=False)
class Row:
    """A pipeline's stored folds. `ranking` fills in the rest, if all of them are done."""

    store: Store
    record: RowRecord
    folds: list[FoldRecord]
    expected: int  # folds, over all seeds
    stale: str | None = None  # what has changed since it was scored
    scores: dict[str, float | None] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    counts: np.ndarray = field(init=False)  # seed, unit, true class, predicted class
    draws: np.ndarray = field(init=False)  # macro-F1 in each bootstrap draw
    rank: int | None = None
    tied: bool | None = None  # cannot be told from the leader

    @cached_property
    def axes(self) -> dict[str, str]:
        return {axis: str(value) for axis, value in self.record["axes"].items()}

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
        found = (finding for fold in self.folds for finding in fold.get("audit", ()))
        return list({finding["message"]: finding for finding in found}.values())

    def pipeline(self, but: str = "") -> tuple[str, ...]:
        """What makes it the same pipeline in another table, or the same but for one axis."""
        return tuple(self.axes[axis] for axis in self.defaults if axis != but)


@dataclass(eq=False)
class Table:
    """Rows that were scored on the same samples and folds."""

    store: Store
    record: TableRecord
    rows: list[Row] = field(default_factory=list)
    name: str = ""
    unit: str = field(init=False)  # what the bootstrap draws: subject, recording or sample
    units: list[str] = field(init=False)
    bootstrap: Bootstrap = field(init=False)

    @property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if row.status == "ok"]

    @property
    def positive(self) -> int | None:
        name = self.record["positive"]
        return None if name is None else self.record["classes"].index(name)

    @property
    def flags(self) -> list[str]:
        """What every mention of this table's scores must carry."""
        record = self.record
        raised = {
            "leaky": record["leaky"],
            "unverified": record["leaky"] is None,
            "simulated": record["simulated"],
            "shuffled labels": record["shuffled"],
        }
        return [flag for flag, is_raised in raised.items() if is_raised]

    def by_access(self) -> dict[str, list[Row]]:
        """Rows that saw more of the test driver are ranked apart from those that saw less."""
        groups = grouped((row.access, row) for row in self.rows)
        return {level: groups[level] for level in ACCESS_LEVELS if level in groups}


def grouped(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def read(
    folders: Sequence[str | Path], only: Collection[str] | None
) -> tuple[list[Table], list[Row]]:
    """The tables, honest ones before leaky ones, and the rows whose dataset did not load."""
    if not folders:
        raise InputError("name at least one folder of results")
    tables: dict[str, Table] = {}
    unloaded = []
    stores = list(map(Store, folders))
    staleness = Staleness(newest(store.latest() for store in stores))
    listed = [store.listed() for store in stores]
    _share_axes([record for rows in listed for record, _ in rows])
    for store, rows in zip(stores, listed):
        records = store.tables()
        for record, folds in rows:
            key = record["table"]
            if key is None:
                unloaded.append(Row(store, record, [], 0))
            elif only is None or key in only:
                if key not in records:
                    raise InputError(f"{store.folder} lacks tables/{key}.json; run it again")
                table = tables.setdefault(key, Table(store, records[key]))
                expected = len(table.record["folds"]) * len(record["seeds"])
                stale = staleness.cause(record, folds)
                table.rows.append(Row(store, record, folds, expected, stale))
    for table in tables.values():
        table.rows = _distinct(table.rows)
    ordered = sorted(tables.values(), key=_order)
    _name(ordered)
    return ordered, _distinct(unloaded)


def _share_axes(rows: list[RowRecord]) -> None:
    """Give every row every axis: one that was made before an axis existed has its default."""
    widest_first = sorted(rows, key=lambda row: -len(row["defaults"]))
    defaults = {axis: value for row in widest_first for axis, value in row["defaults"].items()}
    order = dict.fromkeys(axis for row in widest_first for axis in row["axes"])
    for row in rows:
        values = defaults | row["axes"]
        row["axes"], row["defaults"] = {a: values[a] for a in order if a in values}, defaults


def _distinct(rows: list[Row]) -> list[Row]:
    """Drop a row where another store has its seeds, from the same data and code."""
    kept: list[Row] = []
    for copies in grouped(((r.record["id"], r.record["key"]), r) for r in rows).values():
        seeds: set[int] = set()
        for row in sorted(copies, key=lambda row: (row.status != "ok", -row.done)):
            if not seeds or not seeds.issuperset(row.record["seeds"]):
                kept.append(row)
                seeds.update(row.record["seeds"])
    return kept


def _order(table: Table) -> tuple:
    record = table.record
    trust = (False, None, True).index(record["leaky"])
    protocol = (record["protocol"] != "subject", record["protocol"])
    return record["dataset"], record["shuffled"], trust, protocol, record["split_seed"]


def _name(tables: list[Table]) -> None:
    """Call each table by its dataset and protocol, and by more where those are not enough."""
    for table in tables:
        table.name = f"{table.record['dataset']}, protocol {table.record['protocol']}"
    namesakes = grouped(((table.name, table.record["shuffled"]), table) for table in tables)
    for group in namesakes.values():
        if len({table.record["split_seed"] for table in group}) > 1:
            for table in group:
                table.name += f", split seed {table.record['split_seed']}"
        uses = Counter(table.name for table in group)
        for table in group:
            if uses[table.name] > 1:
                table.name += f", table {table.record['id'][:8]}"
