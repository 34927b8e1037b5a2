"""The conformance tests of extractors, adapters, selectors, fusions and classifiers."""

from collections.abc import Iterator
from functools import cached_property
from itertools import permutations

import numpy as np

from cabinbench import tracing
from cabinbench.authoring.checks import Check, close, expect
from cabinbench.authoring.specimens import CHANNELS, CLASSES, SUBJECTS, TEST, TRAIN, Y, specimen
from cabinbench.contracts.blocks import Blocks
from cabinbench.contracts.context import Context
from cabinbench.errors import PluginError
from cabinbench.models import saving
from cabinbench.pipeline.fitting import Budget, FoldData, FoldLabels, fit_stage
from cabinbench.pipeline.independence import take, values_of
from cabinbench.pipeline.stages import Data, Stage
from cabinbench.registry.configured import Configured, components_in
from cabinbench.registry.discovery import Registry


class StageChecks:
    """Runs a component as a stage of a pipeline, on one form of input."""

    def __init__(self, configured: Configured, form: str, registry: Registry) -> None:
        self.configured, self.registry = configured, registry
        self.kind = configured.about.entry.kind
        channels = getattr(configured.build(), "example_channels", None) or CHANNELS
        self.whole, self.gappy = (specimen(form, gaps, channels) for gaps in (False, True))
        self.transductive = any(each.about.transductive for each in components_in(configured))
        if configured.about.takes == "probabilities":
            shares = np.tile(0.1 + 0.7 * np.eye(len(CLASSES))[Y], 2)
            self.whole = self.gappy = Blocks.of(shares=shares)

    def all(self) -> Iterator[Check]:
        classifier = self.kind == "classifier"
        yield "shapes and probabilities" if classifier else "shapes", lambda: self.output
        yield "unchanged inputs", lambda: self.output  # they are read-only
        if classifier:
            yield "class order", self.orders_classes
        yield "seeding", self.repeats
        yield "missing values", self.copes_with_gaps
        if not self.configured.held:  # no saved model holds code that exists only in memory
            yield "pickling", self.can_be_saved
        if not self.transductive:
            yield "independent rows", self.keeps_rows_apart

    def fit(self, X: Data) -> Stage:
        labels = FoldLabels(
            Y[TRAIN],
            train=Context(classes=CLASSES, subjects=SUBJECTS[TRAIN], groupings=(SUBJECTS[TRAIN],)),
            test=Context(subjects=SUBJECTS[TEST]),
            calibration=Context(subjects=SUBJECTS),
            calibration_recordings=np.full(len(Y), "rest"),
        )
        stage, data = (
            Stage.of(self.kind, self.configured),
            FoldData(take(X, TRAIN), take(X, TEST), X),
        )
        with tracing.recording() as recorder:
            fit_stage(stage, data, labels, Budget(), last=True)
        self.transductive |= recorder.access == "transductive"
        return stage

    def apply(self, fitted: Stage, X: Data, rows: np.ndarray = TEST) -> np.ndarray:
        return values_of(fitted.apply(take(X, rows), Context(subjects=SUBJECTS[rows])))

    @cached_property
    def fitted(self) -> Stage:
        return self.fit(self.whole)

    @cached_property
    def output(self) -> np.ndarray:
        return self.apply(self.fitted, self.whole)

    def orders_classes(self) -> None:
        predicted = self.output.argmax(axis=1)
        hits = [np.mean(np.array(order)[predicted] == Y[TEST]) for order in permutations(range(3))]
        expect(
            max(hits) < 0.9 or hits[0] == max(hits),
            "it tells the classes apart but mixes them up; give them in the order of np.unique(y)",
        )

    def repeats(self) -> None:
        expect(
            close(self.apply(self.fit(self.whole), self.whole), self.output),
            "two fits with one seed differ; seed every generator from context.seed",
        )

    def copes_with_gaps(self) -> None:
        try:
            self.apply(self.fitted, self.gappy)
            found = self.apply(self.fit(self.gappy), self.gappy)
            expect(not np.isnan(found).all(), "every output is NaN")
        except Exception as error:
            raise PluginError(
                f"it fails where values or a modality are missing ({error}); handle NaN, or set "
                "accepts_missing = False to have it filled"
            ) from error

    def can_be_saved(self) -> None:
        copy = saving.copied(self.fitted, self.registry)
        expect(
            close(self.apply(copy, self.whole), self.output),
            "a saved copy gives other results; keep all learned state in attributes",
        )

    def keeps_rows_apart(self) -> None:
        for rows in (np.flatnonzero(Y[TEST] == 0), np.arange(1), np.arange(len(TEST))[::-1]):
            expect(
                close(self.apply(self.fitted, self.whole, TEST[rows]), self.output[rows]),
                "a row's result depends on the other test rows; learn such statistics in fit, "
                "or declare transductive = True",
            )
