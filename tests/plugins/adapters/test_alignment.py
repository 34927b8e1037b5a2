import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.stats import zscore

from cabinbench import Context, InputError, Unlabelled, make
from cabinbench.contracts.report import Report


def test_per_domain_pools_a_domains_rows_from_both_sides(shifted):
    source, y, target, _ = shifted()
    rows = np.vstack([source, target])
    rows[::7, 0] = np.nan
    domains = np.arange(len(rows)) % 2 * 5
    context = Context(domains=domains[:60], target=Unlabelled(rows[60:], domains=domains[60:]))
    adapter = make("adapter", "per_domain").fit(rows[:60], y, context)
    ours = adapter.transform(rows, Context(domains=domains))
    for own in (domains == 0, domains == 5):
        np.testing.assert_allclose(ours[own], zscore(rows[own], nan_policy="omit"))


def test_per_domain_takes_the_two_sides_where_there_are_no_ids(shifted):
    source, y, target, _ = shifted()
    adapter = make("adapter", "per_domain")
    trained = adapter.fit_transform(source, y, Context(target=Unlabelled(target)))
    np.testing.assert_allclose(trained, zscore(source))
    np.testing.assert_allclose(adapter.transform(target[:1]), zscore(target)[:1])


def per_subject(rows, subjects, text="per_subject"):
    half = len(rows) // 2
    context = Context(subjects=subjects[:half], target=Unlabelled(rows[half:], subjects[half:]))
    return make("adapter", text).fit(rows[:half], np.zeros(half), context)


@pytest.mark.parametrize("seed", range(5))
def test_per_subject_undoes_each_drivers_offset_and_gain(seed):
    rng = np.random.default_rng(seed)
    subjects, rows = np.repeat([9, 2, 4, 7], 10), rng.standard_normal((40, 3))
    moved = rows * rng.uniform(0.1, 9, (10, 3))[subjects] + rng.normal(0, 9, (10, 3))[subjects]
    ours = per_subject(moved, subjects).transform(moved, Context(subjects=subjects))
    np.testing.assert_allclose(ours, zscore(rows.reshape(4, 10, 3), axis=1).reshape(40, 3))


def test_a_constant_or_missing_column_stays_so():
    subjects = np.repeat([0, 1], 3)
    rows = np.array([[0.1, np.nan]] * 3 + [[1, 1], [2, 2], [3, 3]])
    ours = per_subject(rows, subjects).transform(rows, Context(subjects=subjects))
    np.testing.assert_allclose(ours[:3], [[0, np.nan]] * 3, atol=1e-12)


def test_per_subject_refuses_strangers_and_data_without_ids():
    rows = np.arange(8.0).reshape(4, 2)
    with pytest.raises(InputError, match="calibration"):
        per_subject(rows, np.array([0, 0, 1, 1])).transform(rows, Context(subjects=np.full(4, 2)))
    with pytest.raises(InputError, match="subject ids"):
        make("adapter", "per_subject").fit(rows, np.zeros(4))


def test_calibration_replaces_the_drivers_and_borrows_what_it_cannot_measure():
    rows = np.array([[0.0, 4], [2, 8], [5, 0], [7, 4]])
    adapter = per_subject(rows, np.array([0, 0, 1, 1]))
    newcomer = Context(subjects=np.zeros(2, dtype=int))
    adapter.calibrate(np.array([[10, np.nan], [20, np.nan]]), newcomer)
    ours = adapter.transform(np.array([[10.0, 4], [25, 8]]), newcomer)
    np.testing.assert_allclose(ours, [[-1, 0], [2, 2]])


def baseline(text):
    unscored = Unlabelled(
        np.array([[1.0], [3], [100], [10], [18]]),
        subjects=np.array([0, 0, 0, 1, 1]),
        recordings=np.array(["rest", "rest", "practice", "rest", "rest"]),
    )
    return make("adapter", text).fit(np.zeros((2, 1)), np.arange(2), Context(calibration=unscored))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("baseline[recording=rest]", [18, 6, 12]),
        ('baseline[recording="re*",method=zscore]', [18, 1.5, 4.8]),
    ],
)
def test_baseline_uses_the_named_drive_and_reports_drivers_without_one(text, wanted):
    context = Context(subjects=np.arange(3), report=Report([]))
    assert baseline(text).transform(np.full((3, 1), 20.0), context).ravel() == pytest.approx(wanted)
    assert "without that calibration recording" in context.report.notes[0]


def test_baseline_names_the_drives_that_there_are():
    with pytest.raises(InputError, match="rest"):
        baseline("baseline[recording=rset]")
    with pytest.raises(InputError, match="needs calibration recordings"):
        make("adapter", "baseline").fit(np.zeros((2, 1)), np.arange(2))


def test_coral_is_the_papers_formula_plus_the_mean(shifted):
    source, y, target, _ = shifted()
    adapter = make("adapter", "coral")
    ours = adapter.fit_transform(source, y, Context(target=Unlabelled(target)))
    whiten, colour = (
        fractional_matrix_power(np.cov(side.T) + np.eye(8), power)
        for side, power in ((source, -0.5), (target, 0.5))
    )
    wanted = (source - source.mean(axis=0)) @ whiten @ colour + target.mean(axis=0)
    np.testing.assert_allclose(ours, wanted, atol=1e-9)
    np.testing.assert_array_equal(adapter.transform(target), target)
