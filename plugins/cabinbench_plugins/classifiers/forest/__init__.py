"""A random forest on binned columns, and its fast way to score subsets of them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
from sklearn.utils.class_weight import compute_sample_weight

from cabinbench import Choice, Classifier, Context, InputError, Int, Splits, Subset
from cabinbench_plugins.threads import in_threads

from .bins import encode, find_edges
from .trees import MAX_DRAWS, Rules, find_leaves, grow, held_out_votes, is_sound

TREES_PER_TASK = 10
FEWEST_TREES = 4  # in a score at less than the full effort

Share = Annotated[float, Field(gt=0, le=1)]


class Forest(Classifier):
    """A fast random forest that takes missing values.

    Breiman (2001): Gini trees on bootstrap samples, with `max_features` columns tried at each
    split. Columns are first cut into 63 bins, and each split learns a side for missing values.
    `class_weight` sets how often a class's rows are drawn. With `importance`, the out-of-bag
    permutation importance of each column is reported and kept as `feature_importances_`.
    """

    n_estimators: PositiveInt = 100
    max_features: Literal["sqrt", "log2"] | PositiveInt | Share | None = "sqrt"
    max_depth: PositiveInt | None = None
    min_samples_leaf: PositiveInt = 1
    class_weight: Literal["balanced"] | dict[Any, NonNegativeFloat] | None = None
    importance: bool = False

    space = {
        "n_estimators": Choice(100, 200, 300),
        "max_features": Choice("sqrt", "log2", 0.3),
        "min_samples_leaf": Int(1, 32, log=True),
    }
    accepts_missing = True

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        X, y = self.check_training(X, y)
        X = X.astype(float, copy=False)
        self.classes_, labels = np.unique(y, return_inverse=True)
        columns, rules = np.arange(X.shape[1]), self._rules(len(self.classes_), X.shape[1])
        self.edges_ = find_edges(X, labels)
        codes = encode(X, self.edges_)
        draws, seeds = self._bootstraps(y, context.seed)
        no_rows, no_votes = np.empty((0, 0), np.uint8), np.empty((0, 0))

        def tree(drawn: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
            return grow(codes, labels, drawn, seed, columns, rules, no_rows, no_votes)

        with ThreadPoolExecutor(context.threads) as pool:
            self.nodes_, self.leaves_ = map(list, zip(*pool.map(tree, draws, seeds)))
        if self.importance:
            self.feature_importances_ = self._importances(codes, labels, draws, seeds, context)
            names = context.columns or [str(column) for column in columns]
            context.report.ranking("forest: importance", names, self.feature_importances_)
        return self

    def predict_proba(self, X: np.ndarray, context: Context = Context()) -> np.ndarray:
        X = self.check_rows(X).astype(float, copy=False)
        codes = encode(X, self.edges_)

        def shares(nodes: np.ndarray, leaves: np.ndarray) -> np.ndarray:
            return leaves.take(find_leaves(nodes, codes), axis=0)

        votes = np.zeros((len(X), len(self.classes_)))
        for vote in in_threads(context.threads, shares, self.nodes_, self.leaves_):
            votes += vote
        return votes / votes.sum(axis=1, keepdims=True)

    def check_state(self) -> None:
        """Refuse loaded trees in which `find_leaves` would leave its arrays, or never end."""
        for nodes, leaves in zip(getattr(self, "nodes_", ()), getattr(self, "leaves_", ())):
            if not is_sound(nodes, len(leaves), len(self.edges_)):
                raise ValueError("a tree's index points outside its array")

    def subset_predictor(
        self, X: np.ndarray, y: np.ndarray, splits: Splits, context: Context = Context()
    ) -> ForestSubsets:
        return ForestSubsets(self, X, y, splits, context)

    def _rules(self, n_classes: int, width: int) -> Rules:
        match self.max_features:
            case None:
                tried = width
            case "sqrt":
                tried = int(np.sqrt(width))
            case "log2":
                tried = int(np.log2(width))
            case int() | np.integer() as count:
                tried = int(count)
            case share:
                tried = int(share * width)
        return Rules(n_classes, max(tried, 1), self.max_depth or 2**31, self.min_samples_leaf)

    def _bootstraps(self, y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return how often each tree draws each row, and each tree's seed."""
        chances = None
        if self.class_weight is not None:
            chances = self._row_weights(y)
            if chances.sum() == 0:
                raise InputError(
                    "'class_weight' of forest is 0 for every class in the training rows"
                )
            chances = chances / chances.sum()
        random = np.random.default_rng(seed)
        draws = np.empty((self.n_estimators, len(y)), np.uint16)
        seeds = np.empty(self.n_estimators, np.int64)
        for tree in range(self.n_estimators):
            drawn = random.choice(len(y), len(y), p=chances)
            draws[tree] = np.bincount(drawn, minlength=len(y)).clip(max=MAX_DRAWS)
            seeds[tree] = random.integers(2**62)
        return draws, seeds

    def _row_weights(self, y: np.ndarray) -> np.ndarray:
        if isinstance(self.class_weight, dict):
            return np.array([self.class_weight.get(label, 1.0) for label in y.tolist()], float)
        return compute_sample_weight(self.class_weight, y)

    def _importances(
        self,
        codes: np.ndarray,
        y: np.ndarray,
        draws: np.ndarray,
        seeds: np.ndarray,
        context: Context,
    ) -> np.ndarray:
        """Measure the accuracy that a tree loses out of bag when each column is shuffled."""

        def losses(tree: int) -> np.ndarray:
            unseen = draws[tree] == 0
            rows, true = codes.compress(unseen, axis=1), y[unseen]
            nodes, leaf_classes = self.nodes_[tree], self.leaves_[tree].argmax(axis=1)
            random, lost = np.random.default_rng(seeds[tree]), np.zeros(len(rows))
            intact = np.sum(leaf_classes[find_leaves(nodes, rows)] == true)
            for column in np.intersect1d(nodes[:, 0], np.arange(len(rows))):
                kept = rows[column].copy()
                rows[column] = random.permutation(kept)
                lost[column] = intact - np.sum(leaf_classes[find_leaves(nodes, rows)] == true)
                rows[column] = kept
            return lost / max(len(true), 1)

        with ThreadPoolExecutor(context.threads) as pool:
            return np.mean(list(pool.map(losses, range(self.n_estimators))), axis=0)


@dataclass(eq=False)
class _Fold:
    """One split's binned rows and bootstrap draws, which serve every subset of columns."""

    held: np.ndarray
    held_codes: np.ndarray
    codes: np.ndarray
    y: np.ndarray
    draws: np.ndarray
    seeds: np.ndarray


class ForestSubsets:
    """Predicts what a forest refitted on each subset would. Less `effort` grows fewer trees."""

    can_hurry = True

    def __init__(
        self, forest: Forest, X: np.ndarray, y: np.ndarray, splits: Splits, context: Context
    ) -> None:
        self.forest, self.X, self.y, self.context = forest, X, y, context
        self.n_classes = int(y.max()) + 1
        self.folds = [self._prepare(train, held) for train, held in splits]

    def predict(self, subsets: Sequence[Subset], effort: float) -> Iterator[np.ndarray]:
        every = self.forest.n_estimators
        count = min(every, max(FEWEST_TREES, round(effort * every)))
        starts = range(0, count, TREES_PER_TASK)
        batches = [slice(start, min(start + TREES_PER_TASK, count)) for start in starts]
        with ThreadPoolExecutor(self.context.threads) as pool:
            votes = pool.map(self._votes, *zip(*product(subsets, self.folds, batches)))
            for _ in subsets:
                predicted = np.empty_like(self.y)
                for fold in self.folds:
                    predicted[fold.held] = np.argmax(sum(next(votes) for _ in batches), axis=1)
                yield predicted

    def importances(self, subset: Subset) -> np.ndarray:
        forest = replace(self.forest, importance=True)
        return forest.fit(self.X[:, subset], self.y, self.context).feature_importances_

    def _prepare(self, train: np.ndarray, held: np.ndarray) -> _Fold:
        X, y = self.X[train], self.y[train]
        edges = find_edges(X, y)
        draws, seeds = self.forest._bootstraps(y, self.context.seed)
        return _Fold(held, encode(self.X[held], edges), encode(X, edges), y, draws, seeds)

    def _votes(self, subset: Subset, fold: _Fold, trees: slice) -> np.ndarray:
        rules = self.forest._rules(self.n_classes, len(subset))
        draws, seeds, columns = fold.draws[trees], fold.seeds[trees], np.array(subset)
        return held_out_votes(fold.codes, fold.y, draws, seeds, columns, rules, fold.held_codes)
