"""The nodes of one fold: its inputs, each fitted stage in turn, and the classifier."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cabinbench.contracts.blocks import Blocks
from cabinbench.data.table import Table
from cabinbench.errors import InputError
from cabinbench.evaluation.giveaway import giveaways
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.features import Features, View
from cabinbench.experiment.graph.folds import Sides
from cabinbench.pipeline.logs import TEST, TRAIN, WITHOUT, Flow, Log, Outcome
from cabinbench.registry.configured import Step


@dataclass(frozen=True, eq=False)
class Setting:
    """What every fit in a fold shares."""

    sides: Sides
    seed: int
    device: str

    def budget(self, evaluator: Evaluator) -> dict[str, Any]:
        return {"seed": self.seed, "threads": evaluator.threads, "device": self.device}


class Inputs(Node[Flow]):
    """One modality on each side of a fold: its stateless features, or else its raw samples."""

    stored = False

    def __init__(self, sides: Sides, sources: Mapping[str, Features | View]) -> None:
        self.sides, self.sources = sides, sources
        self.name(sides.key, {side: source.key for side, source in sources.items()})

    def needs(self) -> Sequence[Node[Any]]:
        return [self.sides, *(s.load if isinstance(s, View) else s for s in self.sources.values())]

    def compute(self, evaluator: Evaluator) -> Flow:
        sides, logs = {}, []
        rows = evaluator.get(self.sides).rows
        for side, source in self.sources.items():
            if isinstance(source, View):
                batch = source.batch(evaluator, rows[side])
                sides[side] = batch.apart() if side == TEST else batch
                continue
            whole = evaluator.get(source)
            sides[side] = whole.table.take(rows[side])
            if side == TEST:
                # This fold's share of an extraction that served all folds.
                fit, predict = (len(rows[each]) / len(whole.table) for each in (TRAIN, TEST))
                for log in whole.logs:
                    logs.append(replace(log, fit_s=log.fit_s * fit, predict_s=log.fit_s * predict))
        return Flow(sides, tuple(logs))


class Joined(Node[Flow]):
    """All branches together, and the test side once more without each modality.

    Features join into `Blocks`; raw samples into a mapping, for an end-to-end classifier.
    """

    stored = False

    def __init__(self, branches: Sequence[tuple[str, str, Node[Flow]]], blanks: bool) -> None:
        self.branches = branches
        modalities = list(dict.fromkeys(modality for modality, _, _ in branches))
        self.blanked = modalities if blanks and len(modalities) > 1 else []
        self.name([(modality, block, node.key) for modality, block, node in branches], blanks)

    def needs(self) -> Sequence[Node[Any]]:
        return [node for _, _, node in self.branches]

    def compute(self, evaluator: Evaluator) -> Flow:
        flows = [evaluator.get(node) for _, _, node in self.branches]
        sides = {side: self._join([flow.sides[side] for flow in flows]) for side in flows[0].sides}
        for blanked in self.blanked:
            parts = zip(self.branches, (flow.sides[TEST] for flow in flows))
            without = [part.blank() if branch[0] == blanked else part for branch, part in parts]
            sides[WITHOUT + blanked] = self._join(without)
        return Flow(sides, tuple(log for flow in flows for log in flow.logs))

    def _join(self, parts: Sequence[Any]) -> Any:
        if not self.branches[0][1]:
            return {modality: part for (modality, _, _), part in zip(self.branches, parts)}
        return as_blocks([(m, block, part) for (m, block, _), part in zip(self.branches, parts)])


def as_blocks(tables: Sequence[tuple[str, str, Table]]) -> Blocks:
    """Tables side by side, each given with its modality and the name of its block."""
    columns, blocks, modalities = [], [], []
    seen: Counter[str] = Counter()
    for modality, block, table in tables:
        for place, column in enumerate(table.columns):
            seen[name := f"{modality}.{column}"] += 1
            columns.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
            blocks.append(block if table.blocks is None else f"{block}.{table.blocks[place]}")
            modalities.append(modality)
    if not columns:
        raise InputError("the extractors gave no column: no sample has these modalities")
    matrix = np.hstack([table.values for _, _, table in tables])
    return Blocks(matrix, tuple(columns), tuple(blocks), tuple(modalities))


@dataclass(frozen=True, eq=False)
class Change:
    """A stage's work: new `sides`, or a `rule` that makes them from its inputs, or neither."""

    log: Log
    sides: Mapping[str, Any] | None = None
    rule: Any = None

    @property
    def nbytes(self) -> int:
        return Flow(self.sides or {}).nbytes


class Fit(Node[Change]):
    """`step` is a component, or the name of a way to scale."""

    fits = True

    def __init__(self, parent: Node[Flow], stage: str, step: Step | str, setting: Setting) -> None:
        self.parent, self.stage, self.step, self.setting = parent, stage, step, setting
        own = step if isinstance(step, str) else (step.key, setting.seed, setting.device)
        self.name(parent.key, stage, own)

    def needs(self) -> Sequence[Node[Any]]:
        return [self.parent]

    def compute(self, evaluator: Evaluator) -> Change:
        from cabinbench.pipeline.stages import Extract, Keep, Scale, Transform

        flow, known = evaluator.get(self.parent), evaluator.get(self.setting.sides)
        train, budget = flow.sides[TRAIN], self.setting.budget(evaluator)
        stage: Any
        if isinstance(self.step, str):
            with (log := Log(self.stage, self.step)).fitting():
                stage = Scale.fit(self.step, train)
        else:
            component = evaluator.build(self.step, self.setting.seed)
            log = Log(self.stage, self.step.name, self.step.plain)
            context = known.training(flow, log, **budget)
            with log.fitting():
                if self.stage == "selector":
                    stage = Keep.fit(component, train, known.y, context)
                else:
                    kind = Extract if self.stage.startswith("extractor") else Transform
                    stage = kind(component, self.step.name, context)
                    sides = {TRAIN: stage.fit(train, known.y, context)}
        evaluator.fitted(self, stage)
        if isinstance(stage, Scale | Keep):
            return Change(log, rule=stage)
        for side, data in flow.sides.items():
            if side != TRAIN:
                with log.predicting(side):
                    sides[side] = stage.apply(data, known.context(side, log, **budget))
        if isinstance(stage, Transform) and all(_same(sides[s], flow.sides[s]) for s in sides):
            return Change(log)
        return Change(log, sides)


def _same(new: Blocks, old: Blocks) -> bool:
    return new.columns == old.columns and np.array_equal(new.matrix, old.matrix, equal_nan=True)


class After(Node[Flow]):
    """The fold's data once a stage has been applied."""

    stored = False

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.name(fit.key)

    def needs(self) -> Sequence[Node[Any]]:
        return [self.fit]

    def compute(self, evaluator: Evaluator) -> Flow:
        change, before = evaluator.get(self.fit), evaluator.get(self.fit.parent)
        sides = change.sides or before.sides
        if change.rule:
            sides = {side: change.rule.apply(data) for side, data in sides.items()}
        return Flow(sides, (*before.logs, change.log))


class Giveaways(Node[tuple[Any, ...]]):
    def __init__(self, joined: Joined, sides: Sides) -> None:
        self.joined, self.sides = joined, sides
        self.name(joined.key)

    def needs(self) -> Sequence[Node[Any]]:
        return [self.joined]

    def compute(self, evaluator: Evaluator) -> tuple[Any, ...]:
        flow, known = evaluator.get(self.joined), evaluator.get(self.sides)
        return giveaways(flow.sides[TRAIN], known.y)


class Predict(Node[Outcome]):
    fits = True

    def __init__(
        self, parent: Node[Flow], step: Step, setting: Setting, audit: Giveaways | None = None
    ) -> None:
        self.parent, self.step, self.setting, self.audit = parent, step, setting, audit
        self.name(parent.key, step.key, setting.seed, setting.device, audit and audit.key)

    def needs(self) -> Sequence[Node[Any]]:
        return [self.parent, self.audit] if self.audit else [self.parent]

    def compute(self, evaluator: Evaluator) -> Outcome:
        from cabinbench.pipeline.model import Model

        flow, known = evaluator.get(self.parent), evaluator.get(self.setting.sides)
        model, budget = (
            Model(evaluator.build(self.step, self.setting.seed)),
            self.setting.budget(evaluator),
        )
        log = Log("classifier", self.step.name, self.step.plain)
        with log.fitting():
            model.fit(flow.sides[TRAIN], known.y, known.training(flow, log, **budget))
        evaluator.fitted(self, model)

        def ask(side: str) -> np.ndarray:
            with log.predicting(side):
                return model.predict_proba(flow.sides[side], known.context(side, log, **budget))

        found, blanked = ask(TEST), {}
        for side, data in flow.sides.items():
            if side.startswith(WITHOUT):
                # A selector may have dropped the modality already.
                same = isinstance(data, Blocks) and _same(data, flow.sides[TEST])
                blanked[side.removeprefix(WITHOUT)] = (found if same else ask(side)).argmax(axis=1)
        audit = evaluator.get(self.audit) if self.audit else ()
        return Outcome(found, model.has_probabilities, blanked, (*flow.logs, log), audit)
