"""The four studies as recipes: on their own data, and on one another's."""

import pytest

import cabinbench
from cabinbench import StreamProfile
from cabinbench_plugins.recipes.sensors import channels_of
from kit import drivers

STUDIES = ["anger_study", "anger_intensity_study", "distraction_study", "fatigue_study"]


@pytest.mark.parametrize(
    ("recipe", "dataset"),
    [
        ("anger_intensity_study", "anger_intensity_sim[drivers=2,seconds=10]"),
        ("distraction_study", "distraction_sim[drivers=2,seconds=3]"),
    ],
)
def test_a_study_has_the_features_of_its_simulator(recipe, dataset):
    (row,) = cabinbench.dry_run(dataset=dataset, recipe=recipe, folds=2, jobs=0).rows
    own = cabinbench.features(dataset, extractor=row["extractor"], jobs=0)
    assert own.equals(cabinbench.features(dataset, jobs=0))


def test_the_anger_study_goes_without_the_controls_that_a_car_lacks():
    keys = {"dataset": "distraction_sim[drivers=2,seconds=3]", "folds": 2, "jobs": 0}
    (row,) = cabinbench.dry_run(recipe="anger_study", modalities="vehicle,gaze", **keys).rows
    assert row["extractor"] == "vehicle=driving_summary[brake=none]+pca,gaze=window_stats+pca"


@pytest.mark.slow
def test_every_study_learns_from_a_table(tmp_path):
    dataset = drivers(tmp_path / "drivers.csv", each=90)
    board = cabinbench.run(out=tmp_path / "out", dataset=dataset, recipe=STUDIES, folds=2, jobs=0)
    assert board["macro_f1"].min() > 0.45
    assert board[board["access"] == "transductive"]["recipe"].tolist() == ["fatigue_study"]


@pytest.mark.parametrize(
    ("name", "sensor", "rate", "channels", "eeg", "ecg"),
    [
        ("body", None, 500, ["EEG Fp1", "EEG A2-A1", "ECG ECG"], [0, 1], [2]),
        ("head", "eeg", 250, ["1", "2", "EKG"], [0, 1], [2]),
        ("muse", None, 256, ["TP9", "AF7", "Right AUX"], [0, 1], []),
        ("chest_ecg", None, 250, ["I", "C3"], [], [0, 1]),
        ("heart", "ecg", 250, ["lead"], [], [0]),
        ("ecg", None, 1, ["heart_rate"], [], []),
        ("vehicle", None, 100, ["speed", "trip2", "feeg"], [], []),
    ],
)
def test_sensors_are_told_from_names_and_rates(name, sensor, rate, channels, eeg, ecg):
    stream = StreamProfile(name, name, "signal", sensor, tuple(channels), rate)
    assert channels_of("eeg", stream) == [channels[number] for number in eeg]
    assert channels_of("ecg", stream) == [channels[number] for number in ecg]
