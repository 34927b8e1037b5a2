"""What runs on a Dask worker. Each job goes on to a process of its own, as it does locally."""

import asyncio
import pickle
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cabinbench.cache import Cache, prune_cache
from cabinbench.errors import InputError
from cabinbench.execution.execute import Ending, Job
from cabinbench.execution.pool import Limits, Pool
from cabinbench.registry.catalogue import Catalogue
from cabinbench.registry.code import harness_digest
from cabinbench.registry.held import Imports

_pools: dict[tuple[str, int], Pool] = {}


@dataclass(frozen=True)
class Reply:
    """A job's value, and what the cache keeps of it; or why the job has not run."""

    worker: str
    value: Ending = None
    stored: bytes | None = None
    lacks: Sequence[str] = ()
    differs: str | None = None


def differing(code: bytes) -> str | None:
    """The first part of the client's code that is not the same here."""
    harness, components, versioned, imports = pickle.loads(code)
    if harness != harness_digest():
        return "cabinbench, Python or a core library"
    catalogue = Catalogue()
    for name, needed in imports.items():
        if Imports.of(needed.modules).digest != needed.digest:
            return f"what {name} imports"
    for entry, *expected in components:
        try:
            about = catalogue.describe(entry)
            if [about.code, about.libraries] != expected:
                return f"the {entry.kind} '{entry.name}'"
        except InputError as error:
            return f"the {entry.kind} '{entry.name}' ({error})"
    for configured, versions in versioned:
        if replace(configured).versions != versions:
            return ", ".join(versions)
    return None


async def differing_soon(code: bytes) -> str | None:
    """`differing` in a thread, since its imports would hold up the worker's event loop."""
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
    """Do one job, or answer with the cached values that this worker lacks for it."""
    from distributed import get_worker

    name = str(get_worker().name)
    if (run, code) not in _checked and (differs := differing(code)):
        return Reply(name, differs=differs)
    _checked.add((run, code))
    unpacked: Job = pickle.loads(job)
    cache = Cache(unpacked.policy)
    for key, packed in sent.items():
        cache.write(key, *pickle.loads(packed))
    if lacks := [key for key in reads if key not in cache and key not in sent]:
        return Reply(name, lacks=lacks)
    pool = _pools.setdefault((run, threading.get_ident()), Pool(limits))
    pool.submit(unpacked)
    done, value = pool.wait()
    return Reply(name, value, cache.read_bytes(done.node.key))


def finish(run: str) -> None:
    for key in [key for key in _pools if key[0] == run]:
        _pools.pop(key).close()
    prune_cache()
