"""The conformance tests of recipes."""

from collections.abc import Iterator

import numpy as np

from cabinbench.authoring.checks import Check, expect
from cabinbench.authoring.specimens import CHANNELS, CLASSES, RATE
from cabinbench.contracts.dataset import Dataset
from cabinbench.data.events import EventLog
from cabinbench.data.recordings import Recording
from cabinbench.data.signals import Signal
from cabinbench.errors import NotApplicable, PluginError
from cabinbench.evaluation.loaded import Loaded
from cabinbench.experiment.drafting import Drafter, Values
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.reading import AxisReader
from cabinbench.experiment.recipes import follow
from cabinbench.registry.configured import Configured

SECONDS = 20


class _Drives(Dataset):
    """Made-up recordings of a vehicle, of two sensors and of events."""

    window, step = 10.0, 5.0
    sensors = {"heart": "ecg", "brain": "eeg"}

    def load(self) -> Iterator[Recording]:
        random, blinks = np.random.default_rng(0), np.arange(SECONDS, dtype=float)
        signals = {"vehicle": CHANNELS, "heart": ("lead",), "brain": ("C3", "C4")}
        for number, label in enumerate(CLASSES * 4):
            streams: dict[str, Signal | EventLog] = {
                name: Signal.regular(random.normal(size=(RATE * SECONDS, len(own))), own, RATE)
                for name, own in signals.items()
            }
            streams["eye"] = EventLog(blinks, blinks + 0.2, np.full(SECONDS, "blink"))
            yield Recording(label, streams, label, subject=str(number // len(CLASSES)))


class RecipeChecks:
    """Plans a row of the recipe, and fits nothing: its components have checks of their own."""

    def __init__(self, configured: Configured) -> None:
        self.configured = configured
        keys = {"dataset": "made_up", "recipe": configured.name, "plugins": configured.plugins}
        matrix = Matrix.read(keys)
        self.values = next(matrix.combinations()).values
        self.drafter = Drafter(AxisReader(matrix), Loaded(_Drives(), {}).outline)

    def all(self) -> Iterator[Check]:
        yield "a valid pipeline", self.drafts
        yield "repeating", self.repeats

    def followed(self) -> Values:
        return follow(self.configured, self.values, self.drafter)

    def drafts(self) -> None:
        values = self.followed()
        try:
            self.drafter.draft(values)
        except NotApplicable as reason:
            raise PluginError(f"its pipeline does not suit the data: {reason}") from None

    def repeats(self) -> None:
        expect(self.followed() == self.followed(), "two calls gave different pipelines")
