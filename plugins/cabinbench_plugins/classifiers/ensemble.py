from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.utils.class_weight import compute_sample_weight

from cabinbench import Blocks, Classifier, Context, InputError, Splits
from cabinbench_plugins.fusions.experts import Panel, Per

# The least probability. It is tiny, since an overconfident member still ranks its small ones well.
FLOOR = 1e-30
# What one pick adds to a member's exponent.
PICK_WEIGHT = 0.05


class WeighedProduct(Classifier):
    """A product of classifiers' probabilities, with exponents that a subclass finds out of fold."""

    estimators: Any = ("lda", "forest")
    per_modality: Any = ()
    per_block: Any = ()
    folds: Annotated[int, Field(ge=2)] = 5

    nested = dict.fromkeys(("estimators", "per_modality", "per_block"), "classifier")
    accepts_missing = True
    takes = "blocks"

    def fit(self, X: Blocks | np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        matrix, y = self.check_training(X.matrix if isinstance(X, Blocks) else X, y)
        blocks = X if isinstance(X, Blocks) else Blocks.of(features=matrix)
        weights = self.row_weights(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        panel = self._candidates(blocks, y, context)
        self.shares_ = np.bincount(y, weights) / weights.sum()
        probabilities = panel.cross_fitted(blocks, y, self.folds, context)[1]
        # A probability of 0, as a forest gives, would veto a class: use half the member's least.
        floors = np.where(probabilities > 0, probabilities, 1).min(axis=(0, 2)) / 2
        rows = _learnable(y, context.splits(y, self.folds), context)
        members = _log_probabilities(probabilities[rows], floors)
        truth = y[rows], weights[rows]
        # Temper each member first, or an overconfident one would lose however well it ranks.
        sharpness = np.array([best_exponent(member, *truth) for member in members])
        members *= sharpness[:, None, None]
        names = [expert.name for expert in panel.experts]
        picks = self.weigh(members, *truth, names, context)
        read_by = [frozenset(blocks.modalities[c] for c in e.columns) for e in panel.experts]
        reserves = _reserves(read_by, picks, [_loss(member, *truth) for member in members])

        used = np.flatnonzero(picks + reserves)
        self.exponents_ = (picks * sharpness)[used]
        self.reserves_ = (reserves * sharpness)[used]
        kept = replace(panel, experts=[panel.experts[number] for number in used])
        self.panel_, self.zeros_ = kept.fitted(blocks, y, context), floors[used]
        return self

    def row_weights(self, y: np.ndarray) -> np.ndarray:
        """Return each row's weight in the loss."""
        return compute_sample_weight("balanced", y)

    def pooled_columns(self, blocks: Blocks) -> np.ndarray:
        """Return the columns that candidates may see together with those of other blocks."""
        return np.arange(len(blocks.columns))

    def weigh(
        self,
        members: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        names: list[str],
        context: Context,
    ) -> np.ndarray:
        """Return each member's exponent, from log probabilities by member, class and row."""
        raise NotImplementedError

    def predict_proba(self, X: Blocks | np.ndarray) -> np.ndarray:
        blocks = X if isinstance(X, Blocks) else Blocks.of(features=self.check_rows(X))
        probabilities = self.panel_.probabilities(blocks)
        able = ~np.isnan(probabilities[..., 0])
        exponents = np.where((able @ self.exponents_ > 0)[:, None], self.exponents_, self.reserves_)
        logs = _log_probabilities(probabilities, self.zeros_)
        pooled = softmax(np.einsum("rm,mcr->rc", exponents, logs), axis=1)
        return np.where(able.any(axis=1)[:, None], pooled, self.shares_)

    def _candidates(self, blocks: Blocks, y: np.ndarray, context: Context) -> Panel:
        lists: dict[Per, Any] = {
            "concat": self.estimators,
            "modality": self.per_modality,
            "block": self.per_block,
        }
        panels = {
            per: Panel.of(given, per, blocks, y, context) for per, given in lists.items() if given
        }
        pooled, experts = self.pooled_columns(blocks), []
        for per, panel in panels.items():
            for expert in panel.experts:
                seen = expert.columns if per == "block" else np.intersect1d(expert.columns, pooled)
                experts += [replace(expert, columns=seen)] if len(seen) else []
        if not experts:
            raise InputError("ensemble needs at least one classifier for these modalities")
        return replace(panel, experts=experts)


class Ensemble(WeighedProduct):
    """Classifiers picked greedily, with replacement, on their out-of-fold predictions.

    Ensemble selection (Caruana et al. 2004), with a product in the place of its mean, so that
    independent modalities add up their evidence. The candidates are `estimators` on all columns,
    and those listed `per_modality` and `per_block` on each one's own; either may be a table by
    modality. The picked ones are refitted on all rows.
    """

    rounds: PositiveInt = 100
    class_weight: dict | Literal["balanced"] | None = "balanced"

    def row_weights(self, y: np.ndarray) -> np.ndarray:
        return compute_sample_weight(self.class_weight, y)

    def weigh(
        self,
        members: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        names: list[str],
        context: Context,
    ) -> np.ndarray:
        picks, losses = select(members, y, weights, self.rounds)
        context.report.ranking("Share of the picks", names, picks / picks.sum())
        rounds = np.arange(len(losses)) + 1
        context.report.curve("Selection", rounds, {"out of fold": losses}, "picks", "log loss")
        return PICK_WEIGHT * picks


def _learnable(y: np.ndarray, splits: Splits, context: Context) -> np.ndarray:
    """Return the rows whose class was in their inner training fold. No member can get the rest."""
    rows = np.sort(np.concatenate([held[np.isin(y[held], y[train])] for train, held in splits]))
    if len(np.unique(y[rows])) < min(2, len(np.unique(y))):
        raise InputError("ensemble needs two classes that each occur in several inner folds")
    if len(rows) < len(y):
        context.report.note("ensemble was weighed without a class that lies in one inner fold")
    return rows


def _reserves(read_by: list[frozenset[str]], picks: np.ndarray, losses: list[float]) -> np.ndarray:
    """Mark with 1 the best member for each modality that no picked member reads.

    These reserves judge the samples that have only such modalities.
    """
    read = set().union(*(read_by[number] for number in np.flatnonzero(picks)))
    reserves = np.zeros(len(picks))
    for number in np.argsort(losses):
        reserves[number] = not read_by[number] <= read
        read |= read_by[number]
    return reserves


def best_exponent(logs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """Find the exponent, from about 0.001 to 20, that minimises these probabilities' log loss."""
    best = minimize_scalar(
        lambda power: _loss(np.exp(power) * logs, y, weights),
        bounds=(-7, 3),
        options={"xatol": 0.01},
    )
    return float(np.exp(best.x))


def select(
    members: np.ndarray, y: np.ndarray, weights: np.ndarray, rounds: int
) -> tuple[np.ndarray, list[float]]:
    """Pick members while the loss falls. Return each one's picks, and the loss after each pick."""
    picks, pooled = np.zeros(len(members)), np.zeros(members.shape[1:])
    losses: list[float] = []
    for _ in range(rounds):
        offers = [_loss(pooled + PICK_WEIGHT * member, y, weights) for member in members]
        best = int(np.argmin(offers))
        if losses and offers[best] >= losses[-1]:
            break
        picks[best] += 1
        pooled += PICK_WEIGHT * members[best]
        losses.append(offers[best])
    return picks, losses


def _loss(logs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    return -np.average(log_softmax(logs, axis=0)[y, np.arange(len(y))], weights=weights)


def _log_probabilities(probabilities: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Return log probabilities by member, class and row; 0 where a member cannot predict."""
    logs = np.log(np.where(probabilities == 0, floors[:, None], probabilities).clip(FLOOR))
    return np.nan_to_num(logs).transpose(1, 2, 0).copy()
