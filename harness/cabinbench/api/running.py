"""Running a matrix, as Python and the command line both do."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cabinbench.execution.resources import Resources
from cabinbench.execution.session import Session
from cabinbench.experiment.axes import ROW_AXES
from cabinbench.experiment.graph.evaluator import graph
from cabinbench.experiment.matrix import Matrix
from cabinbench.store.folder import Store

if TYPE_CHECKING:
    import pandas as pd

Source = str | Path | Mapping[str, Any] | None
WIDEST = 40  # characters in a cell of a preview


@dataclass(frozen=True)
class Finished:
    """The ids of the tables that a run worked on, and whether all of its rows succeeded."""

    tables: set[str]
    succeeded: bool


@dataclass(frozen=True)
class Preview:
    """What a run would do: its rows with `folds_total` and `folds_done`, and its fits."""

    rows: list[dict[str, Any]]
    fits: int
    fits_cached: int
    searches: int

    def __str__(self) -> str:
        from tabulate import tabulate

        from cabinbench.reporting.render.strings import plain, wrap

        varied = [axis for axis in ROW_AXES if len({row[axis] for row in self.rows}) > 1]
        axes = ["name"] * any(row["name"] for row in self.rows)
        axes += [axis for axis in ROW_AXES if axis in ("dataset", "classifier", *varied)]
        lines = [
            [row["id"], *(row[axis] for axis in axes), f"{row['folds_done']}/{row['folds_total']}"]
            for row in self.rows
        ]
        lines = [[wrap(plain(str(cell)), WIDEST) for cell in line] for line in lines]
        table = tabulate(lines, ["id", *axes, "folds cached"], disable_numparse=True)
        searches = f", {self.searches:,} of them searches of many trials" if self.searches else ""
        return (
            f"{table}\n\n{len(self.rows):,} rows; {self.fits_cached:,} fits cached; "
            f"{self.fits:,} fits to do{searches}"
        )


def run(matrix: Source = None, *, out: str | Path, **keys: Any) -> "pd.DataFrame":
    """Do what `out` lacks of a matrix, and return the leaderboard of the matrix's tables.

    `matrix` is a TOML file or a mapping. `keys` replace its values, or are one of `jobs`,
    `threads`, `device`, `scheduler` (a Dask address or client), `time_limit` (seconds a fit),
    `memory_limit` (GB a worker) and `recompute` (ignore the cache). A row that fails has the status
    "failed"; bad input raises `InputError`.
    """
    from cabinbench.reporting.boards import leaderboard

    return leaderboard(out, tables=complete(matrix, out, **keys).tables)


def complete(matrix: Source, out: str | Path, **keys: Any) -> Finished:
    """Like `run`, but return only which tables were run and whether every row succeeded."""
    with _session(keys) as session:
        rows, succeeded = session.run(Matrix.read(matrix, **keys), out)
    return Finished({row.work.table.record["id"] for row in rows if row.work}, succeeded)


def dry_run(matrix: Source = None, *, out: str | Path | None = None, **keys: Any) -> Preview:
    """What `run` would do. It reads the datasets, and neither fits nor stores anything."""
    with _session(keys) as session:
        rows = session.rows(Matrix.read(matrix, **keys))
        store = Store(out) if out and (Path(out) / "store.json").exists() else None
        if store:
            for row in rows:
                row.record = store.version_for(row.record, session.evaluator.cache.policy.recompute)
        planner, _ = session.plan(rows, store)
    results = [list(row.work.results.values()) if row.work else [] for row in rows]
    listed = [
        {"id": row.record["id"], "name": row.record.get("name", ""), **row.record["axes"]}
        | {"folds_total": len(nodes), "folds_done": sum(n.key not in planner.tasks for n in nodes)}
        for row, nodes in zip(rows, results)
    ]
    fits = [task for task in planner.tasks.values() if task.node.fits]
    nodes = graph(node for own in results for node in own)
    cached = sum(node.fits and key not in planner.tasks for key, node in nodes.items())
    return Preview(listed, len(fits), cached, sum(task.tolerant for task in fits))


def _session(keys: dict[str, Any]) -> Session:
    """A session on the resources in `keys`. They are taken out, which leaves the matrix's keys."""
    names = [field.name for field in fields(Resources)]
    resources = {name: value for name in names if (value := keys.pop(name, None)) is not None}
    return Session(Resources(**resources))
