"""Fitting a pipeline whole on a fold, and labelling the test recordings from end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cabinbench.contracts.context import Context
from cabinbench.experiment.graph.builder import GraphBuilder
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.folds import Fold, InnerFold
from cabinbench.pipeline.fitting import Budget
from cabinbench.pipeline.pipeline import Pipeline

if TYPE_CHECKING:
    from cabinbench.evaluation.playback import Playback


@dataclass(frozen=True, eq=False)
class Played:
    """Whole recordings, and the probabilities of each of their windows."""

    playback: "Playback"
    probabilities: np.ndarray


class WholeFit:
    """Fits all of a pipeline at once on a fold. Its stateless features come from the cache."""

    def __init__(self, pipeline: Pipeline, fold: Fold | InnerFold, builder: GraphBuilder) -> None:
        self.pipeline, self.membership = pipeline, builder.membership(pipeline, fold)
        self.inputs = [builder.inputs(pipeline, b, self.membership) for b in pipeline.branches]

    def fit(self, budget: Budget, evaluator: Evaluator) -> Pipeline:
        streams = (branch.stream for branch in self.pipeline.branches)
        layouts = {name: node.view.layout(evaluator) for name, node in zip(streams, self.inputs)}
        inputs, labels = (
            list(map(evaluator.get, self.inputs)),
            evaluator.get(self.membership).labels,
        )
        evaluator.on_fit()
        return self.pipeline.fit(inputs, layouts, labels, budget)


class Play(Node[Played]):
    """Fits a pipeline whole, as an export does, and labels recordings as a stream does."""

    fits = True

    def __init__(
        self, pipeline: Pipeline, fold: Fold | InnerFold, seed: int, builder: GraphBuilder
    ) -> None:
        self.fold, self.seed, self.machine = fold, seed, builder.machine
        self.whole = WholeFit(pipeline, fold, builder)
        scored, outline = builder.predict(pipeline, fold, seed), builder.outline
        self.component = f"a replay of {scored.component}"
        conditions = self.machine.conditions(pipeline.components, fold.siblings)
        self.threads, self.runtimes = conditions.threads, conditions.runtimes
        self.name(scored.key, outline.digest, outline.stretches_digest)

    def needs(self) -> Sequence[Node[object]]:
        recordings = (node for each in self.whole.inputs for node in each.view.needs())
        return [self.whole.membership, *self.whole.inputs, *recordings]

    def compute(self, evaluator: Evaluator) -> Played:
        from cabinbench.evaluation.playback import Playback

        budget = Budget(self.seed, self.threads or evaluator.threads, self.machine.device)
        fitted = self.whole.fit(budget, evaluator)
        data, context = self.fold.design.load.open(evaluator), budget.given_to(Context())
        playback = Playback.of(data, evaluator.get(self.whole.membership).test)
        parts = [
            fitted.answers(fitted.features(source, context), context)
            for source in playback.sources(data)
        ]
        return Played(playback, np.vstack(parts))
