import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.datasets import make_classification, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC

from cabinbench import Context, Model, Unlabelled, make
from cabinbench.contracts.report import Report
from cabinbench_plugins.classifiers.hinge import descend
from cabinbench_plugins.domains import laplacian


def fitted(text, source, y, target):
    return make("classifier", text).fit(source, y, Context(target=Unlabelled(target)))


def test_fuzzy_svm_is_an_svm_with_lin_and_wangs_weights(shifted):
    source, y, target, _ = shifted(classes=2)
    distances = np.array([np.linalg.norm(x - source[y == c].mean(0)) for x, c in zip(source, y)])
    weights = [1 - d / (1.1 * distances[y == c].max()) for d, c in zip(distances, y)]
    wanted = SVC().fit(source, y, weights).decision_function(target)
    ours = make("classifier", "fuzzy_svm").fit(source, y).decision_function(target)
    np.testing.assert_allclose(ours, wanted, atol=5e-3)


def test_s3vm_finds_the_gap_that_few_labels_miss():
    rng = np.random.default_rng(0)
    truth = np.arange(200) % 2
    target = np.column_stack([rng.uniform(-1.5, 1.5, 200), rng.normal(2 * truth - 1, 0.15)])
    source, y = np.array([[-1.0, -1], [1, 1]]), np.arange(2)
    assert SVC(C=100, gamma=0.1).fit(source, y).score(target, truth) < 0.85
    assert fitted("s3vm[C=100,gamma=0.1]", source, y, target).score(target, truth) == 1


def test_s3vm_ends_at_an_optimum_for_its_own_labels(shifted):
    source, y, target, _ = shifted(20, 30, classes=2, apart=0.6)
    rows = np.vstack([source, target])
    ours = fitted("s3vm[gamma=0.1]", source, y, target).decision_function(rows)
    signs = np.r_[2 * y - 1, np.where(ours[20:] > np.median(ours[20:]), 1, -1)]
    K, costs = rbf_kernel(rows, gamma=0.1), np.repeat([1, 20 / 30], [20, 30])

    def objective(a):
        slack = np.maximum(0, 1 - signs * (K @ a[1:] + a[0]))
        return a[1:] @ K @ a[1:] / 2 + costs @ slack**2

    a = minimize(objective, np.zeros(51)).x
    np.testing.assert_allclose(ours, K @ a[1:] + a[0], atol=5e-3)


def test_arsvm_agrees_with_the_papers_dual(shifted):
    source, y, target, _ = shifted(40, 50, classes=2)
    rows = np.vstack([source, target])
    model = fitted("arsvm[gamma=0.1,mu=0.5,iterations=20]", source, y, target)
    guesses = model.predict(target)
    sides = [(y >= 0, guesses >= 0), (y == 0, guesses == 0), (y == 1, guesses == 1)]
    M = sum(np.outer(e, e) for e in (np.r_[a / a.sum(), b / -b.sum()] for a, b in sides))
    H, K = np.eye(90) - 1 / 90, rbf_kernel(rows, gamma=0.1)
    penalty = 10 * M / np.linalg.norm(M) + 0.5 * H @ laplacian(rows, 10).toarray() @ H
    deformed = K @ np.linalg.inv(np.eye(90) + 2 * penalty @ K)
    wanted = (
        SVC(kernel="precomputed").fit(deformed[:40, :40], y).decision_function(deformed[:, :40])
    )
    np.testing.assert_allclose(model.decision_function(rows), wanted, atol=0.05)


@pytest.mark.parametrize("C", [0.01, 1.0, 30.0])
@pytest.mark.parametrize("start", [0, 1])
def test_the_linear_solver_reaches_liblinears_objective_from_any_start(C, start):
    X, y = make_classification(400, 12, flip_y=0.1, random_state=0)
    signs = 2.0 * y - 1

    def objective(w, b):
        return (w @ w + b**2) / 2 + C * np.maximum(0, 1 - signs * (X @ w + b)).sum()

    theirs = LinearSVC(C=C, loss="hinge", tol=1e-3, max_iter=10**6, random_state=0).fit(X, y)
    ours = descend(X.astype(np.float32), signs, C, np.full(len(y), C * start))
    assert objective(*ours) == pytest.approx(objective(*theirs.coef_, *theirs.intercept_), 2e-3)


# The accuracies at the optimum, as liblinear finds it with a tolerance of 1e-8.
@pytest.mark.parametrize(("mu", "accuracy"), [(1, 0.95), (5, 1), (10, 1)])
def test_arsvm_follows_the_manifold(mu, accuracy):
    target, truth = make_moons(200, noise=0.05, random_state=0)
    source, y = np.array([[-1.0, 0.1], [2, 0.4]]), np.arange(2)
    assert SVC(gamma=5).fit(source, y).score(target, truth) < 0.9
    model = fitted(f"arsvm[gamma=5,mu={mu},C=100,lam=0]", source, y, target)
    assert model.score(target, truth) == accuracy


def test_cluster_refine_mends_a_rotated_target():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 3
    angles = (y * 2 * np.pi / 3 + rng.normal(turn, 0.25, 300) for turn in (0, 0.85))
    source, target = (np.column_stack([np.cos(a), np.sin(a)]) for a in angles)
    assert np.mean(Model("logistic").fit(source, y).predict(target) == y) < 0.85
    assert fitted("cluster_refine", source, y, target).score(target, y) > 0.99


def test_cluster_refine_keeps_a_class_that_wins_no_row(shifted):
    source, y, target, _ = shifted()
    model = fitted("cluster_refine[estimator=majority]", source, y, target)
    np.testing.assert_allclose(np.linalg.norm(model.centres_, axis=1), 1)
    np.testing.assert_allclose(model.predict_proba(target).sum(axis=1), 1)


@pytest.mark.parametrize("name", ["s3vm", "arsvm", "cluster_refine"])
@pytest.mark.parametrize("seen", [0, 60])
def test_rows_outside_the_target_get_their_class(shifted, name, seen):
    source, y, rows, truth = shifted(apart=2)
    names = np.array(["a", "b", "c"])
    model = fitted(name, source, names[y], rows[:seen])
    assert model.score(rows[60:], names[truth[60:]]) > 0.9


@pytest.mark.parametrize("name", ["s3vm", "arsvm"])
def test_an_approximated_kernel_is_reported(shifted, name):
    source, y, target, truth = shifted(apart=2)
    context = Context(target=Unlabelled(target), report=Report([]))
    assert make("classifier", f"{name}[rank=40]").fit(source, y, context).score(target, truth) > 0.9
    assert context.report.notes == ["a Nyström map of rank 40 approximates the kernel"]
