"""One run of a matrix: read the datasets, plan what is missing, do it, and store it."""

import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cabinbench.cache import Cache, bound, prune_cache
from cabinbench.errors import InputError, unknown
from cabinbench.execution.execute import Failure
from cabinbench.execution.pool import Backend, Here, Limits, Pool
from cabinbench.execution.progress import tracked
from cabinbench.execution.saving import save_fold, save_table
from cabinbench.execution.schedule import schedule
from cabinbench.execution.tasks import Planner, Task
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.features import Summary
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.rows import Row, Rows
from cabinbench.store.folder import Store

PRUNE_SECONDS = 120
WARM_WORKERS = 4
Unit = tuple[Row, int, int]  # a row, a seed and a fold


@dataclass(frozen=True)
class Resources:
    """`jobs` cores are used: all by default, and with 0 only this process."""

    jobs: int | None = None
    threads: int | None = None
    device: str = "auto"
    scheduler: Any = None  # the address of a Dask scheduler, or a client
    time_limit: float | None = None
    memory_limit: float | None = None

    def __post_init__(self) -> None:
        bound()
        if self.device not in ("auto", "cpu", "cuda"):
            raise InputError(unknown("device", self.device, ("auto", "cpu", "cuda")))
        for name in ("threads", "time_limit", "memory_limit"):
            if (value := getattr(self, name)) is not None and value <= 0:
                raise InputError(f"{name} must be above 0, not {value}")
        if self.jobs is not None and self.jobs < 0:
            raise InputError(f"jobs must be 0 or more, not {self.jobs}; the default is all cores")
        if self.jobs == 0 and not self.scheduler and (self.time_limit or self.memory_limit):
            raise InputError("a time or memory limit needs workers, so jobs cannot be 0")

    def resolved_device(self) -> str:
        if self.scheduler:
            return "cuda" if self.device == "cuda" else "cpu"  # this machine's GPU says nothing
        # Importing torch takes seconds, which a machine without a driver is spared.
        if self.device == "cpu" or (self.device == "auto" and not shutil.which("nvidia-smi")):
            return "cpu"
        import torch

        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("the device 'cuda' is not available to torch on this machine")
        return "cuda" if torch.cuda.is_available() else "cpu"


class Session:
    """The workers of one run. Datasets are always read on this machine."""

    def __init__(self, resources: Resources) -> None:
        self._resources, self._evaluator = resources, Evaluator(Cache())
        self._limits = Limits(resources.time_limit, resources.memory_limit)
        self._cleanup, self._cache_grew = ExitStack(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        if self._cache_grew:
            prune_cache()

    def rows(self, matrix: Matrix) -> list[Row]:
        self._warm(1)
        expansion = Rows(matrix, self._resources.resolved_device())
        loads, planner = expansion.loads, Planner(self._evaluator)
        tasks = {name: planner.want(Summary(load)) for name, load in loads.items()}
        for task in planner.tasks.values():
            task.peers = len(loads)
        if planner.tasks:
            self._warm(WARM_WORKERS)
        unread = {}
        for task, value in self._do(planner.tasks.values(), "Reading"):
            for name in (name for name in tasks if tasks[name] is task):
                if isinstance(value, Failure) and value.bad_input:
                    raise InputError(f"{loads[name].step.name}: {value.error}")
                if isinstance(value, Failure):
                    unread[name] = value.error
                    print(value.traceback, end="", file=sys.stderr)
        rows = expansion.expand(self._evaluator, unread)
        for reason in expansion.skipped:
            print(f"Skipped on {reason}", file=sys.stderr)
        return rows

    def plan(self, rows: list[Row], store: Store | None) -> tuple[Planner, dict[str, list[Unit]]]:
        """The tasks, and the folds that the store lacks, by the key of their result."""
        planner, missing = Planner(self._evaluator), defaultdict(list)
        for row in rows:
            for (seed, fold), node in row.results.items():
                if not (store and store.is_done(row.record, seed, fold)):
                    planner.want(node, row.table.grapher if row.table else None)
                    missing[node.key].append((row, seed, fold))
        if planner.tasks:
            planner.count_peers(node for row in rows for node in row.results.values())
        return planner, missing

    def run(self, matrix: Matrix, out: str | Path) -> tuple[list[Row], bool]:
        """The rows, and whether all of them succeeded."""
        rows, store = self.rows(matrix), Store.create(out)
        tables = {row.table.record["id"]: row.table for row in reversed(rows) if row.table}
        for table in tables.values():
            save_table(store, table)
        for row in rows:
            row.record = store.add_row(row.record)
        planner, missing = self.plan(rows, store)
        succeeded = all(row.table for row in rows)
        for key, outcome in self._outcomes(planner, missing, rows):
            succeeded &= not isinstance(outcome, Failure)
            for row, seed, fold in missing[key]:
                save_fold(store, row, seed, fold, outcome)
        return rows, succeeded

    def compute(self, nodes: Collection[Node[Any]]) -> None:
        """Have these nodes in the cache, where they do not fail."""
        planner = Planner(self._evaluator)
        for node in nodes:
            planner.want(node)
        planner.count_peers(nodes)
        for _ in self._do(planner.tasks.values(), "Extracting"):
            pass

    def _outcomes(
        self, planner: Planner, wanted: Collection[str], rows: list[Row]
    ) -> Iterator[tuple[str, Any]]:
        tasks = list(planner.tasks.values())
        for key in (key for key in wanted if key in planner.cached):
            if found := self._evaluator.cache.read(key):
                yield key, found[0]
            else:
                node = planner.cached[key]
                tasks.append(Task(node, reads=node.needs(), wanted=True, peers=len(wanted)))
        cluster = self._cluster(rows) if tasks and self._resources.scheduler else None
        for task, value in self._do(tasks, "Fitting", cluster):
            if task.wanted:
                yield task.node.key, value

    def _do(
        self, tasks: Collection[Task], title: str, cluster: Backend | None = None
    ) -> Iterator[tuple[Task, Any]]:
        if not tasks:
            return
        # A cluster's cores lie on many machines, so no task can take those of the others.
        threads = self._resources.threads or (1 if cluster else None)
        pruned = time.monotonic()
        for ended in tracked(schedule(tasks, cluster or self._local, threads), tasks, title):
            yield ended
            if time.monotonic() - pruned > PRUNE_SECONDS:
                prune_cache()
                pruned = time.monotonic()
        self._cache_grew = True

    def _warm(self, workers: int) -> None:
        if (
            isinstance(self._local, Pool)
            and self._local.cores > 1
            and not self._resources.scheduler
        ):
            self._local.warm(workers)

    @cached_property
    def _local(self) -> Backend:
        from joblib import cpu_count

        jobs = self._resources.jobs
        backend = Here() if jobs == 0 else Pool(self._limits, jobs or cpu_count())
        return self._cleanup.enter_context(closing(backend))

    def _cluster(self, rows: list[Row]) -> Backend:
        from cabinbench.execution.cluster import Cluster

        steps = {step for row in rows if row.pipeline for step in row.pipeline.steps}
        cluster = Cluster(self._resources.scheduler, self._limits, steps)
        self._cleanup.enter_context(closing(cluster)).check()
        return cluster
