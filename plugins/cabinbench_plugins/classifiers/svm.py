from itertools import combinations
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from scipy.special import expit
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if

from cabinbench import Classifier, Context, Float, InputError
from cabinbench_plugins.classifiers.platt import couple, fit_sigmoid
from cabinbench_plugins.kernels import Gamma, Nystrom, in_chunks, kernel_gamma, rbf

# Up to here a pair's kernel matrix (200 MB) comes from BLAS; past it, libsvm computes its rows.
PRECOMPUTED_ROWS = 5000
# Past this, an RBF pair is solved by `smo`, which by then repays loading Numba.
LIBSVM_ROWS = 2500
PLATT_FOLDS = 3


class Svm(Classifier):
    """A support vector machine: scikit-learn's SVC, with its kernels computed through BLAS.

    One machine per pair of classes votes. With `probability`, a sigmoid is fitted to each machine's
    decisions on held-out subjects, and the likeliest class wins. With more than `exact_rows`
    training rows, the RBF kernel gives way to a Nyström map of `rank` columns.
    """

    C: PositiveFloat = 1.0
    kernel: Literal["rbf", "linear", "poly", "sigmoid"] = "rbf"
    degree: NonNegativeInt = 3
    gamma: Gamma = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    probability: bool = False
    tol: PositiveFloat = 1e-3
    cache_size: PositiveFloat = 200.0
    class_weight: dict | Literal["balanced"] | None = None
    max_iter: Annotated[int, Field(ge=-1)] = -1
    decision_function_shape: Literal["ovr", "ovo"] = "ovr"
    break_ties: bool = False
    exact_rows: NonNegativeInt | None = None
    rank: PositiveInt = 256

    space = {"C": Float(1e-2, 1e3, log=True), "gamma": Float(1e-4, 1.0, log=True)}

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        context: Context = Context(),
        sample_weight: np.ndarray | None = None,
    ) -> Self:
        X, y = self.check_training(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise InputError("svm needs two classes or more, and the labels hold one class")
        self.gamma_ = kernel_gamma(self.gamma, X)
        weights = compute_sample_weight(self.class_weight, y) * row_weights(sample_weight, y)
        mapped = self.kernel == "rbf" and self.exact_rows is not None and len(X) > self.exact_rows
        if mapped:
            context.report.note(
                f"svm: past {self.exact_rows} rows, a Nyström map of rank {self.rank} "
                "approximates the kernel"
            )
            nystrom = Nystrom.fit(X, self.gamma_, self.rank, context.seed)
            X = nystrom.transform(X)
        splits = context.splits(codes, PLATT_FOLDS) if self.probability else []

        # A small problem's kernel is computed once, for all pairs and all of Platt's folds.
        gram = self._kernel(X, X) if len(X) <= LIBSVM_ROWS and not mapped else None

        machines, sigmoids = [], []
        for first, second in combinations(range(len(self.classes_)), 2):
            rows = np.r_[np.flatnonzero(codes == first), np.flatnonzero(codes == second)]
            pair = _Pair(self, X, rows[weights[rows] > 0], codes == first, weights, mapped, gram)
            machines.append(pair.solve(pair.rows, context.seed))
            if self.probability:
                sigmoids.append(pair.sigmoid(splits, context.seed))

        coefficients, intercepts = map(np.array, zip(*machines))
        if mapped:
            self.vectors_, self.weights_ = nystrom.landmarks, nystrom.projection @ coefficients.T
        else:
            self.support_ = np.flatnonzero(coefficients.any(axis=0))
            self.vectors_, self.weights_ = X[self.support_], coefficients.T[self.support_]
        self.intercepts_, self.sigmoids_ = intercepts, np.array(sigmoids)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        if self.probability:
            return super().predict(X)
        votes, tie_breaks = self._votes(self._decisions(X))
        return self.classes_[(votes + self.break_ties * tie_breaks).argmax(axis=1)]

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        decisions = self._decisions(X)
        slopes, offsets = self.sigmoids_.T
        return couple(expit(decisions * slopes + offsets), len(self.classes_))

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """As SVC's: with two classes, one value that is positive for the second."""
        decisions = self._decisions(X)
        if len(self.classes_) == 2:
            return -decisions[:, 0]
        if self.decision_function_shape == "ovo":
            return decisions
        return np.add(*self._votes(decisions))

    def _decisions(self, X: np.ndarray) -> np.ndarray:
        """A column per pair of classes, positive for the pair's first."""
        X = self.check_rows(X)
        sums = in_chunks(lambda rows: self._kernel(rows, self.vectors_) @ self.weights_, X)
        return sums + self.intercepts_

    def _votes(self, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each class's wins, and its summed margin scaled so that it only breaks ties."""
        n = len(self.classes_)
        first, second = (np.eye(n)[side] for side in np.triu_indices(n, 1))
        margins = decisions @ (first - second)
        return (decisions > 0) @ first + (decisions <= 0) @ second, margins / (3 + 3 * abs(margins))

    def _kernel(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        if self.kernel == "rbf":
            return rbf(A, B, self.gamma_)
        shape = {"gamma": self.gamma_, "degree": self.degree, "coef0": self.coef0}
        return pairwise_kernels(A, B, self.kernel, filter_params=True, **shape)


def row_weights(sample_weight: ArrayLike | None, y: np.ndarray) -> np.ndarray:
    """Return a checked copy of `sample_weight`, or ones."""
    weights = np.ones(len(y)) if sample_weight is None else np.array(sample_weight, dtype=float)
    if weights.shape != y.shape or not (weights > 0).any():
        raise InputError("sample_weight needs a weight for each row, and not all of them zero")
    return weights


class _Pair:
    """The problem of telling two classes apart, on `rows` of X. Lives only during a fit."""

    def __init__(
        self,
        svm: Svm,
        X: np.ndarray,
        rows: np.ndarray,
        first: np.ndarray,
        weights: np.ndarray,
        mapped: bool,
        gram: np.ndarray | None,
    ) -> None:
        self.svm, self.X, self.rows, self.gram = svm, X, rows, gram
        self.first, self.weights, self.mapped = first, weights, mapped

    def solve(self, rows: np.ndarray, seed: int) -> tuple[np.ndarray, float]:
        """Return coefficients (one per row, or per column of a Nyström map) and an intercept."""
        svm, X, first, weights = self.svm, self.X[rows], self.first[rows], self.weights[rows]
        coefficients = np.zeros(X.shape[1] if self.mapped else len(self.X))
        if first.all() or not first.any():
            return coefficients, 1.0 if first.any() else -1.0
        if self.mapped:
            # Coordinate descent needs far fewer passes over centred columns.
            centre = X.mean(axis=0)
            linear = LinearSVC(C=svm.C, loss="hinge", tol=0.1, max_iter=10_000, random_state=seed)
            linear.fit(X - centre, first, weights)
            return linear.coef_[0], linear.intercept_[0] - linear.coef_[0] @ centre
        if svm.kernel == "rbf" and svm.max_iter < 0 and len(rows) > LIBSVM_ROWS:
            from cabinbench_plugins.classifiers import smo

            problem = X, first, svm.C * weights, svm.gamma_
            coefficients[rows], intercept = smo.solve(*problem, svm.tol, svm.cache_size)
            return coefficients, intercept
        names = ("C", "kernel", "degree", "coef0", "shrinking", "tol", "cache_size", "max_iter")
        svc = SVC(gamma=svm.gamma_, **{name: getattr(svm, name) for name in names})
        if len(rows) <= PRECOMPUTED_ROWS:
            svc.kernel = "precomputed"
            X = svm._kernel(X, X) if self.gram is None else self.gram[rows].take(rows, axis=1)
        # Numbering the classes as SVC would makes libsvm make the very same moves.
        svc.fit(X, ~first, weights)
        coefficients[rows[svc.support_]] = -svc.dual_coef_[0]
        return coefficients, -svc.intercept_[0]

    def decide(self, train: np.ndarray, held: np.ndarray, seed: int) -> np.ndarray:
        """The decisions on `held` of a machine fitted to `train`."""
        coefficients, intercept = self.solve(train, seed)
        if self.mapped:
            return self.X[held] @ coefficients + intercept
        used = coefficients != 0
        vectors, duals = self.X[used], coefficients[used]
        return in_chunks(lambda X: self.svm._kernel(X, vectors) @ duals, self.X[held]) + intercept

    def sigmoid(self, splits: list[tuple[np.ndarray, np.ndarray]], seed: int) -> np.ndarray:
        """Fit Platt's sigmoid to out-of-fold decisions; with too few, return a fixed one."""
        folds = [[self.rows[np.isin(self.rows, side)] for side in split] for split in splits]
        folds = [f for f in folds if len(f[1]) and len(np.unique(self.first[f[0]])) == 2]
        held = np.array([row for _, rows in folds for row in rows], dtype=np.intp)
        if len(np.unique(self.first[held])) < 2:
            return np.array([2.0, 0.0])
        decisions = np.concatenate([self.decide(train, rows, seed) for train, rows in folds])
        return fit_sigmoid(decisions, self.first[held], self.weights[held])
