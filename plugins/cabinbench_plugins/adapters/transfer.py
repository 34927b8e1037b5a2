"""Feature transfer: one solver, of which the fatigue study's method, JDA and TCA are settings."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from cabinbench import Adapter, Context, Float, Int, Model
from cabinbench_plugins.adapters.pencil import KernelPencil, Pencil
from cabinbench_plugins.algebra import Matrix, device_for, diagonal, fetch, library, place
from cabinbench_plugins.kernels import Nystrom, in_chunks, kernel_gamma, rbf
from cabinbench_plugins.sides import laplacian, mean_gaps, require, target_of

# On the Nyström path, neighbours are sought along this many of the kernel's leading axes.
GRAPH_COLUMNS = 64
LEAST_EXPONENT = -40  # smaller kernel values change no sum, and slow the arithmetic down


class Transfer(Adapter):
    """Embeds source and target where their distributions agree. As it stands, this is TCA.

    The embedding is KA, for the `k` smallest eigenvectors A of (K(M + μL)K + λI)A = KHKAΨ. M
    measures the gaps between the two sides' means, and L the roughness along a neighbour graph.
    """

    k: int = 60
    lam: float = 0.1
    kernel: Literal["rbf", "linear", "primal"] = "rbf"
    kernel_gamma: float | Literal["scale", "auto"] = "scale"
    exact_rows: int = 6000
    rank: int = 1024

    space = {"k": Int(10, 200, log=True), "lam": Float(0.05, 1.0, log=True)}

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        self.fit_transform(X, y, context)
        return self

    def fit_transform(
        self, X: np.ndarray, y: np.ndarray, context: Context = Context()
    ) -> np.ndarray:
        require(self, positive=("k", "lam"))
        rows = self._inputs(np.vstack([X, target_of(X, context).X]))
        pencil, lift = self._pencil(rows, context)
        A, Z = self._solve(pencil, y, context)
        if not pencil.converged:
            context.report.note("the eigenvectors fell short of their tolerance")
        # An eigenvector's sign is arbitrary; fix it, so that all paths give the same columns.
        signs = np.copysign(1, ((Z - Z.mean(axis=0)) ** 3).sum(axis=0))
        self.weights_ = (A if lift is None else lift @ A) * signs
        self.centre_, self.spread_ = _moments(Z * signs)
        return self._outputs(Z[: len(X)] * signs, self.centre_, self.spread_)

    def transform(self, X: np.ndarray) -> np.ndarray:
        def embed(rows: np.ndarray) -> np.ndarray:
            features = rbf(rows, self.anchors_, self.gamma_) if self.kernel == "rbf" else rows
            return features @ self.weights_

        return self._outputs(in_chunks(embed, self._inputs(X)), self.centre_, self.spread_)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        return np.array([f"component_{i + 1}" for i in range(self.weights_.shape[1])])

    def _solve(
        self, pencil: Pencil, y: np.ndarray, context: Context
    ) -> tuple[np.ndarray, np.ndarray]:
        """The eigenvectors, and the embedding of the source and target rows."""
        return pencil.solve(mean_gaps(y, len(pencil.features) - len(y), None), self.k)[1:]

    def _roughness(self, rows: np.ndarray, metric: str = "euclidean") -> sparse.csr_array:
        """The term μL."""
        return sparse.csr_array((len(rows), len(rows)))

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        return X

    def _outputs(self, Z: np.ndarray, centre: np.ndarray, spread: float) -> np.ndarray:
        """Distances keep their proportions, in the units that classifiers' defaults expect."""
        return (Z - centre) / spread

    def _pencil(self, rows: np.ndarray, context: Context) -> tuple[Pencil, np.ndarray | None]:
        """The eigenproblem, and any matrix that turns its eigenvectors into `weights_`."""
        if self.kernel == "primal":
            return Pencil(rows, self._roughness(rows), self.lam), None
        if self.kernel == "linear":
            lift = _kernel_axes(rows)
            return Pencil(rows @ lift, self._roughness(rows), self.lam), lift
        self.gamma_ = kernel_gamma(self.kernel_gamma, rows)
        if len(rows) <= self.exact_rows:
            # One matrix of distances serves the graph, and then turns into the kernel in place.
            K = _squared_distances(rows, device_for(len(rows), context.device))
            self.anchors_, L, xp = rows, self._roughness(fetch(K), "precomputed"), library(K)
            K *= -self.gamma_
            xp.exp(xp.clip(K, LEAST_EXPONENT, None, out=K), out=K)
            return KernelPencil(K, L, self.lam, self.k), None
        context.report.note(
            f"past {self.exact_rows} rows, a Nyström map of rank {self.rank} "
            "approximates the kernel"
        )
        nystrom = Nystrom.fit(rows, self.gamma_, self.rank, context.seed)
        self.anchors_, factor = nystrom.landmarks, nystrom.transform(rows)
        lift = _kernel_axes(factor)
        leading = factor @ normalize(lift[:, -GRAPH_COLUMNS:], axis=0)
        L = self._roughness(leading if rows.shape[1] > GRAPH_COLUMNS else rows)
        return Pencil(factor @ lift, L, self.lam), nystrom.projection @ lift


def _squared_distances(rows: np.ndarray, device: str) -> Matrix:
    centred = place(rows - rows.mean(axis=0), device)
    squares, distances = (centred**2).sum(axis=1), centred @ centred.T
    distances *= -2
    distances += squares
    distances += squares[:, None]
    diagonal(distances)[:] = 0
    return library(distances).clip(distances, 0, None, out=distances)


def _kernel_axes(F: np.ndarray) -> np.ndarray:
    """P such that FP is the kernel FFᵀ times its own eigenvectors, the leading ones last.

    Eigenvectors of the transfer problem lie in the span of those, so FP can stand for the kernel.
    """
    values, vectors = np.linalg.eigh(F.T @ F)
    kept = values >= 1e-12 * values[-1]
    return vectors[:, kept] * np.sqrt(values[kept])


def _moments(Z: np.ndarray) -> tuple[np.ndarray, float]:
    return Z.mean(axis=0), float(np.sqrt(Z.var(axis=0).mean())) or 1.0


class Tca(Transfer):
    """Transfer component analysis: align the means of source and target in a kernel space.

    The method of Pan, Tsang, Kwok and Yang (2011); the solver with γ = μ = 0. It uses no labels.
    """


class Iterated(Transfer):
    """Also closes the gaps between class means, under pseudo-labels that it keeps renewing."""

    gamma: float = 1.0
    iterations: int = 10
    estimator: Any = "svm"

    nested = {"estimator": "classifier"}
    space = {**Transfer.space, "gamma": Float(0.1, 10.0, log=True)}

    def _solve(
        self, pencil: Pencil, y: np.ndarray, context: Context
    ) -> tuple[np.ndarray, np.ndarray]:
        require(self, positive=("iterations",), non_negative=("gamma",))
        n, targets = len(y), len(pencil.features) - len(y)
        guesses, self.objectives_ = None, list[float]()
        while True:
            E = mean_gaps(y, targets, guesses, self._marginal_weight(y), self.gamma)
            values, A, Z = pencil.solve(E, self.k)
            self.objectives_.append(float(values.sum()))
            if len(self.objectives_) == self.iterations or not targets or self._stalled():
                break
            embedded = self._outputs(Z, *_moments(Z))
            model = Model(self.estimator).fit(embedded[:n], y, context.take(np.arange(n)))
            guesses, before = model.predict(embedded[n:]), guesses
            if before is not None and np.array_equal(guesses, before):
                break
        steps = np.arange(len(self.objectives_)) + 1
        lines = {"objective": self.objectives_}
        context.report.curve("Transfer objective", steps, lines, "iteration", "sum of eigenvalues")
        return A, Z

    def _marginal_weight(self, y: np.ndarray) -> float:
        return 1.0

    def _stalled(self) -> bool:
        return False


class ManifoldTransfer(Iterated):
    """Align overall and class means while keeping neighbours close: the fatigue study's method.

    After Li, Li, Peng, Yan and Zhang. `gamma` weighs the class means and `mu` the graph; an SVM
    relabels the target until the objective stops falling. M and L each have a Frobenius norm of
    1, and eigenvectors have unit length. Put `per_domain` before it.
    """

    mu: float = 0.5
    neighbors: int = 10

    space = {**Iterated.space, "mu": Float(0.01, 1.0, log=True)}

    def _roughness(self, rows: np.ndarray, metric: str = "euclidean") -> sparse.csr_array:
        require(self, positive=("neighbors",), non_negative=("mu",))
        L = laplacian(rows, self.neighbors, metric)
        return L * (self.mu / np.linalg.norm(L.data))

    def _stalled(self) -> bool:
        # The first objective lacks the class terms, so it is no yardstick.
        return len(self.objectives_) > 2 and self.objectives_[-1] >= self.objectives_[-2]


class Jda(Iterated):
    """Joint distribution adaptation: align overall and class means of source and target.

    The method of Long, Wang, Ding, Sun and Yu (2013); the solver with μ = 0. As there, rows have
    unit length going in and coming out, the overall gap counts once per class, and the nearest
    neighbour gives the pseudo-labels.
    """

    k: int = 100
    lam: float = 1.0
    kernel: Literal["rbf", "linear", "primal"] = "linear"
    estimator: Any = "knn[n_neighbors=1]"

    def _marginal_weight(self, y: np.ndarray) -> float:
        return len(np.unique(y))

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        return normalize(X)

    def _outputs(self, Z: np.ndarray, centre: np.ndarray, spread: float) -> np.ndarray:
        return normalize(Z)
