"""What runs on a Dask worker. Each job goes on to a process of its own, as it does locally."""

import asyncio
import pickle
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cabinbench.cache import Cache, prune_cache
from cabinbench.errors import InputError
from cabinbench.execution.pool import Limits, Pool
from cabinbench.registry.catalogue import Catalogue
from cabinbench.registry.code import harness_digest

_pools: dict[tuple[str, int], Pool] = {}


@dataclass(frozen=True)
class Reply:
    """A job's value, and what the cache keeps of it; or why the job has not run."""

    worker: str
    value: Any = None
    stored: bytes | None = None
    lacks: Sequence[str] = ()
    differs: str | None = None


def differing(code: bytes) -> str | None:
    """The first part of the client's code that is not the same here."""
    harness, components = pickle.loads(code)
    if harness != harness_digest():
        return "cabinbench, Python or a core library"
    catalogue = Catalogue()
    for entry, expected in components:
        try:
            if catalogue.describe(entry).code != expected:
                return f"the {entry.kind} '{entry.name}'"
        except InputError as error:
            return f"the {entry.kind} '{entry.name}' ({error})"
    return None


async def differing_soon(code: bytes) -> str | None:
    """Off the worker's event loop, which imports would hold up."""
    return await asyncio.to_thread(differing, code)


_checked: set[tuple[str, bytes]] = set()


def serve(
    run: str,
    code: bytes,
    job: bytes,
    reads: Sequence[str],
    sent: Mapping[str, bytes],
    limits: Limits,
) -> Reply:
    from distributed import get_worker

    name, cache = str(get_worker().name), Cache()
    if (run, code) not in _checked and (differs := differing(code)):
        return Reply(name, differs=differs)
    _checked.add((run, code))
    for key, pickled in sent.items():
        cache.write_bytes(key, pickled)
    if lacks := [key for key in reads if key not in cache and key not in sent]:
        return Reply(name, lacks=lacks)
    pool = _pools.setdefault((run, threading.get_ident()), Pool(limits))
    pool.submit(pickle.loads(job))
    done, value = pool.wait()
    stored = cache.read_bytes(done.node.key)
    return Reply(name, value, None if stored is None else bytes(stored))


def finish(run: str) -> None:
    for key in [key for key in _pools if key[0] == run]:
        _pools.pop(key).close()
    prune_cache()
