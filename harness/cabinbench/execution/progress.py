"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from datetime import timedelta

from cabinbench.execution.execute import Ending
from cabinbench.execution.tasks import Task

LOG_EVERY = 15
WARM_UP = 2  # the first tasks of a kind also wait for imports and compilers


class Forecast:
    """The time that is left. Tasks differ a thousandfold, so each kind is forecast from its own."""

    def __init__(self, kinds: Iterable[Hashable]) -> None:
        self._left, self._done = Counter(kinds), Counter[Hashable]()
        self._seconds: dict[Hashable, float] = defaultdict(float)

    def add(self, kind: Hashable, seconds: float) -> None:
        """Count a task that ended this long after the one before."""
        self._left[kind] -= 1
        self._done[kind] += 1
        self._seconds[kind] += seconds if self._done[kind] > WARM_UP else 0

    def __str__(self) -> str:
        left = +self._left
        known = [kind for kind in left if self._done[kind] > WARM_UP]
        seconds = sum(left[k] * self._seconds[k] / (self._done[k] - WARM_UP) for k in known)
        if len(known) == len(left):
            return f"about {timedelta(seconds=round(seconds))} left"
        return f"at least {timedelta(seconds=round(seconds))} left" if seconds >= 1 else ""


def tracked(
    ended: Iterator[tuple[Task, Ending]], tasks: Collection[Task], title: str
) -> Iterator[tuple[Task, Ending]]:
    """Pass on each task that ends, and show how many are done and how long the rest may take."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console, forecast = Console(stderr=True), Forecast(task.kind for task in tasks)
    columns = title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    last = logged = time.monotonic()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        line = bar.add_task("", total=len(tasks))
        for done, (task, value) in enumerate(ended, 1):
            forecast.add(task.kind, (now := time.monotonic()) - last)
            bar.update(line, advance=1, description=str(forecast))
            if not console.is_terminal and now - logged > LOG_EVERY:
                logged = now
                said = filter(None, [f"{title} {done}/{len(tasks)}", str(forecast)])
                console.print(", ".join(said), highlight=False)
            last = now
            yield task, value
