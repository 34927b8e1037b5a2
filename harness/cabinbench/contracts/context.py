"""What a component may know besides its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cabinbench.contracts.dealing import deal_groups, deal_rows
from cabinbench.contracts.report import Report


@dataclass(frozen=True, eq=False)
class Unlabelled:
    """Rows without labels, in the form of the component's own X, and whose they are.

    Only calibration rows, which are never scored, come with the names of their `recordings`.
    """

    X: Any
    subjects: np.ndarray | None = None
    domains: np.ndarray | None = None
    recordings: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Context:
    """What a component may know besides its input: the seed, the hardware, and who each row is.

    On rows other than training rows, only a transductive component gets `subjects` and `domains`.
    `Context()` serves outside a run.
    """

    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    classes: Sequence[str] = ()  # the name of each class number
    positive: int | None = None
    modalities: Sequence[str] = ()  # all that the dataset has
    columns: Sequence[str] = ()
    missing: np.ndarray | None = None  # where X was imputed; None if nowhere
    subjects: np.ndarray | None = None
    domains: np.ndarray | None = None
    target: Unlabelled | None = None
    calibration: Unlabelled | None = None
    report: Report = Report()  # noqa: RUF009 - frozen and empty
    # For the splitter: the groupings to hold out, in order of preference.
    groupings: tuple[np.ndarray, ...] = ()
    # For `disjoint`: each row's recording, start and end.
    spans: np.ndarray | None = None

    def splits(self, y: np.ndarray, n: int = 5) -> list[tuple[np.ndarray, np.ndarray]]:
        """Up to `n` pairs of training and validation rows, as scikit-learn's `cv` takes them.

        They hold out whole subjects, else recordings, else stratified rows.
        """
        asked = n
        for groups in self.groupings:
            if (count := len(np.unique(groups))) > 1:
                n = min(n, count)
                folds = deal_groups(groups, y, n, self.seed)
                break
        else:
            n = min(n, len(y))
            folds = deal_rows(y, n, self.seed)
        if n < asked:
            self.report.note(f"{n} inner folds, not {asked}: there are no more groups to hold out")
        return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(n)]

    def holdout(self, y: np.ndarray, share: float = 0.2) -> tuple[np.ndarray, np.ndarray]:
        """One split into training and validation rows, of which about `share` are held out.

        Where it can, it leaves every class on the training side.
        """
        splits = replace(self, report=Report()).splits(y, max(2, round(1 / share)))
        return max(splits, key=lambda split: len(np.unique(y[split[0]])))

    def disjoint(self, y: np.ndarray) -> np.ndarray:
        """The largest set of rows whose windows do not overlap."""
        if self.spans is None:
            return np.arange(len(y))
        kept, current, reach = [], None, 0.0
        order = np.lexsort((self.spans[:, 2], self.spans[:, 0]))
        for row, (recording, start, end) in zip(order, self.spans[order].tolist()):
            if recording != current or start >= reach - 1e-6:
                kept.append(row)
                current, reach = recording, end
        return np.sort(kept)

    def take(self, rows: np.ndarray) -> Self:
        """The context to hand to a sub-estimator that is fitted on these rows.

        Its notes are kept; its exhibits are not, and it knows nothing of this call's columns.
        """

        def part(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[rows]

        return replace(
            self,
            columns=(),
            missing=None,
            target=None,
            calibration=None,
            subjects=part(self.subjects),
            domains=part(self.domains),
            spans=part(self.spans),
            groupings=tuple(groups[rows] for groups in self.groupings),
            report=Report(self.report.notes),
        )
