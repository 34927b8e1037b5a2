"""The work that is left: each stored node once, after those that it needs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cabinbench.experiment.graph.builder import GraphBuilder
from cabinbench.experiment.graph.evaluator import Evaluator, Node, graph
from cabinbench.experiment.tuning import Tuned


@dataclass(eq=False)
class Task:
    """A stored node that the cache lacks."""

    node: Node[object]
    needs: list[Task] = field(default_factory=list)
    reads: Sequence[Node[object]] = ()  # also those that are cached
    wanted: bool = False  # whether its value comes back
    # How many tasks of its level the whole matrix has, cached or not. With fewer than there are
    # cores, each gets several threads.
    peers: int = 1

    @property
    def kind(self) -> tuple[str, str]:
        """What tasks that take about equally long have in common."""
        return type(self.node).__name__, self.node.component

    @property
    def tolerant(self) -> bool:
        """Whether it runs even if a task that it needs has failed, as a search does."""
        return isinstance(self.node, Tuned)


class Planner:
    """Works out the tasks behind the nodes that are wanted."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.tasks: dict[str, Task] = {}
        self.cached: dict[str, Node[object]] = {}
        self._below: dict[str, list[Task]] = {}

    def want(self, node: Node[object], builder: GraphBuilder | None = None) -> Task | None:
        """Plan a stored node, and return its task; None if the cache has it."""
        found = self.plan(node, builder)
        for task in found:
            task.wanted = True
        return found[0] if found else None

    def plan(self, node: Node[object], builder: GraphBuilder | None = None) -> list[Task]:
        """The tasks that must end before this node can be had at little cost."""
        if node.key not in self._below:
            if node.stored and node.key in self.evaluator.cache:
                self.cached[node.key] = node
                self._below[node.key] = []
                return []
            needs = node.needs()
            if isinstance(node, Tuned) and builder:
                needs = node.known_work(self.evaluator, builder)
            below = list(dict.fromkeys(t for need in needs for t in self.plan(need, builder)))
            if node.stored:
                self.tasks[node.key] = Task(node, below, needs)
            self._below[node.key] = [self.tasks[node.key]] if node.stored else below
        return self._below[node.key]

    def count_peers(self, results: Iterable[Node[object]]) -> None:
        """Count in the whole matrix, so that a resumed run gives each fit the threads it had."""
        seen = graph(results)
        counts = Counter(node.level for node in seen.values())
        for task in self.tasks.values():
            # What a search asks for is many tasks, whatever the matrix.
            task.peers = counts[task.node.level] if task.node.key in seen else 2**16
