import numpy as np
import pandas as pd

from cabinbench import Blocks, Context, Unlabelled
from cabinbench_plugins.adapters.relative import Relative


def test_columns_stand_beside_their_z_scores_within_each_driver():
    rng = np.random.default_rng(0)
    drivers = np.arange(4).repeat(10)
    blocks = Blocks.of(car=rng.normal(drivers[:, None], size=(40, 2)), eye=rng.normal(size=(40, 1)))
    train, test = np.arange(20), np.arange(20, 40)
    context = Context(subjects=drivers[train], target=Unlabelled(blocks.take(test), drivers[test]))
    adapter = Relative().fit(blocks.take(train), train % 2, context)

    found = adapter.transform(blocks, Context(subjects=drivers))
    groups = pd.DataFrame(blocks.matrix).groupby(drivers)
    z = (blocks.matrix - groups.transform("mean")) / groups.transform("std", ddof=0)
    np.testing.assert_allclose(found.matrix, np.hstack([blocks.matrix, z]))
    assert found.modalities == ("car", "car", "eye") * 2
    assert found.columns[2::3] == ("eye.0", "eye.0.relative")
