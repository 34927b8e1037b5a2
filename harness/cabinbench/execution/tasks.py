"""The work that is left: each stored node once, after those that it needs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cabinbench.experiment.graph.builder import Grapher
from cabinbench.experiment.graph.evaluator import Evaluator, Node, graph
from cabinbench.experiment.tuning import Tuned


@dataclass(eq=False)
class Task:
    node: Node[Any]
    needs: list["Task"] = field(default_factory=list)
    reads: Sequence[Node[Any]] = ()  # also those that are cached
    wanted: bool = False  # whether its value comes back
    # How many tasks of its kind the whole matrix has, cached or not. Few share the cores out.
    peers: int = 1

    @property
    def kind(self) -> tuple[str, str]:
        step = getattr(self.node, "step", None)
        return type(self.node).__name__, getattr(step, "name", str(step))

    @property
    def tolerant(self) -> bool:
        """A search goes on without the trials that fail."""
        return isinstance(self.node, Tuned)


class Planner:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.tasks: dict[str, Task] = {}
        self.cached: dict[str, Node[Any]] = {}
        self._below: dict[str, list[Task]] = {}

    def want(self, node: Node[Any], grapher: Grapher | None = None) -> Task | None:
        """Plan a stored node. None if the cache has it."""
        found = self._plan(node, grapher)
        for task in found:
            task.wanted = True
        return found[0] if found else None

    def _plan(self, node: Node[Any], grapher: Grapher | None) -> list[Task]:
        """The tasks that must end before this node can be had at little cost."""
        if node.key not in self._below:
            if node.stored and node.key in self.evaluator.cache:
                self.cached[node.key] = node
                self._below[node.key] = []
                return []
            needs: Sequence[Node[Any]] = node.needs()
            if isinstance(node, Tuned) and grapher:
                needs = node.known_work(self.evaluator, grapher)
            below = list(dict.fromkeys(t for need in needs for t in self._plan(need, grapher)))
            if node.stored:
                self.tasks[node.key] = Task(node, below, needs)
            self._below[node.key] = [self.tasks[node.key]] if node.stored else below
        return self._below[node.key]

    def count_peers(self, results: Iterable[Node[Any]]) -> None:
        """From the whole matrix, so that a resumed run gives each fit the threads it had."""
        seen = graph(results)
        counts = Counter(map(_level, seen.values()))
        for task in self.tasks.values():
            # What a search asks for is many tasks, whatever the matrix.
            task.peers = counts[_level(task.node)] if task.node.key in seen else 2**16


def _level(node: Node[Any]) -> str:
    return "Predict" if isinstance(node, Tuned) else getattr(node, "stage", type(node).__name__)
