"""How often the leaderboard's test errs, and how often it finds a true difference.

Studies are simulated. Each pipeline's chance of being right is a subject's ease plus the
pipeline's own noise, whose mean is zero, so the true differences are known exactly. The peer is
the single-step max-T of the subject bootstrap, at the 97th percentile that keeps it near 5%.
"""

from dataclasses import dataclass

import numpy as np
from tabulate import tabulate

from cabinbench.reporting.statistics.bootstrap import Bootstrap
from cabinbench.reporting.statistics.paired import PairedTest
from cabinbench.store.metrics import score

STUDIES = 2000  # for errors; power varies less, and takes a quarter as many
NOISE = 0.06  # the spread of a pipeline's accuracy between subjects of equal ease


@dataclass
class Design:
    name: str
    subjects: int
    classes: int
    size_spread: float = 0.3
    one_label: bool = False
    skewed: bool = False  # every second pipeline does far worse on one subject in five

    def study(self, rng: np.random.Generator, deficits: np.ndarray) -> np.ndarray:
        """Counts by pipeline, subject, true class and predicted class."""
        shape, k = (len(deficits), self.subjects), self.classes
        noise = rng.uniform(-1, 1, shape) * NOISE * 3**0.5
        if self.skewed:
            noise[1::2] = (0.2 - (rng.random(shape)[1::2] < 0.2)) * NOISE / 0.4
        right = 0.45 + 0.4 * rng.beta(2, 2, self.subjects) + noise - deficits[:, None]
        right, eye = right.clip(0, 1)[..., None, None], np.eye(k)
        shares = rng.dirichlet(3 * 0.6 ** np.arange(k) + 1, self.subjects)
        if self.one_label:
            shares = eye[np.arange(self.subjects) % k]
        sizes = rng.lognormal(4.2, self.size_spread, self.subjects).astype(int) + 5
        true = rng.multinomial(sizes, shares)
        return rng.multinomial(true, right * eye + (1 - right) * (1 - eye) / (k - 1))


DESIGNS = [
    Design("10 subjects, 2 classes", 10, 2),
    Design("24 subjects of equal size, 8 classes", 24, 8, size_spread=0),
    Design("40 subjects, one label each", 40, 2, one_label=True),
    Design("68 subjects of very unequal size", 68, 4, size_spread=1),
    Design("24 subjects, skewed differences", 24, 3, skewed=True),
]


def single_step(counts: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    scores = score("macro_f1", counts.sum(1))
    draws = score("macro_f1", bootstrap.resample(counts))
    draws -= draws.mean(1, keepdims=True)
    differences = draws[:, None] - draws
    errors = differences.std(2) + 1e-9
    largest = (differences / errors[..., None]).max((0, 1))
    threshold = bootstrap._widened(float(np.quantile(largest, 0.97)))
    return scores.max() - scores <= threshold * errors[scores.argmax()]


def called_worse(design: Design, deficits: np.ndarray, studies: int, peer: bool) -> np.ndarray:
    """By study and pipeline. Ours and the peer get the same studies."""
    rng, found = np.random.default_rng(20), []
    for _ in range(studies):
        counts = design.study(rng, deficits)
        sizes = counts[0].sum((1, 2))
        if peer:
            found.append(single_step(counts, Bootstrap(sizes)))
        else:
            test = PairedTest(sizes)
            found.append(test.tied(np.array([test.contributions(c[None]) for c in counts])))
    return ~np.array(found)


def main() -> None:
    lines = []
    for design in DESIGNS:
        error = NOISE * (4 / design.subjects) ** 0.5  # about that of a difference
        graded = np.r_[0, 0, np.linspace(1, 5, 8) * error]
        ours = [called_worse(design, np.zeros(n), STUDIES, False).any(1).mean() for n in (2, 10)]
        new, old = (called_worse(design, graded, STUDIES // 4, peer) for peer in (False, True))
        equal = called_worse(design, np.zeros(10), STUDIES // 4, True).any(1).mean()
        rates = [*ours, new[:, :2].any(1).mean(), new[:, 2:].mean(), equal, old[:, 2:].mean()]
        lines.append([design.name, *(f"{rate:.1%}" for rate in rates)])
    errors = ["error, 2 equal", "error, 10 equal", "error, 2 best of 10"]
    print(tabulate(lines, ["design", *errors, "power", "peer: error, 10 equal", "peer: power"]))


if __name__ == "__main__":
    main()
