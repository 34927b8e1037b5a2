"""How the harness scales: with workers, with fits, with rows of a matrix, and with data."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from timing import command

SMALL = "--dataset=distraction_sim[drivers=10,seconds=30]"


def workers(folder: Path) -> None:
    seeds = [f"--seed={seed}" for seed in range(4)]
    line = "run", "--dataset=distraction_sim[drivers=30,step=0.75]", "--classifier=random_forest"
    one, two = (
        command(*line, *seeds, f"--jobs={n}", "--out", folder / f"o{n}", cache=folder / f"c{n}")[0]
        for n in (1, 2)
    )
    print(f"20 forests: one worker {one:.1f} s, two {two:.1f} s; {one / two:.2f}x")


def overhead(folder: Path) -> None:
    """What each further fit costs when the fit itself is next to free."""
    times = []
    for rows in (1, 201):
        flags = [f"--classifier=majority[random_state={row}]" for row in range(rows)]
        line = "run", SMALL, *flags, "--jobs=1", "--out", folder / f"fits{rows}"
        times.append(command(*line, cache=folder / f"cache{rows}")[0])
    print(f"overhead: {(times[1] - times[0]):.2f} ms a fit, over 1,000 fits")


def planning(folder: Path) -> None:
    flags = [f"--selector=mi[k={k}]" for k in range(1, 101)]
    flags += [f"--classifier=logistic[C={c}]" for c in range(1, 101)]
    command("run", SMALL, *flags[::100], "--dry-run", cache=folder / "cache1")
    seconds, printed = command("run", SMALL, *flags, "--dry-run", cache=folder / "cache1")
    print(f"planning: {seconds:.1f} s for {printed.splitlines()[-1]}")


def watched(*arguments: str) -> tuple[float, float]:
    """A command's seconds, and the peak memory of all its processes in GB."""
    start, peak = time.perf_counter(), 0
    run = psutil.Popen(arguments, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [run, *run.children()]))
        time.sleep(0.05)
    assert run.returncode == 0
    return time.perf_counter() - start, peak / 2**30


def data(folder: Path) -> None:
    """sim1's 68 drivers and about its 13,300 windows, then ten times both."""
    found = []
    for drivers in (68, 680):
        dataset = f"--dataset=distraction_sim[drivers={drivers},seconds=100,rate=10]"
        line = sys.executable, "-m", "cabinbench", "run", dataset, f"--out={folder}/d{drivers}"
        found.append(watched("env", f"CABINBENCH_CACHE={folder}/data{drivers}", *line))
    (seconds, memory), (longer, more) = found
    print(f"data: {seconds:.1f} s and {memory:.2f} GB")
    print(f"ten times as much: {longer / seconds:.1f}x the time, {more / memory:.1f}x the memory")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for measure in (overhead, planning, workers, data):
            measure(Path(scratch))
