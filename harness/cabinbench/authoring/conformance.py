"""The tests that every component must pass, each with what to mend if it does not."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench.authoring.reader_checks import ReaderChecks
from cabinbench.authoring.specimens import CLASSES, SUBJECTS, TEST, TRAIN, Y, rows_of, specimen
from cabinbench.cache import Cache
from cabinbench.contracts.context import Context, Unlabelled
from cabinbench.data.loaded import Loaded
from cabinbench.errors import InputError, PluginError, unknown
from cabinbench.experiment.graph.evaluator import Evaluator
from cabinbench.models import archive
from cabinbench.pipeline.model import Model
from cabinbench.pipeline.stages import Extract, Keep, Transform
from cabinbench.registry.catalogue import NEEDS, Catalogue
from cabinbench.registry.configured import Resolver, Step, walk
from cabinbench.registry.discovery import Entry, Registry
from cabinbench.registry.syntax import Spec, parse

# Float32 sums differ a little with the company that a row keeps in a batch.
TOLERANCE = 1e-4


@dataclass
class Verdict:
    component: str
    passed: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    skipped: str | None = None

    def __str__(self) -> str:
        if self.skipped:
            return f"skipped {self.component}: {self.skipped}"
        if not self.faults:
            return f"ok      {self.component}: {', '.join(self.passed)}"
        lines = (f"\n  {check}: {fault}" for check, fault in self.faults.items())
        return f"FAILED  {self.component}{''.join(lines)}"


def check(name: str, plugins: Sequence[str | Path] = ()) -> list[Verdict]:
    """Test a component, a plugin package or a .py file. A fault raises `AssertionError`."""
    found = list(verdicts(name, plugins))
    if failed := [str(verdict) for verdict in found if verdict.faults]:
        raise AssertionError("\n".join(failed))
    return found


def verdicts(name: str, plugins: Sequence[str | Path] = ()) -> Iterator[Verdict]:
    files = [Path(file).resolve() for file in (*plugins, *[name] * name.endswith(".py"))]
    registry = Registry(files)
    spec = Spec(files[-1].name) if name.endswith(".py") else parse(name)
    resolver, named = Resolver(registry, Catalogue()), _named(spec.name, registry)
    if spec.name in registry.broken:
        yield Verdict(spec.name, faults={"loading": registry.broken[spec.name]})
    entries = named or [e for e in registry.entries if _plain(e.package) == _plain(spec.name)]
    if not entries and spec.name not in registry.broken:
        known = {word for entry in registry.entries for word in (entry.name, entry.package)}
        raise InputError(unknown("component or plugin", spec.name, known))
    for entry in entries:
        verdict = Verdict(f"{entry.kind} {entry.name}")
        try:
            about = resolver.catalogue.describe(entry)
            if not named and any(parameter.required for parameter in about.parameters.values()):
                verdict.skipped = f"it needs parameters; check {entry.name}[...]"
            else:
                step = resolver.step(entry.kind, Spec(entry.name, spec.params))
                _examine(step, registry, verdict)
        except InputError as error:
            verdict.faults["loading"] = str(error)
        yield verdict


def _plain(package: str) -> str:
    return package.lower().replace("-", "_")


def _named(name: str, registry: Registry) -> list[Entry]:
    if ":" not in name:
        return [entry for entry in registry.entries if entry.name == name]
    cls = registry.find("classifier", name).load()
    kinds = (k for k in ("dataset", "classifier", "selector") if hasattr(cls, NEEDS[k][-1]))
    bases = [base.__name__.lower() for base in cls.__mro__]
    kind = next((kind for kind in NEEDS if kind in bases), next(kinds, "extractor"))
    return [registry.find(kind, name)]


def _examine(step: Step, registry: Registry, verdict: Verdict) -> None:
    about = step.about
    if about.entry.kind == "dataset":
        try:
            step.build().files()
        except InputError as error:
            verdict.skipped = str(error)  # its data is not on this machine
            return
        suites: list[Any] = [DatasetChecks(step)]
    elif about.entry.kind == "reader":
        suites = [ReaderChecks(step.build())]
    else:
        form = "samples" if about.takes == "samples" else "blocks"
        forms = about.kinds if about.entry.kind == "extractor" else (form,)
        packages = registry.packages | {about.entry.module.partition(".")[0]}
        suites = [Checks(step, form, packages) for form in forms]
    for suite in suites:
        for place, (title, test) in enumerate(suite.all()):
            try:
                test()
            except Exception as error:
                if "read-only" in str(error) or "readonly" in str(error):
                    verdict.faults["unchanged inputs"] = "it writes into its input; change a copy"
                else:
                    ours = isinstance(error, PluginError | InputError)
                    verdict.faults[title] = (
                        str(error) if ours else f"{type(error).__name__}: {error}"
                    )
                if not place:
                    return  # every other check builds on the first
            else:
                verdict.passed += [] if title in verdict.passed else [title]


def _expect(holds: Any, otherwise: str) -> None:
    if not holds:
        raise PluginError(otherwise)


def _close(first: np.ndarray, second: np.ndarray) -> bool:
    same_shape = first.shape == second.shape
    return same_shape and np.allclose(first, second, TOLERANCE, TOLERANCE, equal_nan=True)


class DatasetChecks:
    def __init__(self, step: Step) -> None:
        self.step = step

    def all(self) -> Iterator[tuple[str, Callable[[], Any]]]:
        yield "reading", lambda: self.first
        yield "seeding", self.repeats
        yield "pickling", lambda: pickle.dumps(self.first)

    @cached_property
    def first(self) -> Loaded:
        return Loaded(self.step.build(), {})

    def repeats(self) -> None:
        same = Loaded(self.step.build(), {}).outline.digest == self.first.outline.digest
        _expect(same, "two loads gave different data; seed its generator and sort its files")


class Checks:
    """Runs a component through the harness's own stages, on one form of input."""

    def __init__(self, step: Step, form: str, packages: set[str]) -> None:
        self.step, self.kind, self.packages = step, step.about.entry.kind, packages
        self.whole, self.gappy = specimen(form, gaps=False), specimen(form, gaps=True)
        if step.about.takes == "probabilities":
            shares = np.tile(0.1 + 0.7 * np.eye(len(CLASSES))[Y], 2)
            self.whole = self.gappy = type(self.whole).of(shares=shares)

    def all(self) -> Iterator[tuple[str, Callable[[], Any]]]:
        classifier = self.kind == "classifier"
        yield "shapes and probabilities" if classifier else "shapes", lambda: self.output
        yield "unchanged inputs", lambda: self.output  # they are read-only
        if classifier:
            yield "class order", self.orders_classes
        yield "seeding", self.repeats
        yield "missing values", self.copes_with_gaps
        yield "pickling", self.can_be_saved
        if not any(isinstance(s, Step) and s.about.transductive for s in walk(self.step)):
            yield "independent rows", self.keeps_rows_apart

    def fit(self, X: Any) -> Any:
        rest = np.full(len(Y), "rest")
        context = Context(
            classes=CLASSES,
            subjects=SUBJECTS[TRAIN],
            groupings=(SUBJECTS[TRAIN],),
            target=Unlabelled(rows_of(X, TEST), SUBJECTS[TEST]),
            calibration=Unlabelled(X, SUBJECTS, recordings=rest),
        )
        component, given = (
            Evaluator(Cache()).build(self.step),
            (rows_of(X, TRAIN), Y[TRAIN], context),
        )
        if self.kind == "classifier":
            return Model(component).fit(*given)
        if self.kind == "selector":
            return Keep.fit(component, *given)
        stage = (Extract if self.kind == "extractor" else Transform)(
            component, self.step.name, context
        )
        stage.fit(*given)
        return stage

    def apply(self, fitted: Any, X: Any, rows: np.ndarray = TEST) -> np.ndarray:
        given = rows_of(X, rows), Context(subjects=SUBJECTS[rows])
        if isinstance(fitted, Model):
            return fitted.predict_proba(*given)
        found = fitted.apply(*given)
        return np.asarray(found.values if self.kind == "extractor" else found.matrix)

    @cached_property
    def fitted(self) -> Any:
        return self.fit(self.whole)

    @cached_property
    def output(self) -> np.ndarray:
        return self.apply(self.fitted, self.whole)

    def orders_classes(self) -> None:
        predicted = self.output.argmax(axis=1)
        hits = [np.mean(np.array(order)[predicted] == Y[TEST]) for order in permutations(range(3))]
        _expect(
            max(hits) < 0.9 or hits[0] == max(hits),
            "it tells the classes apart but mixes them up; give them in the order of np.unique(y)",
        )

    def repeats(self) -> None:
        _expect(
            _close(self.apply(self.fit(self.whole), self.whole), self.output),
            "two fits with one seed differ; seed every generator from context.seed",
        )

    def copes_with_gaps(self) -> None:
        try:
            self.apply(self.fitted, self.gappy)
            found = self.apply(self.fit(self.gappy), self.gappy)
            _expect(not np.isnan(found).all(), "every output is NaN")
        except Exception as error:
            raise PluginError(
                f"it fails where values or a modality are missing ({error}); handle NaN, or set "
                "accepts_missing = False to have it filled"
            ) from error

    def can_be_saved(self) -> None:
        copy = archive.loads(archive.dumps(self.fitted, self.packages), self.packages)
        _expect(
            _close(self.apply(copy, self.whole), self.output),
            "a saved copy gives other results; keep all learned state in attributes",
        )

    def keeps_rows_apart(self) -> None:
        for rows in (np.flatnonzero(Y[TEST] == 0), np.arange(1), np.arange(len(TEST))[::-1]):
            _expect(
                _close(self.apply(self.fitted, self.whole, TEST[rows]), self.output[rows]),
                "a row's result depends on the other test rows; learn such statistics in fit, "
                "or declare transductive = True",
            )
