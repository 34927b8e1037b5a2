"""The range check lets real drivers through whom training never saw."""

import os
from copy import copy

import pytest

import cabinbench
from cabinbench.evaluation.loaded import Loaded
from cabinbench.models.inputs import Intake
from cabinbench.models.manifest import SavedDataset
from cabinbench.models.profiling import profile

# 68 holds out one driver at a time, which takes minutes.
FOLDS = int(os.environ.get("RANGE_FOLDS", "5"))


@pytest.mark.real_data
@pytest.mark.slow
@pytest.mark.parametrize("name", ["sim1", "uta_rldd"])
def test_no_held_out_driver_is_refused(name, data_root):
    data, everything = (
        Loaded(cabinbench.make("dataset", name), {}),
        cabinbench.make("dataset", name).load(),
    )
    everything = everything if isinstance(everything, cabinbench.Samples) else list(everything)
    drivers, read = sorted(set(data.scored["subject"])), set()
    for held in filter(None, (drivers[fold::FOLDS] for fold in range(FOLDS))):
        others = copy(data)
        others.scored = data.scored[~data.scored["subject"].isin(held)]
        inputs = profile(others, SavedDataset(name=name, parameters={}), data.source.kinds)
        assert all(len(each.ranges) == len(each.names) for each in inputs.modalities.values())
        if isinstance(everything, list):
            new = [recording for recording in everything if recording.subject in held]
        else:
            rows = everything.index["subject"].isin(held).to_numpy().nonzero()[0]
            batches = {key: batch.take(rows) for key, batch in everything.modalities.items()}
            new = cabinbench.Samples(everything.index.iloc[rows], batches)
        read |= set(Intake(inputs, (), checked=True).read(new).index["subject"])
    assert read == set(drivers)
