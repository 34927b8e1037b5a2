"""Nested tuning: one seeded, sequential search for each pipeline and outer fold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from cabinbench.contracts.space import Choice, Dimension, Int
from cabinbench.data.outline import Outline
from cabinbench.errors import InputError
from cabinbench.experiment.graph.builder import Ask, Grapher, Pipeline
from cabinbench.experiment.graph.evaluator import Evaluator, Node, graph
from cabinbench.experiment.graph.folds import Fold, InnerFold, InnerSplits
from cabinbench.pipeline.logs import Outcome
from cabinbench.registry.configured import keyed
from cabinbench.store.metrics import confusion, score

MAX_GRID = 10_000
RANDOM_TRIALS = 5
Params = dict[str, Any]


@dataclass(frozen=True)
class Search:
    trials: int
    sampler: str
    inner_folds: int
    metric: str

    def opening(self, pipeline: Pipeline) -> list[Params]:
        """The trials known beforehand: each option of every `choose` at its defaults, then a grid.

        A grid with more points than `trials` is thinned evenly.
        """
        found = _combinations(pipeline, lambda dimension, default: default or dimension.grid())
        if self.sampler == "grid":
            grid = _combinations(pipeline, lambda dimension, _: dimension.grid())
            grid = [params for params in grid if params not in found]
            room = min(len(grid), max(self.trials - len(found), 0)) if self.trials else len(grid)
            found += [grid[at] for at in np.linspace(0, len(grid) - 1, room).astype(int)]
        return found


def _combinations(pipeline: Pipeline, values: Callable[[Any, Any], Any]) -> list[Params]:
    """Every way to settle the pipeline, where what is open can depend on earlier choices."""

    def extend(fixed: Params) -> Iterator[Params]:
        met: dict[str, Sequence[Any]] = {}

        def ask(name: str, dimension: Dimension, default: tuple[Any] | None) -> Any:
            met[name] = values(dimension, default)
            return fixed.get(name, met[name][0])

        pipeline.settle(ask)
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
    return lambda name, dimension, default: params[name]


class Tuned(Node[Outcome]):
    fits = True

    def __init__(
        self, pipeline: Pipeline, search: Search, fold: Fold, seed: int, device: str, data: str
    ) -> None:
        self.pipeline, self.search, self.fold = pipeline, search, fold
        self.seed, self.device = seed, device
        self.inner = InnerSplits(fold, search.inner_folds)
        self.name(keyed(pipeline.parts), search, fold.key, seed, device, data)

    def needs(self) -> Sequence[Node[Any]]:
        return [self.fold.design]

    def known_work(self, evaluator: Evaluator, grapher: Grapher) -> list[Node[Any]]:
        """What the search is sure to ask for, which workers can share out and rows can share."""
        opening = [self.pipeline.settle(given(p)) for p in self.search.opening(self.pipeline)]
        folds = self._inner_folds(evaluator)
        work: list[Node[Any]] = [grapher.predict(p, f, self.seed) for p in opening for f in folds]
        last = self.pipeline.settle(lambda name, dimension, default: dimension.grid()[-1])
        # Whatever two unlike settings share on the outer fold, every setting does.
        ends = (grapher.predict(each, self.fold, self.seed) for each in (opening[0], last))
        first, other = (graph(end.needs()) for end in ends)
        return work + [node for key, node in first.items() if key in other]

    def compute(self, evaluator: Evaluator) -> Outcome:
        chosen, tuning = self.choose(evaluator)
        grapher = Grapher(evaluator.get(self.fold.design)[0], self.device)
        return replace(evaluator.get(grapher.predict(chosen, self.fold, self.seed)), tuning=tuning)

    def choose(self, evaluator: Evaluator) -> tuple[Pipeline, dict[str, Any]]:
        """The best setting, the earliest among equals, and the record of the search."""
        outline = evaluator.get(self.fold.design)[0]
        trials = Trials(self, evaluator, outline, self._inner_folds(evaluator))
        with evaluator.thrifty():
            opening = self.search.opening(self.pipeline)
            if self.search.sampler == "tpe" and self.search.trials > len(opening):
                self._study(trials, opening)
            else:
                for params in opening:
                    trials.run(given(params))
        complete = [trial for trial in trials.records if trial["state"] == "complete"]
        if not complete:
            raise trials.errors[0]
        best = max(complete, key=lambda trial: trial["score"])["params"]
        tuning = {"metric": self.search.metric, "inner_folds": len(trials.folds)}
        return self.pipeline.settle(given(best)), tuning | {
            "chosen": best,
            "trials": trials.records,
        }

    def _inner_folds(self, evaluator: Evaluator) -> list[InnerFold]:
        return [InnerFold(self.inner, number) for number in range(len(evaluator.get(self.inner)))]

    def _study(self, trials: "Trials", opening: list[Params]) -> None:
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

    def __init__(
        self, tuned: Tuned, evaluator: Evaluator, outline: Outline, folds: list[InnerFold]
    ) -> None:
        self.tuned, self.evaluator, self.outline, self.folds = tuned, evaluator, outline, folds
        self.records: list[dict[str, Any]] = []
        self.errors: list[Exception] = []

    def run(
        self, ask: Ask, hopeless: Callable[[int, float], bool] = lambda *_: False
    ) -> dict[str, Any]:
        record: dict[str, Any] = {"params": {}, "score": None, "state": "complete"}
        self.records.append(record)
        pipeline = self.tuned.pipeline.settle(
            lambda name, *rest: record["params"].setdefault(name, ask(name, *rest))
        )
        try:
            for number, so_far in enumerate(self._scores(pipeline)):
                record["score"] = so_far
                if hopeless(number, so_far) and number + 1 < len(self.folds):
                    record["state"] = "pruned"
                    break
        except Exception as error:
            # What the machine lacks today says nothing of the setting, and must not be cached.
            if isinstance(error, MemoryError | OSError) or "OutOfMemory" in type(error).__name__:
                raise
            self.errors.append(error)
            record |= {
                "score": None,
                "state": "failed",
                "error": f"{type(error).__name__}: {error}",
            }
        return record

    def _scores(self, pipeline: Pipeline) -> Iterator[float]:
        outline, grapher = self.outline, Grapher(self.outline, self.tuned.device)
        positive = self.tuned.fold.design.context(outline).positive
        counts = np.zeros((len(outline.classes),) * 2, dtype=int)
        for fold in self.folds:
            outcome = self.evaluator.get(grapher.predict(pipeline, fold, self.tuned.seed))
            true = outline.y[self.evaluator.get(fold).test]
            counts += confusion(true, outcome.probabilities.argmax(axis=1), len(counts))
            yield float(score(self.tuned.search.metric, counts, positive))
