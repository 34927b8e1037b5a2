"""One run of a matrix: read the datasets, plan what is missing, do it, and store it."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cabinbench.engine.cache import Cache
from cabinbench.engine.evaluator import Evaluator
from cabinbench.engine.features import Summary
from cabinbench.errors import InputError, unknown
from cabinbench.plan.matrix import Matrix
from cabinbench.plan.rows import Row, Rows
from cabinbench.plan.tasks import Planner, Task
from cabinbench.runner.execute import Failure
from cabinbench.runner.pool import Here, Limits, Pool
from cabinbench.runner.progress import tracked
from cabinbench.runner.saving import save_fold, save_table
from cabinbench.runner.schedule import schedule
from cabinbench.store import Store

Unit = tuple[Row, int, int]  # a row, a seed and a fold


@dataclass(frozen=True)
class Resources:
    """`jobs` cores are used: all by default, and with 0 only this process."""

    jobs: int | None = None
    threads: int | None = None
    device: str = "auto"
    time_limit: float | None = None
    memory_limit: float | None = None

    def __post_init__(self) -> None:
        if self.device not in ("auto", "cpu", "cuda"):
            raise InputError(unknown("device", self.device, ("auto", "cpu", "cuda")))
        for name in ("threads", "time_limit", "memory_limit"):
            if (value := getattr(self, name)) is not None and value <= 0:
                raise InputError(f"{name} must be above 0, not {value}")
        if self.jobs is not None and self.jobs < 0:
            raise InputError(f"jobs must be 0 or more, not {self.jobs}; the default is all cores")
        if self.jobs == 0 and (self.time_limit or self.memory_limit):
            raise InputError("a time or memory limit needs workers, so jobs cannot be 0")

    def resolved_device(self) -> str:
        # Importing torch takes seconds, which a machine without a driver is spared.
        if self.device == "cpu" or (self.device == "auto" and not shutil.which("nvidia-smi")):
            return "cpu"
        import torch

        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("the device 'cuda' is not available to torch on this machine")
        return "cuda" if torch.cuda.is_available() else "cpu"


class Session:
    def __init__(self, matrix: Matrix, resources: Resources) -> None:
        self._resources, self._evaluator = resources, Evaluator(Cache())
        self._expansion = Rows(matrix, resources.resolved_device())
        limits = Limits(resources.time_limit, resources.memory_limit)
        self._pool = Here() if resources.jobs == 0 else Pool(limits)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def rows(self) -> list[Row]:
        loads, planner = self._expansion.loads, Planner(self._evaluator)
        tasks = {name: planner.want(Summary(load)) for name, load in loads.items()}
        for task in planner.tasks.values():
            task.peers = len(planner.tasks)
        unread = {}
        for task, value in self._do(planner.tasks.values(), "Reading"):
            for name in (name for name in tasks if tasks[name] is task):
                if isinstance(value, Failure) and value.bad_input:
                    raise InputError(f"{loads[name].step.name}: {value.error}")
                if isinstance(value, Failure):
                    unread[name] = value.error
                    print(value.traceback, end="", file=sys.stderr)
        rows = self._expansion.expand(self._evaluator, unread)
        for reason in self._expansion.skipped:
            print(f"Skipped on {reason}", file=sys.stderr)
        return rows

    def plan(self, rows: list[Row], store: Store | None) -> tuple[Planner, dict[str, list[Unit]]]:
        """The tasks, and the folds that the store lacks, by the key of their result."""
        planner, missing = Planner(self._evaluator), defaultdict(list)
        for row in rows:
            for (seed, fold), node in row.results.items():
                if not (store and store.is_done(row.record, seed, fold)):
                    planner.want(node, row.table and row.table.grapher)
                    missing[node.key].append((row, seed, fold))
        if planner.tasks:
            planner.count_peers(node for row in rows for node in row.results.values())
        return planner, missing

    def run(self, out: str | Path) -> tuple[list[Row], bool]:
        """The rows, and whether all of them succeeded."""
        rows, store = self.rows(), Store.create(out)
        stored = store.tables()
        for table in {row.table for row in rows if row.table}:
            if table.record["id"] not in stored or not store.samples(table.record["id"]).exists():
                save_table(store, table)
        for row in rows:
            store.add_row(row.record)
        planner, missing = self.plan(rows, store)
        succeeded = all(row.table for row in rows)
        for key, outcome in self._outcomes(planner, missing):
            succeeded &= not isinstance(outcome, Failure)
            for row, seed, fold in missing[key]:
                save_fold(store, row, seed, fold, outcome)
        return rows, succeeded

    def _outcomes(self, planner: Planner, wanted: Collection[str]) -> Iterator[tuple[str, Any]]:
        tasks = list(planner.tasks.values())
        for key in (key for key in wanted if key in planner.cached):
            if found := self._evaluator.cache.read(key):
                yield key, found[0]
            else:
                tasks.append(Task(planner.cached[key], wanted=True, peers=len(wanted)))
        for task, value in self._do(tasks, "Fitting"):
            if task.wanted:
                yield task.node.key, value

    def _do(self, tasks: Collection[Task], title: str) -> Iterator[tuple[Task, Any]]:
        if not tasks:
            return iter(())
        from joblib import cpu_count

        jobs = self._resources.jobs
        cores = cpu_count() if jobs is None else max(jobs, 1)
        return tracked(schedule(tasks, self._pool, cores, self._resources.threads), tasks, title)
