"""Sharing work among the threads that a component is given."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def in_threads[T](threads: int, work: Callable[..., T], *items: Iterable[Any]) -> Iterator[T]:
    """Yield what `map` would. One thread needs no pool, which costs more than a live window."""
    if threads == 1:
        yield from map(work, *items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, *items)
