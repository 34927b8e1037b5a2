import tomllib

import cv2
import edfio
import numpy as np
import pandas as pd
import pytest
import soundfile

from cabinbench import InputError
from cabinbench_datasets.own.recordings import Recordings

TIME = np.arange(400) / 10


@pytest.fixture
def write(tmp_path):
    def write(name, **columns):
        path = tmp_path / "study" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if columns:
            pd.DataFrame(columns).to_csv(path, index=False)
        return path

    return write


@pytest.fixture
def saved(tmp_path):
    """Draft the folder, save the text elsewhere, and read the study from there."""

    def saved():
        text = Recordings.draft(tmp_path / "study")[1]
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        read = Recordings(path=tmp_path / "study.toml").load()
        return tomllib.loads(text), {(each.subject, each.name): each for each in read}, text

    return saved


def test_a_mixed_study_with_a_table_of_intervals(write, saved):
    tasks = []
    for driver in ("sub-01", "sub-02", "sub-10"):
        for drive in ("city", "motorway"):
            stem = f"{driver}/{driver}_{drive}"
            write(f"{stem}_car.csv", frame=range(400), time_ms=TIME * 1000, speed=1.5, note="ok")
            write(f"{stem}_eye.csv", t=TIME, x=0.5, y=0.5)
            edfio.Edf([edfio.EdfSignal(np.sin(TIME), 10, label="Cz")]).write(write(f"{stem}.edf"))
            soundfile.write(write(f"{stem}_voice.wav"), np.zeros(40_000), 1000)
            tasks += [(driver, drive, 0, 35, "calm"), (driver, drive, 35, 40, "texting")]
    write("tasks.csv", **pd.DataFrame(tasks, columns=["driver", "drive", "from", "to", "task"]))
    write("people.csv", participant=["sub-01", "sub-02", "sub-10"], age=[30, 40, 50])
    write("notes.txt").write_text("Recorded in March.\n")
    about, read, text = saved()
    assert about["modalities"]["car"]["files"] == "{subject}/{subject}_{recording}_car.csv"
    assert about["window"] == 10
    assert len(read) == 6
    one = read["sub-10", "motorway"]
    assert set(one.streams) == {"car", "eye", "signal", "voice"}
    assert (one.streams["car"].channels, one.streams["car"].rate) == (["speed"], 10)
    assert one.labels == [(0, 35, "calm"), (35, 40, "texting")]
    assert one.meta["age"] == "50"
    assert "notes.txt" in text


def test_a_word_in_the_names_is_the_class_and_a_date_is_no_id(write, saved):
    for number, (driver, state) in enumerate([(d, s) for d in "12" for s in ("alert", "drowsy")]):
        write(f"P{driver}_{state}_2024010{number}.csv", unix=1.9e12 + TIME * 1000, skin=2.5)
    about, read, _ = saved()
    assert about["modalities"]["log"]["files"] == "{subject}_{label}_*.csv"
    assert read["P2", "drowsy"].labels == "drowsy"
    assert read["P2", "drowsy"].streams["log"].rate == 10


def test_a_column_of_ratings_is_the_label_and_no_channel(write, saved):
    for driver in ("P1", "P2"):
        write(f"{driver}.csv", time=TIME, speed=1.5, rating=TIME)
        write(f"{driver}_eye.csv", time=TIME, x=1.5, y=1.5, rating=TIME)
    _, read, _ = saved()
    for recording in read.values():
        assert [interval.label for interval in recording.labels] == ["low", "high"]
        assert sorted(c for s in recording.streams.values() for c in s.channels) == [
            "speed",
            "x",
            "y",
        ]


def test_folders_of_frames_and_clocks_that_differ(write, saved):
    for driver in ("P1", "P2"):
        write(f"{driver}/car.csv", time=5000 + TIME, speed=1.5)
        for number in range(12):
            cv2.imwrite(str(write(f"{driver}/face/{number}.png")), np.zeros((2, 2), np.uint8))
    about, read, _ = saved()
    assert about["modalities"]["face"]["files"] == "{subject}/face/{frame}.png"
    assert len(read["P1", "P1"].streams["face"].time) == 12
    assert read["P1", "P1"].streams["car"].time[0] == 0


def test_names_of_uneven_shape_and_odd_characters(write, saved):
    for name in ("P1_night", "P2_night_rain", "P10_day"):
        write(f"{name}.csv", time=TIME, **{'say "hi"\n[labels]': "text", "x": 1.5})
    _, read, _ = saved()
    assert set(read) == {("P1", "night"), ("P2", "night_rain"), ("P10", "day")}


def test_a_folder_without_recordings_is_refused(write, tmp_path):
    write("P1.csv").write_bytes("time,é\n0,1\n1,2\n".encode("cp1252"))
    with pytest.raises(InputError, match="set 'encoding'"):
        Recordings.draft(tmp_path / "study")
