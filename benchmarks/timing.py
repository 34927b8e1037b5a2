"""What every benchmark shares: a stopwatch, a timed command, and one way to print a comparison."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path


def timed[T](work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The shortest wall time of `work` in seconds, and its result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def command(*arguments: str | Path, cache: Path, repeats: int = 1) -> tuple[float, str]:
    """The wall time and output of `cabinbench ARGUMENTS`, with its cache in `cache`."""
    line = [sys.executable, "-m", "cabinbench", *map(str, arguments)]
    env = os.environ | {"CABINBENCH_CACHE": str(cache)}
    run = partial(subprocess.run, line, env=env, text=True, capture_output=True)
    seconds, done = timed(run, repeats)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return seconds, done.stdout


def compare(work: str, ours: float, peer: str, theirs: float, quality: str = "") -> None:
    print(
        f"{work}: {ours:.3g} s; {peer} {theirs:.3g} s; {theirs / ours:.1f}x. {quality}", flush=True
    )
