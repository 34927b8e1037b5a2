import datetime
import weakref
from pathlib import Path

import cv2
import edfio
import numpy as np
import pandas as pd
import pytest
import soundfile

import cabinbench
from cabinbench import InputError, Interval
from cabinbench.evaluation.loaded import Loaded
from cabinbench_datasets.own.recordings import Recordings
from cabinbench_datasets.public.sim1 import Sim1
from films import write_video

SIM1 = Path(__file__).parents[3] / "examples/sim1_recordings.toml"
BEGAN = datetime.datetime(2024, 3, 1, 10)
PLANTED = (4, 9)  # seconds after the drive began, in the second and the fourth window

MIXED = """
window = 2
[info]
files = "drives.csv"
subject = "driver"
recording = "drive"
[modalities.vehicle]
files = "{subject}/{recording}.csv"
time = "stamp"
[modalities.eeg]
files = "{subject}/{recording}.edf"
time = "header"
[modalities.speech]
files = "{subject}/{recording}.wav"
offset = "microphone on"
[modalities.face]
files = "{subject}/{recording}.avi"
offset = "camera on"
[modalities.road]
files = "{subject}/{recording}/{frame}.png"
rate = 2
offset = "camera on"
[modalities.taps]
files = "{subject}/{recording}.edf"
start = "onset"
duration = "duration"
type = "text"
offset = "cap on"
[labels]
files = "labels.xlsx"
subject = "driver"
recording = "drive"
start = "from"
end = "to"
column = "KSS"
bins = { alert = [1, 5], sleepy = [6, 9] }
"""


def at(seconds):
    return BEGAN + datetime.timedelta(seconds=seconds)


def pulses(rate, began):
    values = np.zeros(round((12 - began) * rate))
    values[[round((moment - began) * rate) for moment in PLANTED]] = 1
    return values


@pytest.fixture
def study(tmp_path):
    def study(description, files=None):
        for name, content in {"study.toml": description, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content, encoding="utf-8")
        return Recordings(path=tmp_path / "study.toml")

    return study


def test_a_mixed_study_aligns_to_the_sample(study, tmp_path):
    folder = tmp_path / "007"
    (folder / "night").mkdir(parents=True)
    log = pd.DataFrame({"stamp": [at(i / 60) for i in range(720)], "brake": pulses(60, 0)})
    log.to_csv(folder / "night.csv", index=False, sep=";", decimal=",")
    edfio.Edf(
        [edfio.EdfSignal(pulses(256, -3), 256, label="Cz")],
        recording=edfio.Recording(startdate=BEGAN.date()),
        starttime=at(-3).time(),
        annotations=[edfio.EdfAnnotation(moment + 3, 0.25, "tap") for moment in PLANTED],
    ).write(folder / "night.edf")
    soundfile.write(folder / "night.wav", pulses(16000, 0.25) / 2, 16000)
    video = cv2.VideoWriter(
        str(folder / "night.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (16, 16)
    )
    for number in range(125):
        video.write(np.full((16, 16, 3), 8 * (number % 31), np.uint8))
    video.release()
    for number in range(25):
        cv2.imwrite(str(folder / f"night/{number}.png"), np.full((2, 2), number, np.uint8))
    intervals = {"from": [at(1.5), at(7.5)], "to": [at(7.5), at(11.5)], "KSS": [2, 8]}
    labels = pd.DataFrame({"driver": "007", "drive": "Night", **intervals})
    labels.to_excel(tmp_path / "labels.xlsx", index=False)
    drives = "driver,drive,microphone on,camera on,cap on,age\n"
    drives += f"007,night,{at(0.25)},{at(-0.5)},{at(-3)},41\n"

    dataset = study(MIXED, {"drives.csv": drives})
    loaded = Loaded(dataset, {"where": {"age": 41}})
    assert len(dataset.files()) == 32
    assert loaded.scored["label"].tolist() == ["alert"] * 3 + ["sleepy"] * 2
    assert loaded.outline.ordered
    batches = {name: loaded.source.batch(name, loaded.scored) for name in loaded.source.kinds}
    assert set(batches["vehicle"].rate) == {60}
    for row, start in enumerate([1.5, 3.5, 5.5, 7.5, 9.5]):
        inside = [moment - start for moment in PLANTED if start <= moment < start + 2]
        waves = {60: batches["vehicle"][row].values, 256: batches["eeg"][row].values}
        for rate, wave in (waves | {16000: batches["speech"][row][0]}).items():
            assert len(wave) == 2 * rate
            assert np.flatnonzero(wave > 0.25).tolist() == [moment * rate for moment in inside]
        assert batches["taps"][row].start.tolist() == pytest.approx(inside, abs=1e-6)
        assert round(batches["face"][row].mean() / 8) == ((start + 2.5) * 10 - 1) % 31
        assert batches["road"][row][0, 0] == (start + 2.5) * 2 - 1


LOG = '[modalities.car]\nfiles = "{subject}_{recording}.csv"\ntime = "t"\n'
PER_ROW = LOG + '[labels]\nlike = "car"\ncolumn = "state"\n'
ROWS = "t,v,state\n0,1,a\n1,2,a\n2,3,b\n3,4,\n4,5,b\n9,6,b\n"


def test_labels_per_row_stop_at_gaps_and_are_no_channel(study):
    shouted = ROWS.upper()
    first, second = study(PER_ROW, {"p1_x.csv": ROWS, "P1_y.CSV": shouted}).load()
    assert first.labels == [(0, 2, "a"), (2, 3, "b"), (4, 5, "b"), (9, 10, "b")] == second.labels
    assert first.streams["car"].channels == ["v"] == second.streams["car"].channels
    assert first.subject == second.subject


def test_labels_per_recording_with_a_baseline(study):
    labels = '[labels]\nfiles = "plan.txt"\nrecording = "drive"\ncolumn = "task"\n'
    files = {f"{who}_{drive}.csv": "t,v\n0,1\n1,2\n" for who in "ab" for drive in "012"}
    files["plan.txt"] = "drive,task\n1,phone\n3,phone\n"
    dataset = study('baseline = ["0"]\n' + LOG + labels, files)
    read = [(each.subject, each.name, each.labels) for each in dataset.load()]
    assert read == [("a", "0", None), ("a", "1", "phone"), ("b", "0", None), ("b", "1", "phone")]
    assert dataset.dropped == {
        "recordings without a label": 2,
        "labels of recordings that have no files": 1,
    }


def test_fields_of_the_pattern_give_label_domain_and_metadata(study):
    description = (
        '[modalities.car]\nfiles = "{domain}/{subject:P_?}_{label}{take:?}.csv"\nrate = 2\n'
    )
    (one,) = study(description, {"lab/P_1_calm2.csv": "v\n1,5\n2,5\n"}).load()
    assert (one.subject, one.labels, one.domain, one.meta) == ("P_1", "calm", "lab", {"take": "2"})
    assert one.streams["car"].time.tolist() == [0, 0.5]
    assert one.streams["car"].values.tolist() == [[1.5], [2.5]]


def test_a_rating_labels_the_time_around_it(study):
    labels = '[labels]\nfiles = "kss.txt"\ntime = "t"\ncolumn = "kss"\naround = [-2, 0]\n'
    files = {"a_1.csv": "t,v\n0,1\n4,1\n8,1\n", "kss.txt": "t,kss\n3,2\n8,9\n60,9\n"}
    dataset = study(LOG + labels, files)
    (one,) = dataset.load()
    assert one.labels == [Interval(1, 3, "2"), Interval(6, 8, "9")]
    assert dataset.dropped == {"intervals outside the recorded time": 1}


def test_one_long_table_with_codes_and_disorder(study):
    description = """[modalities.car]
        files = "all.csv"
        subject = "who"
        time = "ms"
        time_unit = "ms"
        from_first = true
        offset = 10
        sort = true
        repeats = "first"
        missing = [0]
        valid = { v = { below = 50 } }
        scale = { v = 2 }"""
    dataset = study(
        description, {"all.csv": "who,ms,v\na,500,99\nb,7,1\na,0,0\na,1000,3\na,1000,4\n"}
    )
    (one,) = dataset.load()
    assert one.streams["car"].time.tolist() == [10, 10.5, 11]
    np.testing.assert_array_equal(one.streams["car"].values.ravel(), [np.nan, np.nan, 6])
    assert dataset.dropped == {
        "rows with a repeated time": 1,
        "logs of car that are too short to have a rate": 1,
    }


def test_coarse_stamps_are_spread_at_the_rate(study):
    description = LOG + 'rate = 2\nrepeats = "spread"'
    (one,) = study(description, {"a_1.csv": "t,v\n0,1\n0,1\n1,1\n1,1\n5,1\n"}).load()
    assert one.streams["car"].time.tolist() == [0, 0.5, 1, 1.5, 5]
    with pytest.raises(InputError, match=r"row 3.*than fit at 2 Hz"):
        list(study(description, {"a_1.csv": "t,v\n0,1\n0,1\n0,1\n1,1\n"}).load())


@pytest.mark.parametrize(("choice", "time"), [("missing", [0, 2]), ("skip", [0, 1])])
def test_an_empty_row_without_a_clock_needs_a_decision(study, choice, time):
    description = '[modalities.car]\nfiles = "a.csv"\nrate = 1\n'
    with pytest.raises(InputError, match=r"row 3.*'empty_rows'"):
        list(study(description, {"a.csv": "v\n1\n\n2\n\n"}).load())
    (one,) = study(f'{description}empty_rows = "{choice}"').load()
    assert one.streams["car"].time.tolist() == time


EYE = '[modalities.eye]\nfiles = "{subject}_{recording}.tsv"\ntime = "t"\n'


@pytest.mark.parametrize(
    ("description", "files", "message"),
    [
        (PER_ROW.replace("time", "tme"), {}, "modalities.car: unknown key 'tme'.*'time'"),
        (PER_ROW + "window = 2", {}, "labels: unknown key 'window'"),
        (LOG + "rate = -1", {}, "modalities.car.rate"),
        (LOG + "[", {}, "cannot be read as a description"),
        (LOG.replace(".csv", ".txt"), {}, "no file in"),
        (PER_ROW, {"a_b_c.csv": ROWS}, "fits .* both as"),
        (PER_ROW, {"p01_x.csv": ROWS}, "leading zeros.*rename.subject"),
        (PER_ROW, {"p1_x.csv": ROWS + "0,1,a\n"}, "row 8.*backwards"),
        (PER_ROW, {"p1_x.csv": "t,v,state\n0,1,a\n60,1,a\n60,1,b\n"}, "row 4.*'repeats'"),
        (PER_ROW.replace("{recording}", "*"), {"p1_y.csv": ROWS}, "both the car of"),
        (PER_ROW.replace("[labels]", 'channels = ["state"]\n[labels]'), {}, "holds the label"),
        (PER_ROW + EYE, {"p1_x.tsv": "t\tx\n900\t1\n901\t1\n"}, "one clock"),
        (PER_ROW + EYE.replace("_{recording}", ""), {"p1.tsv": "t\tx\n0\t1\n1\t1\n"}, "same kinds"),
        (PER_ROW + "offset = 900", {}, "no label falls on a recording"),
        ('levels = ["a", "c"]\n' + PER_ROW, {}, "row 4.*'b' is none of the 'levels'"),
        ('baseline = ["rest"]\n' + PER_ROW, {}, "unknown baseline recording 'rest'"),
        (LOG + '[labels]\nfiles = "p1_x.csv"\ncolumn = "state"', {}, "both 'a' and 'b'"),
        ('[modalities.eeg]\nfiles = "*.edf"', {"a.edf": "t,v\n"}, "cannot be read as EDF"),
    ],
)
def test_refusals_name_the_cause(study, description, files, message):
    with pytest.raises(InputError, match=message):
        list(study(description, {"p1_x.csv": ROWS} | files).load())


def test_edf_channels_of_two_rates_and_a_cut_file(study, tmp_path):
    signals = [edfio.EdfSignal(np.arange(2.0 * r), r, label=f"at {r}") for r in (4, 8)]
    edfio.Edf(signals).write(tmp_path / "a.edf")
    description = '[modalities.eeg]\nfiles = "{subject}.edf"\n'
    (both,) = study(description).load()
    assert {name: each.channels for name, each in both.streams.items()} == {
        "eeg_4hz": ["at 4"],
        "eeg_8hz": ["at 8"],
    }
    dataset = study(description + 'channels = ["AT 8"]')
    values = next(dataset.load()).streams["eeg"].values
    np.testing.assert_allclose(values.ravel(), np.arange(16), atol=1e-3)
    (tmp_path / "a.edf").write_bytes((tmp_path / "a.edf").read_bytes()[:-5])
    with pytest.raises(InputError, match="cannot be read as EDF"):
        list(dataset.load())


@pytest.mark.real_data
@pytest.mark.slow
def test_sim1_described_gives_the_built_in_samples(data_root):
    ours = Loaded(Recordings(path=SIM1, folder=data_root / "sim1"), {})
    theirs = Loaded(Sim1(), {})
    columns = ["sample", "subject", "recording", "start", "end", "label"]
    assert len(ours.scored) > 13000
    pd.testing.assert_frame_equal(ours.scored[columns], theirs.scored[columns])
    assert set(ours.calibration["sample"]) == set(theirs.calibration["sample"])
    for name in theirs.source.kinds:
        mine, built_in = (each.source.batch(name, each.scored) for each in (ours, theirs))
        assert list(mine.channels) == list(built_in.channels)
        np.testing.assert_array_equal(mine.values, built_in.values)


@pytest.mark.real_data
@pytest.mark.thorough
@pytest.mark.slow
def test_sim1_described_gives_the_built_in_scores(data_root, tmp_path):
    described = {"use": "recordings", "path": str(SIM1), "folder": str(data_root / "sim1")}
    board = cabinbench.run(
        dataset=["sim1", described], out=tmp_path, jobs=0, classifier="naive_bayes"
    )
    assert board["status"].tolist() == ["ok", "ok"]
    assert board["macro_f1"].nunique() == 1


def test_each_recording_is_read_in_its_turn_and_then_let_go(study, tmp_path):
    dataset = study(PER_ROW, {f"p{number}_x.csv": ROWS for number in (10, 1, 2)})
    recordings = dataset.load()
    first = weakref.ref(next(recordings).streams["car"])
    (tmp_path / "p2_x.csv").write_text(ROWS.replace("0,1,a", "0,77,a"))
    second = next(recordings)
    assert (first(), second.subject, second.streams["car"].values[0, 0]) == (None, "p2", 77)
    assert [recording.subject for recording in recordings] == ["p10"]


def test_recordings_within_files_come_in_order(study):
    description = LOG.replace("_{recording}", "") + 'recording = "drive"\n' + EYE
    rows = "drive,t,v\n" + "".join(f"{d},{t},1\n" for d in (10, 9) for t in (0, 1))
    files = {"b.csv": rows, "a.csv": rows, "b_9.tsv": "t\tx\n0\t1\n1\t1\n"}
    read = [(r.subject, r.name, *r.streams) for r in study(description, files).load()]
    assert read == [
        ("a", "9", "car"),
        ("a", "10", "car"),
        ("b", "9", "car", "eye"),
        ("b", "10", "car"),
    ]


@pytest.mark.parametrize(
    ("keys", "channels"),
    [('drop = ["X_*"]', ["x_0"]), ('channels = ["X_*"]', ["X_0"]), ("", ["x_0", "X_0"])],
)
def test_columns_that_differ_only_in_case(study, keys, channels):
    (one,) = study(LOG + keys, {"a_1.csv": "t,x_0,X_0\n0,1,2\n1,1,2\n"}).load()
    assert one.streams["car"].channels == channels
    assert one.streams["car"].values[0].tolist() == [1 + name.isupper() for name in channels]


def test_another_column_masks_rows(study):
    rows = "t,success,au\n0,1,0\n1,0,0\n2,1,3\n"
    (one,) = study(LOG + "where = { success = 1 }", {"a_1.csv": rows}).load()
    np.testing.assert_array_equal(one.streams["car"].values, [[0], [np.nan], [3]])


TEN_SECONDS = "t,v\n" + "".join(f"{second},{second}\n" for second in range(10))
TASKS = (
    '[labels]\nfiles = "tasks.txt"\nsubject = "who"\nstart = "from"\nend = "to"\ncolumn = "task"\n'
)


def test_a_default_class_fills_the_time_between_events(study):
    files = {"a_1.csv": TEN_SECONDS, "b_1.csv": TEN_SECONDS}
    tasks = "who,from,to,task\na,6,7,phone\na,2,4,phone\n"
    described = LOG + TASKS + 'default = "calm"'
    a, b = study(described, files | {"tasks.txt": tasks}).load()
    edges = [0, 2, 4, 6, 7, 10]
    assert a.labels == list(zip(edges, edges[1:], ["calm", "phone", "calm", "phone", "calm"]))
    assert b.labels == "calm"
    for row, message in (("bb,1,2,phone", "has no files"), ("b,90,99,phone", "check the clocks")):
        with pytest.raises(InputError, match=message):
            list(study(described, {"tasks.txt": tasks + row}).load())


def test_a_default_class_fills_empty_rows_but_no_gap(study):
    (one,) = study(PER_ROW + 'default = "c"', {"a_1.csv": ROWS}).load()
    assert one.labels == [(0, 2, "a"), (2, 3, "b"), (3, 4, "c"), (4, 5, "b"), (9, 10, "b")]


def test_an_opening_stretch_is_a_baseline_and_never_scored(study, tmp_path):
    description = "baseline = 4\nwindow = 2\n" + LOG.replace("{recording}", "{label}")
    description += '[modalities.voice]\nfiles = "{subject}_{label}.wav"'
    soundfile.write(tmp_path / "a_calm.wav", np.zeros(80_000), 8000)
    dataset = study(description, {"a_calm.csv": TEN_SECONDS, "a_busy.csv": TEN_SECONDS})
    *_, opening, drive = dataset.load()
    assert (opening.labels, opening.subject, drive.labels) == (None, "a", [(4, 10, "calm")])
    assert opening.streams["car"].values.ravel().tolist() == [0, 1, 2, 3]
    assert opening.streams["voice"].covered().tolist() == [[0, 4]]


def test_a_row_of_units_is_converted_to_the_first_file(study, tmp_path):
    rows = "t,ecg\ns,{}\n0,2000\n1,3000\n"
    _, second = study(LOG, {"a_1.csv": rows.format("mV"), "b_1.csv": rows.format("uV")}).load()
    assert second.streams["car"].values.ravel().tolist() == [2, 3]
    alone = Recordings(**study(LOG).standalone(), inputs=[tmp_path / "b_1.csv"])
    assert next(alone.load()).streams["car"].values.ravel().tolist() == [2, 3]


def test_a_sensor_reaches_the_harness(study):
    dataset = study(LOG + 'sensor = "ecg"\nunits = "mV"', {"a_1.csv": TEN_SECONDS})
    list(dataset.load())
    assert (dataset.sensors, dataset.units) == ({"car": "ecg"}, {"car": {"v": "mV"}})


def test_new_files_need_no_labels_info_or_fitting_names(study, tmp_path):
    description = '[info]\nfiles = "info.txt"\n' + PER_ROW.replace("{recording}", "{label}")
    description = description.replace("[labels]", 'offset = "began"\n[labels]')
    parameters = study(description, {"a_calm.csv": ROWS, "info.txt": "began\n5\n"}).standalone()
    study("", {"new/a/monday.csv": ROWS, "new/b/monday.csv": TEN_SECONDS})
    for given in ({"inputs": sorted(tmp_path.glob("new/*/*"))}, {"folder": tmp_path / "new"}):
        dataset = Recordings(**parameters, **given)
        dataset.labelled = False
        read = [(r.name, r.labels, r.streams["car"].channels) for r in dataset.load()]
        assert read == [("a/monday", None, ["v"]), ("b/monday", None, ["v"])]


def test_a_folder_of_new_files_may_hold_a_table_of_labels(study):
    files = {"monday.csv": TEN_SECONDS, "tasks.csv": "who,from,to,task\n"}
    dataset = study(LOG + TASKS.replace(".txt", ".csv"), files)
    dataset.labelled = False
    assert [recording.name for recording in dataset.load()] == ["monday"]


def test_new_files_go_to_modalities_by_pattern_or_format(study, tmp_path):
    rows = {"p9_x.csv": TEN_SECONDS, "p9_x.tsv": "t\tx\n0\t1\n1\t1\n"}
    dataset = study(LOG + EYE, rows | {"car.csv": TEN_SECONDS, "eye.tsv": rows["p9_x.tsv"]})
    dataset.labelled = False
    for names, subject in ((rows, "p9"), (["car.csv", "eye.tsv"], None)):
        dataset.inputs = [tmp_path / name for name in names]
        (one,) = dataset.load()
        assert (one.subject, one.streams["eye"].channels, len(one.streams)) == (subject, ["x"], 2)
    dataset.inputs = [tmp_path / "study.toml"]
    with pytest.raises(InputError, match="which modality"):
        list(dataset.load())


def test_a_video_gives_frames_and_sound_on_one_clock(study, tmp_path):
    tone = np.sin(np.arange(32_000) / 5).astype(np.float32) / 2
    write_video(tmp_path / "a.mp4", np.zeros((50, 16, 16, 3), np.uint8), sound=(tone, 0))
    description = '[modalities.face]\nfiles = "{subject}.mp4"\noffset = 3\n'
    (one,) = study(description + '[modalities.voice]\nlike = "face"\ntrack = "sound"').load()
    for stream in one.streams.values():
        np.testing.assert_allclose(stream.covered(), [[3, 5]], atol=0.07)
    assert one.streams["voice"].read()[0].std() == pytest.approx(tone.std(), rel=0.05)
