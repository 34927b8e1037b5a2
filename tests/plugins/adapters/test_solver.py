import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import cdist, pdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from cabinbench import Context, InputError, Unlabelled, make
from cabinbench.contracts.report import Report


def fitted(text, source, y, target, notes=None):
    context = Context(target=Unlabelled(target), report=Report(notes))
    return make("adapter", text).fit(source, y, context)


def oracle(source, y, target, k, gamma, mu, iterations, kernel="rbf", lam=0.1):
    """The embedding of all rows, with every matrix of the paper written out."""
    X, n = np.vstack([source, target]), len(source)
    distances = cdist(X, X, "sqeuclidean")
    K = {"rbf": np.exp(-distances / X.shape[1] / X.var()), "linear": X @ X.T, "primal": X}[kernel]
    W = np.zeros_like(distances)
    np.put_along_axis(W, distances.argsort()[:, 1:11], 1, axis=1)
    W = np.maximum(W, W.T)
    L = np.eye(len(X)) - W / np.sqrt(np.outer(W.sum(0), W.sum(0)))
    H = np.eye(len(X)) - 1 / len(X)

    def gap(ours, theirs):
        e = np.r_[ours / ours.sum(), theirs / -theirs.sum()]
        return np.outer(e, e)

    guesses = []
    for _ in range(iterations):
        M = gap(np.ones(n), np.ones(len(target)))
        M += gamma * sum(gap(y == c, guesses == c) for c in np.unique(guesses))
        middle = M / linalg.norm(M) + mu * L / linalg.norm(L)
        values, A = linalg.eig(K.T @ middle @ K + lam * np.eye(K.shape[1]), K.T @ H @ K)
        Z = H @ K @ A[:, np.abs(values).argsort()[:k]].real
        guesses = SVC().fit(Z[:n], y).predict(Z[n:])
    return Z


def difference(ours, theirs):
    """Between the rows' distances in two embeddings, whatever their signs and unit."""
    a, b = (pdist(Z) / linalg.norm(pdist(Z)) for Z in (ours, theirs))
    return linalg.norm(a - b)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "primal"])
def test_manifold_transfer_solves_the_papers_problem(shifted, kernel):
    source, y, target, _ = shifted()
    text = f"manifold_transfer[k=5,gamma=2,mu=0.3,iterations=3,kernel={kernel}]"
    ours = fitted(text, source, y, target).transform(np.vstack([source, target]))
    assert difference(ours, oracle(source, y, target, 5, 2, 0.3, 3, kernel)) < 1e-6


def test_jda_on_a_rare_class_is_the_papers_method():
    """It scores badly there, and so does the paper's algorithm with every matrix written out."""
    y = (np.arange(160) % 20 == 0).astype(int)
    X = np.random.default_rng(0).normal(1.3 * y[:, None], size=(160, 6))
    n, source = 100, np.arange(160) < 100
    K, H, known = normalize(X) @ normalize(X).T, np.eye(160) - 1 / 160, y[:n]
    classes = []
    for _ in range(3):
        groups = [np.ones(160, dtype=bool)] * 2 + classes
        gaps = [(g & source) / g[:n].sum() - (g & ~source) / g[n:].sum() for g in groups]
        M = sum(np.outer(e, e) for e in gaps)
        A = linalg.eigh(K @ H @ K, K @ M @ K / linalg.norm(M) + np.eye(160))[1][:, -6:]
        Z = normalize(K @ normalize(A, axis=0))
        labels = np.r_[known, KNeighborsClassifier(1).fit(Z[:n], known).predict(Z[n:])]
        classes = [labels == c for c in np.unique(labels[n:])]
    assert difference(fitted("jda[iterations=3]", X[:n], known, X[n:]).transform(X), Z) < 1e-6


def test_tca_is_the_solver_without_class_means_and_graph(shifted):
    source, y, target, _ = shifted()
    ours = fitted("tca[k=5]", source, y, target).transform(target)
    assert difference(ours, oracle(source, y, target, 5, 0, 0, 1)[len(y) :]) < 1e-6
    same = fitted("manifold_transfer[k=5,gamma=0,mu=0]", source, y, target).transform(target)
    np.testing.assert_allclose(ours, same, atol=1e-6)


@pytest.mark.parametrize(("columns", "lam"), [(100, 0.1), (10, 0.001)])
def test_a_partial_basis_gives_the_dense_answer(shifted, columns, lam):
    source, y, target, _ = shifted(120, 240, columns, apart=0.4)
    notes = []
    adapter = fitted(f"manifold_transfer[k=8,iterations=2,lam={lam}]", source, y, target, notes)
    wanted = oracle(source, y, target, 8, 1, 0.5, 2, lam=lam)
    assert difference(adapter.transform(np.vstack([source, target])), wanted) < 5e-3
    assert not notes


@pytest.mark.parametrize(("rank", "tolerance"), [(300, 1e-3), (120, 0.05)])
def test_the_nystrom_path_approaches_the_exact_one_and_says_so(shifted, rank, tolerance):
    source, y, target, _ = shifted(100, 200, 5)
    notes = []
    exact = fitted("manifold_transfer[k=8]", source, y, target)
    mapped = fitted(f"manifold_transfer[k=8,exact_rows=0,rank={rank}]", source, y, target, notes)
    assert difference(mapped.transform(target), exact.transform(target)) < tolerance
    assert "Nyström" in notes[0]


def test_the_nystrom_path_keeps_the_classes_of_wide_rows(shifted):
    source, y, target, truth = shifted(100, 200, 80)
    adapter = fitted("manifold_transfer[k=8,exact_rows=0,rank=100]", source, y, target)
    assert SVC().fit(adapter.transform(source), y).score(adapter.transform(target), truth) > 0.95


@pytest.mark.parametrize("text", ["manifold_transfer", "tca[exact_rows=0,rank=50]", "jda"])
def test_unseen_rows_are_embedded_one_by_one_and_beside_their_class(shifted, text):
    source, y, rows, truth = shifted(m=150, apart=2)
    adapter = fitted(text, source, y, rows[:90])
    unseen = adapter.transform(rows[90:])
    np.testing.assert_allclose(adapter.transform(rows[-1:]), unseen[-1:], atol=1e-8)
    assert SVC().fit(adapter.transform(source), y).score(unseen, truth[90:]) > 0.9
    assert len(adapter.get_feature_names_out()) == unseen.shape[1]


@pytest.mark.parametrize("text", ["manifold_transfer", "tca[exact_rows=0,rank=50]", "jda"])
def test_training_rows_get_the_same_embedding_by_either_way(shifted, text):
    source, y, target, _ = shifted()
    adapter = make("adapter", text)
    trained = adapter.fit_transform(source, y, Context(target=Unlabelled(target)))
    np.testing.assert_allclose(trained, adapter.transform(source), atol=1e-8)


def test_the_embedding_drops_the_direction_that_parts_the_domains(shifted):
    source, y, target, _ = shifted(columns=4)
    target = target + np.array([6, 0, 0, 0])
    adapter = fitted("tca[k=3,kernel=primal]", source, y, target)
    gap = adapter.transform(source).mean(axis=0) - adapter.transform(target).mean(axis=0)
    assert linalg.norm(gap) < 0.5


@pytest.mark.parametrize("name", ["manifold_transfer", "tca", "jda"])
@pytest.mark.parametrize("rows", ["few", "constant", "no target", "one target"])
def test_degenerate_data_gives_finite_values(shifted, name, rows):
    source, y, target, _ = shifted(6, 3, 2)
    if rows == "constant":
        source, target = np.zeros_like(source), np.zeros_like(target)
    seen = {"no target": target[:0], "one target": target[:1]}.get(rows, target)
    assert np.isfinite(fitted(name, source, y, seen).transform(target)).all()


@pytest.mark.parametrize("setting", ["k=0", "lam=0", "mu=-1", "gamma=-1", "iterations=0"])
def test_impossible_settings_are_named(shifted, setting):
    with pytest.raises(
        InputError, match=f"'{setting.partition('=')[0]}' of manifold_transfer must"
    ):
        fitted(f"manifold_transfer[{setting}]", *shifted()[:3])
