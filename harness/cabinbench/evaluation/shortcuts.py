"""The shortcut audit: what a small model scores, out of fold, on data that should tell nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cabinbench.contracts.protocols import Split
from cabinbench.evaluation.suspects import clock_columns, label_columns
from cabinbench.evaluation.tree import SmallTree, binned

MAX_ROWS, MAX_FOLDS = 15_000, 5
MAX_COLUMNS = 48  # that one tree is given
# The search for copies of the label reads fewer rows, the more columns there are.
SEARCHED_ROWS, SEARCHED_CELLS, COLUMNS_AT_ONCE = (500, 3000), 1_000_000, 256
# A rule is looked for among this many columns, and must score this much with three and with one.
CANDIDATES, FAULTLESS, MEDIOCRE = 12, 0.99, 0.9
# "Well above chance" is this share of the way to a perfect score, and this many standard errors.
MIN_LIFT, MIN_Z = 0.1, 4.0


@dataclass(frozen=True)
class Shortcut:
    """A small model's macro-F1 on some `columns`, which come most useful first."""

    score: float
    chance: float
    columns: tuple[str, ...]
    significant: bool

    @property
    def well_above_chance(self) -> bool:
        return self.significant and self.score >= self.chance + MIN_LIFT * (1 - self.chance)


class Shortcuts:
    """Scores small models under a run's own splits. `groups` has each sample's subject."""

    def __init__(self, y: np.ndarray, splits: Sequence[Split], groups: np.ndarray | None) -> None:
        self.rows = np.random.RandomState(0).permutation(len(y))[:MAX_ROWS]
        self.y = np.unique(y[self.rows], return_inverse=True)[1]
        self.all_groups = groups
        self.groups = np.arange(len(self.rows)) if groups is None else groups[self.rows]
        # Many folds are merged into a few, each of which trains on what all its members train on.
        self.folds = []
        for first in range(min(len(splits), MAX_FOLDS)):
            members = splits[first::MAX_FOLDS]
            train = np.bincount(np.concatenate([s.train for s in members]), minlength=len(y))
            test = np.bincount(np.concatenate([s.test for s in members]), minlength=len(y))
            sides = train[self.rows] == len(members), test[self.rows] > 0
            if all(side.any() for side in sides):
                self.folds.append(sides)

    def clock(self, clocks: Mapping[str, np.ndarray]) -> Shortcut | None:
        """The score of these times alone."""
        return self._alone({name: times[self.rows] for name, times in clocks.items()}, bins=64)

    def clock_columns(self, matrix: np.ndarray, names: Sequence[str]) -> Shortcut | None:
        """The score of the columns that behave like a clock, alone."""
        found = clock_columns(matrix, self.all_groups)[: MAX_COLUMNS // 2]
        if not len(found):
            return None
        times = matrix[np.ix_(self.rows, found)]
        # A time of day differs between subjects, though each went through the same script.
        begun = np.full((self.groups.max() + 1, len(found)), np.nan)
        np.fmin.at(begun, self.groups, times)
        codes = binned(np.hstack([times, times - begun[self.groups]]), 64)
        picks = [np.arange(codes.shape[1])] * len(self.folds)
        return self._score(codes, [names[column] for column in found] * 2, picks)

    def missingness(self, shares: Mapping[str, np.ndarray]) -> Shortcut | None:
        """The score of how much each sample lacks of each column, alone."""
        return self._alone({name: share[self.rows] for name, share in shares.items()}, bins=32)

    def label_copies(self, matrix: np.ndarray, names: Sequence[str]) -> Shortcut | None:
        """The score of the best three columns among those that restate the label or a part."""
        values, trains = self._searched(matrix)
        blocks = np.array_split(values, 1 + len(names) // COLUMNS_AT_ONCE, axis=1)
        y = self.y[: len(values)]
        suspect = np.hstack([label_columns(block, y, trains) for block in blocks])
        if 2 * suspect.any(axis=1).sum() <= len(self.folds):
            return None
        picks = [np.flatnonzero(each)[:MAX_COLUMNS] for each in suspect]
        return self._best(3, matrix, names, picks)

    def label_rule(self, matrix: np.ndarray, names: Sequence[str]) -> Shortcut | None:
        """The score of the best three columns, if the label is a rule over them.

        Such columns are mediocre one by one and faultless together. Measurements add up slowly.
        """
        values, trains = self._searched(matrix)
        y = self.y[: len(values)]
        picks = [_most_different(values[train], y[train])[:CANDIDATES] for train in trains]
        # One fold rules out nearly all data, at a fraction of the cost.
        for folds in (picks[:1], picks):
            found = self._best(3, matrix, names, folds)
            if not found or found.score < FAULTLESS - 0.02 * (len(folds) < len(picks)):
                return None
        single = self._best(1, matrix, names, picks)
        return found if single and single.score <= MEDIOCRE else None

    def _searched(self, matrix: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The rows in which columns are picked, and which of them train in each fold."""
        n = np.clip(SEARCHED_CELLS // max(matrix.shape[1], 1), *SEARCHED_ROWS)
        return matrix[self.rows[:n]], [train[:n] for train, _ in self.folds]

    def _best(
        self, count: int, matrix: np.ndarray, names: Sequence[str], picks: Sequence[np.ndarray]
    ) -> Shortcut | None:
        """The score of the `count` columns that a tree prefers among each fold's picks."""
        used = np.unique(np.concatenate([np.arange(0), *picks]))
        codes, best = binned(matrix[np.ix_(self.rows, used)], 256), []
        for (train, _), pick in zip(self.folds, picks):
            columns = np.searchsorted(used, pick)
            if len(columns) > count:
                gains = SmallTree.fit(codes[np.ix_(train, columns)], self.y[train]).gains
                columns = columns[np.argsort(-gains, kind="stable")[:count]]
            best.append(columns)
        return self._score(codes, [names[column] for column in used], best)

    def _alone(self, columns: Mapping[str, np.ndarray], bins: int) -> Shortcut | None:
        """The score of these columns, of which equal ones count once."""
        distinct: dict[bytes, str] = {}
        for name, values in columns.items():
            if (values != values[0]).any():
                distinct.setdefault(values.tobytes(), name)
        if not distinct:
            return None
        names = list(distinct.values())
        matrix = np.column_stack([columns[name] for name in names])
        picks = [_most_different(matrix[t], self.y[t])[:MAX_COLUMNS] for t, _ in self.folds]
        return self._score(binned(matrix, bins), names, picks)

    def _score(
        self, codes: np.ndarray, names: Sequence[str], picks: Sequence[np.ndarray]
    ) -> Shortcut | None:
        """Fit a tree in each fold, on the columns that were picked for it."""
        predicted, gains = np.full(len(self.y), -1), dict.fromkeys(names, 0.0)
        for (train, test), columns in zip(self.folds, picks):
            if len(columns):
                tree = SmallTree.fit(codes[np.ix_(train, columns)], self.y[train])
                predicted[test] = tree.predict(codes[np.ix_(test, columns)])
                for column, gain in zip(columns, tree.gains):
                    gains[names[column]] += gain
        tested = predicted >= 0
        if not tested.any():
            return None
        y, predicted = self.y[tested], predicted[tested]
        useful = [name for name, gain in gains.items() if gain > 0.05 * sum(gains.values())]
        return Shortcut(
            score=_macro_f1(y, predicted),
            chance=1 / len(np.unique(y)),
            columns=tuple(sorted(useful or names, key=lambda name: -gains[name])[:3]),
            significant=_significant(y, predicted, self.groups[tested]),
        )


def _most_different(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns, from the one whose variance the classes explain best."""
    values = np.nan_to_num(values.astype(float)).clip(-1e100, 1e100)
    values -= values.sum(axis=0) / max(len(y), 1)
    members = np.unique(y)[:, None] == y
    between = ((members @ values) ** 2 / members.sum(axis=1, keepdims=True)).sum(axis=0)
    return np.argsort(-between / ((values**2).sum(axis=0) + 1e-300), kind="stable")


def _macro_f1(y: np.ndarray, predicted: np.ndarray) -> float:
    size = max(y.max(), predicted.max()) + 1
    true, said, right = (np.bincount(x, minlength=size) for x in (y, predicted, y[y == predicted]))
    return float(np.mean(2 * right[true > 0] / (true + said)[true > 0]))


def _significant(y: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> bool:
    """Whether balanced accuracy beats guessing, given that a subject's samples hang together."""
    counts = np.bincount(y, minlength=predicted.max() + 1)
    weights = 1 / (counts[y] * np.count_nonzero(counts))
    guessed = np.bincount(predicted, minlength=len(counts)) / len(y)
    excess = weights * ((y == predicted) - guessed[y])
    by_group = np.bincount(groups, excess - weights * excess.sum())
    variance = max((weights**2 * (guessed * (1 - guessed))[y]).sum(), (by_group**2).sum())
    return bool(excess.sum() > MIN_Z * np.sqrt(variance) + 1e-9)
