"""Doing one task, within its thread budget, in whichever process this is."""

import os
import sys
import traceback
from dataclasses import dataclass
from typing import Any

from cabinbench.errors import InputError
from cabinbench.experiment.graph.evaluator import Evaluator, Node

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Failure:
    error: str
    traceback: str = ""
    bad_input: bool = False

    @property
    def out_of_gpu_memory(self) -> bool:
        return self.error.startswith("OutOfMemoryError")


@dataclass(frozen=True)
class Job:
    node: Node[Any]
    threads: int
    wanted: bool


def execute(job: Job, evaluator: Evaluator) -> Any:
    """The node's value if it is wanted, or a `Failure`."""
    from joblib import parallel_config

    evaluator.threads = job.threads
    try:
        with parallel_config(backend="threading", n_jobs=job.threads):
            value = evaluator.get(job.node)
    except (Exception, SystemExit) as error:
        bad_input = isinstance(error, InputError)
        message = str(error) if bad_input else f"{type(error).__name__}: {error}"
        return Failure(message, traceback.format_exc(), bad_input)
    return value if job.wanted else None


def limit_threads(threads: int) -> None:
    """For the libraries that are loaded, and for those that will be."""
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    threadpool_limits(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    if arrow := sys.modules.get("pyarrow"):
        arrow.set_cpu_count(threads)
