from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.utils.class_weight import compute_sample_weight

from cabinbench import Blocks, Classifier, Context, InputError
from cabinbench_plugins.fusions.experts import Panel, Per
from cabinbench_plugins.sides import require

# In a product, a probability of 0 would be a veto.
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
        members = _evidence(panel.cross_fitted(blocks, y, self.folds, context)[1])
        # Calibrated first, so that an overconfident member competes on what it knows.
        sharpness = np.array([calibrate(member, codes, weights) for member in members])
        picks, losses = select(members * sharpness[:, None, None], codes, weights, self.rounds)

        picked = np.flatnonzero(picks)
        self.exponents_ = STEP * (picks * sharpness)[picked]
        kept = replace(panel, experts=[panel.experts[number] for number in picked])
        self.panel_ = kept.fitted(blocks, y, context)
        names = [expert.name for expert in panel.experts]
        context.report.ranking("Share of the picks", names, picks / picks.sum())
        rounds = np.arange(len(losses)) + 1
        context.report.curve("Selection", rounds, {"out of fold": losses}, "picks", "log loss")
        return self

    def predict_proba(self, blocks: Blocks) -> np.ndarray:
        members = _evidence(self.panel_.opinions(blocks))
        return softmax(np.tensordot(self.exponents_, members, axes=1).T, axis=1)

    def _candidates(self, blocks: Blocks, y: np.ndarray, context: Context) -> Panel:
        lists: dict[Per, Any] = {
            "concat": self.estimators,
            "modality": self.per_modality,
            "block": self.per_block,
        }
        panels = [Panel.of(given, per, blocks, y, context) for per, given in lists.items() if given]
        if not panels:
            raise InputError("ensemble needs at least one classifier")
        return replace(panels[0], experts=[expert for panel in panels for expert in panel.experts])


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


def _evidence(opinions: np.ndarray) -> np.ndarray:
    """Log probabilities by member, class and row. A member that cannot judge favours no class."""
    return np.nan_to_num(np.log(opinions.clip(FLOOR))).transpose(1, 2, 0).copy()
