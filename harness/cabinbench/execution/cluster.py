"""A Dask cluster in the place of the local workers.

Every result comes back into the client's cache, and a worker is sent what its own cache lacks. So
no disk is shared, and a worker that dies takes nothing with it.
"""

import time
import uuid
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from cabinbench.cache import Cache
from cabinbench.errors import InputError
from cabinbench.execution import remote
from cabinbench.execution.execute import Failure, Job
from cabinbench.execution.pool import Limits
from cabinbench.execution.shipping import pack
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.features import Load
from cabinbench.registry.code import harness_digest
from cabinbench.registry.configured import Step

RECOUNT_SECONDS = 2


@dataclass
class Errand:
    job: Job
    reads: dict[str, Node[Any]]
    sent: dict[str, bytes] = field(default_factory=dict)


class Cluster:
    """`scheduler` is an address or a `distributed.Client`; `steps` is all code that will run."""

    def __init__(self, scheduler: Any, limits: Limits, steps: Iterable[Step]) -> None:
        self._own = isinstance(scheduler, str)
        self._client = _connect(scheduler) if self._own else scheduler
        self._limits, self._cache, self._run = limits, Cache(), uuid.uuid4().hex
        self._errands: dict[Any, Errand] = {}
        self._ended: SimpleQueue[Any] = SimpleQueue()
        self._cores, self._counted = 1, -float("inf")
        codes = {step.about.entry.target: (step.about.entry, step.about.code) for step in steps}
        self._code = pack((harness_digest(), list(codes.values())))

    def check(self) -> None:
        """Refuse at once the workers that have other code. Later ones are checked as they work."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        answers = self._client.run(remote.differing_soon, self._code, on_error="return")
        for address, differs in answers.items():
            _refuse(workers.get(address, {}).get("name", address), differs)

    @property
    def cores(self) -> int:
        """Counted anew now and then, since a batch system adds and removes workers."""
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            self._cores, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return max(self._cores, 1)

    def submit(self, job: Job, reads: Iterable[Node[Any]] = ()) -> None:
        stored = {n.key: n for n in _ancestry(reads) if n.stored and n.key in self._cache}
        self._send(Errand(job, stored))

    def wait(self) -> tuple[Job, Any]:
        from distributed import KilledWorker

        while True:
            errand = self._errands.pop(future := self._ended.get())
            try:
                reply = future.result()
            except KilledWorker as error:
                return errand.job, Failure(f"its Dask worker died each time: {error}")
            except Exception as error:
                raise ConnectionError(
                    f"the cluster failed: {error!r}; run again to resume"
                ) from error
            _refuse(reply.worker, reply.differs)
            if not reply.lacks:
                if reply.stored is not None:
                    self._cache.write_bytes(errand.job.node.key, reply.stored)
                return errand.job, reply.value
            for key in reply.lacks:
                self._attach(errand, key)
            self._send(errand, workers=[reply.worker], allow_other_workers=True)

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be what has gone
            self._client.cancel(list(self._errands))
            self._client.run(remote.finish, self._run, on_error="ignore")
        if self._own:
            self._client.close()

    def _attach(self, errand: Errand, key: str) -> None:
        if isinstance(node := errand.reads[key], Load):
            errand.sent[key] = pack(Evaluator(self._cache).get(node))
        elif (pickled := self._cache.read_bytes(key)) is not None:
            errand.sent[key] = bytes(pickled)
        else:
            del errand.reads[key]  # the worker computes it again

    def _send(self, errand: Errand, **placing: Any) -> None:
        parcel = self._run, self._code, pack(errand.job), list(errand.reads), errand.sent
        # Scattered data would die with its worker; inside the task, the scheduler keeps it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._client.submit(remote.serve, *parcel, self._limits, pure=False, **placing)
        self._errands[future] = errand
        future.add_done_callback(self._ended.put)


def _ancestry(nodes: Iterable[Node[Any]]) -> Iterable[Node[Any]]:
    """By identity: two nodes of one key can stand on different datasets."""
    seen: set[Node[Any]] = set()
    waiting = list(nodes)
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += node.needs()
    return seen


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
