"""Recipes by tasks: each one's scores, mean rank, and mean gain over the plain baseline."""

from dataclasses import dataclass

import numpy as np

from cabinbench.reporting.statistics.bootstrap import LEVEL
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable, Bounds, grouped
from cabinbench.store.records import ACCESS_LEVELS, Access, widest

FEWEST_TASKS = 3  # for an interval


@dataclass(eq=False)
class SuiteEntry:
    """A recipe or the baseline. It has a rank and a gain only if it finished on every task."""

    rows: list[BoardRow]
    scores: np.ndarray  # macro-F1 by task, or NaN
    rank: float | None = None
    gain: float | None = None
    interval: Bounds | None = None

    @property
    def access(self) -> Access:
        return widest(row.access for row in self.rows)


@dataclass(frozen=True)
class RecipeSuite:
    tasks: list[list[BoardTable]]  # the tables of each, whose scores are averaged
    entries: list[SuiteEntry]


def recipe_suite(tables: list[BoardTable]) -> RecipeSuite | None:
    """Compare recipes over the datasets that any ran on without a leak, if there are several."""
    honest = (t for t in tables if not t.record["leaky"] and not t.record["shuffled"])
    with_recipes = (t for t in honest if any(row.from_recipe for row in t.ranked))
    tasks = list(grouped((table.record["data"], table) for table in with_recipes).values())
    pipelines = grouped(
        (row.pipeline(), row)
        for task in tasks
        for table in task
        for row in table.ranked
        if row.from_recipe or is_baseline(row)
    )
    if len(tasks) < 2 or len(pipelines) < 2:
        return None
    entries = [SuiteEntry(rows, _scores(rows, tasks)) for rows in pipelines.values()]
    complete = [entry for entry in entries if not np.isnan(entry.scores).any()]
    baseline = next((entry for entry in complete if is_baseline(entry.rows[0])), None)
    for entry in complete:
        entry.rank = _mean_rank(entry, complete)
        if baseline and entry is not baseline:
            entry.gain, entry.interval = _mean_with_interval(entry.scores - baseline.scores)
    entries.sort(key=lambda entry: (ACCESS_LEVELS.index(entry.access), entry.rank or np.inf))
    return RecipeSuite(tasks, entries)


def is_baseline(row: BoardRow) -> bool:
    """Whether the row leaves its whole pipeline at the defaults."""
    return row.pipeline() == tuple(row.defaults.values())


def _scores(rows: list[BoardRow], tasks: list[list[BoardTable]]) -> np.ndarray:
    def on(table: BoardTable) -> float:
        return next((row.macro_f1 for row in table.rows if row in rows), np.nan)

    return np.array([np.mean(list(map(on, task))) for task in tasks])


def _mean_rank(entry: SuiteEntry, entries: list[SuiteEntry]) -> float:
    """Among the entries that see no more of the test driver. Equal scores share their places."""
    level = ACCESS_LEVELS.index
    rivals = np.array([e.scores for e in entries if level(e.access) <= level(entry.access)])
    places = (rivals > entry.scores).sum(0) + ((rivals == entry.scores).sum(0) + 1) / 2
    return float(places.mean())


def _mean_with_interval(gains: np.ndarray) -> tuple[float, Bounds | None]:
    """The mean over tasks, and Student's interval for the mean on others like them."""
    from scipy.special import stdtrit

    mean, tasks = float(gains.mean()), len(gains)
    if tasks < FEWEST_TASKS:
        return mean, None
    reach = float(stdtrit(tasks - 1, (1 + LEVEL) / 2) * gains.std(ddof=1) / np.sqrt(tasks))
    return mean, (mean - reach, mean + reach)
