"""Feature transfer: one algorithm, of which TCA, JDA and the fatigue study's method are settings.

It embeds source and target rows as KA, where A holds the `k` smallest eigenvectors of

    (K(M + μL)K + λI)A = KHKAΨ

K is the kernel of all rows, and H centres them. M measures how far the target's means lie from the
source's, overall and class by class. L measures how much neighbouring rows differ. The target's
classes are unknown, so a classifier guesses them in the embedding, which is then solved again.
`pencil.py` solves the eigenproblem.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy import sparse
from sklearn.preprocessing import normalize

from cabinbench import Adapter, Context, Float, Int, Model
from cabinbench_plugins.adapters.pencil import KernelPencil, Pencil
from cabinbench_plugins.algebra import Matrix, device_for, diagonal, fetch, library, place
from cabinbench_plugins.domains import laplacian, mean_gaps, target_of
from cabinbench_plugins.kernels import Gamma, Nystrom, in_chunks, kernel_gamma, rbf

# On the Nyström path, neighbours are sought along this many of the kernel's leading axes.
GRAPH_COLUMNS = 64
LEAST_EXPONENT = -40  # smaller kernel values change no sum, and slow the arithmetic down

Kernel = Literal["rbf", "linear", "primal"]


@dataclass(frozen=True)
class Settings:
    """What tells the three methods apart. The defaults are TCA's."""

    overall_weight: float = 1.0  # of the gap between the overall means, in M
    class_weight: float = 0.0  # of the gaps between the class means: γ
    graph_weight: float = 0.0  # μ
    neighbors: int = 0  # of each row in the graph; 0 builds none
    iterations: int = 1
    guesser: Any = None  # the classifier that guesses the target's classes
    stop_when_stalled: bool = False


class Transfer(Adapter):
    """The algorithm. Each method is a subclass that gives its `Settings`."""

    k: PositiveInt = 60
    lam: PositiveFloat = 0.1
    kernel: Kernel = "rbf"
    kernel_gamma: Gamma = "scale"
    exact_rows: NonNegativeInt = 6000
    rank: PositiveInt = 1024

    space = {"k": Int(10, 200, log=True), "lam": Float(0.05, 1.0, log=True)}
    unit_rows: ClassVar[bool] = False  # whether rows have unit length, going in and coming out

    def settings(self, classes: int) -> Settings:
        return Settings()

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        self.fit_transform(X, y, context)
        return self

    def fit_transform(
        self, X: np.ndarray, y: np.ndarray, context: Context = Context()
    ) -> np.ndarray:
        settings, target, n = self.settings(len(np.unique(y))), target_of(X, context).X, len(X)
        rows = np.vstack([X, target])
        rows = normalize(rows) if self.unit_rows else rows
        problem, to_weights = self._eigenproblem(rows, settings, context)

        guesses, objectives = None, list[float]()
        while True:
            E = mean_gaps(y, len(target), guesses, settings.overall_weight, settings.class_weight)
            eigenvalues, A, Z = problem.solve(E, self.k)
            objectives.append(float(eigenvalues.sum()))
            # The first objective lacks the class terms, so nothing is compared with it.
            stalled = len(objectives) > 2 and objectives[-1] >= objectives[-2]
            finished = len(objectives) == settings.iterations or not len(target)
            if finished or (stalled and settings.stop_when_stalled):
                break
            embedded = self._scaled(Z, *_centre_and_spread(Z))
            guesser = Model(settings.guesser).fit(embedded[:n], y, context.take(np.arange(n)))
            guesses, before = guesser.predict(embedded[n:]), guesses
            if before is not None and np.array_equal(guesses, before):
                break

        # An eigenvector's sign is arbitrary; fix it, so that all solvers give the same columns.
        signs = np.copysign(1, ((Z - Z.mean(axis=0)) ** 3).sum(axis=0))
        self.weights_ = (A if to_weights is None else to_weights @ A) * signs
        self.centre_, self.spread_ = _centre_and_spread(Z * signs)
        if settings.guesser is not None:
            self.objectives_ = objectives
            x, lines = np.arange(len(objectives)) + 1, {"objective": objectives}
            context.report.curve("Transfer objective", x, lines, "iteration", "sum of eigenvalues")
        if not problem.converged:
            context.report.note("the eigenvectors fell short of their tolerance")
        return self._scaled(Z[:n] * signs, self.centre_, self.spread_)

    def transform(self, X: np.ndarray) -> np.ndarray:
        def embed(rows: np.ndarray) -> np.ndarray:
            features = rbf(rows, self.anchors_, self.gamma_) if self.kernel == "rbf" else rows
            return features @ self.weights_

        Z = in_chunks(embed, normalize(X) if self.unit_rows else X)
        return self._scaled(Z, self.centre_, self.spread_)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        return np.array([f"component_{i + 1}" for i in range(self.weights_.shape[1])])

    def _scaled(self, Z: np.ndarray, centre: np.ndarray, spread: float) -> np.ndarray:
        """Put an embedding on the scale that classifiers' defaults expect."""
        return normalize(Z) if self.unit_rows else (Z - centre) / spread

    def _eigenproblem(
        self, rows: np.ndarray, settings: Settings, context: Context
    ) -> tuple[Pencil, np.ndarray | None]:
        """Set up the problem, and return it with any matrix that turns its A into `weights_`."""
        if self.kernel == "primal":
            return Pencil(rows, _graph_term(rows, settings), self.lam), None
        if self.kernel == "linear":
            axes = _kernel_axes(rows)
            return Pencil(rows @ axes, _graph_term(rows, settings), self.lam), axes
        self.gamma_ = kernel_gamma(self.kernel_gamma, rows)
        if len(rows) <= self.exact_rows:
            # One matrix of distances serves the graph, and then turns into the kernel in place.
            K = _squared_distances(rows, device_for(len(rows), context.device))
            self.anchors_, L, xp = rows, _graph_term(fetch(K), settings, "precomputed"), library(K)
            K *= -self.gamma_
            xp.exp(xp.clip(K, LEAST_EXPONENT, None, out=K), out=K)
            return KernelPencil(K, L, self.lam, self.k), None
        context.report.note(
            f"past {self.exact_rows} rows, a Nyström map of rank {self.rank} "
            "approximates the kernel"
        )
        nystrom = Nystrom.fit(rows, self.gamma_, self.rank, context.seed)
        self.anchors_, features = nystrom.landmarks, nystrom.transform(rows)
        axes = _kernel_axes(features)
        leading = features @ normalize(axes[:, -GRAPH_COLUMNS:], axis=0)
        L = _graph_term(leading if rows.shape[1] > GRAPH_COLUMNS else rows, settings)
        return Pencil(features @ axes, L, self.lam), nystrom.projection @ axes


class Tca(Transfer):
    """Transfer component analysis: align the means of source and target in a kernel space.

    The method of Pan, Tsang, Kwok and Yang (2011). It has no class term and no graph, and uses no
    labels.
    """


class ManifoldTransfer(Transfer):
    """Align overall and class means while keeping neighbours close: the fatigue study's method.

    After Li, Li, Peng, Yan and Zhang. `gamma` weighs the class means and `mu` the graph; an SVM
    relabels the target until the objective stops falling. M and L each have a Frobenius norm of
    1, and eigenvectors have unit length. Put `per_domain` before it.
    """

    gamma: NonNegativeFloat = 1.0
    iterations: PositiveInt = 10
    estimator: Any = "svm"
    mu: NonNegativeFloat = 0.5
    neighbors: PositiveInt = 10

    nested = {"estimator": "classifier"}
    space = {
        **Transfer.space,
        "gamma": Float(0.1, 10.0, log=True),
        "mu": Float(0.01, 1.0, log=True),
    }

    def settings(self, classes: int) -> Settings:
        return Settings(
            class_weight=self.gamma,
            graph_weight=self.mu,
            neighbors=self.neighbors,
            iterations=self.iterations,
            guesser=self.estimator,
            stop_when_stalled=True,
        )


class Jda(Transfer):
    """Joint distribution adaptation: align overall and class means of source and target.

    The method of Long, Wang, Ding, Sun and Yu (2013), which has no graph. As there, rows have unit
    length going in and coming out, the overall gap counts once per class, and the nearest
    neighbour guesses the target's classes. Unit length hides a rare class that differs from the
    rest by lying far out.
    """

    k: PositiveInt = 100
    lam: PositiveFloat = 1.0
    kernel: Kernel = "linear"
    gamma: NonNegativeFloat = 1.0
    iterations: PositiveInt = 10
    estimator: Any = "knn[n_neighbors=1]"

    nested = {"estimator": "classifier"}
    space = {**Transfer.space, "gamma": Float(0.1, 10.0, log=True)}
    unit_rows = True

    def settings(self, classes: int) -> Settings:
        return Settings(
            overall_weight=classes,
            class_weight=self.gamma,
            iterations=self.iterations,
            guesser=self.estimator,
        )


def _graph_term(
    rows: np.ndarray, settings: Settings, metric: str = "euclidean"
) -> sparse.csr_array:
    """Return μL, where L is scaled to a Frobenius norm of 1."""
    if not settings.neighbors:
        return sparse.csr_array((len(rows), len(rows)))
    L = laplacian(rows, settings.neighbors, metric)
    return L * (settings.graph_weight / np.linalg.norm(L.data))


def _squared_distances(rows: np.ndarray, device: str) -> Matrix:
    centred = place(rows - rows.mean(axis=0), device)
    squares, distances = (centred**2).sum(axis=1), centred @ centred.T
    distances *= -2
    distances += squares
    distances += squares[:, None]
    diagonal(distances)[:] = 0
    return library(distances).clip(distances, 0, None, out=distances)


def _kernel_axes(F: np.ndarray) -> np.ndarray:
    """Return P such that FP is the kernel FFᵀ times its own eigenvectors, the leading ones last.

    Eigenvectors of the transfer problem lie in the span of those, so FP can stand for the kernel.
    """
    values, vectors = np.linalg.eigh(F.T @ F)
    kept = values >= 1e-12 * values[-1]
    return vectors[:, kept] * np.sqrt(values[kept])


def _centre_and_spread(Z: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the mean row and one spread for all columns, so that distances stay in proportion."""
    return Z.mean(axis=0), float(np.sqrt(Z.var(axis=0).mean())) or 1.0
