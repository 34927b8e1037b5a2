"""Nodes, and how one is evaluated: from memory, from the cache, or by computing it."""

import random
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from cabinbench.cache import Cache
from cabinbench.digests import digest
from cabinbench.errors import PluginError
from cabinbench.registry.catalogue import Catalogue
from cabinbench.registry.code import harness_digest
from cabinbench.registry.configured import Step, walk

T = TypeVar("T")
MEMORY = 2**29
WORTH_KEEPING = 0.5


class Node(Generic[T]):
    """A value named by a key of everything that it depends on.

    A `stored` node is a task of its own and goes to the cache; the others are cheap to make again.
    """

    stored: ClassVar[bool] = True
    fits: ClassVar[bool] = False
    key: str

    def name(self, *content: Any) -> None:
        self.key = digest(type(self).__name__, harness_digest(), *content)

    def needs(self) -> Sequence["Node[Any]"]:
        return ()

    def compute(self, evaluator: "Evaluator") -> T:
        raise NotImplementedError


def graph(results: Iterable[Node[Any]]) -> dict[str, Node[Any]]:
    """These nodes and all that they need, by key."""
    seen: dict[str, Node[Any]] = {}
    waiting = list(results)
    while waiting:
        if (node := waiting.pop()).key not in seen:
            seen[node.key] = node
            waiting += node.needs()
    return seen


class Evaluator:
    def __init__(self, cache: Cache, on_fit: Callable[[], None] = lambda: None) -> None:
        self.cache, self.on_fit, self.threads = cache, on_fit, 1
        self._memory: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._size = 0
        self._thrifty = False
        self._verified: set[str] = set()

    def get(self, node: Node[T]) -> T:
        if node.key not in self._memory:
            found = self.cache.read(node.key) if node.stored else None
            self._remember(node.key, found or self._compute(node))
        self._memory.move_to_end(node.key)
        value: T = self._memory[node.key][0]
        return value

    @contextmanager
    def thrifty(self) -> Iterator[None]:
        """Keep only slow work on disk: most of a search's trials are never asked for again."""
        self._thrifty = True
        try:
            yield
        finally:
            self._thrifty = False

    def build(self, step: Step, seed: int = 0) -> Any:
        """The step's component, provided that its code is still what the key was made of."""
        for about in (part.about for part in walk(step) if isinstance(part, Step)):
            if about.entry.file or about.code not in self._verified:
                if Catalogue().describe(about.entry).code != about.code:
                    raise PluginError(f"the code of '{about.entry.name}' changed during the run")
                self._verified.add(about.code)
        if any(part.about.uses_torch for part in walk(step) if isinstance(part, Step)):
            import torch

            torch.manual_seed(seed)
        # For components that draw from the global generators.
        random.seed(seed)
        np.random.seed(seed)
        step.about.entry.load()  # an import is not part of the fit's time
        self.on_fit()
        return step.build()

    def fitted(self, node: Node[Any], stage: Any) -> None:
        """Told of each fitted stage. A run keeps only their outputs; an export keeps them."""

    def _compute(self, node: Node[T]) -> tuple[T, int]:
        start = time.perf_counter()
        value = node.compute(self)
        quick = self._thrifty and time.perf_counter() - start < WORTH_KEEPING
        if node.stored and not quick:
            return value, self.cache.write(node.key, value)
        return value, getattr(value, "nbytes", 0)

    def _remember(self, key: str, sized: tuple[Any, int]) -> None:
        self._memory[key] = sized
        self._size += sized[1]
        while len(self._memory) > 4096 or (self._size > MEMORY and len(self._memory) > 8):
            self._size -= self._memory.popitem(last=False)[1][1]
