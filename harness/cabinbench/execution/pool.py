"""Worker processes that can die, or be killed, one at a time.

They are fresh interpreters that never import the caller's script, so it needs no main guard.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Protocol

from cabinbench.cache import Cache, CachePolicy
from cabinbench.execution.execute import THREAD_VARIABLES, Ending, Failure, Job, execute
from cabinbench.execution.worker import FIT, READY
from cabinbench.experiment.graph.evaluator import Evaluator, Node

PATROL = 0.1
DIED = "died"
# On macOS, torch and LightGBM are reported to crash when they share a process.
RUNTIMES_CLASH = sys.platform == "darwin"


@dataclass(frozen=True)
class Limits:
    seconds: float | None = None  # for one fit
    gigabytes: float | None = None  # for one worker


class Backend(Protocol):
    """Where jobs run. `reads` are the nodes whose values a job will ask for."""

    @property
    def cores(self) -> int: ...

    def submit(self, job: Job, reads: Iterable[Node[object]] = ()) -> None: ...

    def wait(self) -> tuple[Job, Ending]:
        """The next job to end, and its value or `Failure`."""

    def close(self) -> None: ...


class Worker:
    """One worker process, and the job that it is doing."""

    def __init__(self, messages: SimpleQueue[tuple[Worker, str, Ending]]) -> None:
        environment = os.environ | dict.fromkeys([*THREAD_VARIABLES, "NUMBA_NUM_THREADS"], "1")
        environment |= {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from cabinbench.execution.worker import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment | {"PYTHONHASHSEED": "0"},
            start_new_session=True,
        )
        self.is_ready = False  # whether its first imports are done
        self.runtimes: set[str] = set()  # of the jobs that it has had
        self.job: Job | None = None
        self.since: float | None = None
        self.verdict: str | None = None
        threading.Thread(target=self._listen, args=[messages], daemon=True).start()

    @property
    def is_idle(self) -> bool:
        return self.job is None and self.process.poll() is None

    def suits(self, job: Job) -> bool:
        needed = set(job.node.runtimes)
        return not (RUNTIMES_CLASH and needed and self.runtimes - needed)

    def send(self, job: Job) -> None:
        assert self.process.stdin
        self.runtimes.update(job.node.runtimes)
        self.job, self.since = job, None
        with suppress(OSError):  # it has died, which its listener reports
            self.process.stdin.write(pickle.dumps(job))
            self.process.stdin.flush()

    def patrol(self, limits: Limits) -> None:
        """Kill the worker if it has passed a limit."""
        import psutil

        if limits.seconds and self.since and time.monotonic() - self.since > limits.seconds:
            self.verdict = f"a fit ran past the time limit of {limits.seconds:g} s"
        with suppress(psutil.Error):
            own = psutil.Process(self.process.pid)
            used = sum(p.memory_info().rss for p in (own, *own.children(recursive=True))) / 2**30
            if limits.gigabytes and used > limits.gigabytes:
                self.verdict = f"a fit went past the memory limit of {limits.gigabytes:g} GB"
        if self.verdict:
            self.kill()

    def kill(self) -> None:
        """End the worker, and every process that it started."""
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            if os.name == "posix":
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()
        self.process.wait()
        with suppress(OSError):
            assert self.process.stdin
            self.process.stdin.close()

    def _listen(self, messages: SimpleQueue[tuple[Worker, str, Ending]]) -> None:
        assert self.process.stdout
        try:
            with self.process.stdout, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    event, value = pickle.load(self.process.stdout)
                    messages.put((self, event, value))
        except Exception as error:
            self.verdict = f"the worker's answer cannot be read ({error!r})"
            self.process.kill()
        code = self.process.wait()
        cause = f"killed by {signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
        messages.put((self, DIED, Failure(self.verdict or f"the worker died ({cause})")))


class Pool:
    """Worker processes on this machine, started as jobs need them."""

    def __init__(self, limits: Limits, cores: int = 1) -> None:
        self._limits, self.cores = limits, cores
        self._workers: list[Worker] = []
        self._waiting: list[Job] = []
        self._messages: SimpleQueue[tuple[Worker, str, Ending]] = SimpleQueue()
        self._patrolled = 0.0

    def warm(self, workers: int) -> None:
        """Start workers ahead of their jobs, since their imports take longer than many fits."""
        while len(self._workers) < min(workers, self.cores):
            self._workers.append(Worker(self._messages))

    def submit(self, job: Job, reads: Iterable[Node[object]] = ()) -> None:
        self._waiting.append(job)
        self._hand_out()

    def _hand_out(self) -> None:
        """Give each job to whichever worker is free first, so that none waits for a new one."""
        able = [worker for worker in self._workers if worker.is_ready] or self._workers
        for job in list(self._waiting):
            if worker := next((w for w in able if w.is_idle and w.suits(job)), None):
                self._waiting.remove(job)
                worker.send(job)
        starting = sum(not worker.is_ready and not worker.job for worker in self._workers)
        for _ in range(len(self._waiting) - starting):
            unsuited = next((w for w in self._workers if w.is_ready and w.is_idle), None)
            if unsuited and sum(w.process.poll() is None for w in self._workers) >= self.cores:
                unsuited.kill()
            self._workers.append(Worker(self._messages))

    def wait(self) -> tuple[Job, Ending]:
        while True:
            self._hand_out()
            if self._limits != Limits() and time.monotonic() - self._patrolled > PATROL:
                self._patrolled = time.monotonic()
                for busy in (worker for worker in self._workers if worker.job):
                    busy.patrol(self._limits)
            try:
                worker, event, value = self._messages.get(timeout=PATROL)
            except Empty:
                continue
            if event == FIT:
                worker.since = time.monotonic()
                continue
            if event == READY:
                worker.is_ready = True
                continue
            if event == DIED:
                worker.kill()
                self._workers.remove(worker)
                # A job takes the blame, or workers that cannot start would be replaced for ever.
                if not worker.is_ready and not worker.job and self._waiting:
                    return self._waiting.pop(0), value
            job, worker.job = worker.job, None
            if job:
                return job, value

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()


class InProcessBackend:
    """No workers: jobs run in this process, where a debugger can reach them."""

    cores = 1

    def __init__(self, policy: CachePolicy) -> None:
        self._evaluator, self._jobs = Evaluator(Cache(policy)), list[Job]()

    def submit(self, job: Job, reads: Iterable[Node[object]] = ()) -> None:
        self._jobs.append(job)

    def wait(self) -> tuple[Job, Ending]:
        job = self._jobs.pop()
        return job, execute(job, self._evaluator)

    def close(self) -> None:
        self._jobs.clear()
