"""Doing one task, within its thread budget, in whichever process this is."""

import os
import sys
import traceback
from dataclasses import dataclass

from cabinbench.cache import Cached, CachePolicy
from cabinbench.errors import InputError, is_out_of_gpu_memory
from cabinbench.experiment.graph.evaluator import Evaluator, Node

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Failure:
    """Why a task has no value."""

    error: str
    traceback: str = ""
    bad_input: bool = False
    out_of_gpu_memory: bool = False


# A task's value with its trace, its failure, or None if its value is only for the cache.
Ending = Cached | Failure | None


@dataclass(frozen=True, eq=False)
class Job:
    """A task as a worker gets it."""

    node: Node[object]
    threads: int
    wanted: bool
    policy: CachePolicy


def execute(job: Job, evaluator: Evaluator) -> Ending:
    """Evaluate a job's node, and catch whatever a plugin raises."""
    from joblib import parallel_config

    evaluator.threads = job.threads
    try:
        with parallel_config(backend="threading", n_jobs=job.threads):
            value = evaluator.traced(job.node)
    except (Exception, SystemExit) as error:
        bad_input = isinstance(error, InputError)
        message = str(error) if bad_input else f"{type(error).__name__}: {error}"
        return Failure(message, traceback.format_exc(), bad_input, is_out_of_gpu_memory(error))
    return value if job.wanted else None


def limit_threads(threads: int) -> None:
    """Set the thread count of the libraries that are loaded, and of those that will be."""
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    threadpool_limits(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    if arrow := sys.modules.get("pyarrow"):
        arrow.set_cpu_count(threads)
