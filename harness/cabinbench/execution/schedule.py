"""Which task runs next, and on how many threads."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator

from cabinbench.cache import CachePolicy
from cabinbench.execution.execute import Ending, Failure, Job
from cabinbench.execution.pool import Backend
from cabinbench.execution.tasks import Task


def schedule(
    tasks: Collection[Task], backend: Backend, threads: int | None, policy: CachePolicy
) -> Iterator[tuple[Task, Ending]]:
    """Run tasks, and yield each as it ends. One that needs a failed task fails too.

    Of those that are ready the earliest goes first, so that rows finish one after another.
    """
    dependants: dict[Task, list[Task]] = defaultdict(list)
    for task in tasks:
        for need in task.needs:
            dependants[need].append(task)
    waiting = {task: len(task.needs) for task in tasks}
    rank = {task: place for place, task in enumerate(tasks)}
    ready = sorted((rank[task], task) for task in tasks if not task.needs)
    running: dict[str, Task] = {}
    crowded_out: set[Task] = set()
    busy = 0
    while ready or running:
        while ready:
            task, cores = ready[0][1], backend.cores
            budget = task.node.threads or threads or max(1, cores // task.peers)
            alone = not crowded_out.isdisjoint([task, *running.values()])
            if running and (alone or busy + budget > cores):
                break
            heapq.heappop(ready)
            running[task.node.key], busy = task, busy + budget
            backend.submit(Job(task.node, budget, task.wanted, policy), task.reads)
        job, value = backend.wait()
        busy -= job.threads
        ended = [task := running.pop(job.node.key)]
        if isinstance(value, Failure) and value.out_of_gpu_memory and task not in crowded_out:
            # Others may have filled the GPU, so it gets one more try with the GPU to itself.
            crowded_out.add(task)
            heapq.heappush(ready, (rank[task], task))
            continue
        for task in ended:
            yield task, value
            for dependant in (each for each in dependants.get(task, ()) if each in waiting):
                waiting[dependant] -= 1
                if isinstance(value, Failure) and not dependant.tolerant:
                    del waiting[dependant]
                    ended.append(dependant)
                elif not waiting[dependant]:
                    heapq.heappush(ready, (rank[dependant], dependant))
