"""Fitting a stage on a fold's training rows, and applying it to the fold's other rows."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from cabinbench import tracing
from cabinbench.contracts.blocks import Blocks
from cabinbench.contracts.context import Context, Unlabelled
from cabinbench.data.batch import Batch
from cabinbench.data.table import Table
from cabinbench.pipeline.carryover import watching
from cabinbench.pipeline.independence import check_rows_are_independent
from cabinbench.pipeline.logs import StageLog
from cabinbench.pipeline.stages import Data, Extract, Stage


@dataclass(frozen=True)
class Budget:
    """The seed and the hardware that a fit gets."""

    seed: int = 0
    threads: int = 1
    device: str = "cpu"

    def given_to(self, context: Context) -> Context:
        return replace(context, **asdict(self))


@dataclass(frozen=True, eq=False)
class FoldData:
    """A fold's rows between two stages. It holds no label.

    `blanked` has the test rows once more without each modality. `calibration` has the rows that
    are never scored, where a component needs them.
    """

    train: Data
    test: Data | None = None
    calibration: Data | None = None
    blanked: Mapping[str, Data] = field(default_factory=dict)
    logs: tuple[StageLog, ...] = ()

    def map(self, change: Callable[[Data], Data]) -> FoldData:
        test, calibration = (
            None if X is None else change(X) for X in (self.test, self.calibration)
        )
        blanked = {modality: change(X) for modality, X in self.blanked.items()}
        return FoldData(change(self.train), test, calibration, blanked, self.logs)

    def __iter__(self) -> Iterator[Data]:
        sides = self.train, self.test, self.calibration, *self.blanked.values()
        return (X for X in sides if X is not None)

    @property
    def nbytes(self) -> int:
        return sum(map(_nbytes, self))


@dataclass(frozen=True, eq=False)
class FoldLabels:
    """The training labels, and the opaque ids of each side's rows. No test label is among them."""

    y: np.ndarray
    train: Context
    test: Context = field(default_factory=Context)
    calibration: Context = field(default_factory=Context)
    calibration_recordings: np.ndarray | None = None

    def for_fitting(self, data: FoldData) -> Context:
        """The training rows' context, with the unlabelled sides for a transductive component."""
        target = calibration = None
        if data.test is not None:
            target = Unlabelled(data.test, self.test.subjects, self.test.domains)
        if data.calibration is not None:
            ids = self.calibration.subjects, self.calibration.domains, self.calibration_recordings
            calibration = Unlabelled(data.calibration, *ids)
        return replace(self.train, target=target, calibration=calibration)


def fit_stage(
    stage: Stage,
    data: FoldData,
    labels: FoldLabels,
    budget: Budget,
    *,
    last: bool = False,
    spot_check: bool = False,
    on_fit: Callable[[], None] = lambda: None,
) -> FoldData:
    """Fit a stage in place, and return the fold's rows after it, with its log added.

    The `last` stage is not asked about calibration rows. `on_fit` is called as the work begins.
    """
    log = stage.new_log()
    training = replace(budget.given_to(labels.for_fitting(data)), report=log.report)
    testing = budget.given_to(labels.test)

    def applied(X: Data, context: Context, scored: bool = False) -> Data:
        with log.predicting(scored):
            return stage.apply(X, replace(context, report=log.report) if scored else context)

    with tracing.recording() as recorder:
        stage.start(training)
        on_fit()
        with log.fitting():
            train = stage.fit(data.train, labels.y, training)
        test = calibration = None
        if data.test is not None:
            test = applied(data.test, testing, scored=True)
    if data.calibration is not None and not last:
        calibration = applied(data.calibration, budget.given_to(labels.calibration))
    blanked = {}
    if data.test is not None and test is not None:
        for modality, X in data.blanked.items():
            # A selector may have dropped the modality already.
            blanked[modality] = test if same(X, data.test) else applied(X, testing)
        if spot_check and not stage.cheap and recorder.access != "transductive":
            check_rows_are_independent(stage, data.test, test, testing)
    return FoldData(train, test, calibration, blanked, (*data.logs, log))


def fit_apart(
    stage: Stage, data: FoldData, labels: FoldLabels, budget: Budget
) -> AbstractContextManager[None]:
    """Guard a fit of this stage against what fits in other folds have left behind."""

    def refit(shuffled: bool) -> Data:
        y = np.random.RandomState(0).permutation(labels.y) if shuffled else labels.y
        output = fit_stage(copy(stage), data, replace(labels, y=y), budget, last=True)
        assert output.test is not None
        return output.test

    return watching(stage, data.test, budget.given_to(labels.test), refit)


def extract_stateless(
    stage: Extract, batch: Batch, budget: Budget, on_fit: Callable[[], None] = lambda: None
) -> tuple[Table, StageLog]:
    """Run an extractor that has no `fit` on samples of both sides of every fold.

    It gets them shuffled, since their order follows subjects and labels.
    """
    log, order = stage.new_log(), np.random.RandomState(0).permutation(len(batch))
    context = replace(budget.given_to(Context()), report=log.report)
    batch = batch.take(order)
    with tracing.recording() as recorder:
        stage.start(context)
        on_fit()
        with log.fitting():
            table = stage.apply(batch, context)
    if recorder.access != "transductive":
        check_rows_are_independent(stage, batch, table, context)
    return table.take(np.argsort(order)), log


def same(first: Data, second: Data) -> bool:
    """Whether both are features, and equal ones."""
    if not (isinstance(first, Blocks) and isinstance(second, Blocks)):
        return False
    equal_names = first.columns == second.columns and first.blocks == second.blocks
    return equal_names and np.array_equal(first.matrix, second.matrix, equal_nan=True)


def _nbytes(X: Data) -> int:
    if isinstance(X, Mapping):
        return sum(map(_nbytes, X.values()))
    arrays = [X] if isinstance(X, np.ndarray) else vars(X).values()
    return sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
