"""Read stores and published folders, and merge the tables that have equal samples and folds."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from cabinbench.errors import InputError
from cabinbench.reporting.statistics import published
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable, grouped
from cabinbench.reporting.statistics.titles import give_titles
from cabinbench.store.folder import Store
from cabinbench.store.records import RowRecord, TableRecord
from cabinbench.store.staleness import Staleness, newest


def merge(
    folders: Sequence[str | Path], only: Collection[str] | None
) -> tuple[list[BoardTable], list[BoardRow]]:
    """The tables, honest ones before leaky ones, and the rows whose dataset did not load."""
    if not folders:
        raise InputError("name at least one folder of results")
    paths = list(dict.fromkeys(map(Path, folders)))
    found, unloaded = _read_stores([Store(p) for p in paths if not published.is_published(p)])
    found += [table for p in paths if published.is_published(p) for table in published.read(p)]
    _share_axes([row.record for rows in (unloaded, *(t.rows for t in found)) for row in rows])
    copies = grouped((t.record["id"], t) for t in found if only is None or t.record["id"] in only)
    tables = list(map(_joined, copies.values()))
    give_titles(tables)
    for table in tables:
        table.unmerged = list(_why_unmerged(table, found))
    return sorted(tables, key=_order), _distinct(unloaded)


def differences(own: TableRecord, other: TableRecord) -> list[str]:
    """What sets two tables apart, as phrases such as "split seed 5 against 0"."""
    differing = [
        f"{aspect} {mine} against {theirs}"
        for (aspect, mine), theirs in zip(_aspects(own).items(), _aspects(other).values())
        if mine != theirs
    ]
    if own["data"] != other["data"] and own["samples"] == other["samples"]:
        return [*differing, "the samples' values, labels or ids"]
    return differing or ["which samples each fold holds out"]


def _aspects(table: TableRecord) -> dict[str, str]:
    return {
        "samples": f"{table['samples']:,}",
        "subjects": str(table["subjects"] or "unknown"),
        "classes": "/".join(table["classes"]),
        "modalities": "/".join(table["modalities"]),
        "protocol": table["protocol"],
        "folds": str(len(table["folds"])),
        "split seed": str(table["split_seed"]),
        "labels": "shuffled" if table["shuffled"] else "real",
    }


def _read_stores(stores: list[Store]) -> tuple[list[BoardTable], list[BoardRow]]:
    """Each store's own tables, and the rows whose dataset did not load."""
    staleness = Staleness(newest(store.latest() for store in stores))
    tables, unloaded = [], []
    for store in stores:
        records = store.tables()
        for key, listed in grouped((item[0]["table"], item) for item in store.listed()).items():
            if key is None:
                unloaded += [BoardRow(store.folder, store, record, [], 0) for record, _ in listed]
                continue
            if key not in records:
                raise InputError(f"{store.folder} lacks tables/{key}.json; run it again")
            tables.append(table := BoardTable(records[key], store))
            for record, folds in listed:
                expected = len(table.record["folds"]) * len(record["seeds"])
                stale = staleness.cause(record, folds)
                table.rows.append(BoardRow(store.folder, store, record, folds, expected, stale))
    return tables, unloaded


def _share_axes(rows: list[RowRecord]) -> None:
    """Give every row every axis: one that was made before an axis existed has its default."""
    widest_first = sorted(rows, key=lambda row: -len(row["defaults"]))
    defaults = {axis: value for row in widest_first for axis, value in row["defaults"].items()}
    order = dict.fromkeys(axis for row in widest_first for axis in row["axes"])
    for row in rows:
        values = defaults | row["axes"]
        row["axes"], row["defaults"] = {a: values[a] for a in order if a in values}, defaults


def _joined(copies: list[BoardTable]) -> BoardTable:
    """One table from its copies in several folders, of which those in stores come first."""
    first = copies[0]
    for copy in copies[1:]:
        if not copy.store:
            published.check_same_samples(copy, first)
    rows = _distinct([row for copy in copies for row in copy.rows])
    return BoardTable(first.record, first.store, first.published_units, rows)


def _distinct(rows: list[BoardRow]) -> list[BoardRow]:
    """Drop a row where another folder has its seeds, from the same data and code."""
    kept: list[BoardRow] = []
    for copies in grouped(((r.record["id"], r.record["key"]), r) for r in rows).values():
        seeds: set[int] = set()
        for row in sorted(copies, key=lambda r: (r.status != "ok", -len(r.record["seeds"]))):
            if not seeds or not seeds.issuperset(row.record["seeds"]):
                kept.append(row)
                seeds.update(row.record["seeds"])
    return kept


def _why_unmerged(table: BoardTable, found: list[BoardTable]) -> Iterator[str]:
    """For a store's table: how it differs from the nearest of each published folder without it."""
    own = table.record
    by_folder = grouped((t.rows[0].folder, t.record) for t in found if not t.store)
    for folder, records in by_folder.items() if table.store and not table.is_stale else ():
        if all(other["id"] != own["id"] for other in records):
            nearest = min(
                records, key=lambda r: (r["data"] != own["data"], len(differences(own, r)))
            )
            listed = "; ".join(differences(own, nearest))
            yield f"Not merged with {folder}. Its nearest table differs in {listed}."


def _order(table: BoardTable) -> tuple[object, ...]:
    record = table.record
    trust = (False, None, True).index(record["leaky"])
    protocol = (record["protocol"] != "subject", record["protocol"])
    design = (record["shuffled"], trust, protocol, record["split_seed"])
    return table.dataset_title, table.is_stale, design, record["id"]
