"""Published results: each row's confusion counts by seed and subject, and no sample's data.

Intervals and tests need no more than these counts, so a published row merges with a new run as if
they had run together. They are kept in `counts.json`, with one line for each row.
"""

import json
import re
from pathlib import Path
from typing import Any, cast

import numpy as np

from cabinbench.errors import InputError
from cabinbench.reporting import columns
from cabinbench.reporting.statistics.predictions import Units
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable
from cabinbench.store.records import FoldRecord, RowRecord, TableRecord

FILE = "counts.json"
FORMAT = 1
# The folders of an absolute path, as it stands in a component's options or in a message.
FOLDERS = re.compile(r"""(?<![^=\["',\s(])(?:~|[A-Za-z]:)?(?:[\\/]+(?!\s)[^\\/,\]"']+)+[\\/]+""")


def is_published(folder: Path) -> bool:
    """Whether this folder is a published leaderboard, with counts or without, and not a store."""
    has_board = (folder / FILE).is_file() or (folder / "leaderboard.json").is_file()
    return has_board and not (folder / "store.json").exists()


def read(folder: Path) -> list[BoardTable]:
    path = folder / FILE
    if not path.exists():
        raise InputError(
            f"{folder} has scores but no {FILE}, which merging and comparing need. Run its matrix "
            f"and use that folder: cabinbench run {folder / 'matrix.toml'} --out DIR"
        )
    try:
        content = json.loads(path.read_bytes())
        if content["format"] == FORMAT:
            return [_table(folder, entry) for entry in content["tables"]]
    except (ValueError, KeyError, TypeError, IndexError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged ({cause})") from None
    raise InputError(f"{path} has format {content['format']!r}; upgrade cabinbench to read it")


def check_same_samples(table: BoardTable, other: BoardTable) -> None:
    """Refuse a published table whose counts do not fit another copy of that table."""
    if (
        table.record["classes"] != other.record["classes"]
        or table.units.subjects != other.units.subjects
        or not np.array_equal(table.units.sizes, other.units.sizes)
    ):
        path, name = table.rows[0].folder / FILE, table.record["id"]
        raise InputError(f"{path} is damaged (its counts do not fit the samples of table {name})")


def as_text(tables: list[BoardTable]) -> str:
    """The content of `counts.json`, for the finished rows of scored tables."""
    entries = []
    for table in tables:
        units = {"kind": table.units.kind, "count": table.units.count}
        about = {"table": table.record, "units": units | {"subjects": table.units.subjects}}
        rows = ",\n".join(_compact(_row_entry(row, table)) for row in table.ranked)
        entries.append(f'{_compact(about).removesuffix("}")},"rows":[\n{rows}\n]}}')
    return f'{{"format":{FORMAT},"tables":[\n' + ",\n".join(entries) + "\n]}\n"


def _row_entry(row: BoardRow, table: BoardTable) -> dict[str, object]:
    private = {"base": "", "ingredients": {}}  # both hold local paths
    return {
        "row": {**row.record, **private, "access": row.access},
        "notes": row.notes,
        "audit": row.audit,
        "scores": {name: columns.group_scores(name, row, table) for name in columns.GROUPS},
        "counts": row.counts.reshape(*row.counts.shape[:2], -1).tolist(),
    }


def _compact(value: object) -> str:
    return json.dumps(without_folders(value), separators=(",", ":"))


def without_folders(value: object) -> object:
    """A record with each absolute path cut to its file's name."""
    if isinstance(value, dict):
        kept = ("classes", "positive", "subjects", "counts")
        return {k: item if k in kept else without_folders(item) for k, item in value.items()}
    if isinstance(value, list):
        return list(map(without_folders, value))
    return FOLDERS.sub("", value) if isinstance(value, str) else value


def _table(folder: Path, entry: dict[str, Any]) -> BoardTable:
    record = cast(TableRecord, _whole(entry["table"], TableRecord.__required_keys__))
    rows = [_row(folder, each, len(record["classes"])) for each in entry["rows"]]
    true = rows[0].counts[0].sum(-1)  # by unit and class
    for row in rows:
        totals = row.counts.sum(-1)
        if totals.shape[1:] != true.shape or (totals != true).any():
            raise ValueError(f"row {row.record['id']} counts other samples than its table's")
    if true.sum() != record["samples"]:
        raise ValueError(f"table {record['id']} has {record['samples']} samples, not {true.sum()}")
    units = Units(**entry["units"], sizes=true.sum(1))
    return BoardTable(record, published_units=units, rows=rows)


def _row(folder: Path, entry: dict[str, Any], classes: int) -> BoardRow:
    record = cast(RowRecord, _whole(entry["row"], RowRecord.__required_keys__))
    all_folds = FoldRecord(status="ok", notes=entry["notes"], audit=entry["audit"])
    row = BoardRow(folder, None, record, [all_folds], 1, published_scores=entry["scores"])
    counts = np.array(entry["counts"])
    if counts.dtype.kind != "i" or counts.min() < 0:
        raise ValueError(f"the counts of row {record['id']} are not all whole numbers from 0 up")
    row.counts = counts.reshape(len(record["seeds"]), counts.shape[1], classes, classes)
    return row


def _whole(record: dict[str, Any], keys: frozenset[str]) -> dict[str, Any]:
    """The record, if it has all these keys."""
    if missing := sorted(keys - set(record)):
        raise KeyError(missing[0])
    return record
