import numpy as np
import pandas as pd
import pytest

from cabinbench import Blocks, Context, Unlabelled
from cabinbench.contracts.report import Report
from cabinbench_plugins.adapters.relative import Relative
from cabinbench_plugins.adapters.standardise import PerSubject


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


@pytest.mark.parametrize("single_state_drivers", [0, 1])
def test_per_subject_says_when_it_erases_a_drivers_only_state(single_state_drivers):
    drivers = np.arange(4).repeat(10)
    y = np.where(drivers < single_state_drivers, 1, np.arange(40) % 2)
    X = np.random.default_rng(0).normal(5 * y[:, None], size=(40, 2))
    context = Context(subjects=drivers, report=Report([]))
    Relative().fit(Blocks.of(car=X), y, context)
    assert context.report.notes == []
    PerSubject().fit(X, y, context)
    assert sum("one state only" in note for note in context.report.notes) == single_state_drivers


def test_where_each_driver_has_one_state_only_relative_keeps_it():
    drivers = np.arange(6).repeat(10)
    y, context = drivers % 2, Context(subjects=drivers)
    X = np.random.default_rng(0).normal(5 * y[:, None], size=(60, 1))

    def gap(values):
        return (values[y == 1].mean(axis=0) - values[y == 0].mean(axis=0)).max()

    blocks = Blocks.of(car=X)
    assert gap(Relative().fit(blocks, y, context).transform(blocks, context).matrix) > 4
    assert gap(PerSubject().fit(X, y, context).transform(X, context)) == pytest.approx(0)
    assert PerSubject.needs_varied_subjects
