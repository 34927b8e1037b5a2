"""Which worker gets a job."""

import os
import sys
from contextlib import closing

import pytest

from cabinbench.cache import CachePolicy
from cabinbench.execution import pool
from cabinbench.execution.execute import Job
from cabinbench.experiment.graph.machine import Machine
from cabinbench.registry.configured import components_in
from cabinbench.registry.resolver import configure

NODE = """
import os
from cabinbench.experiment.graph.evaluator import Node

class Pid(Node):
    stored = False

    def __init__(self, number, runtimes):
        self.key, self.runtimes = str(number), runtimes

    def compute(self, evaluator):
        return os.getpid()
"""


@pytest.fixture
def job(tmp_path, monkeypatch):
    (tmp_path / "pid_node.py").write_text(NODE)
    monkeypatch.syspath_prepend(tmp_path)
    from pid_node import Pid

    return lambda number, *runtimes: Job(Pid(number, runtimes), 1, True, CachePolicy())


@pytest.mark.parametrize(("clash", "expected"), [(False, [0, 0, 0, 0]), (True, [0, 0, 0, 1])])
def test_torch_and_lightgbm_get_separate_workers_where_they_clash(
    job, monkeypatch, clash, expected
):
    monkeypatch.setattr(pool, "RUNTIMES_CLASH", clash)
    pids = []
    with closing(pool.Pool(pool.Limits())) as workers:
        for number, runtimes in enumerate([["torch"], [], ["torch"], ["lightgbm"]]):
            workers.submit(job(number, *runtimes))
            pids.append(workers.wait()[1].value)
        assert [list(dict.fromkeys(pids)).index(pid) for pid in pids] == expected
        if clash:
            with pytest.raises(ProcessLookupError):
                os.kill(pids[0], 0)


def test_a_worker_that_cannot_start_fails_its_job(job, monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with closing(pool.Pool(pool.Limits())) as workers:
        workers.submit(job(0))
        assert "exit code 1" in workers.wait()[1].error


@pytest.mark.parametrize(
    ("text", "runtimes"),
    [("lda", ()), ("mlp", ("torch",)), ("ensemble[estimators=[boosting]]", ("lightgbm",))],
)
def test_a_stage_needs_the_runtimes_of_all_that_it_holds(text, runtimes):
    components = components_in(configure("classifier", text))
    assert Machine().conditions(components, 1).runtimes == runtimes
