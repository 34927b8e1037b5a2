"""Nested tuning: one seeded, sequential search for each pipeline and outer fold."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from cabinbench.contracts.space import Choice, Dimension, Int
from cabinbench.errors import InputError, is_out_of_gpu_memory
from cabinbench.experiment.graph.builder import GraphBuilder
from cabinbench.experiment.graph.evaluator import Evaluator, Node, graph
from cabinbench.experiment.graph.fits import Outcome
from cabinbench.experiment.graph.folds import Fold, InnerFold, InnerSplits
from cabinbench.pipeline.blueprint import Blueprint
from cabinbench.pipeline.logs import StageLog
from cabinbench.pipeline.parts import Ask
from cabinbench.pipeline.pipeline import Pipeline
from cabinbench.registry.configured import keyed
from cabinbench.store.metrics import confusion, score
from cabinbench.store.records import SearchRecord, TrialRecord

MAX_GRID = 10_000
RANDOM_TRIALS = 5
Params = dict[str, Any]


@dataclass(frozen=True)
class Search:
    """How a row is tuned."""

    trials: int
    sampler: str
    inner_folds: int
    metric: str

    def opening(self, blueprint: Blueprint) -> list[Params]:
        """The trials known beforehand: each option of every `choose` at its defaults, then a grid.

        A grid with more points than `trials` is thinned evenly.
        """
        found = _at_defaults(blueprint)
        if self.sampler == "grid":
            grid = _combinations(blueprint, lambda dimension, _: dimension.grid())
            grid = [params for params in grid if params not in found]
            room = min(len(grid), max(self.trials - len(found), 0)) if self.trials else len(grid)
            found += [grid[at] for at in np.linspace(0, len(grid) - 1, room).astype(int)]
        return found

    def first_pipelines(self, blueprint: Blueprint) -> list[Pipeline]:
        """The pipeline of each option of every `choose`, at its defaults."""
        if not blueprint.is_open:
            return [blueprint.assemble()]
        return [blueprint.settle(given(params)).assemble() for params in _at_defaults(blueprint)]


def _at_defaults(blueprint: Blueprint) -> list[Params]:
    return _combinations(blueprint, lambda dimension, default: default or dimension.grid())


def _combinations(blueprint: Blueprint, values: Callable[[Any, Any], Any]) -> list[Params]:
    """Every way to settle a blueprint. Which dimensions are open can depend on earlier choices."""

    def extend(fixed: Params) -> Iterator[Params]:
        met: dict[str, Sequence[Any]] = {}

        def ask(name: str, dimension: Dimension, default: tuple[Any] | None) -> Any:
            met[name] = values(dimension, default)
            return fixed.get(name, met[name][0])

        blueprint.settle(ask)
        name = next((name for name in met if name not in fixed), None)
        if name is None:
            yield fixed
        else:
            for value in met[name]:
                yield from extend(fixed | {name: value})

    found = list(islice(extend({}), MAX_GRID + 1))
    if len(found) > MAX_GRID:
        raise InputError(f"a search has more than {MAX_GRID:,} combinations; set some parameters")
    return found


def given(params: Params) -> Ask:
    """Return an `Ask` that gives each dimension its value in `params`."""
    return lambda name, dimension, default: params[name]


class Tuned(Node[Outcome]):
    """A fold's predictions from the setting that did best on its inner folds.

    `first` are the pipelines that the search begins with.
    """

    fits = True
    level = "classifier"

    def __init__(
        self,
        blueprint: Blueprint,
        search: Search,
        first: Sequence[Pipeline],
        fold: Fold,
        seed: int,
        builder: GraphBuilder,
    ) -> None:
        self.blueprint, self.search, self.fold, self.seed = blueprint, search, fold, seed
        self.machine, self.inner = builder.machine, InnerSplits(fold, search.inner_folds)
        self.training_scores = builder.training_scores
        self.component = f"a search for {first[0].stages[-1].name}"
        conditions = self.machine.conditions(blueprint.components, fold.siblings)
        self.threads, self.runtimes = conditions.threads, conditions.runtimes
        # Their keys cover the data, the machine, and the versions that settled components have.
        starts = [builder.predict(pipeline, fold, seed).key for pipeline in first]
        self.name(keyed(blueprint.parts), search, starts)

    def needs(self) -> Sequence[Node[object]]:
        return [self.fold.design]

    def known_work(self, evaluator: Evaluator, builder: GraphBuilder) -> list[Node[object]]:
        """The nodes that the search is sure to ask for, so that workers can do them beforehand."""
        settings = self.search.opening(self.blueprint)
        opening = [self.blueprint.settle(given(params)).assemble() for params in settings]
        folds = self._inner_folds(evaluator)
        trials = [builder.predict(each, fold, self.seed) for each in opening for fold in folds]
        # A node that the first and the last setting share is one that no tuned parameter affects.
        last = self.blueprint.settle(lambda name, dimension, default: dimension.grid()[-1])
        ends = (
            builder.predict(each, self.fold, self.seed) for each in (opening[0], last.assemble())
        )
        first, other = (graph(end.needs()) for end in ends)
        return [*trials, *(node for key, node in first.items() if key in other)]

    def compute(self, evaluator: Evaluator) -> Outcome:
        chosen, tuning, seconds = self.choose(evaluator)
        outcome = evaluator.get(self.builder(evaluator).predict(chosen, self.fold, self.seed))
        search = StageLog("search", self.search.sampler, fit_s=seconds)
        return replace(outcome, tuning=tuning, search=search)

    def choose(self, evaluator: Evaluator) -> tuple[Pipeline, SearchRecord, float]:
        """The best setting (the earliest among equals), the search's record, and its seconds."""
        trials = Trials(self, evaluator, self._inner_folds(evaluator))
        with evaluator.thrifty():
            opening = self.search.opening(self.blueprint)
            if self.search.sampler == "tpe" and self.search.trials > len(opening):
                self._study(trials, opening)
            else:
                for params in opening:
                    trials.run(given(params))
        complete = [trial for trial in trials.records if trial["state"] == "complete"]
        if not complete:
            raise trials.errors[0]
        best = max(complete, key=lambda trial: trial["score"] or 0.0)["params"]
        record = SearchRecord(
            metric=self.search.metric,
            inner_folds=len(trials.folds),
            chosen=best,
            trials=trials.records,
        )
        return self.blueprint.settle(given(best)).assemble(), record, trials.seconds

    def on(self, fold: Fold) -> Tuned:
        """The same search within another fold, for `choose`."""
        other = copy(self)
        other.fold, other.inner = fold, InnerSplits(fold, self.search.inner_folds)
        return other

    def builder(self, evaluator: Evaluator) -> GraphBuilder:
        design = self.fold.design
        outline = evaluator.get(design).outline
        return GraphBuilder(design.load, outline, self.machine, self.training_scores)

    def _inner_folds(self, evaluator: Evaluator) -> list[InnerFold]:
        return [InnerFold(self.inner, number) for number in range(len(evaluator.get(self.inner)))]

    def _study(self, trials: Trials, opening: list[Params]) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=self.seed, n_startup_trials=RANDOM_TRIALS),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
        )
        states = optuna.trial.TrialState
        for number in range(self.search.trials):
            trial, fixed = study.ask(), number < len(opening)

            def hopeless(fold: int, so_far: float, trial: Any = trial, fixed: bool = fixed) -> bool:
                trial.report(so_far, fold)
                return not fixed and trial.should_prune()

            # A default can lie outside its range, so the opening trials bypass the sampler.
            record = trials.run(given(opening[number]) if fixed else partial(_ask, trial), hopeless)
            if record["state"] == "complete":
                study.tell(trial, record["score"])
            else:
                study.tell(
                    trial, state=states.PRUNED if record["state"] == "pruned" else states.FAIL
                )


def _ask(trial: Any, name: str, dimension: Dimension, default: Any) -> Any:
    if isinstance(dimension, Choice):
        return dimension.options[trial.suggest_categorical(name, range(len(dimension.options)))]
    suggest = trial.suggest_int if isinstance(dimension, Int) else trial.suggest_float
    return suggest(name, dimension.low, dimension.high, log=dimension.log)


class Trials:
    """Scores settings on the inner folds, pooled as the leaderboard pools the outer ones."""

    def __init__(self, tuned: Tuned, evaluator: Evaluator, folds: list[InnerFold]) -> None:
        self.tuned, self.evaluator, self.folds = tuned, evaluator, folds
        self.records: list[TrialRecord] = []
        self.errors: list[Exception] = []
        self._builder = tuned.builder(evaluator)
        self._logs: dict[tuple[object, ...], float] = {}

    @property
    def seconds(self) -> float:
        """What the trials cost, also where they came from the cache; shared stages count once."""
        return sum(self._logs.values())

    def run(
        self, ask: Ask, hopeless: Callable[[int, float], bool] = lambda *_: False
    ) -> TrialRecord:
        record: TrialRecord = {"params": {}, "score": None, "state": "complete"}
        self.records.append(record)
        blueprint = self.tuned.blueprint.settle(
            lambda name, *rest: record["params"].setdefault(name, ask(name, *rest))
        )
        try:
            for number, so_far in enumerate(self._scores(blueprint.assemble())):
                record["score"] = so_far
                if hopeless(number, so_far) and number + 1 < len(self.folds):
                    record["state"] = "pruned"
                    break
        except Exception as error:
            # What the machine lacks today says nothing of the setting, and must not be cached.
            if isinstance(error, MemoryError | OSError) or is_out_of_gpu_memory(error):
                raise
            self.errors.append(error)
            record |= {
                "score": None,
                "state": "failed",
                "error": f"{type(error).__name__}: {error}",
            }
        return record

    def _scores(self, pipeline: Pipeline) -> Iterator[float]:
        outline = self._builder.outline
        positive = self.tuned.fold.design.context(outline).positive
        counts = np.zeros((len(outline.classes),) * 2, dtype=int)
        for fold in self.folds:
            outcome = self.evaluator.get(self._builder.predict(pipeline, fold, self.tuned.seed))
            for log in outcome.logs:
                self._logs[fold.key, log.stage, log.fit_s] = log.fit_s + log.predict_s
            true = outline.y[self.evaluator.get(fold).test]
            counts += confusion(true, outcome.probabilities.argmax(axis=1), len(counts))
            yield float(score(self.tuned.search.metric, counts, positive))
