"""The nodes of one fold: its inputs, each of the pipeline's stages in turn, and its predictions."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cabinbench.contracts.context import Context
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.features import Features, View
from cabinbench.experiment.graph.folds import Fold, Membership
from cabinbench.experiment.graph.machine import Machine
from cabinbench.pipeline.fitting import Budget, FoldData, fit_apart, fit_stage, same
from cabinbench.pipeline.logs import StageLog
from cabinbench.pipeline.pipeline import Branch, join_fold
from cabinbench.pipeline.stages import Classify, Data, Stage
from cabinbench.store.metrics import confusion
from cabinbench.store.records import SearchRecord

if TYPE_CHECKING:
    from cabinbench.experiment.replaying import Replay

Supply = Features | View  # a branch's stateless features, or else its raw samples


@dataclass(frozen=True, eq=False)
class Setting:
    """What every fit in a fold shares."""

    membership: Membership
    seed: int
    machine: Machine

    @property
    def is_scored(self) -> bool:
        """Whether the fold's predictions reach the leaderboard, and not merely a search."""
        return isinstance(self.membership.fold, Fold)


class BranchInputs(Node[FoldData]):
    """One branch's rows on each side of a fold, before any stage that learns."""

    stored = False

    def __init__(
        self, membership: Membership, train: Supply, test: Supply, calibration: Supply | None
    ) -> None:
        self.membership = membership
        self.train, self.test, self.calibration = train, test, calibration
        self.name(membership.key, train.key, test.key, calibration and calibration.key)

    @property
    def view(self) -> View:
        return self.test if isinstance(self.test, View) else self.test.view

    def needs(self) -> Sequence[Node[object]]:
        found: list[Node[object]] = [self.membership]
        for supply in dict.fromkeys(filter(None, (self.train, self.test, self.calibration))):
            found += supply.needs() if isinstance(supply, View) else [supply]
        return found

    def compute(self, evaluator: Evaluator) -> FoldData:
        rows = evaluator.get(self.membership)

        def taken(supply: Supply, chosen: np.ndarray) -> Data:
            if isinstance(supply, View):
                batch = supply.batch(evaluator, chosen)
                return batch.apart() if chosen is rows.test else batch
            return evaluator.get(supply).table.take(chosen)

        test = self.test
        logs = test.logs(evaluator) if isinstance(test, View) else evaluator.get(test).logs
        # This fold's share of work that served all folds.
        total = len(evaluator.get(self.membership.fold.design).outline)
        fit, predict = len(rows.train) / total, len(rows.test) / total
        return FoldData(
            taken(self.train, rows.train),
            taken(self.test, rows.test) if len(rows.test) else None,
            taken(self.calibration, rows.calibration) if self.calibration else None,
            logs=tuple(replace(g, fit_s=g.fit_s * fit, predict_s=g.fit_s * predict) for g in logs),
        )


class Joined(Node[FoldData]):
    """All branches together. With `blanks`, the test rows also come without each modality."""

    stored = False

    def __init__(
        self, branches: Sequence[Branch], outputs: Sequence[Node[FoldData]], blanks: bool
    ) -> None:
        self.branches, self.outputs, self.blanks = branches, outputs, blanks
        names = [(branch.modality, branch.stream, branch.block) for branch in branches]
        self.name(names, [node.key for node in outputs], blanks)

    def needs(self) -> Sequence[Node[object]]:
        return self.outputs

    def compute(self, evaluator: Evaluator) -> FoldData:
        return join_fold(self.branches, list(map(evaluator.get, self.outputs)), self.blanks)


class StageFit[T](Node[T]):
    """A node that fits one stage in one fold."""

    fits = True

    def __init__(self, parent: Node[FoldData], stage: Stage, setting: Setting) -> None:
        self.parent, self.stage, self.setting = parent, stage, setting
        conditions = setting.machine.conditions(stage.components, setting.membership.fold.siblings)
        self.component = stage.name
        self.threads, self.runtimes = conditions.threads, conditions.runtimes
        self.name(parent.key, stage.key, (setting.seed, conditions) if stage.components else None)

    @property
    def level(self) -> str:
        return f"{self.stage.axis} {self.stage.stream}".strip()

    def needs(self) -> Sequence[Node[object]]:
        return [self.parent, self.setting.membership]

    def budget(self, evaluator: Evaluator) -> Budget:
        setting = self.setting
        return Budget(setting.seed, self.threads or evaluator.threads, setting.machine.device)

    def fit(self, evaluator: Evaluator, last: bool = False) -> tuple[Stage, FoldData]:
        setting, stage = self.setting, copy(self.stage)
        data, labels = evaluator.get(self.parent), evaluator.get(setting.membership).labels
        budget = self.budget(evaluator)
        with fit_apart(stage, data, labels, budget):
            return stage, fit_stage(
                stage,
                data,
                labels,
                budget,
                last=last,
                spot_check=setting.is_scored,
                on_fit=evaluator.on_fit,
            )


@dataclass(frozen=True, eq=False)
class Fitted:
    """What the cache keeps of a fit: the stage if it is cheap to apply, or else its output.

    It keeps neither if the stage changed nothing.
    """

    log: StageLog
    stage: Stage | None = None
    output: FoldData | None = None

    @property
    def nbytes(self) -> int:
        return self.output.nbytes if self.output else 0


class Fit(StageFit[Fitted]):
    """Fits a stage before the classifier."""

    def compute(self, evaluator: Evaluator) -> Fitted:
        stage, output = self.fit(evaluator)
        log = output.logs[-1]
        if stage.cheap:
            return Fitted(log, stage=stage)
        unchanged = all(map(same, output, evaluator.get(self.parent)))
        return Fitted(log, output=None if unchanged else output)


class Transformed(Node[FoldData]):
    """A fold's rows once a stage has been applied."""

    stored = False

    def __init__(self, parent: Node[FoldData], stage: Stage, setting: Setting) -> None:
        self.fit = Fit(parent, stage, setting)
        self.name(self.fit.key)

    def needs(self) -> Sequence[Node[object]]:
        return [self.fit, self.fit.parent]

    def compute(self, evaluator: Evaluator) -> FoldData:
        fitted = evaluator.get(self.fit)
        if fitted.output:
            return fitted.output
        data = evaluator.get(self.fit.parent)
        if stage := fitted.stage:
            data = data.map(lambda X: stage.apply(X, Context()))
        return replace(data, logs=(*data.logs, fitted.log))


@dataclass(frozen=True, eq=False)
class Outcome:
    """The predictions for a fold's test rows, in their shuffled order."""

    probabilities: np.ndarray
    has_probabilities: bool
    blanked: Mapping[str, np.ndarray]  # each row's class without each modality
    logs: tuple[StageLog, ...]
    tuning: SearchRecord | None = None
    search: StageLog | None = None  # the cost of the trials behind a tuned fold
    replay: "Replay | None" = None
    training: np.ndarray | None = None  # the confusion matrix of the training rows


class Predict(StageFit[Outcome]):
    """Fits the classifier, and asks it about the test rows."""

    def compute(self, evaluator: Evaluator) -> Outcome:
        stage, output = self.fit(evaluator, last=True)
        assert isinstance(stage, Classify)
        blanked = {name: np.asarray(p).argmax(axis=1) for name, p in output.blanked.items()}
        answers = np.asarray(output.test), stage.model.has_probabilities, blanked
        return Outcome(*answers, output.logs, training=self.training(evaluator, stage, output))

    def training(self, evaluator: Evaluator, stage: Classify, data: FoldData) -> np.ndarray | None:
        """The confusion matrix of the training rows, if they are scored."""
        return None


class PredictAlsoTraining(Predict):
    """Fits the classifier, and asks it about the test rows and then its own training rows."""

    def training(self, evaluator: Evaluator, stage: Classify, data: FoldData) -> np.ndarray | None:
        # A transductive classifier answers for the rows that it was fitted towards, and no others.
        if any(each.about.transductive for each in stage.components):
            return None
        y = evaluator.get(self.setting.membership).labels.y
        probabilities = stage.apply(data.train, self.budget(evaluator).given_to(Context()))
        return confusion(y, probabilities.argmax(axis=1), probabilities.shape[1])
