"""Rows: each combination of a matrix, on its dataset's samples and folds."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from cabinbench.digests import digest
from cabinbench.errors import InputError, NotApplicable, unknown
from cabinbench.experiment import ingredients
from cabinbench.experiment.axes import BY_NAME, ROW_AXES, Place, axes_at
from cabinbench.experiment.drafting import Drafter, Values
from cabinbench.experiment.graph.audits import FeatureAudit, TableAudit
from cabinbench.experiment.graph.builder import GraphBuilder
from cabinbench.experiment.graph.datasets import Summary
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.fits import Outcome, Predict
from cabinbench.experiment.graph.folds import Design, Fold
from cabinbench.experiment.graph.machine import Machine
from cabinbench.experiment.matrix import RECIPE_PARTS, Combination, Matrix
from cabinbench.experiment.reading import AxisReader, NamedDataset
from cabinbench.experiment.recipes import follow
from cabinbench.experiment.replaying import AlarmSearch, Replayed
from cabinbench.experiment.tuning import Search, Tuned
from cabinbench.pipeline.blueprint import Blueprint
from cabinbench.pipeline.pipeline import Pipeline
from cabinbench.registry.code import harness_versions
from cabinbench.registry.configured import Configured, walk
from cabinbench.store.metrics import METRICS
from cabinbench.store.records import FROM_RECIPE, Access, Ingredient, RowRecord, TableRecord, widest

DEFAULTS = {
    name: default
    for name in ROW_AXES
    if (default := BY_NAME[name].default) is not None and name not in axes_at(Place.TABLE)
}


class TablePlan:
    """Samples and folds: all that rows must share to be ranked together."""

    def __init__(
        self, design: Design, values: Values, dataset: NamedDataset, evaluator: Evaluator
    ) -> None:
        folded, self.design = evaluator.get(design), design
        self.outline, self.splits = outline, splits = folded.outline, folded.splits
        self.folds = [Fold(design, outline, split, len(splits)) for split in splits]
        tested = np.concatenate([split.test for split in splits])
        self.record = TableRecord(
            id=digest(outline.digest, outline.y, outline.samples, splits)[:16],
            data=outline.digest,
            dataset=dataset.text,
            protocol=str(values["protocol"]),
            split_seed=design.seed,
            folds=[split.name for split in splits],
            classes=list(outline.classes),
            positive=outline.positive,
            ordered=outline.ordered,
            modalities=list(outline.modalities),
            samples=len(tested),
            subjects=len(np.unique(outline.subjects.codes[tested])) if outline.subjects else None,
            leaky=None,
            simulated=outline.simulated,
            shuffled=design.control,
            audit=[],
            caveat=outline.caveat,
            citation=outline.citation,
            licence=outline.licence,
        )
        if dataset.name:
            self.record["name"] = dataset.name
        self.audit = TableAudit(design, self.record["id"], outline)

    def audited(self, evaluator: Evaluator) -> TableRecord:
        """The record with what the audit found, as it is to be stored."""
        leaky, findings = evaluator.get(self.audit)
        return self.record | {"leaky": leaky, "audit": findings}


@dataclass
class RowWork:
    """What a row computes. `results` has the node of each seed's and fold's predictions."""

    table: TablePlan
    blueprint: Blueprint
    builder: GraphBuilder
    audit: FeatureAudit
    results: dict[tuple[int, int], Node[Outcome]]

    def scored(self, seed: int, fold: int) -> Node[Outcome]:
        """The node of a fold's predictions, without its replay."""
        node = self.results[seed, fold]
        return node.scored if isinstance(node, Replayed) else node


@dataclass
class RowPlan:
    """A row's record, what it is made from, and its work; it has none if its data did not load."""

    record: RowRecord
    ingredients: dict[str, Ingredient] = field(default_factory=dict)
    work: RowWork | None = None


class MatrixPlan:
    """Checks a matrix at once. `rows` makes its rows when the datasets have been read."""

    def __init__(self, matrix: Matrix, machine: Machine) -> None:
        self.matrix, self.machine, self.reader = matrix, machine, AxisReader(matrix)
        self.combinations = list(matrix.combinations())
        if not self.combinations:
            raise InputError("the matrix excludes all of its rows")
        self._check()
        texts = dict.fromkeys(str(each.values["dataset"]) for each in self.combinations)
        self.datasets = {text: self.reader.dataset(text) for text in texts}
        self.skipped: dict[str, None] = {}
        self._base = str(matrix.base("dataset"))
        self._tables: dict[tuple[object, ...], TablePlan] = {}
        self._tools: dict[str, tuple[Drafter, GraphBuilder, dict[str, Ingredient]]] = {}
        self._provenance = {
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "python": platform.python_version(),
            "platform": f"{platform.system()} {platform.machine()}",
            "device": machine.device,
        }

    def rows(self, evaluator: Evaluator, unread: Mapping[str, str]) -> list[RowPlan]:
        """The rows. `unread` has the error of each dataset that failed to load."""
        rows: dict[str, RowPlan] = {}
        applied: set[tuple[str, object]] = set()
        refused: list[tuple[Values, str]] = []
        for each in self.combinations:
            for control in (False, True) if self.matrix.shuffle_labels else (False,):
                try:
                    if error := unread.get(str(each.values["dataset"])):
                        row = RowPlan(self._record(each, each.values, control, []))
                        row.record["error"] = error
                    else:
                        row = self._row(each, control, evaluator)
                except NotApplicable as reason:
                    refused.append((each.values, f"{each.values['dataset']}: {reason}"))
                    continue
                applied.update(each.values.items())
                kept = rows.setdefault(row.record["id"], row)
                if kept.work and row.work:
                    kept.work.results |= row.work.results
                if each.name:
                    kept.record.setdefault("name", each.name)
                kept.record["seeds"] = sorted({*kept.record["seeds"], *each.seeds})
        for values, message in refused:
            if not applied.issuperset(values.items()):
                raise InputError(message)
            self.skipped[message] = None
        return list(rows.values())

    def _check(self) -> None:
        for each in self.combinations:
            self.reader.protocol(str(each.values["protocol"]))
            if each.values["metric"] not in METRICS:
                raise InputError(unknown("metric", each.values["metric"], METRICS))
            recipe = self.reader.recipe(str(each.values["recipe"]))
            for axis, value in each.values.items():
                if not (recipe and value == FROM_RECIPE):
                    self.reader.check(axis, str(value), _tunes(each.values))

    def _row(self, combination: Combination, control: bool, evaluator: Evaluator) -> RowPlan:
        table = self._table(combination.values, control, evaluator)
        drafter, builder, data = self._tools_for(str(combination.values["dataset"]), evaluator)
        recipe = self.reader.recipe(str(combination.values["recipe"]))
        values = follow(recipe, combination.values, drafter) if recipe else combination.values
        blueprint, values = drafter.draft(values, _tunes(values))
        search = Search(**{axis: values[axis] for axis in axes_at(Place.SEARCH)})  # type: ignore[arg-type]
        pipelines = search.first_pipelines(blueprint)
        access = widest(pipeline.access for pipeline in pipelines)
        alarms = None if control else self._alarm_search(table, access, search)

        def scored(fold: Fold, seed: int) -> Predict | Tuned:
            if blueprint.is_open:
                return Tuned(blueprint, search, pipelines, fold, seed, builder)
            return builder.predict(pipelines[0], fold, seed)

        def result(fold: Fold, seed: int) -> Node[Outcome]:
            node = scored(fold, seed)
            if alarms:
                return Replayed(node, pipelines[0], alarms, fold, seed, builder, evaluator)
            return node

        numbered = list(enumerate(table.folds))
        results = {(s, n): result(fold, s) for s in combination.seeds for n, fold in numbered}
        components = _distinct([table.design.protocol, *blueprint.components], pipelines)
        made_from = data | ingredients.of_components(components)
        record = self._record(combination, values, control, components)
        if recipe:
            made_from |= ingredients.of_recipe(recipe, record["id"], values)
            record["overrides"] = [a for a in RECIPE_PARTS if combination.values[a] != FROM_RECIPE]
        record["table"] = table.record["id"]
        # The same whichever seeds are run, so that later ones can join the row.
        record["key"] = digest(
            record["table"], (results.get((0, 0)) or result(table.folds[0], 0)).key
        )
        record["access"] = access
        if alarms:
            budget = alarms.false_alarms_per_hour
            record["matrix"] |= {"replay": True, "false_alarms_per_hour": budget}
        if builder.training_scores:
            record["matrix"] |= {"training_scores": True}
        record["ingredients"] = {name: each["digest"] for name, each in made_from.items()}
        audit = builder.audit(pipelines[0], table.design, table.record["id"])
        return RowPlan(record, made_from, RowWork(table, blueprint, builder, audit, results))

    def _alarm_search(self, table: TablePlan, access: Access, search: Search) -> AlarmSearch | None:
        """How a row's alarm rule is chosen, or None if the row is not replayed."""
        keys, dataset = self.matrix.keys, table.record["dataset"]
        if not keys.replay:
            return None
        if not table.outline.windowed:
            raise NotApplicable("replay needs recordings that the harness cuts into windows")
        if access == "transductive":
            self.skipped[f"{dataset}: the replay of transductive rows, which read ahead"] = None
            return None
        return AlarmSearch(keys.false_alarms_per_hour, search.inner_folds)

    def _table(self, values: Values, control: bool, evaluator: Evaluator) -> TablePlan:
        name = control, *(values[axis] for axis in axes_at(Place.TABLE))
        if name not in self._tables:
            dataset = self.datasets[str(values["dataset"])]
            protocol = self.reader.protocol(str(values["protocol"]))
            folds, seed = int(values["folds"]), int(values["split_seed"])
            design = Design(dataset.load, protocol, folds, seed, control)
            self._tables[name] = TablePlan(design, values, dataset, evaluator)
        return self._tables[name]

    def _tools_for(
        self, dataset: str, evaluator: Evaluator
    ) -> tuple[Drafter, GraphBuilder, dict[str, Ingredient]]:
        """What all rows on one dataset share."""
        if dataset not in self._tools:
            load, text = self.datasets[dataset].load, self.datasets[dataset].text
            outline, _, trace = evaluator.traced(Summary(load))
            data = ingredients.of_dataset(text, self._base, load, outline.digest, trace.files)
            builder = GraphBuilder(load, outline, self.machine, self.matrix.keys.training_scores)
            self._tools[dataset] = Drafter(self.reader, outline), builder, data
        return self._tools[dataset]

    def _record(
        self, combination: Combination, values: Values, control: bool, components: list[Configured]
    ) -> RowRecord:
        """The record of a row, as far as it is known without its data."""
        dataset = self.datasets[str(values["dataset"])]
        components, unnamed = [dataset.load.dataset, *components], {"dataset": dataset.text}
        values = {**values, **unnamed}
        # Two folders' files of one name are two datasets, and neither supersedes the other.
        paths = sorted({str(part) for part in walk(components) if isinstance(part, Path)})
        names = {each.name for each in components} if _tunes(values) else set()
        space = {name: span for name, span in self.matrix.written_spaces.items() if name in names}
        plugins = list(map(str, self.matrix.plugins))
        extras = {"space": space, "plugins": plugins, "shuffle_labels": control}
        # Without the axes at their defaults, so that a new axis changes no id.
        written = values if values["recipe"] == "none" else {**combination.values, **unnamed}
        stated = {axis: value for axis, value in written.items() if value != _unset(axis, values)}
        libraries = (item for each in components for item in each.about.libraries.items())
        return RowRecord(
            id=digest(stated, paths, space, control)[:10],
            key="failed",
            table=None,
            axes=dict(values),
            defaults=DEFAULTS,
            seeds=list(combination.seeds),
            access="inductive",
            ingredients={},
            matrix={**written, **{name: value for name, value in extras.items() if value}},
            base=self._base,
            provenance=self._provenance
            | {"versions": harness_versions() | dict(libraries)}
            | {"packages": {each.name: each.about.entry.package for each in components}},
        )


def _unset(axis: str, values: Values) -> str | int | None:
    """The value that an axis of this row has if the user gives it none."""
    left_to_recipe = values["recipe"] != "none" and axis in RECIPE_PARTS
    return FROM_RECIPE if left_to_recipe else BY_NAME[axis].default


def _distinct(components: list[Configured], pipelines: list[Pipeline]) -> list[Configured]:
    """These components, and those that settling the pipelines has made of them."""
    return list(dict.fromkeys([*components, *(c for each in pipelines for c in each.components)]))


def _tunes(values: Values) -> bool:
    return bool(values["trials"] != 0 or values["sampler"] == "grid")
