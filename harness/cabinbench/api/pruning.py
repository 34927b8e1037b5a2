"""Removing results from a store, which no run ever does."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from cabinbench.errors import InputError, unknown
from cabinbench.store.folder import Store
from cabinbench.store.staleness import Staleness


@dataclass(frozen=True)
class Removal:
    """One version of a row that `prune` removes, and why."""

    id: str
    classifier: str
    cause: str
    seeds: list[int]
    folds: int
    megabytes: float

    def __str__(self) -> str:
        seeds = ", ".join(map(str, self.seeds))
        size = f"{self.folds} folds of seeds {seeds}, {self.megabytes:.1f} MB"
        return f"{self.id} {self.classifier} ({size}): {self.cause}"


def prune(folder: str | Path, rows: Collection[str] = (), *, delete: bool = False) -> list[Removal]:
    """List a store's stale and replaced results, or else all of the `rows` named by id.

    They are deleted only with `delete=True`.
    """
    store, rows = Store(folder), [rows] if isinstance(rows, str) else rows
    current, staleness = store.rows(), Staleness(store.latest())
    if strangers := sorted(set(rows) - {row["id"] for row in current}):
        raise InputError(unknown("row", strangers[0], [row["id"] for row in current]))
    listed = {(version["id"], version["key"]) for version, _ in store.listed()}
    removals = []
    for version in [each for row in current for each in (*store.earlier(row), row)]:
        folds = store.folds(version)
        cause = staleness.cause(version, folds)
        if rows:
            cause = "it was named" if version["id"] in rows else None
        elif not cause and (version["id"], version["key"]) not in listed:
            cause = "a later version has all of its folds"
        if cause:
            about = version["id"], str(version["axes"]["classifier"]), cause, version["seeds"]
            removals.append(Removal(*about, len(folds), store.size(version) / 2**20))
            if delete:
                store.remove(version)
    return removals
