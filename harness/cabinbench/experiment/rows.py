"""Rows: each combination of a matrix on its dataset's samples and folds."""

import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench.digests import digest
from cabinbench.errors import InputError, NotApplicable
from cabinbench.evaluation.audit import audit
from cabinbench.evaluation.protocols import Protocol
from cabinbench.experiment.graph.builder import Grapher, Pipeline, chains
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.features import Load
from cabinbench.experiment.graph.folds import Design, Fold
from cabinbench.experiment.matrix import AXES, Axes as Axes_, Matrix
from cabinbench.experiment.reading import READERS, Reader
from cabinbench.experiment.tuning import Search, Tuned
from cabinbench.pipeline.logs import Outcome
from cabinbench.registry.code import CORE_LIBRARIES, installed_versions
from cabinbench.registry.configured import Choose, Step, walk
from cabinbench.store.records import RowRecord, TableRecord

BEFORE_CLASSIFIER = ("extractor", "scale", "adapter", "selector", "fusion")
Axes = dict[str, Any]


class Table:
    """Samples and folds: all that rows must share to be ranked together."""

    def __init__(self, design: Design, axes: Axes, evaluator: Evaluator, device: str) -> None:
        self.outline, self.splits = outline, splits = evaluator.get(design)
        self.folds = [Fold(design, outline, number, split) for number, split in enumerate(splits)]
        self.grapher = Grapher(outline, device)
        leaky, findings = audit(outline, splits)
        tested = np.concatenate([split.test for split in splits])
        self.record = TableRecord(
            id=digest(outline.digest, outline.y, outline.samples, splits)[:16],
            data=outline.digest,
            dataset=axes["dataset"],
            protocol=axes["protocol"],
            split_seed=axes["split_seed"],
            folds=[split.name for split in splits],
            classes=list(outline.classes),
            positive=outline.positive,
            ordered=outline.ordered,
            modalities=list(outline.modalities),
            samples=len(tested),
            subjects=len(np.unique(outline.subjects.codes[tested])) if outline.subjects else None,
            leaky=leaky,
            simulated=outline.simulated,
            shuffled=design.control,
            audit=findings,
            caveat=outline.caveat,
            citation=outline.citation,
            licence=outline.licence,
        )


@dataclass
class Row:
    """`results` has the node that gives each seed's and fold's predictions."""

    record: RowRecord
    table: Table | None = None
    results: dict[tuple[int, int], Node[Outcome]] = field(default_factory=dict)
    pipeline: Pipeline | None = None


class Rows:
    """Checks a matrix at once; `expand` makes its rows when the datasets have been read."""

    def __init__(self, matrix: Matrix, device: str) -> None:
        self.matrix, self.device, self.reader = matrix, device, Reader(matrix)
        self.combinations = list(matrix.combinations())
        if not self.combinations:
            raise InputError("the matrix excludes all of its rows")
        for axis in READERS:
            for text, tuning in dict.fromkeys((c[axis], _tunes(c)) for c in self.combinations):
                self.reader.read(axis, text, tuning and axis != "dataset")
        self.loads: dict[str, Load] = {
            axes["dataset"]: self.reader.read("dataset", axes["dataset"])
            for axes in self.combinations
        }
        self._plugins, self._base = list(map(str, matrix.plugins)), str(matrix.base("dataset"))
        self.skipped: dict[str, None] = {}
        self._tables: dict[tuple[Any, ...], Table] = {}
        versions = installed_versions()
        self._provenance = {
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "python": platform.python_version(),
            "platform": f"{platform.system()} {platform.machine()}",
            "device": device,
            "versions": {n: versions.get(n) for n in ("cabinbench", "torch", *CORE_LIBRARIES)},
        }

    def expand(self, evaluator: Evaluator, unread: Mapping[str, str]) -> list[Row]:
        """`unread` has the error of each dataset that failed to load."""
        rows: dict[str, Row] = {}
        applied: set[tuple[str, Any]] = set()
        refused: list[tuple[Axes, str]] = []
        for axes in self.combinations:
            for control in (False, True) if self.matrix.keys.shuffle_labels else (False,):
                try:
                    if axes["dataset"] in unread:
                        row = Row(self._record(axes, control, [], "failed", None))
                        row.record["error"] = unread[axes["dataset"]]
                    else:
                        row = self._row(axes, control, evaluator)
                except NotApplicable as error:
                    refused.append((axes, f"{axes['dataset']}: {error}"))
                    continue
                applied.update((axis, axes[axis]) for axis in AXES)
                kept = rows.setdefault(row.record["id"], row)
                kept.results |= row.results
                if axes.get("name"):
                    kept.record.setdefault("name", axes["name"])
                kept.record["seeds"] = sorted({*kept.record["seeds"], *axes["seed"]})
        for axes, reason in refused:
            if any((axis, axes[axis]) not in applied for axis in AXES):
                raise InputError(reason)
            self.skipped[reason] = None
        return list(rows.values())

    def _row(self, axes: Axes, control: bool, evaluator: Evaluator) -> Row:
        table = self._table(axes, control, evaluator)
        pipeline, axes = self._pipeline(axes, table)
        parts = walk(pipeline.parts)
        if any(isinstance(part, Choose) or getattr(part, "space", None) for part in parts):
            search = Search(axes["trials"], axes["sampler"], axes["inner_folds"], axes["metric"])
            data = [table.outline.modalities[name] for name in pipeline.extractor]
            load = self.loads[axes["dataset"]].key if pipeline.train_step else None
            content = digest([(each.digest, each.spare_digest) for each in data], load)

            def result(fold: Fold, seed: int) -> Node[Outcome]:
                return Tuned(pipeline, search, fold, seed, self.device, content)
        else:

            def result(fold: Fold, seed: int) -> Node[Outcome]:
                return table.grapher.predict(pipeline, fold, seed)

        numbered = list(enumerate(table.folds))
        results = {(s, n): result(fold, s) for s in axes["seed"] for n, fold in numbered}
        # The same whichever seeds are run, so that later ones can join the row.
        key = digest(table.record["id"], (results.get((0, 0)) or result(table.folds[0], 0)).key)
        steps = [part for part in parts if isinstance(part, Step)]
        return Row(
            self._record(axes, control, steps, key, table.record["id"]), table, results, pipeline
        )

    def _table(self, axes: Axes, control: bool, evaluator: Evaluator) -> Table:
        name = axes["dataset"], axes["protocol"], axes["folds"], axes["split_seed"], control
        if name not in self._tables:
            spec = self.reader.read("protocol", axes["protocol"])
            protocol = Protocol(spec.name, spec.params, axes["folds"], axes["split_seed"])
            design = Design(self.loads[axes["dataset"]], protocol, control)
            self._tables[name] = Table(design, axes, evaluator, self.device)
        return self._tables[name]

    def _pipeline(self, axes: Axes, table: Table) -> tuple[Pipeline, Axes]:
        outline, tuning = table.outline, _tunes(axes)
        modalities = self.reader.modalities(axes["modalities"], outline)
        classifier = self.reader.read("classifier", axes["classifier"], tuning)
        if all(step.about.takes == "samples" for (step,) in chains(classifier)):
            axes = axes | dict.fromkeys(BEFORE_CLASSIFIER, "none")
            extractor: dict[str, Any] = dict.fromkeys(modalities, ())
        else:
            extractor = self.reader.extractors(axes["extractor"], modalities, outline, tuning)
        others = ("lookback", "train_step", *BEFORE_CLASSIFIER[1:])
        parts = {axis: self.reader.read(axis, axes[axis], tuning) for axis in others}
        pipeline = Pipeline(extractor=extractor, classifier=classifier, **parts)
        kinds = {outline.modalities[name].kind for name in modalities}
        if pipeline.lookback is not None and kinds <= {"table", "image"}:
            raise NotApplicable("lookback needs signals, events or audio")
        if pipeline.train_step is not None and not outline.windowed:
            raise NotApplicable("train_step needs recordings that the harness cuts into windows")
        if axes["metric"] == "weighted_kappa" and not outline.ordered:
            raise NotApplicable("weighted_kappa needs ordered classes, such as a table's `levels`")
        given = {chain[-1].about.gives for chain in chains(pipeline.fusion) if chain}
        for (step,) in chains(classifier):
            if step.about.takes == "probabilities" and "probabilities" not in given:
                raise NotApplicable(f"{step.name} needs a fusion that gives probabilities")
        for step in (step for step in pipeline.steps if step.about.calibrated):
            if not outline.n_spare:
                raise NotApplicable(f"{step.name} needs recordings without a label, as baselines")
        return pipeline, axes

    def _record(
        self, axes: Axes, control: bool, steps: Iterable[Step], key: str, table: str | None
    ) -> RowRecord:
        shown = {axis: axes[axis] for axis in AXES}
        steps = [self.loads[axes["dataset"]].step, *steps]
        # Two folders' files of one name are two datasets, and neither supersedes the other.
        paths = [str(part) for part in walk(steps) if isinstance(part, Path)]
        names = {step.name for step in steps} if _tunes(axes) else set()
        spaces = self.matrix.keys.model_dump(include={"space"})["space"] if names else {}
        space = {name: spaces[name] for name in names & set(spaces)}
        extras = {"space": space, "plugins": self._plugins, "shuffle_labels": control}
        entries = [step.about.entry for step in steps]
        return RowRecord(
            id=digest(repr(shown), paths, space, control)[:10],
            key=key,
            table=table,
            axes=shown,
            defaults={
                a: Axes_.model_fields[a].default[0]
                for a in AXES
                if a not in ("dataset", "protocol", "split_seed", "folds")
            },
            ingredients={},
            seeds=axes["seed"],
            access="transductive" if any(s.about.transductive for s in steps) else "inductive",
            matrix=shown | {name: value for name, value in extras.items() if value},
            base=self._base,
            provenance=self._provenance | {"packages": {e.name: e.package for e in entries}},
        )


def _tunes(axes: Axes) -> bool:
    return bool(axes["trials"] > 0 or axes["sampler"] == "grid")
