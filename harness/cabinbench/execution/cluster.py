"""A Dask cluster in the place of the local workers.

Every result comes back into the client's cache, and a worker is sent what its own cache lacks. So
no disk is shared, and a worker that dies takes nothing with it.
"""

import time
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from cabinbench.errors import InputError
from cabinbench.execution import remote
from cabinbench.execution.execute import Ending, Failure, Job
from cabinbench.execution.pool import Limits
from cabinbench.execution.shipping import pack
from cabinbench.experiment.graph.datasets import Load, ShelvedStream
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.registry.code import harness_digest
from cabinbench.registry.configured import Configured
from cabinbench.tracing import Trace

RECOUNT_SECONDS = 2


@dataclass
class Dispatch:
    """A job on its way, the cached values that it reads, and those of them that go with it."""

    job: Job
    reads: dict[str, Node[object]]
    sent: dict[str, bytes] = field(default_factory=dict)


class Cluster:
    """Runs jobs through a Dask scheduler, given by its address or as a `distributed.Client`."""

    def __init__(
        self,
        scheduler: Any,
        limits: Limits,
        components: Collection[Configured],
        evaluator: Evaluator,
    ) -> None:
        self._own = isinstance(scheduler, str)
        self._client = _connect(scheduler) if self._own else scheduler
        self._limits, self._cache, self._run = limits, evaluator.cache, evaluator.cache.policy.run
        self._dispatches: dict[Any, Dispatch] = {}
        self._ended: SimpleQueue[Any] = SimpleQueue()
        self._cores, self._counted = 1, -float("inf")
        codes = {
            c.about.entry.target: (c.about.entry, c.about.code, c.about.libraries)
            for c in components
            if not c.about.entry.held
        }
        # Python objects travel with their jobs, so only what they import can differ.
        imports = {held.name: held.imports for each in components for held in each.held}
        versioned = [(each, each.versions) for each in components if each.versions]
        self._code = pack((harness_digest(), list(codes.values()), versioned, imports))

    def check(self) -> None:
        """Refuse at once the workers that have other code. Later ones are checked as they work."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        answers = self._client.run(remote.differing_soon, self._code, on_error="return")
        for address, differs in answers.items():
            _refuse(workers.get(address, {}).get("name", address), differs)

    @property
    def cores(self) -> int:
        """The workers' threads, counted often since a batch system adds and removes workers."""
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            self._cores, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return max(self._cores, 1)

    def submit(self, job: Job, reads: Iterable[Node[object]] = ()) -> None:
        self._send(Dispatch(job, self._stored(reads)))

    def wait(self) -> tuple[Job, Ending]:
        from distributed import KilledWorker

        while True:
            dispatch = self._dispatches.pop(future := self._ended.get())
            try:
                reply = future.result()
            except KilledWorker as error:
                return dispatch.job, Failure(f"its Dask worker died each time: {error}")
            except Exception as error:
                raise ConnectionError(
                    f"the cluster failed: {error!r}; run again to resume"
                ) from error
            _refuse(reply.worker, reply.differs)
            if not reply.lacks:
                if reply.stored is not None:
                    self._cache.write_bytes(dispatch.job.node.key, reply.stored)
                return dispatch.job, reply.value
            for key in reply.lacks:
                self._attach(dispatch, key)
            self._send(dispatch, workers=[reply.worker], allow_other_workers=True)

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be what has gone
            self._client.cancel(list(self._dispatches))
            self._client.run(remote.finish, self._run, on_error="ignore")
        if self._own:
            self._client.close()

    def _stored(self, reads: Iterable[Node[object]]) -> dict[str, Node[object]]:
        """The cached nodes that a job will ask for, also through nodes that are not stored."""
        seen: set[Node[object]] = set()  # by identity: two of one key can stand on other datasets
        found, waiting = {}, list(reads)
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                # A worker has none of a dataset's files, so those nodes are always made here.
                if isinstance(node, Load | ShelvedStream) or (
                    node.stored and node.key in self._cache
                ):
                    found[node.key] = node
                else:
                    waiting += node.needs()
        return found

    def _attach(self, dispatch: Dispatch, key: str) -> None:
        node = dispatch.reads[key]
        if isinstance(node, Load | ShelvedStream):
            dispatch.sent[key] = pack((Evaluator(self._cache).get(node), Trace()))
        elif found := self._cache.read(key):
            dispatch.sent[key] = pack((found.value, found.trace))
        else:  # it was pruned a moment ago, and the worker computes it again
            dispatch.reads |= self._stored(dispatch.reads.pop(key).needs())

    def _send(self, dispatch: Dispatch, **placing: Any) -> None:
        parcel = self._run, self._code, pack(dispatch.job), list(dispatch.reads), dispatch.sent
        # Scattered data would die with its worker; inside the task, the scheduler keeps it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._client.submit(remote.serve, *parcel, self._limits, pure=False, **placing)
        self._dispatches[future] = dispatch
        future.add_done_callback(self._ended.put)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
        from distributed.comm import resolve_address
    except ModuleNotFoundError:
        raise InputError("a scheduler needs Dask: install cabinbench's extra 'cluster'") from None
    try:
        resolve_address(address)  # a client that fails on this hangs when Python exits
        return Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None


def _refuse(worker: str, differs: object) -> None:
    if differs:
        raise InputError(f"the worker {worker} is refused: it has other code for {differs}")
