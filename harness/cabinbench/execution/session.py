"""One run of a matrix: read the datasets, plan what is missing, do it, and store it."""

import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from cabinbench.cache import Cache, Cached, CachePolicy, prune_cache
from cabinbench.errors import InputError
from cabinbench.execution.execute import Ending, Failure
from cabinbench.execution.pool import Backend, InProcessBackend, Limits, Pool
from cabinbench.execution.progress import tracked
from cabinbench.execution.resources import Resources
from cabinbench.execution.saving import save_fold, save_table
from cabinbench.execution.schedule import schedule
from cabinbench.execution.tasks import Planner, Task
from cabinbench.experiment.graph.datasets import Load, Summary
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.ingredients import redefined
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.rows import MatrixPlan, RowPlan
from cabinbench.store.folder import Store
from cabinbench.store.records import Finding

PRUNE_SECONDS = 120
WARM_WORKERS = 4
RECIPE_HINT = "This run uses the plain defaults; --recipe auto fits a pipeline to the dataset."


class MissingFold(NamedTuple):
    """A fold that the store lacks, and the keys of its predictions and of its row's audit."""

    row: RowPlan
    seed: int
    fold: int
    result: str
    audit: str


class Session:
    """The workers of one run. Datasets are always read on this machine."""

    def __init__(self, resources: Resources) -> None:
        self._resources, self._policy = resources, CachePolicy(resources.recompute)
        self.evaluator, self.machine = Evaluator(Cache(self._policy)), resources.machine()
        self._limits = Limits(resources.time_limit, resources.memory_limit)
        self._cleanup, self._cache_grew = ExitStack(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        if self._cache_grew:
            prune_cache()

    def rows(self, matrix: Matrix) -> list[RowPlan]:
        """Read a matrix's datasets, say what they left out, and return its rows."""
        self._warm(1)
        plan = MatrixPlan(matrix, self.machine)
        loads = {text: dataset.load for text, dataset in plan.datasets.items()}
        unread = self.read(loads)
        rows = plan.rows(self.evaluator, unread)
        for text, load in loads.items():
            if text not in unread and (dropped := self.evaluator.get(Summary(load)).dropped):
                counts = "; ".join(f"{count:,} {cause}" for cause, count in dropped.items())
                print(f"Left out of {plan.datasets[text].name or text}: {counts}", file=sys.stderr)
        for reason in plan.skipped:
            print(f"Skipped on {reason}", file=sys.stderr)
        return rows

    def read(self, loads: Mapping[str, Load]) -> dict[str, str]:
        """Read datasets into the cache, and return the error of each one whose plugin failed."""
        planner = Planner(self.evaluator)
        tasks = {name: planner.want(Summary(load)) for name, load in loads.items()}
        for task in planner.tasks.values():
            task.peers = len(loads)
        if planner.tasks:
            self._warm(WARM_WORKERS)
        unread = {}
        for task, ending in self._do(planner.tasks.values(), "Reading"):
            for name in (name for name in tasks if tasks[name] is task):
                if isinstance(ending, Failure) and ending.bad_input:
                    raise InputError(f"{loads[name].dataset.name}: {ending.error}")
                if isinstance(ending, Failure):
                    unread[name] = ending.error
                    print(ending.traceback, end="", file=sys.stderr)
        return unread

    def plan(self, rows: list[RowPlan], store: Store | None) -> tuple[Planner, list[MissingFold]]:
        """The tasks to do, and the folds that the store lacks."""
        planner, missing = Planner(self.evaluator), []
        works = [(row, row.work) for row in rows if row.work]
        for row, work in works:
            for (seed, fold), node in work.results.items():
                if not (store and store.is_done(row.record, seed, fold)):
                    planner.want(work.audit)
                    planner.want(node, work.builder)
                    missing.append(MissingFold(row, seed, fold, node.key, work.audit.key))
        if planner.tasks:
            planner.count_peers(node for _, work in works for node in work.results.values())
        return planner, missing

    def run(self, matrix: Matrix, out: str | Path) -> tuple[list[RowPlan], bool]:
        """Do and store what `out` lacks. Return the rows, and whether all of them succeeded."""
        rows, store = self.rows(matrix), Store.create(out)
        if matrix.names_no_stage:
            print(RECIPE_HINT, file=sys.stderr)
        tables = {row.record["table"]: row.work.table for row in reversed(rows) if row.work}
        self.compute([table.audit for table in tables.values()], "Auditing")
        for table in tables.values():
            save_table(store, table, table.audited(self.evaluator))
        used = {name: each for row in rows for name, each in row.ingredients.items()}
        store.refresh(redefined(store.latest()["ingredients"].keys() - used.keys()) | used)
        for row in rows:
            row.record = store.add_row(row.record, self._policy.recompute)
        planner, missing = self.plan(rows, store)
        succeeded = all(row.work for row in rows)
        for fold, ending, findings in self._finished(planner, missing, rows):
            succeeded &= not isinstance(ending, Failure)
            save_fold(store, fold.row, fold.seed, fold.fold, ending, findings)
        return rows, succeeded

    def compute(self, nodes: Collection[Node[object]], title: str) -> None:
        """Have the stored nodes behind these in the cache, where they do not fail."""
        planner = Planner(self.evaluator)
        for node in nodes:
            planner.plan(node)
        planner.count_peers(nodes)
        for _ in self._do(planner.tasks.values(), title):
            pass

    def _finished(
        self, planner: Planner, missing: Sequence[MissingFold], rows: list[RowPlan]
    ) -> Iterator[tuple[MissingFold, Cached | Failure, Sequence[Finding]]]:
        """Each fold once both its predictions and its row's audit are there."""
        by_result, unaudited = defaultdict(list), defaultdict(list)
        for fold in missing:
            by_result[fold.result].append(fold)
        findings: dict[str, Sequence[Finding]] = {}
        audits = dict.fromkeys(fold.audit for fold in missing)
        for key, ending in self._endings(planner, [*audits, *by_result], rows):
            if key in audits:
                findings[key] = _findings(ending)
            for fold in by_result.get(key, ()):
                unaudited[fold.audit].append((fold, ending))
            for audit in findings.keys() & unaudited.keys():
                yield from ((*ended, findings[audit]) for ended in unaudited.pop(audit))

    def _endings(
        self, planner: Planner, wanted: Collection[str], rows: list[RowPlan]
    ) -> Iterator[tuple[str, Cached | Failure]]:
        tasks = list(planner.tasks.values())
        for key in (key for key in wanted if key in planner.cached):
            if found := self.evaluator.cache.read(key):
                yield key, found
            else:
                node = planner.cached[key]
                tasks.append(Task(node, reads=node.needs(), wanted=True, peers=len(wanted)))
        cluster = self._cluster(rows) if tasks and self._resources.scheduler else None
        for task, ending in self._do(tasks, "Fitting", cluster):
            if task.wanted and ending:
                yield task.node.key, ending

    def _do(
        self, tasks: Collection[Task], title: str, cluster: Backend | None = None
    ) -> Iterator[tuple[Task, Ending]]:
        if not tasks:
            return
        threads, pruned = self._resources.threads or (1 if cluster else None), time.monotonic()
        ended = schedule(tasks, cluster or self._local, threads, self._policy)
        for each in tracked(ended, tasks, title):
            yield each
            if time.monotonic() - pruned > PRUNE_SECONDS:
                prune_cache()
                pruned = time.monotonic()
        self._cache_grew = True

    def _warm(self, workers: int) -> None:
        if self.machine.local and self.machine.cores > 1 and isinstance(self._local, Pool):
            self._local.warm(workers)

    @cached_property
    def _local(self) -> Backend:
        from joblib import cpu_count

        backend: Backend = InProcessBackend(self._policy)
        if (jobs := self._resources.jobs) != 0:
            backend = Pool(self._limits, jobs or cpu_count())
        return self._cleanup.enter_context(closing(backend))

    def _cluster(self, rows: list[RowPlan]) -> Backend:
        from cabinbench.execution.cluster import Cluster

        works = [row.work for row in rows if row.work]
        code = {
            c for work in works for c in (work.table.design.protocol, *work.blueprint.components)
        }
        cluster = Cluster(self._resources.scheduler, self._limits, code, self.evaluator)
        self._cleanup.enter_context(closing(cluster)).check()
        return cluster


def _findings(ending: Cached | Failure) -> Sequence[Finding]:
    if isinstance(ending, Failure):
        return [
            Finding(check="unaudited", message=f"the features were not audited: {ending.error}")
        ]
    return list(ending.value)
