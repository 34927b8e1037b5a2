import hashlib
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from cabinbench import InputError, make
from cabinbench.data.windows import segments, window_starts
from cabinbench_datasets.public.sim1 import COLUMNS


def window_labels(dataset):
    return Counter(
        label
        for recording in dataset.load()
        if recording.labels is not None
        for start, end, label in segments(recording)
        for _ in window_starts(start, end, dataset.window, dataset.step or dataset.window)
    )


def at(name, folder):
    return make("dataset", f'{name}[path="{folder.as_posix()}"]')


def test_sim1_labels_the_task_seconds_and_blanks_dead_sensors(tmp_path):
    def drive(number, **columns):
        time = np.r_[1:10, 9]
        return pd.DataFrame(dict.fromkeys(COLUMNS, 1.0) | {"Drive": number, "Time": time} | columns)

    drives = [
        drive(2, **{"Heart.Rate": 0, "Palm.EDA": 4e5, "Steering": np.pi}),
        drive(4, Distance=np.arange(10) * 1000),
        drive(7, Stimulus=[0, 0, 4, 4, 4, 4, 4, 0, 0, 0], Speed=[1] * 4 + [np.nan] + [1] * 5),
        drive(8),
    ]
    pd.concat(drives).to_csv(tmp_path / "T001.csv", index=False, na_rep="NA")
    dataset = at("sim1", tmp_path)
    practice, normal, texting = dataset.load()
    assert (practice.name, practice.labels, practice.subject) == ("practice", None, "T001")
    assert normal.labels == [(2, 5, "normal"), (9, 11, "normal")]
    assert texting.labels == [(3, 5, "texting"), (6, 8, "texting")]
    assert list(dataset.dropped.values()) == [1]
    np.testing.assert_array_equal(practice.streams["physiology"].values[0], [np.nan, np.nan, 1, 1])
    np.testing.assert_array_equal(practice.streams["vehicle"].values[0], [1, 1, 1, 180, 1])
    normal, texting = at("sim1_texting", tmp_path).load()
    assert normal.labels == [(1, 11, "normal")]
    assert sorted(texting.labels) == [(1, 3, "normal"), (3, 8, "texting"), (8, 11, "normal")]


@pytest.mark.parametrize("name", ["sim1", "uta_rldd", "muse", "drivedb", "advitam"])
def test_an_empty_folder_says_how_to_get_the_data(tmp_path, name):
    with pytest.raises(InputError, match=f"cabinbench fetch {name}"):
        at(name, tmp_path).files()


@pytest.mark.parametrize("name", ["sim1", "uta_rldd", "muse", "drivedb", "advitam"])
def test_a_damaged_file_is_named(tmp_path, name):
    dataset = at(name, tmp_path)
    for download in dataset.downloads:
        (tmp_path / download.name).write_text("some,other\nfile,here\n")
    with pytest.raises(InputError, match=dataset.downloads[0].name):
        list(dataset.load())


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["sim1", "uta_rldd", "muse", "drivedb", "advitam"])
def test_downloads_are_the_files_that_are_read(name):
    dataset = make("dataset", name)
    held = {f.name: f"sha256:{hashlib.sha256(f.read_bytes()).hexdigest()}" for f in dataset.files()}
    assert {download.name: download.checksum for download in dataset.downloads} == held


@pytest.mark.real_data
def test_sim1_has_68_drivers_and_13325_windows():
    dataset = make("dataset", "sim1")
    assert window_labels(dataset).total() == 13_325
    assert len({recording.subject for recording in dataset.load()}) == 68


@pytest.mark.real_data
def test_sim1_texting_has_125_events():
    labels = [each for drive in make("dataset", "sim1_texting").load() for each in drive.labels]
    assert sum(label == "texting" and end - start >= 10 for start, end, label in labels) == 125


@pytest.mark.real_data
def test_uta_rldd_has_58_people_in_one_fold_each_and_true_spans():
    samples = make("dataset", "uta_rldd").load()
    index, blinks = samples.index, samples.modalities["blinks"].values.reshape(-1, 30, 4)
    people = index.groupby("subject").nunique()
    assert (len(index), len(people)) == (8661, 58)
    assert (people["fold"] == 1).all() and people["label"].value_counts().to_dict() == {3: 57, 2: 1}
    # One video is there twice, and must not be on both sides of a split by subject.
    owners = index["subject"].groupby([window.tobytes() for window in blinks]).nunique()
    assert owners.max() == 1
    assert np.isnan(blinks).any(axis=(1, 2)).sum() == 19
    later = np.flatnonzero(index["start"] > 0)
    np.testing.assert_array_equal(blinks[later, :28], blinks[later - 1, 2:])


@pytest.mark.real_data
def test_muse_has_four_people_and_splits_at_gaps():
    recordings = list(make("dataset", "muse").load())
    assert Counter(recording.subject for recording in recordings) == {
        f"subject{letter}": 6 for letter in "abcd"
    }
    assert sum(len(segments(recording)) for recording in recordings) == 24 + 9


@pytest.mark.real_data
def test_drivedb_has_the_published_segments_and_4238_windows(data_root):
    dataset = make("dataset", "drivedb")
    held = [[drive.name, *interval] for drive in dataset.load() for interval in drive.labels]
    assert held == pd.read_csv(data_root / "drivedb/segments.csv").to_numpy().tolist()
    assert window_labels(dataset).total() == 4238


@pytest.mark.real_data
@pytest.mark.parametrize(("task", "labels_each"), [("sleep", 1), ("road", 2)])
def test_advitam_has_60_drivers_and_only_finite_features(task, labels_each):
    dataset = make("dataset", f"advitam[task={task}]")
    samples = dataset.load()
    assert samples.index.groupby("subject")["label"].nunique().tolist() == [labels_each] * 60
    values = np.hstack([table.values for table in samples.modalities.values()])
    assert values.shape == (599, 396 - 19)
    assert not np.isinf(values).any()
    assert dataset.dropped == {"infinite values": 48, "empty columns": 19}


@pytest.mark.parametrize("name", ["distraction_sim", "anger_intensity_sim"])
def test_a_simulated_driver_depends_on_the_seed_and_not_on_the_number_of_drivers(name):
    def first_signal(options):
        recording = next(make("dataset", f"{name}[seconds=5,{options}]").load())
        return next(iter(recording.streams.values())).values

    np.testing.assert_array_equal(first_signal("drivers=1"), first_signal("drivers=3"))
    assert not np.allclose(first_signal("seed=0"), first_signal("seed=1"))
    with pytest.raises(InputError, match=r"'drivers' .* greater than 0"):
        first_signal("drivers=0")


@pytest.mark.parametrize(
    ("name", "each"),
    [("distraction_sim[drivers=2,seconds=30]", 38), ("anger_intensity_sim[drivers=2]", 24)],
)
def test_simulated_classes_are_balanced(name, each):
    dataset = make("dataset", name)
    assert window_labels(dataset) == dict.fromkeys(dataset.classes, each)


def test_simulated_anger_moves_power_from_theta_to_beta(windows):
    shares = {"none": [], "high": []}
    for recording in make("dataset", "anger_intensity_sim[drivers=4,seconds=20]").load():
        if recording.labels in shares:
            batch = windows({"Fp1": recording.streams["eeg"].values[:, 0]}, 128)
            shares[recording.labels].append(
                make("extractor", "eeg_wavelet").transform(batch).values
            )
    _, theta, _, beta = (np.vstack(shares["high"]) - np.vstack(shares["none"])).T
    assert (theta < 0).all() and (beta > 0).all()
