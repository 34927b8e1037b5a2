"""Nodes, and how one is evaluated: from memory, from the cache, or by computing it."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from cabinbench import tracing
from cabinbench.cache import Cache, Cached
from cabinbench.digests import digest
from cabinbench.registry.code import harness_digest

MEMORY_BYTES = 2**29
WORTH_KEEPING_SECONDS = 0.5


class Node[T]:
    """A value that is named by a key of everything that it depends on."""

    # Whether it is a task of its own, and goes to the cache. The others are cheap to make again.
    stored: ClassVar[bool] = True
    # Whether a worker keeps it in memory. A recording is mapped anew whenever it is needed.
    remembered: ClassVar[bool] = True
    # Whether the files that it read count towards what uses it. A dataset's content does instead.
    passes_trace: ClassVar[bool] = True
    fits: ClassVar[bool] = False

    key: str
    component: str = ""  # the name of what does its work
    threads: int | None = None  # set where its result depends on them
    runtimes: tuple[str, ...] = ()  # see `Conditions`

    def name(self, *content: object) -> None:
        self.key = digest(type(self).__name__, harness_digest(), *content)

    @property
    def level(self) -> str:
        """Nodes of one level run side by side. With fewer than cores, each gets more threads."""
        return type(self).__name__

    def needs(self) -> Sequence[Node[object]]:
        """The nodes whose values `compute` asks for."""
        return ()

    def compute(self, evaluator: Evaluator) -> T:
        raise NotImplementedError


def graph(results: Iterable[Node[object]]) -> dict[str, Node[object]]:
    """These nodes and all that they need, by key."""
    seen: dict[str, Node[object]] = {}
    waiting = list(results)
    while waiting:
        if (node := waiting.pop()).key not in seen:
            seen[node.key] = node
            waiting += node.needs()
    return seen


class Evaluator:
    """Gives the values of nodes in this process. `on_fit` is called as each fit begins."""

    def __init__(self, cache: Cache, on_fit: Callable[[], None] = lambda: None) -> None:
        self.cache, self.on_fit, self.threads = cache, on_fit, 1
        self._memory: OrderedDict[str, Cached] = OrderedDict()
        self._size = 0
        self._thrifty = False

    def get[T](self, node: Node[T]) -> T:
        found = self.traced(node)
        if node.passes_trace:
            tracing.add(found.trace)
        value: T = found.value
        return value

    def traced(self, node: Node[object]) -> Cached:
        """A node's value, with the files that were read and the access that was taken for it."""
        if node.key in self._memory:
            self._memory.move_to_end(node.key)
            return self._memory[node.key]
        found = (self.cache.read(node.key) if node.stored else None) or self._compute(node)
        if node.remembered:
            self._remember(node.key, found)
        return found

    @contextmanager
    def thrifty(self) -> Iterator[None]:
        """Keep only slow work on disk: most of a search's trials are never asked for again."""
        self._thrifty = True
        try:
            yield
        finally:
            self._thrifty = False

    def _compute(self, node: Node[object]) -> Cached:
        start = time.perf_counter()
        with tracing.recording(apart=not node.passes_trace) as recorder:
            value = node.compute(self)
        trace = recorder.trace
        quick = self._thrifty and time.perf_counter() - start < WORTH_KEEPING_SECONDS
        if node.stored and not quick:
            return Cached(value, self.cache.write(node.key, value, trace), trace)
        return Cached(value, getattr(value, "nbytes", 0), trace)

    def _remember(self, key: str, found: Cached) -> None:
        self._memory[key] = found
        self._size += found.size
        while len(self._memory) > 4096 or (self._size > MEMORY_BYTES and len(self._memory) > 8):
            self._size -= self._memory.popitem(last=False)[1].size
