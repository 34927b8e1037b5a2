"""Replay: whole test recordings labelled, with an alarm rule that the inner folds chose."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from cabinbench.data.outline import Outline
from cabinbench.experiment.graph.builder import GraphBuilder
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.fits import Outcome, Predict
from cabinbench.experiment.graph.folds import Fold, InnerFold, InnerSplits
from cabinbench.experiment.graph.replays import Play, Played
from cabinbench.experiment.tuning import Tuned, given
from cabinbench.pipeline.pipeline import Pipeline
from cabinbench.store.alarms import SHORTEST_EVENT, AlarmRule, Timeline, choose_rule
from cabinbench.store.records import ReplayRecord


@dataclass(frozen=True, eq=False)
class Replay:
    """What the store keeps of a fold's replay. Without a rule, there are no `alarms`."""

    played: Played
    alarms: np.ndarray | None
    record: ReplayRecord
    notes: list[str]


@dataclass(frozen=True)
class AlarmSearch:
    """How a row's alarm rule is chosen."""

    false_alarms_per_hour: float
    inner_folds: int

    def trials(
        self, pipeline: Pipeline, fold: Fold, seed: int, builder: GraphBuilder, evaluator: Evaluator
    ) -> list[Play]:
        """The replays of a fold's training recordings, each by a model that has not seen it."""
        if builder.outline.positive is None:
            return []
        splits = InnerSplits(fold, self.inner_folds)
        numbers = range(len(evaluator.get(splits)))
        return [Play(pipeline, InnerFold(splits, number), seed, builder) for number in numbers]

    def choose(
        self, trials: Sequence[Play], outline: Outline, evaluator: Evaluator
    ) -> tuple[AlarmRule | None, list[str]]:
        """The best rule on these replays, if there can be one, and notes on it."""
        if not trials:
            return None, ["the replay has no alarms, since the dataset has no `positive` class"]
        timeline = Timeline.joined([_timeline(evaluator.get(each), outline) for each in trials])
        if not len(timeline.event_start):
            lacking = f"no training stretch of '{outline.positive}' lasts {SHORTEST_EVENT:g} s"
            return None, [f"the replay has no alarms, since {lacking}"]
        rule, within = choose_rule(timeline, self.false_alarms_per_hour)
        budget = f"false_alarms_per_hour = {self.false_alarms_per_hour:g}"
        return rule, [] if within else [f"on inner folds, no rule caught an event within {budget}"]


class Replayed(Node[Outcome]):
    """A fold's `scored` predictions with its replay."""

    def __init__(
        self,
        scored: Predict | Tuned,
        pipeline: Pipeline,
        search: AlarmSearch,
        fold: Fold,
        seed: int,
        builder: GraphBuilder,
        evaluator: Evaluator,
    ) -> None:
        self.scored, self.search, self.fold, self.seed = scored, search, fold, seed
        # What a search will settle on is not known yet, so its replays are no tasks of their own.
        self.plays = [] if isinstance(scored, Tuned) else self._plays(pipeline, builder, evaluator)
        self.component = f"the alarms of {scored.component}"
        self.name(scored.key, Play(pipeline, fold, seed, builder).key, search)

    def needs(self) -> Sequence[Node[object]]:
        return [self.fold.design, self.scored, *self.plays]

    def compute(self, evaluator: Evaluator) -> Outcome:
        outcome, plays = evaluator.get(self.scored), self.plays
        if isinstance(tuned := self.scored, Tuned) and outcome.tuning:
            chosen = tuned.blueprint.settle(given(outcome.tuning["chosen"]))
            plays = self._plays(chosen.assemble(), tuned.builder(evaluator), evaluator)
        outline, played = evaluator.get(self.fold.design).outline, evaluator.get(plays[0])
        rule, notes = self.search.choose(plays[1:], outline, evaluator)
        record = ReplayRecord(
            step=played.playback.step,
            budget=self.search.false_alarms_per_hour,
            rule=asdict(rule) if rule else None,
        )
        alarms = _timeline(played, outline).alarms(rule) if rule else None
        return replace(outcome, replay=Replay(played, alarms, record, notes))

    def _plays(self, pipeline: Pipeline, builder: GraphBuilder, evaluator: Evaluator) -> list[Play]:
        """The replay of the test side, and then those that choose the rule."""
        how = pipeline, self.fold, self.seed, builder
        return [Play(*how), *self.search.trials(*how, evaluator)]


def _timeline(played: Played, outline: Outline) -> Timeline:
    playback, stretches = played.playback, played.playback.stretches
    p = played.probabilities[:, outline.classes.index(str(outline.positive))]
    positive = stretches[stretches["true"] == outline.positive]
    return Timeline.of(playback.windows, p, positive, playback.step)
