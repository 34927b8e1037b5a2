"""Turning a pipeline into nodes: one for each of its stages in each fold."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import cast

from cabinbench.data.outline import Outline
from cabinbench.experiment.graph.audits import FeatureAudit
from cabinbench.experiment.graph.datasets import Load
from cabinbench.experiment.graph.evaluator import Node
from cabinbench.experiment.graph.features import Features, Population, View
from cabinbench.experiment.graph.fits import (
    BranchInputs,
    Joined,
    Predict,
    PredictAlsoTraining,
    Setting,
    Supply,
    Transformed,
)
from cabinbench.experiment.graph.folds import Design, Fold, InnerFold, Membership
from cabinbench.experiment.graph.machine import Machine
from cabinbench.experiment.graph.preprocessed import PreprocessedModality
from cabinbench.pipeline.fitting import FoldData
from cabinbench.pipeline.pipeline import Branch, Pipeline
from cabinbench.pipeline.stages import Stage


class GraphBuilder:
    """Makes the nodes of pipelines on one dataset. What several of them share is made once."""

    def __init__(
        self, load: Load, outline: Outline, machine: Machine, training_scores: bool = False
    ) -> None:
        self.training_scores = training_scores
        self.load, self.outline, self.machine = load, outline, machine
        self._made: dict[Hashable, object] = {}

    def predict(self, pipeline: Pipeline, fold: Fold | InnerFold, seed: int) -> Predict:
        """The node of a fold's predictions."""
        membership = self.membership(pipeline, fold)
        setting = self._once((membership, seed), lambda: Setting(membership, seed, self.machine))
        branches = pipeline.branches
        outputs = [
            self._through(self.inputs(pipeline, branch, membership), branch.fitted, setting)
            for branch in branches
        ]
        joined = self._once(
            (*outputs, *(branch.block for branch in branches)),
            lambda: Joined(branches, outputs, setting.is_scored),
        )
        *before, classifier = pipeline.stages
        last = PredictAlsoTraining if self.training_scores and setting.is_scored else Predict
        return last(self._through(joined, before, setting), classifier, setting)

    def membership(self, pipeline: Pipeline, fold: Fold | InnerFold) -> Membership:
        rules = pipeline.train_step, pipeline.calibrated
        return self._once((fold, *rules), lambda: Membership(fold, self.outline, *rules))

    def inputs(self, pipeline: Pipeline, branch: Branch, membership: Membership) -> BranchInputs:
        """The node of a branch's rows in a fold, after its stateless extractors."""
        test = train = self.supply(pipeline, branch)
        if membership.step:
            train = self.supply(pipeline, branch, step=membership.step)
        calibration = None
        if membership.calibrated:
            calibration = self.supply(pipeline, branch, Population.CALIBRATION)
        sides = membership, train, test, calibration
        return self._once(sides, lambda: BranchInputs(*sides))

    def supply(
        self,
        pipeline: Pipeline,
        branch: Branch,
        population: Population = Population.SCORED,
        step: float | None = None,
    ) -> Supply:
        """A branch's stateless features for all samples, or its raw samples if it has none."""
        preprocessed = None
        if chain := pipeline.preprocessing.get(branch.modality):
            preprocessed = self._once(
                (branch.modality, *chain.key),
                lambda: PreprocessedModality(
                    self.load, self.outline, branch.modality, chain, self.machine
                ),
            )
        how = preprocessed, pipeline.lookback, population, step
        view = self._once(
            (branch.stream, branch.history, *how),
            lambda: View(self.load, self.outline, branch, *how),
        )
        if not (stages := branch.stateless):
            return view
        name = view, *(stage.key for stage in stages)
        return self._once(name, lambda: Features(view, stages, self.machine))

    def audit(self, pipeline: Pipeline, design: Design, table: str) -> FeatureAudit:
        """The node that audits a pipeline's stateless features on a table."""
        supplies = ((branch, self.supply(pipeline, branch)) for branch in pipeline.branches)
        features = [(branch, node) for branch, node in supplies if isinstance(node, Features)]
        history = max(branch.history for branch in pipeline.branches)
        name = design, history, *((branch.block, node) for branch, node in features)
        return self._once(name, lambda: FeatureAudit(design, table, features, history))

    def _through(
        self, node: Node[FoldData], stages: Sequence[Stage], setting: Setting
    ) -> Node[FoldData]:
        for stage in stages:
            make = partial(Transformed, node, stage, setting)
            node = self._once((node, stage.key, setting), make)
        return node

    def _once[T](self, name: Hashable, make: Callable[[], T]) -> T:
        if name not in self._made:
            self._made[name] = make()
        return cast(T, self._made[name])
