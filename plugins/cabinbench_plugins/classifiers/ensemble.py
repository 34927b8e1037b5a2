from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.utils.class_weight import compute_sample_weight

from cabinbench import Blocks, Classifier, Context, InputError, Splits
from cabinbench_plugins.fusions.experts import Panel, Per
from cabinbench_plugins.sides import require

# Far down, since an overconfident member still orders its small probabilities well.
FLOOR = 1e-30
# What one pick adds to a member's exponent.
STEP = 0.05


class Ensemble(Classifier):
    """Classifiers picked greedily, with replacement, on their out-of-fold predictions.

    Ensemble selection (Caruana et al. 2004), with a product in the place of its mean, so that
    independent modalities add up their evidence. The candidates are `estimators` on all columns,
    and those listed `per_modality` and `per_block` on each one's own; either may be a table by
    modality. The picked ones are refitted on all rows.
    """

    estimators: Any = ("lda", "forest")
    per_modality: Any = ()
    per_block: Any = ()
    folds: int = 5
    rounds: int = 100
    class_weight: dict | Literal["balanced"] | None = "balanced"

    nested = dict.fromkeys(("estimators", "per_modality", "per_block"), "classifier")
    accepts_missing = True
    takes = "blocks"

    def fit(self, blocks: Blocks, y: np.ndarray, context: Context = Context()) -> Self:
        require(self, positive=("rounds",))
        panel = self._candidates(blocks, y, context)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = compute_sample_weight(self.class_weight, y)
        self.shares_ = np.bincount(codes, weights) / weights.sum()
        opinions = panel.cross_fitted(blocks, y, self.folds, context)[1]
        # A forest's 0 is no veto: it says only that the chance is below the least that it can tell.
        zeros = np.where(opinions > 0, opinions, 1).min(axis=(0, 2)) / 2
        rows = _learnable(y, context.splits(y, self.folds), context)
        members, truth = _evidence(opinions[rows], zeros), (codes[rows], weights[rows])
        # Calibrated first, so that an overconfident member competes on what it knows.
        sharpness = np.array([calibrate(member, *truth) for member in members])
        members *= sharpness[:, None, None]
        picks, losses = select(members, *truth, self.rounds)
        reach = [frozenset(blocks.modalities[c] for c in e.columns) for e in panel.experts]
        reserves = _reserves(reach, picks, [_loss(member, *truth) for member in members])

        used = np.flatnonzero(picks + reserves)
        self.exponents_, self.reserves_ = (
            (STEP * picks * sharpness)[used],
            (reserves * sharpness)[used],
        )
        kept = replace(panel, experts=[panel.experts[number] for number in used])
        self.panel_, self.zeros_ = kept.fitted(blocks, y, context), zeros[used]
        names = [expert.name for expert in panel.experts]
        context.report.ranking("Share of the picks", names, picks / picks.sum())
        rounds = np.arange(len(losses)) + 1
        context.report.curve("Selection", rounds, {"out of fold": losses}, "picks", "log loss")
        return self

    def predict_proba(self, blocks: Blocks) -> np.ndarray:
        opinions = self.panel_.opinions(blocks)
        able = ~np.isnan(opinions[..., 0])
        exponents = np.where((able @ self.exponents_ > 0)[:, None], self.exponents_, self.reserves_)
        pooled = softmax(
            np.einsum("rm,mcr->rc", exponents, _evidence(opinions, self.zeros_)), axis=1
        )
        return np.where(able.any(axis=1)[:, None], pooled, self.shares_)

    def _candidates(self, blocks: Blocks, y: np.ndarray, context: Context) -> Panel:
        lists: dict[Per, Any] = {
            "concat": self.estimators,
            "modality": self.per_modality,
            "block": self.per_block,
        }
        panels = [Panel.of(given, per, blocks, y, context) for per, given in lists.items() if given]
        if not (experts := [expert for panel in panels for expert in panel.experts]):
            raise InputError("ensemble needs at least one classifier for these modalities")
        return replace(panels[0], experts=experts)


def _learnable(y: np.ndarray, splits: Splits, context: Context) -> np.ndarray:
    """The rows whose class their inner models had met. On the others, every member must fail."""
    rows = np.sort(np.concatenate([held[np.isin(y[held], y[train])] for train, held in splits]))
    if len(np.unique(y[rows])) < min(2, len(np.unique(y))):
        raise InputError("ensemble needs two classes that each occur in several inner folds")
    if len(rows) < len(y):
        context.report.note("ensemble was weighed without a class that lies in one inner fold")
    return rows


def _reserves(reach: list[frozenset[str]], picks: np.ndarray, losses: list[float]) -> np.ndarray:
    """1 for the best member on modalities that no pick reads, for samples that have only those."""
    read = set().union(*(reach[number] for number in np.flatnonzero(picks)))
    reserves = np.zeros(len(picks))
    for number in np.argsort(losses):
        reserves[number] = not reach[number] <= read
        read |= reach[number]
    return reserves


def calibrate(logs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The exponent, from about 0.001 to 20, that gives these probabilities their least log loss."""
    best = minimize_scalar(
        lambda power: _loss(np.exp(power) * logs, y, weights),
        bounds=(-7, 3),
        options={"xatol": 0.01},
    )
    return float(np.exp(best.x))


def select(
    members: np.ndarray, y: np.ndarray, weights: np.ndarray, rounds: int
) -> tuple[np.ndarray, list[float]]:
    """How often each member is picked, and the loss after each pick, until none lowers it."""
    picks, pooled = np.zeros(len(members)), np.zeros(members.shape[1:])
    losses: list[float] = []
    for _ in range(rounds):
        offers = [_loss(pooled + STEP * member, y, weights) for member in members]
        best = int(np.argmin(offers))
        if losses and offers[best] >= losses[-1]:
            break
        picks[best] += 1
        pooled += STEP * members[best]
        losses.append(offers[best])
    return picks, losses


def _loss(logs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    return -np.average(log_softmax(logs, axis=0)[y, np.arange(len(y))], weights=weights)


def _evidence(opinions: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    """Log probabilities by member, class and row. A member that cannot judge favours no class."""
    logs = np.log(np.where(opinions == 0, zeros[:, None], opinions).clip(FLOOR))
    return np.nan_to_num(logs).transpose(1, 2, 0).copy()
