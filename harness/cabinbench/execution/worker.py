"""A worker process: jobs come pickled on standard input, and answers leave on standard output."""

import gc
import importlib
import os
import pickle
import sys
import threading
from itertools import takewhile
from queue import SimpleQueue

from cabinbench.cache import Cache
from cabinbench.execution.execute import Job, execute, limit_threads
from cabinbench.experiment.graph.evaluator import Evaluator

READY, FIT, DONE = "ready", "fit", "done"
# What nearly every run imports. A worker does so while it has no job.
WANTED_SOON = (
    "cabinbench.evaluation.loaded",
    "cabinbench.experiment.tuning",
    "sklearn.base",
    "pandas",
    "sklearn.linear_model",
)


def serve() -> None:
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever a plugin prints or reads must not touch the pipes.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    jobs: SimpleQueue[Job] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(requests))
        finally:
            # The run has ended or was killed, and no worker may outlive it.
            os._exit(0)

    def answer(*message: object) -> None:
        sys.stdout.flush()
        answers.write(pickle.dumps(message))
        answers.flush()

    threading.Thread(target=listen, daemon=True).start()
    evaluator, threads = None, 1
    for module in takewhile(lambda _: jobs.empty(), WANTED_SOON):
        importlib.import_module(module)
    answer(READY, None)
    while True:
        job = jobs.get()
        evaluator = evaluator or Evaluator(Cache(job.policy), lambda: answer(FIT, None))
        if job.threads != threads:
            limit_threads(threads := job.threads)
        value = execute(job, evaluator)
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.empty_cache()  # the other workers share the GPU
        answer(DONE, value)
