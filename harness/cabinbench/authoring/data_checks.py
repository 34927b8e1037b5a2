"""The conformance tests of datasets and protocols."""

import pickle
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from cabinbench.authoring.checks import Check, expect
from cabinbench.authoring.specimens import CLASSES, SUBJECTS, Y, specimen
from cabinbench.contracts.dataset import Dataset
from cabinbench.contracts.protocols import Split
from cabinbench.data.recordings import Samples
from cabinbench.digests import digest
from cabinbench.evaluation.loaded import Loaded
from cabinbench.evaluation.protocols import make_splits
from cabinbench.registry.configured import Configured


class DatasetChecks:
    def __init__(self, configured: Configured) -> None:
        self.configured = configured

    def all(self) -> Iterator[Check]:
        yield "reading", lambda: self.first
        yield "seeding", self.repeats
        yield "pickling", lambda: pickle.dumps(self.first)

    @cached_property
    def first(self) -> Loaded:
        return Loaded(self.configured.build(), {})

    def repeats(self) -> None:
        same = Loaded(self.configured.build(), {}).outline.digest == self.first.outline.digest
        expect(same, "two loads gave different data; seed its generator and sort its files")


class _EveryId(Dataset):
    """Made-up samples with subjects, recordings, domains and official folds."""

    def load(self) -> Samples:
        ids = {"subject": SUBJECTS, "recording": Y, "domain": SUBJECTS % 2, "fold": SUBJECTS % 4}
        index = pd.DataFrame({"label": np.array(CLASSES)[Y], **ids})
        return Samples(index, {"features": specimen("table", gaps=False)})


class ProtocolChecks:
    def __init__(self, configured: Configured) -> None:
        self.configured, self.outline = configured, Loaded(_EveryId(), {}).outline

    def all(self) -> Iterator[Check]:
        yield "folds", self.splits
        yield "seeding", self.repeats

    def splits(self) -> list[Split]:
        return make_splits(self.configured.name, self.configured.build(), self.outline, 4, 0)

    def repeats(self) -> None:
        same = digest(self.splits()) == digest(self.splits())
        expect(same, "two calls with one seed gave different folds; seed its generator from `seed`")
