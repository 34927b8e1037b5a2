"""The least-squares SVM, and its closed-form scores for subsets of the columns."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.linalg import LinAlgError
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from cabinbench import Classifier, Context, Float, Splits, Subset
from cabinbench_plugins.algebra import device_for
from cabinbench_plugins.kernels import in_chunks, kernel_gamma, rbf

from . import iterative
from .systems import Exact, Landmarks

# Rows × C bounds the system's condition number. Past this, float32 keeps too few digits.
FLOAT32_LIMIT = 1e5
# The softmax's slope when it is not fitted. With two classes, p is then near (output + 1) / 2.
PLAIN_SHARPNESS = 1.0

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Lssvm(Classifier):
    """A least-squares SVM with an RBF kernel.

    Suykens and Vandewalle (1999), with a bias, one class against the rest on ±1 targets.
    Probabilities are a softmax of the outputs; `calibrate` fits its slope on held-out subjects,
    which never changes a label. Past `exact_rows` rows, the kernel is approximated on `rank`
    landmarks (Nyström). The `search_` parameters apply instead when a selector scores subsets.
    """

    C: Positive = 1.0
    gamma: Literal["scale", "auto"] | Positive = "scale"
    calibrate: bool = True
    exact_rows: NonNegativeInt = 4000
    rank: PositiveInt = 1024
    search_exact_rows: NonNegativeInt = 2000
    search_rank: PositiveInt = 128
    search_precision: Literal["float32", "float64"] = "float32"

    space = {"C": Float(1e-2, 1e3, log=True), "gamma": Float(1e-4, 1.0, log=True)}

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        X, y = self.check_training(X, y)
        X = X.astype(float, copy=False)
        self.classes_, y = np.unique(y, return_inverse=True)
        self.gamma_ = kernel_gamma(self.gamma, X)
        order, folds = _by_fold(context.splits(y)) if self.calibrate else (np.arange(len(y)), [])
        X, y = X[order], y[order]

        problem = X, _targets(y), self.gamma_, self.C, device_for(len(y), context.device)
        landmarks = _landmarks(order, self.exact_rows, self.rank, context)
        system = Exact(*problem) if landmarks is None else Landmarks(*problem, landmarks)
        self.centres_, (self.weights_, self.bias_) = system.centres, system.solve()
        self.sharpness_ = _sharpness(system.held_out(folds), y) if folds[1:] else PLAIN_SHARPNESS
        return self

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """The regression output for each class: near 1 for it, and near -1 against."""
        X = self.check_rows(X).astype(float, copy=False)
        sums = in_chunks(lambda rows: rbf(rows, self.centres_, self.gamma_) @ self.weights_, X)
        return sums + self.bias_

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self.outputs(X) * self.sharpness_, axis=1)

    def subset_predictor(
        self, X: np.ndarray, y: np.ndarray, splits: Splits, context: Context = Context()
    ) -> LssvmSubsets:
        return LssvmSubsets(self, X, y, splits, context)


class LssvmSubsets:
    """Predicts every fold's held-out rows from a single solve for each subset of columns."""

    can_hurry = False

    def __init__(
        self, lssvm: Lssvm, X: np.ndarray, y: np.ndarray, splits: Splits, context: Context
    ) -> None:
        order, self.folds = _by_fold(splits)
        self.lssvm, self.unsort = lssvm, np.argsort(order)
        self.X, self.Y = np.asfortranarray(X[order]), _targets(y[order])
        self.landmarks = _landmarks(
            order, lssvm.search_exact_rows, lssvm.search_rank, context, " to score subsets"
        )
        self.float32 = lssvm.search_precision == "float32" and len(y) * lssvm.C <= FLOAT32_LIMIT
        self.device = device_for(len(y), context.device)
        self.iterations = iterative.worthwhile_iterations(
            len(y), len(splits) * self.Y.shape[1], lssvm.C
        )

    def predict(self, subsets: Sequence[Subset], effort: float) -> Iterator[np.ndarray]:
        return (self.outputs(subset).argmax(axis=1) for subset in subsets)

    def outputs(self, subset: Subset) -> np.ndarray:
        X = self.X[:, subset]
        problem = X, self.Y, kernel_gamma(self.lssvm.gamma, X), self.lssvm.C
        if self.landmarks is not None:
            return Landmarks(*problem, self.device, self.landmarks).held_out(self.folds)[
                self.unsort
            ]
        if self.float32:
            # Rounding can stall the iterations, or cost the kernel its positive definiteness.
            with suppress(LinAlgError):
                if self.iterations and self.device == "cpu":
                    return iterative.held_out(*problem, self.folds, self.iterations)[self.unsort]
                return Exact(*problem, self.device, np.float32).held_out(self.folds)[self.unsort]
        return Exact(*problem, self.device).held_out(self.folds)[self.unsort]


def _targets(y: np.ndarray) -> np.ndarray:
    return 2 * np.eye(y.max() + 1)[y] - 1


def _by_fold(splits: Splits) -> tuple[np.ndarray, list[slice]]:
    """Return an order of the rows in which each fold is a slice, and those slices."""
    bounds = np.cumsum([0, *(len(held) for _, held in splits)])
    folds = [slice(start, end) for start, end in pairwise(bounds) if end > start]
    return np.concatenate([held for _, held in splits]), folds


def _landmarks(
    order: np.ndarray, exact_rows: int, rank: int, context: Context, purpose: str = ""
) -> np.ndarray | None:
    """Draw `rank` rows and return their places in `order`; None if there are few enough rows."""
    if len(order) <= max(exact_rows, rank):
        return None
    context.report.note(f"lssvm approximated its kernel on {rank} landmarks{purpose}")
    return np.argsort(order)[np.random.RandomState(context.seed).permutation(len(order))[:rank]]


def _sharpness(outputs: np.ndarray, y: np.ndarray) -> float:
    """Find the softmax's slope with the least log loss on held-out outputs."""

    def loss(log_slope: float) -> float:
        return -log_softmax(np.exp(log_slope) * outputs, axis=1)[np.arange(len(y)), y].mean()

    return float(np.exp(minimize_scalar(loss, bounds=np.log([0.05, 10]), method="bounded").x))
