"""The nodes that say which rows are on which side, and all that components may know of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cabinbench.contracts.context import Context, Unlabelled
from cabinbench.data.outline import Ids, Outline
from cabinbench.evaluation.protocols import Protocol, Split, shuffled
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.features import Load, Summary
from cabinbench.pipeline.logs import CALIBRATION, TEST, TRAIN, Flow, Log


class Design(Node[tuple[Outline, list[Split]]]):
    """A dataset under a protocol. As a control, its labels can be shuffled."""

    stored = False

    def __init__(self, load: Load, protocol: Protocol, control: bool) -> None:
        self.load, self.protocol, self.control = load, protocol, control
        self.summary = Summary(load)
        self.name(load.key, protocol, control)

    def needs(self) -> Sequence[Node[Any]]:
        return [self.summary]

    def compute(self, evaluator: Evaluator) -> tuple[Outline, list[Split]]:
        outline = evaluator.get(self.summary)
        splits = self.protocol.splits(outline)
        if self.control:
            outline = replace(outline, y=shuffled(outline.y, self.protocol.seed))
        return outline, splits

    def context(self, outline: Outline) -> Context:
        """The context of all scored rows."""
        groupings = [ids.codes for ids in (outline.subjects, outline.recordings) if ids]
        return Context(
            seed=self.protocol.seed,
            classes=outline.classes,
            positive=outline.classes.index(outline.positive) if outline.positive else None,
            modalities=tuple(outline.modalities),
            subjects=_codes(outline.subjects),
            domains=_codes(outline.domains),
            groupings=() if self.protocol.name == "random" else tuple(groupings),
            spans=outline.spans,
        )

    def inner_splits(self, outline: Outline, outer: Split, n: int) -> list[Split]:
        rows = outer.train
        pairs = self.context(outline).take(rows).splits(outline.y[rows], n)
        seed = self.protocol.seed
        return [Split(outer.name, rows[fit], shuffled(rows[held], seed)) for fit, held in pairs]


class Fold(Node[Split]):
    """Keyed by its rows, so that a change to one modality leaves the others' work cached."""

    stored = False

    def __init__(self, design: Design, outline: Outline, number: int, split: Split) -> None:
        self.design, self.number = design, number
        control = design.control and design.protocol.seed + 1
        at_random = design.protocol.name == "random"
        seed = design.protocol.seed
        self.name(outline.rows_digest, control, at_random, seed, split.train, split.test)

    def compute(self, evaluator: Evaluator) -> Split:
        return evaluator.get(self.design)[1][self.number]


class InnerSplits(Node[list[Split]]):
    stored = False

    def __init__(self, outer: Fold, asked: int) -> None:
        self.outer, self.asked = outer, asked
        self.name(outer.key, asked)

    def compute(self, evaluator: Evaluator) -> list[Split]:
        design = self.outer.design
        return design.inner_splits(evaluator.get(design)[0], evaluator.get(self.outer), self.asked)


class InnerFold(Node[Split]):
    stored = False

    def __init__(self, splits: InnerSplits, number: int) -> None:
        self.splits, self.number, self.design = splits, number, splits.outer.design
        self.name(splits.key, number)

    def compute(self, evaluator: Evaluator) -> Split:
        return evaluator.get(self.splits)[self.number]


@dataclass(frozen=True, eq=False)
class Known:
    """The training labels, and each side's rows and ids. No test label is among them."""

    y: np.ndarray
    rows: dict[str, np.ndarray]
    contexts: dict[str, Context]
    recordings: np.ndarray | None  # of the calibration rows

    def context(self, side: str, log: Log, **budget: Any) -> Context:
        own = self.contexts.get(side, self.contexts[TEST])
        return replace(own, report=log.report if side in (TRAIN, TEST) else own.report, **budget)

    def training(self, flow: Flow, log: Log, **budget: Any) -> Context:
        """With the unlabelled sides, which only a transductive component is then handed."""
        sides = {
            side: Unlabelled(flow.sides[side], own.subjects, own.domains)
            for side, own in self.contexts.items()
            if side != TRAIN
        }
        calibration = sides.get(CALIBRATION)
        return replace(
            self.context(TRAIN, log, **budget),
            target=sides[TEST],
            calibration=calibration and replace(calibration, recordings=self.recordings),
        )

    @property
    def nbytes(self) -> int:
        return 64 * len(self.y)


class Sides(Node[Known]):
    stored = False

    def __init__(self, fold: Fold | InnerFold, step: float | None, calibrated: bool) -> None:
        self.fold, self.step, self.calibrated = fold, step, calibrated
        self.name(fold.key, step and (step, fold.design.load.key), calibrated)

    def needs(self) -> Sequence[Node[Any]]:
        design = self.fold.design
        return [design, design.load] if self.step or self.calibrated else [design]

    def compute(self, evaluator: Evaluator) -> Known:
        design, split = self.fold.design, evaluator.get(self.fold)
        outline = evaluator.get(design)[0]
        whole = design.context(outline)
        rows = {TRAIN: split.train, TEST: split.test}
        owners, training = split.train, whole.take(split.train)
        if self.step is not None:
            index, nearest = evaluator.get(design.load).training(self.step)
            rows[TRAIN] = np.flatnonzero(np.isin(nearest, split.train))
            owners = nearest[rows[TRAIN]]
            assert outline.spans is not None
            times = index[["start", "end"]].to_numpy()[rows[TRAIN]]
            spans = np.column_stack([outline.spans[owners, 0], times])
            training = replace(whole.take(owners), spans=spans)
        test = whole.take(split.test)
        contexts = {TRAIN: training, TEST: Context(subjects=test.subjects, domains=test.domains)}
        recordings = None
        if self.calibrated:
            data = evaluator.get(design.load)
            rows[CALIBRATION] = np.arange(outline.n_spare)
            recordings = data.spare["recording"].to_numpy(dtype=str)
            contexts[CALIBRATION] = Context(
                subjects=data.spare_ids("subject", outline.subjects),
                domains=data.spare_ids("domain", outline.domains),
            )
        return Known(outline.y[owners], rows, contexts, recordings)


def _codes(ids: Ids | None) -> np.ndarray | None:
    return None if ids is None else ids.codes
