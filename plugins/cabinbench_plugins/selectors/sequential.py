"""Wrapper selection: forward, backward and floating walks over one search."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from cabinbench import Context, InputError, Int, Selector, Subset, SubsetScorer

# The share of the full effort in each heat of a race. The best quarter of one enters the next.
HEATS = (0.04, 0.16)


class Search:
    """Moves between subsets of `width` columns, and keeps the best subset of each size."""

    def __init__(self, scorer: SubsetScorer, width: int, race: bool) -> None:
        self.scorer, self.width = scorer, width
        self.heats = HEATS if race and scorer.can_hurry else ()
        self.best: dict[int, Subset] = {}

    def score(self, subset: Subset) -> float:
        return float(self.scorer.scores([subset])[0])

    def add(self, subset: Subset) -> Subset:
        """The best subset with one column more."""
        others = (column for column in range(self.width) if column not in subset)
        return self._winner([tuple(sorted((*subset, column))) for column in others])

    def remove(self, subset: Subset, keep: Sequence[int] = ()) -> Subset:
        """The best subset with one column less. Of equals, the last column goes."""
        leaving = (column for column in reversed(subset) if column not in keep)
        return self._winner([tuple(c for c in subset if c != column) for column in leaving])

    def record(self, subset: Subset) -> bool:
        """Keep the subset if it beats the best of its size, and say whether it did."""
        holder = self.best.get(len(subset))
        if beats := holder is None or self.score(subset) > self.score(holder):
            self.best[len(subset)] = subset
        return beats

    def _winner(self, field: list[Subset]) -> Subset:
        for effort in self.heats:
            order = np.argsort(-self.scorer.scores(field, effort), kind="stable")
            field = [field[place] for place in order[: max(2, -(-len(field) // 4))]]
        # Only the winner of a race is scored in full, when it is recorded.
        return field[0] if self.heats else field[self.scorer.scores(field).argmax()]


class Sequential(Selector):
    """What the three selectors share. Each says how it walks, and which sizes it may return."""

    estimator: Any = "lssvm"
    metric: str = "accuracy"
    folds: Annotated[int, Field(ge=2)] = 10
    race: bool = True
    thin: bool = False

    nested = {"estimator": "classifier"}
    accepts_missing = True

    def walk(self, search: Search, seed: int) -> list[Subset]:
        """Run the search, and give the subsets to choose from."""
        raise NotImplementedError

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        if self.estimator is None:
            raise InputError(f"{self._name} needs a classifier as its 'estimator'")
        X, y = self.check_training(X, y)
        y = y if context.classes else np.unique(y, return_inverse=True)[1]
        rows, width = self._rows(y, context), X.shape[1]
        scorer = SubsetScorer(
            self.estimator, X[rows], y[rows], context.take(rows), self.metric, self.folds
        )
        search = Search(scorer, width, self.race)
        if search.heats:
            context.report.note(f"{self._name} raced its candidates; race=false scores all in full")
        chosen = max(self.walk(search, context.seed), key=search.score)

        self.support_ = np.isin(np.arange(width), chosen)
        self.subsets_ = [list(search.best[size]) for size in sorted(search.best)]
        self.scores_ = scorer.scores([tuple(subset) for subset in self.subsets_])
        self.importances_ = scorer.importances(chosen)
        self._report(context)
        return self

    @property
    def _name(self) -> str:
        return type(self).__name__.lower()

    def _rows(self, y: np.ndarray, context: Context) -> np.ndarray:
        if self.thin:
            rows = context.disjoint(y)
            enough = (np.bincount(y[rows], minlength=y.max() + 1)[y] >= self.folds).all()
            if enough and len(rows) < len(y):
                context.report.note(f"{self._name} searched on windows that do not overlap")
                return rows
        return np.arange(len(y))

    def _report(self, context: Context) -> None:
        sizes, lines = [len(subset) for subset in self.subsets_], {"inner folds": self.scores_}
        context.report.curve(f"{self._name}: best score", sizes, lines, "columns", self.metric)
        order = np.argsort(-self.importances_, kind="stable")
        ranked = np.flatnonzero(self.support_)[order]
        names = [context.columns[c] if context.columns else str(c) for c in ranked]
        context.report.ranking(f"{self._name}: importance", names, self.importances_[order])


class Sfs(Sequential):
    """Sequential forward selection: add the column that helps most, up to `max_features`.

    Returns the best subset on the way (Whitney 1971).
    """

    max_features: PositiveInt = 15

    space = {"max_features": Int(3, 30, log=True)}

    def walk(self, search: Search, seed: int) -> list[Subset]:
        subset: Subset = ()
        while len(subset) < min(self.max_features, search.width):
            subset = search.add(subset)
            search.record(subset)
        return list(search.best.values())


class Sbs(Sequential):
    """Sequential backward selection: drop the column missed least, down to `min_features`.

    Returns the best subset on the way. The defaults are those of Zhou, Fu and Liu's study of
    distraction: a forest's macro precision in five folds.
    """

    estimator: Any = "forest"
    metric: str = "macro_precision"
    folds: Annotated[int, Field(ge=2)] = 5
    thin: bool = True
    min_features: PositiveInt = 6

    def walk(self, search: Search, seed: int) -> list[Subset]:
        subset = tuple(range(search.width))
        search.record(subset)
        while len(subset) > self.min_features:
            subset = search.remove(subset)
            search.record(subset)
        return list(search.best.values())


class Sffs(Sequential):
    """Sequential floating forward selection: add a column, then drop any that sets a record.

    Pudil, Novovičová and Kittler (1994). The walk goes `lookahead` columns past `max_features`,
    since it may float back: by default as far as its longest run of removals, and at least one.
    `cautious` is mlxtend's variant, where a removal must also raise the current score, and
    never removes the column just added.
    """

    max_features: PositiveInt = 15
    lookahead: NonNegativeInt | None = None
    start: Literal["best", "random"] = "best"
    cautious: bool = False

    space = {"max_features": Int(3, 30, log=True)}

    def walk(self, search: Search, seed: int) -> list[Subset]:
        subset: Subset = ()
        if self.start == "random":
            subset = (int(np.random.RandomState(seed).randint(search.width)),)
            search.record(subset)
        longest_run = 1
        while len(subset) < min(self._last_size(longest_run), search.width):
            grown = search.add(subset)
            search.record(grown)
            subset = self._float(search, grown, newest=list(set(grown) - set(subset)))
            longest_run = max(longest_run, len(grown) - len(subset))
        return [best for size, best in search.best.items() if size <= self.max_features]

    def _last_size(self, longest_run: int) -> int:
        return self.max_features + (longest_run if self.lookahead is None else self.lookahead)

    def _float(self, search: Search, subset: Subset, newest: list[int]) -> Subset:
        while len(subset) > 2:
            smaller = search.remove(subset, keep=newest if self.cautious else ())
            if self.cautious and search.score(smaller) <= search.score(subset):
                break
            if not search.record(smaller):
                break
            subset = smaller
        return subset
