"""The results of runs, as plain JSON and Parquet. Reading them needs no plugin and runs no code.

    store.json                                      the format's version
    tables/TABLE.json                               a `TableRecord`
    tables/TABLE.parquet                            sample, subject, recording, fold, true
    rows/ROW/row.json                               a `RowRecord`
    rows/ROW/KEY/predictions/seed-S-fold-F.parquet  sample, subject, fold, seed, true, predicted,
                                                    and p_CLASS for each class
    rows/ROW/KEY/blanked/seed-S-fold-F.parquet      sample, and the prediction without each modality
    rows/ROW/KEY/folds/seed-S-fold-F.json           a `FoldRecord`, written last: the fold is done

A table's samples and a row's predictions come fold after fold, in one order. `KEY` covers data
and code, so the folds of different versions never mix.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

from filelock import FileLock

from cabinbench.errors import InputError
from cabinbench.files import atomic

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT = 1
AXES = (
    *("dataset", "protocol", "modalities", "lookback", "train_step", "extractor", "scale"),
    *("adapter", "selector", "fusion", "classifier", "split_seed", "folds", "inner_folds"),
    *("trials", "sampler", "metric"),
)


class Finding(TypedDict):
    """What the audit found. `check` is one of `subjects`, `overlap`, `duplicates`,
    `subject_decides`, `missing_class` and `giveaway`."""

    check: str
    message: str


class TableRecord(TypedDict):
    """Samples and folds. Equal data, equally split, has the same `id` on every machine."""

    id: str
    data: str  # the digest of the samples alone, which tables of other protocols share
    dataset: str
    protocol: str
    split_seed: int
    folds: list[str]  # what each fold holds out
    classes: list[str]
    positive: str | None
    ordered: bool
    modalities: list[str]
    samples: int
    subjects: int | None
    leaky: bool | None
    simulated: bool
    shuffled: bool  # a control, on shuffled labels
    audit: list[Finding]
    caveat: str
    citation: str
    licence: str


class RowRecord(TypedDict):
    """A pipeline on a table. `table` is None, and `error` says why, if the data did not load."""

    id: str
    key: str
    table: str | None
    axes: dict[str, Any]  # a value for each of AXES
    seeds: list[int]
    access: Literal["inductive", "transductive"]
    matrix: dict[str, Any]  # the keys of a matrix that gives this row alone
    base: str  # where that matrix's paths start
    provenance: dict[str, Any]
    name: NotRequired[str]  # of its `[[pipeline]]`
    error: NotRequired[str]


class Cost(TypedDict):
    """One stage's share of a fold, as measured when it was computed."""

    stage: str
    component: str
    fit_s: float
    predict_s: float  # for all the fold's test samples
    others_s: float  # for the test samples without each modality, and for calibration rows
    peak_mb: float | None


class FoldRecord(TypedDict, total=False):
    """A failed fold has only `status`, `seed`, `fold`, `error` and `traceback`."""

    status: Literal["ok", "failed"]
    seed: int
    fold: int
    error: str
    traceback: str
    probabilities: bool  # False if the classifier has none, and the stored ones are 0 or 1
    parameters: list[dict[str, Any]]  # each stage's `stage`, `component` and `params`
    costs: list[Cost]
    notes: list[str]
    audit: list[Finding]
    # Each has `stage`, `component`, `kind` and `title`. A "curve" has `x`, `lines`, `x_label` and
    # `y_label`; a "ranking" `names` and `values`; a selector's "columns" the `names` that it kept.
    exhibits: list[dict[str, Any]]
    # `metric`, `inner_folds`, `chosen` (a name to a value), and `trials`, each with `params`,
    # `score` (or null) and `state`: "complete", "pruned" or "failed".
    tuning: dict[str, Any] | None


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        marker = self.folder / "store.json"
        if not marker.is_file():
            raise InputError(f"{folder} holds no results; `cabinbench run --out DIR` makes some")
        if (version := _read(marker).get("format")) != FORMAT:
            raise InputError(f"{folder} has format {version}; upgrade cabinbench to read it")

    @classmethod
    def create(cls, folder: str | Path) -> "Store":
        marker = Path(folder) / "store.json"
        if Path(folder).is_file():
            raise InputError(f"{folder} is a file; the results need a folder")
        if not marker.exists():
            _write(marker, {"format": FORMAT})
        return cls(folder)

    def tables(self) -> dict[str, TableRecord]:
        return {path.stem: _read(path) for path in sorted(self.folder.glob("tables/*.json"))}

    def samples(self, table: str) -> Path:
        return self.folder / "tables" / f"{table}.parquet"

    def rows(self) -> list[RowRecord]:
        return [_read(path) for path in sorted(self.folder.glob("rows/*/row.json"))]

    def folds(self, row: RowRecord) -> list[FoldRecord]:
        found = [_read(path) for path in (self._results(row) / "folds").glob("seed-*.json")]
        return sorted(found, key=lambda fold: (fold["seed"], fold["fold"]))

    def predictions(self, row: RowRecord) -> Path:
        return self._results(row) / "predictions"

    def fold_file(self, row: RowRecord, part: str, seed: int, fold: int) -> Path:
        """`part` is "predictions", "blanked" (absent with one modality) or "folds"."""
        suffix = "json" if part == "folds" else "parquet"
        return self._results(row) / part / f"seed-{seed}-fold-{fold}.{suffix}"

    def is_done(self, row: RowRecord, seed: int, fold: int) -> bool:
        try:
            done = _read(self.fold_file(row, "folds", seed, fold))["status"] == "ok"
        except (FileNotFoundError, InputError):
            return False
        return done and self.fold_file(row, "predictions", seed, fold).exists()

    def add_table(self, table: TableRecord, samples: Callable[[], "pa.Table"]) -> None:
        """The id settles the samples, but not what is said of them."""
        path = self.folder / "tables" / f"{table['id']}.json"
        if not self.samples(table["id"]).exists():
            _write_parquet(self.samples(table["id"]), samples())
        if not path.exists() or _read(path) != table:
            _write(path, table)

    def add_row(self, row: RowRecord) -> None:
        """Announce a row. Earlier seeds of the same data and code stay, unless they failed."""
        path = self._results(row).with_name("row.json")
        with FileLock(self.folder / ".lock"):
            stored: RowRecord | None = _read(path) if path.exists() else None
            if stored and "name" in stored:
                row = {"name": stored["name"], **row}
            if stored and stored["table"]:
                if not row["table"]:
                    return  # data that did not load this time says nothing against its results
                if all(stored.get(part) == row.get(part) for part in ("key", "seeds", "name")):
                    return
            same = stored and stored["key"] == row["key"]
            folds = self.folds(row)
            failed = {fold["seed"] for fold in folds if fold["status"] != "ok"} - set(row["seeds"])
            for seed in failed:
                for file in self._results(row).glob(f"*/seed-{seed}-*"):
                    file.unlink()
            seeds = {*row["seeds"], *(fold["seed"] for fold in folds)}
            seeds.update(stored["seeds"] if stored and same else ())
            _write(path, {**row, "seeds": sorted(seeds - failed)})

    def add_fold(self, row: RowRecord, record: FoldRecord, **parts: "pa.Table") -> None:
        if self.is_done(row, record["seed"], record["fold"]):
            return  # another run got there first
        for part, table in parts.items():
            _write_parquet(self.fold_file(row, part, record["seed"], record["fold"]), table)
        _write(self.fold_file(row, "folds", record["seed"], record["fold"]), record)
        # Stale results go only once there is something to take their place.
        own = self._results(row)
        stale = [path for path in own.parent.iterdir() if path.is_dir() and path != own]
        if stale and parts and _read(own.with_name("row.json"))["key"] == row["key"]:
            for path in stale:
                shutil.rmtree(path, ignore_errors=True)

    def _results(self, row: RowRecord) -> Path:
        if not (row["id"].isalnum() and row["key"].isalnum()):
            raise InputError(f"{self.folder} holds a row with the invalid id '{row['id']}'")
        return self.folder / "rows" / row["id"] / row["key"][:12]


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from None


def _write(path: Path, record: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(record, default=str))


def _write_parquet(path: Path, table: "pa.Table") -> None:
    import pyarrow.parquet as pq

    with atomic(path) as draft:
        pq.write_table(table, draft, write_statistics=False)
