"""The nodes that say which rows are on which side of a fold, and what is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cabinbench.contracts.context import Context
from cabinbench.contracts.protocols import Protocol, Split
from cabinbench.data.outline import Ids, Outline
from cabinbench.evaluation.protocols import make_splits, shuffled
from cabinbench.experiment.graph.datasets import Load, Summary
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.pipeline.fitting import FoldLabels
from cabinbench.registry.configured import Configured


@dataclass(frozen=True, eq=False)
class Folded:
    """A dataset's outline and its folds."""

    outline: Outline
    splits: list[Split]


class Design(Node[Folded]):
    """A dataset under a protocol. As a control, its labels are shuffled."""

    stored = False

    def __init__(self, load: Load, protocol: Configured, folds: int, seed: int, control: bool):
        self.load, self.summary, self.protocol = load, Summary(load), protocol
        self.folds, self.seed, self.control = folds, seed, control
        rules: Protocol = protocol.build()
        self.holds_out_groups, self.names_target = rules.holds_out_groups, rules.names_target
        self.name(load.key, protocol.key, folds, seed, control)

    def needs(self) -> Sequence[Node[object]]:
        return [self.summary]

    def compute(self, evaluator: Evaluator) -> Folded:
        outline, protocol = evaluator.get(self.summary), self.protocol
        splits = make_splits(protocol.name, protocol.build(), outline, self.folds, self.seed)
        if self.control:
            outline = replace(outline, y=shuffled(outline.y, self.seed))
        return Folded(outline, splits)

    def context(self, outline: Outline) -> Context:
        """The context of all scored rows."""
        groupings = [ids.codes for ids in (outline.subjects, outline.recordings) if ids]
        return Context(
            seed=self.seed,
            classes=outline.classes,
            positive=outline.classes.index(outline.positive) if outline.positive else None,
            modalities=tuple(outline.modalities),
            subjects=_codes(outline.subjects),
            domains=_codes(outline.domains),
            groupings=tuple(groupings) if self.holds_out_groups else (),
            spans=outline.spans,
        )


class Fold(Node[Split]):
    """One fold, keyed by its rows so that a change to one modality leaves the others' work cached.

    It carries its rows, so that every worker uses the very split that was audited.
    """

    stored = False

    def __init__(self, design: Design, outline: Outline, split: Split, siblings: int) -> None:
        self.design, self.split, self.siblings = design, split, siblings
        shuffling = design.control and design.seed + 1
        rules = shuffling, design.holds_out_groups, design.seed
        self.name(outline.rows_digest, rules, split.train, split.test)

    def compute(self, evaluator: Evaluator) -> Split:
        return self.split


class InnerSplits(Node[list[Split]]):
    """The folds within a fold's training rows, for tuning."""

    stored = False

    def __init__(self, outer: Fold, asked: int) -> None:
        self.outer, self.asked = outer, asked
        self.name(outer.key, asked)

    def compute(self, evaluator: Evaluator) -> list[Split]:
        design, name, rows = self.outer.design, self.outer.split.name, self.outer.split.train
        outline = evaluator.get(design).outline
        pairs = design.context(outline).take(rows).splits(outline.y[rows], self.asked)
        return [Split(name, rows[fit], shuffled(rows[held], design.seed)) for fit, held in pairs]


class InnerFold(Node[Split]):
    stored = False

    def __init__(self, splits: InnerSplits, number: int) -> None:
        self.splits, self.number = splits, number
        self.design, self.siblings = splits.outer.design, splits.outer.siblings
        self.name(splits.key, number)

    def compute(self, evaluator: Evaluator) -> Split:
        return evaluator.get(self.splits)[self.number]


@dataclass(frozen=True, eq=False)
class FoldRows:
    """The numbers of a fold's rows on each side, with their labels and ids."""

    train: np.ndarray
    test: np.ndarray
    calibration: np.ndarray
    labels: FoldLabels

    @property
    def nbytes(self) -> int:
        return 64 * len(self.train)


class Membership(Node[FoldRows]):
    """A fold's rows and labels. With `step`, its training rows are windows at that stride."""

    stored = False

    def __init__(
        self, fold: Fold | InnerFold, outline: Outline, step: float | None, calibrated: bool
    ) -> None:
        self.fold, self.step, self.calibrated = fold, step, calibrated
        self.name(fold.key, step and (step, outline.stretches_digest), calibrated)

    def needs(self) -> Sequence[Node[object]]:
        design = self.fold.design
        return [design, design.load] if self.step or self.calibrated else [design]

    def compute(self, evaluator: Evaluator) -> FoldRows:
        design, split = self.fold.design, evaluator.get(self.fold)
        outline = evaluator.get(design).outline
        whole = design.context(outline)
        train, owners, training = split.train, split.train, whole.take(split.train)
        if self.step is not None:
            index, nearest = evaluator.get(design.load).training(self.step)
            train = np.flatnonzero(np.isin(nearest, split.train))
            owners = nearest[train]
            assert outline.spans is not None
            times = index[["start", "end"]].to_numpy()[train]
            spans = np.column_stack([outline.spans[owners, 0], times])
            training = replace(whole.take(owners), spans=spans)
        test = whole.take(split.test)
        testing = Context(subjects=test.subjects, domains=test.domains)
        labels = FoldLabels(outline.y[owners], training, testing)
        if self.calibrated:
            data = evaluator.get(design.load)
            ids = Context(
                subjects=data.calibration_ids("subject", outline.subjects),
                domains=data.calibration_ids("domain", outline.domains),
            )
            recordings = data.calibration["recording"].to_numpy(dtype=str)
            labels = replace(labels, calibration=ids, calibration_recordings=recordings)
        return FoldRows(train, split.test, np.arange(len(outline.calibration_owners)), labels)


def _codes(ids: Ids | None) -> np.ndarray | None:
    return None if ids is None else ids.codes
