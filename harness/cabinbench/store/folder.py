"""The results of runs, as plain JSON and Parquet. Reading them needs no plugin and runs no code.

    store.json                                      the format's version
    latest.json                                     a `Latest`
    tables/TABLE.json                               a `TableRecord`
    tables/TABLE.parquet                            sample, subject, recording, fold, true
    rows/ROW/row.json                               the `RowRecord` of the current version
    rows/ROW/KEY/row.json                           that of an earlier version
    rows/ROW/KEY/predictions/seed-S-fold-F.parquet  sample, subject, fold, seed, start, end, true,
                                                    predicted, and p_CLASS for each class
    rows/ROW/KEY/blanked/seed-S-fold-F.parquet      sample, and the prediction without each modality
    rows/ROW/KEY/replay/seed-S-fold-F.parquet       subject, recording, start, end, true, fold,
                                                    seed, predicted, p_CLASS and, with a rule, alarm
    rows/ROW/KEY/stretches/seed-S-fold-F.parquet    subject, recording, start, end, true: the labels
                                                    of the replayed recordings
    rows/ROW/KEY/folds/seed-S-fold-F.json           a `FoldRecord`, written last: the fold is done

A table's samples and a row's predictions come fold after fold, in one order. Each version of a row
has its own `KEY`, so the folds of different data or code never mix. Only `remove` deletes.
"""

import json
import shutil
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from cabinbench.digests import ABSENT, digest, path_state
from cabinbench.errors import InputError
from cabinbench.files import atomic
from cabinbench.store import migration
from cabinbench.store.records import FORMAT, FoldRecord, Ingredient, Latest, RowRecord, TableRecord
from cabinbench.store.staleness import displaced

if TYPE_CHECKING:
    import pyarrow as pa


class Store:
    """A folder of results."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        marker = self.folder / "store.json"
        if not marker.is_file():
            raise InputError(f"{folder} holds no results; `cabinbench run --out DIR` makes some")
        self._marker = _read(marker)
        if (version := self._marker.get("format")) not in range(1, FORMAT + 1):
            raise InputError(f"{folder} has format {version}; upgrade cabinbench to read it")
        self._states: dict[str, str] = {}
        self._noted: set[str] = set()  # the files whose state this run has written down

    @classmethod
    def create(cls, folder: str | Path) -> Store:
        """Open a store for writing, and make it if there is none."""
        marker = Path(folder) / "store.json"
        if Path(folder).is_file():
            raise InputError(f"{folder} is a file; the results need a folder")
        if not marker.exists():
            _write(marker, {"format": FORMAT})
        elif (version := cls(folder)._marker["format"]) < FORMAT:
            _write(marker, {"format": FORMAT, "first_format": version})
        return cls(folder)

    def tables(self) -> dict[str, TableRecord]:
        return {path.stem: _read(path) for path in sorted(self.folder.glob("tables/*.json"))}

    def samples(self, table: str) -> Path:
        return self.folder / "tables" / f"{table}.parquet"

    def rows(self) -> list[RowRecord]:
        """The current version of each row."""
        return [self._row(path) for path in sorted(self.folder.glob("rows/*/row.json"))]

    def earlier(self, row: RowRecord) -> list[RowRecord]:
        """The other versions of a row, the latest first."""
        found = map(self._row, self._results(row).parent.glob("*/row.json"))
        others = [version for version in found if version["key"] != row["key"]]
        return sorted(others, key=lambda each: each["provenance"].get("date", ""), reverse=True)

    def listed(self) -> list[tuple[RowRecord, list[FoldRecord]]]:
        """Each row with its folds, and its earlier versions that hold folds that it lacks."""
        found = []
        for row in self.rows():
            covered: set[tuple[int, int]] = set()
            for version in (row, *self.earlier(row)):
                folds = [fold for fold in self.folds(version) if fold["seed"] in version["seeds"]]
                done = {(fold["seed"], fold["fold"]) for fold in folds if fold["status"] == "ok"}
                if version is row or done - covered:
                    found.append((version, folds))
                covered |= done
        return found

    def folds(self, row: RowRecord) -> list[FoldRecord]:
        found = [_read(path) for path in (self._results(row) / "folds").glob("seed-*.json")]
        return sorted(found, key=lambda fold: (fold["seed"], fold["fold"]))

    def latest(self) -> Latest:
        path = self.folder / "latest.json"
        return _read(path) if path.exists() else Latest(date="", ingredients={}, files={})

    def predictions(self, row: RowRecord) -> Path:
        return self._results(row) / "predictions"

    def fold_file(self, row: RowRecord, part: str, seed: int, fold: int) -> Path:
        """`part` is "predictions", "folds", or where there are any, "blanked" and the like."""
        suffix = "json" if part == "folds" else "parquet"
        return self._results(row) / part / f"seed-{seed}-fold-{fold}.{suffix}"

    def is_done(self, row: RowRecord, seed: int, fold: int) -> bool:
        try:
            done = _read(self.fold_file(row, "folds", seed, fold))["status"] == "ok"
        except FileNotFoundError, InputError:
            return False
        return done and self.fold_file(row, "predictions", seed, fold).exists()

    def add_table(self, table: TableRecord, samples: "Callable[[], pa.Table]") -> None:
        """Save a table. Its id settles the samples, so only what is said of them is updated."""
        path = self.folder / "tables" / f"{table['id']}.json"
        if not self.samples(table["id"]).exists():
            _write_parquet(self.samples(table["id"]), samples())
        if not path.exists() or _read(path) != table:
            _write(path, table)

    def version_for(self, row: RowRecord, recompute: bool = False) -> RowRecord:
        """The planned row with the `id` and `key` under which this store will hold it.

        It continues a stored version that has the same plan, provided that no file which that
        version read has changed. Otherwise it is a new version.
        """
        row = {**row, "plan": row["key"], "id": self._inherited.find(row)}
        twins = [version for version in self._versions(row) if version.get("plan") == row["plan"]]
        for twin in () if recompute else twins:
            reads = {item for fold in self.folds(twin) for item in fold.get("reads", {}).items()}
            if not twin.get("recomputed") and all(self._state(p) == then for p, then in reads):
                return {**row, "key": twin["key"]}
        taken = {twin["key"] for twin in twins}
        while row["key"] in taken:
            row["key"] = digest(row["key"])
        return row

    def add_row(self, row: RowRecord, recompute: bool = False) -> RowRecord:
        """Make a planned row the current version, and return it as it is stored.

        Earlier seeds of that version stay in it, unless they failed.
        """
        with self._lock:
            row = self.version_for(row, recompute)
            versions = self._versions(row)
            current = versions[0] if versions else None
            if current and current["table"] and not row["table"]:
                return row  # data that did not load this time says nothing against its results
            if current and "name" in current:
                row = {"name": current["name"], **row}
            folds = self.folds(row)
            seeds = {fold["seed"] for fold in folds}
            seeds.update(*(each["seeds"] for each in versions if each["key"] == row["key"]))
            seeds -= {fold["seed"] for fold in folds if fold["status"] != "ok"}
            row["seeds"] = sorted(seeds | set(row["seeds"]))
            for old in versions if recompute else versions[:1]:
                if old["table"] and old["key"] != row["key"]:
                    marks = {"recomputed": True} if recompute else {}
                    _write(self._results(old) / "row.json", {**old, **marks})
            parts = ("key", "seeds", "name", "ingredients", "error")
            if not current or any(current.get(part) != row.get(part) for part in parts):
                _write(self._results(row).with_name("row.json"), row)
        return row

    def add_fold(self, row: RowRecord, record: FoldRecord, **parts: "pa.Table") -> None:
        if self.is_done(row, record["seed"], record["fold"]):
            return  # another run got there first
        if reads := {p: d for p, d in record.get("reads", {}).items() if p not in self._noted}:
            self.note({}, reads)
        for part, table in parts.items():
            _write_parquet(self.fold_file(row, part, record["seed"], record["fold"]), table)
        _write(self.fold_file(row, "folds", record["seed"], record["fold"]), record)

    def refresh(self, ingredients: Mapping[str, Ingredient]) -> None:
        """Record what a run uses, and look again at the files behind all other rows."""
        for ingredient in ingredients.values():
            self._states |= ingredient["files"]
        files = {path: self._state(path) for path in {*self.latest()["files"], *self._states}}
        # A file that is gone, as on another machine, says nothing against the rows that read it.
        self.note(ingredients, {path: state for path, state in files.items() if state != ABSENT})

    def note(self, ingredients: Mapping[str, Ingredient], files: Mapping[str, str]) -> None:
        with self._lock:
            latest = self.latest()
            latest["date"] = datetime.now(UTC).isoformat()
            latest["ingredients"] |= displaced(latest["ingredients"], ingredients) | dict(
                ingredients
            )
            latest["files"] |= files
            _write(self.folder / "latest.json", latest)
        self._noted.update(files)

    def size(self, row: RowRecord) -> int:
        """The bytes that this version of a row takes."""
        return sum(path.stat().st_size for path in self._results(row).rglob("*") if path.is_file())

    def remove(self, row: RowRecord) -> None:
        """Delete one version of a row. If it was the current one, the latest other takes over."""
        path = self._results(row).with_name("row.json")
        with self._lock:
            if self._row(path)["key"] == row["key"]:
                if not (others := self.earlier(row)):
                    return shutil.rmtree(path.parent)
                _write(path, others[0])
            if self._results(row).exists():
                shutil.rmtree(self._results(row))

    @cached_property
    def _lock(self) -> FileLock:
        return FileLock(self.folder / ".lock")

    @cached_property
    def _inherited(self) -> migration.InheritedIds:
        old = self._marker.get("first_format", self._marker["format"]) < FORMAT
        rows = self.rows() if old else []
        return migration.InheritedIds(each for row in rows for each in (row, *self.earlier(row)))

    def _versions(self, row: RowRecord) -> list[RowRecord]:
        """All that are stored under this row's id, the current one first."""
        path = self._results(row).with_name("row.json")
        if not path.exists():
            return []
        current = self._row(path)
        return [current, *self.earlier(current)]

    def _row(self, path: Path) -> RowRecord:
        stored = _read(path)
        return stored if "ingredients" in stored else migration.row(stored, self._tables)

    @cached_property
    def _tables(self) -> dict[str, TableRecord]:
        return self.tables()

    def _state(self, path: str) -> str:
        if path not in self._states:
            self._states[path] = path_state(path)
        return self._states[path]

    def _results(self, row: RowRecord) -> Path:
        if not (row["id"].isalnum() and row["key"].isalnum()):
            raise InputError(f"{self.folder} holds a row with the invalid id '{row['id']}'")
        return self.folder / "rows" / row["id"] / row["key"][:12]


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from None


def _write(path: Path, record: object) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(record, default=str))


def _write_parquet(path: Path, table: "pa.Table") -> None:
    import pyarrow.parquet as pq

    with atomic(path) as draft:
        pq.write_table(table, draft, write_statistics=False)
