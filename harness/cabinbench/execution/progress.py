"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import timedelta

from cabinbench.execution.execute import Ending
from cabinbench.execution.tasks import Task

LOG_EVERY = 15


def tracked(
    ended: Iterator[tuple[Task, Ending]], tasks: Collection[Task], title: str
) -> Iterator[tuple[Task, Ending]]:
    """Pass on each task that ends, and show how many are done and how long the rest may take."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console, left = Console(stderr=True), Counter(task.kind for task in tasks)
    took: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0])
    columns = title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    last = logged = start = time.monotonic()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        line = bar.add_task("", total=len(tasks))
        for done, (task, value) in enumerate(ended, 1):
            # Fits differ a thousandfold, so each kind is forecast from its own.
            now, record = time.monotonic(), took[task.kind]
            record[:], last = (record[0] + now - last, record[1] + 1), now
            left[task.kind] -= 1
            usual = (now - start) / done
            seconds = sum(
                n * (took[k][0] / took[k][1] if k in took else usual) for k, n in left.items()
            )
            forecast = f"about {timedelta(seconds=round(seconds))} left"
            bar.update(line, advance=1, description=forecast)
            if not console.is_terminal and now - logged > LOG_EVERY:
                logged = now
                console.print(f"{title} {done}/{len(tasks)}, {forecast}", highlight=False)
            yield task, value
