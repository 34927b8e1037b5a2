"""Which task runs next, and on how many threads."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from cabinbench.plan.tasks import Task
from cabinbench.runner.execute import Failure, Job
from cabinbench.runner.pool import Here, Pool


def schedule(
    tasks: Collection[Task], pool: Pool | Here, cores: int, threads: int | None
) -> Iterator[tuple[Task, Any]]:
    """Each task as it ends, with its value or `Failure`. One that needs a failed task fails too.

    Tasks that others wait for go first, so that the last ones can fill every core.
    """
    dependants: dict[Task, list[Task]] = defaultdict(list)
    for task in tasks:
        for need in task.needs:
            dependants[need].append(task)
    waiting = {task: len(task.needs) for task in tasks}
    rank = {task: (task not in dependants, place) for place, task in enumerate(tasks)}
    ready = sorted((rank[task], task) for task in tasks if not task.needs)
    running: dict[str, Task] = {}
    free = cores
    while ready or running:
        while ready:
            task = ready[0][1]
            budget = threads or max(1, cores // task.peers)
            if running and budget > free:
                break
            heapq.heappop(ready)
            running[task.node.key], free = task, free - budget
            pool.submit(Job(task.node, budget, task.wanted))
        job, value = pool.wait()
        free += job.threads
        ended = [running.pop(job.node.key)]
        for task in ended:
            yield task, value
            for dependant in (each for each in dependants.get(task, ()) if each in waiting):
                waiting[dependant] -= 1
                if isinstance(value, Failure) and not dependant.tolerant:
                    del waiting[dependant]
                    ended.append(dependant)
                elif not waiting[dependant]:
                    heapq.heappush(ready, (rank[dependant], dependant))
