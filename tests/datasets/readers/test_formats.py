"""Each format, written here or by its own library, and read through `recordings`."""

import datetime
import json
import struct
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io

import cabinbench
from cabinbench import InputError
from cabinbench_datasets.own.recordings import Recordings

WAVES = np.round(np.random.default_rng(0).normal(0, 20, (200, 2)))
BEGAN = datetime.datetime(2024, 3, 1, 10, tzinfo=datetime.UTC)
NOTES = {"start": "onset", "duration": "duration", "type": "text"}


def described(path, **keys):
    modalities = {"m": {"files": path.name, **keys}}
    return Recordings(description={"modalities": modalities}, folder=path.parent)


def streams(path, **keys):
    (recording,) = described(path, **keys).load()
    return recording.streams


def events(path, **keys):
    log = streams(path, **NOTES, **keys)["m"]
    return list(zip(log.start.round(6), log.end.round(6), log.type))


def assert_signal(signal, channels, values, rate, start=0.0):
    assert (signal.channels, signal.rate) == (channels, rate)
    np.testing.assert_allclose(signal.values, values, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(signal.time - start, np.arange(len(values)) / rate, atol=1e-6)


def test_wfdb_keeps_every_sample_of_a_frame(tmp_path):
    header = "r 3 100 100 10:00:00 01/03/2024\n"
    header += "r.dat 16x2 1000/mV 16 0 0 0 0 ECG\nr.dat 16 1/bpm 16 0 0 0 0 HR\n"
    (tmp_path / "r.hea").write_text(header + "r.dat 16 1 16 0 0 0 0 marker\n")
    frames = np.column_stack([WAVES[:, 0].reshape(100, 2), WAVES[:100, 1], np.ones(100)])
    frames.astype("<i2").tofile(tmp_path / "r.dat")
    # An annotation is its code above ten bits of samples since the last; 1 is a normal beat.
    (tmp_path / "r.atr").write_bytes(struct.pack("<2H", 1 << 10 | 50, 0))
    read, start = streams(tmp_path / "r.hea", time="header"), BEGAN.timestamp()
    assert_signal(read["m_200hz"], ["ECG"], WAVES[:, :1] / 1000, 200, start)
    assert_signal(read["m_100hz"], ["HR"], WAVES[:100, 1:], 100, start)
    assert events(tmp_path / "r.hea") == [(0.5, 0.5, "N")]
    assert [f.name for f in described(tmp_path / "r.hea").files()] == ["r.atr", "r.dat", "r.hea"]
    with pytest.raises(InputError, match=r"name its header, r\.hea"):
        streams(tmp_path / "r.dat")


@pytest.mark.real_data
def test_a_drive_from_wfdb_averages_to_its_csv(data_root):
    folder = data_root / "drivedb/wfdb"
    published = pd.read_csv(folder / "drive17a.csv")
    compared = []
    for signal in streams(folder / "drive17a.hea", channels=["*", "marker"]).values():
        frames = signal.values.reshape(26132, -1, len(signal.channels)).mean(axis=1)
        for name, values in zip(signal.channels, frames.T):
            (column,) = [column for column in published if column.startswith(f"{name}(")]
            # The CSV's means are cut off at whole steps of the converter.
            step = {"HR": 1, "marker": 0.01, "RESP": 0.01}.get(name, 0.001)
            cut = np.trunc(np.round(values / step, 6)) * step
            np.testing.assert_allclose(cut, published[column], rtol=0, atol=1e-9)
            compared.append(name)
    assert len(compared) == 7


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_brainvision_in_the_units_of_its_header(tmp_path, encoding):
    header = """Brain Vision Data Exchange Header File Version 1.0
        [Common Infos]
        DataFile=samples.eeg
        MarkerFile=marks.vmrk
        DataFormat=BINARY
        DataOrientation=MULTIPLEXED
        NumberOfChannels=2
        SamplingInterval=10000
        [Binary Infos]
        BinaryFormat=INT_16
        [Channel Infos]
        Ch1=Cz,,0.5,µV
        Ch2=ECG,,2,mV"""
    (tmp_path / "r.vhdr").write_text(header.replace("        ", ""), encoding, newline="\r\n")
    marks = "Brain Vision Data Exchange Marker File, Version 1.0\n[Marker Infos]\n"
    (tmp_path / "marks.vmrk").write_text(marks + "Mk1=Stimulus,S1,51,10,0\n")
    WAVES.astype("<i2").tofile(tmp_path / "samples.eeg")
    dataset = described(tmp_path / "r.vhdr")
    (recording,) = dataset.load()
    assert_signal(recording.streams["m"], ["Cz", "ECG"], WAVES * [0.5, 2], 100)
    assert dataset.units == {"m": {"Cz": "µV", "ECG": "mV"}}
    assert events(tmp_path / "r.vhdr") == [(0.5, 0.6, "Stimulus/S1")]
    assert [file.name for file in dataset.files()] == ["marks.vmrk", "r.vhdr", "samples.eeg"]


def test_eeglab_with_its_samples_in_another_file(tmp_path):
    WAVES.astype("<f4").tofile(tmp_path / "r.fdt")
    channels = np.array([("Fz",), ("Cz",)], [("labels", "O")])
    marks = np.array([("go", 51.0), ("stop", 101.0)], [("type", "O"), ("latency", "O")])
    eeg = {"data": "r.fdt", "nbchan": 2, "pnts": 200, "trials": 1, "srate": 100.0, "xmin": 0.0}
    scipy.io.savemat(tmp_path / "r.set", {"EEG": eeg | {"chanlocs": channels, "event": marks}})
    assert_signal(streams(tmp_path / "r.set")["m"], ["Fz", "Cz"], WAVES, 100)
    assert events(tmp_path / "r.set") == [(0.5, 0.5, "go"), (1, 1, "stop")]
    assert tmp_path / "r.fdt" in described(tmp_path / "r.set").files()


def test_a_cropped_fif_keeps_its_annotations_in_place(tmp_path):
    import mne

    info = mne.create_info(["Fz", "Cz", "pulses"], 100, ["eeg", "eeg", "stim"])
    raw = mne.io.RawArray(np.c_[WAVES * 1e-6, np.ones(200)].T, info, verbose="error")
    raw.set_meas_date(BEGAN).set_annotations(mne.Annotations([1.0], [0.25], ["go"]))
    raw.crop(0.5).save(tmp_path / "r.fif", verbose="error")
    signal = streams(tmp_path / "r.fif", time="header")["m"]
    assert_signal(signal, ["Fz", "Cz"], WAVES[50:], 100, BEGAN.timestamp() + 0.5)
    assert events(tmp_path / "r.fif") == [(0.5, 0.75, "go")]


def xdf(*streams):
    """A file of streams that are each a type, a rate, labels, times and samples."""

    def chunk(tag, content):
        return struct.pack("<BIH", 4, len(content) + 2, tag) + content

    def encoded(sample):
        if isinstance(sample, str):
            return bytes([1, len(sample)]) + sample.encode()
        return sample.astype("<f4").tobytes()

    written = b"XDF:" + chunk(1, b"<info><version>1.0</version></info>")
    for number, (kind, rate, labels, times, samples) in enumerate(streams, 1):
        channels = "".join(f"<channel><label>{n}</label><unit>uV</unit></channel>" for n in labels)
        about = f"<name>device {number}</name><type>{kind}</type>"
        about += (
            f"<channel_count>{len(labels)}</channel_count><nominal_srate>{rate}</nominal_srate>"
        )
        about += f"<channel_format>{'float32' if rate else 'string'}</channel_format>"
        about += f"<desc><channels>{channels}</channels></desc>"
        stream = struct.pack("<I", number)
        rows = b"".join(struct.pack("<Bd", 8, at) + encoded(s) for at, s in zip(times, samples))
        written += chunk(2, stream + f"<info>{about}</info>".encode())
        written += chunk(3, stream + struct.pack("<BI", 4, len(times)) + rows)
    return written


def test_xdf_streams_share_a_clock(tmp_path):
    path, time = tmp_path / "r.xdf", 50 + np.arange(200) / 100
    eeg, gaze = ("EEG", 100, ["Fz", "Cz"], time, WAVES), ("Gaze", 100, "xy", time + 0.25, -WAVES)
    path.write_bytes(xdf(gaze, ("Markers", 0, ["mark"], [51.0], ["go"]), eeg))
    assert_signal(streams(path, stream="eeg")["m"], ["Fz", "Cz"], WAVES, 100, 50)
    assert_signal(streams(path, stream="device 1")["m"], ["x", "y"], -WAVES, 100, 50.25)
    assert events(path) == [(51, 51, "go")]
    with pytest.raises(InputError, match=r"not sampled together.*'stream'"):
        streams(path)
    both = {"eeg": {"files": "r.xdf", "stream": "EEG", "from_first": True}}
    both["marks"] = {"files": "r.xdf", **NOTES}
    (recording,) = Recordings(description={"modalities": both}, folder=tmp_path).load()
    assert recording.streams["marks"].start == pytest.approx([1])


@pytest.mark.parametrize("matrix", [WAVES, WAVES.T])
def test_a_matrix_takes_the_rate_and_names_beside_it(tmp_path, matrix):
    variables = {"data": matrix, "Fs": 100, "labels": ["ECG", "Resp"], "age": 41}
    scipy.io.savemat(tmp_path / "r.mat", {"drive": variables})
    np.savez(tmp_path / "r.npz", **variables)
    for name in ("r.mat", "r.npz"):
        assert_signal(streams(tmp_path / name)["m"], ["ECG", "Resp"], WAVES, 100)


def test_arrays_without_a_rate_need_one_or_a_time(tmp_path):
    scipy.io.savemat(tmp_path / "r.mat", {"t": 7 + np.arange(200) / 50, "v": WAVES[:, 0]})
    assert_signal(streams(tmp_path / "r.mat", time="t")["m"], ["v"], WAVES[:, :1], 50, 7)
    assert_signal(streams(tmp_path / "r.mat", rate=10)["m"], ["v"], WAVES[:, :1], 10)
    np.save(tmp_path / "r.npy", WAVES)
    assert_signal(streams(tmp_path / "r.npy", rate=10)["m"], ["data_1", "data_2"], WAVES, 10)
    with pytest.raises(InputError, match="states no rate"):
        streams(tmp_path / "r.npy")
    np.save(tmp_path / "r.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="cannot be read as a NumPy file"):
        streams(tmp_path / "r.npy", rate=10)


def test_a_mat_file_of_version_7_3(tmp_path):
    import h5py

    with h5py.File(tmp_path / "r.mat", "w", userblock_size=512) as file:
        for name, value in {"eeg": WAVES.T, "fs": [[100.0]]}.items():
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "r.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert_signal(streams(tmp_path / "r.mat")["m"], ["eeg_1", "eeg_2"], WAVES, 100)


@pytest.mark.parametrize(
    ("text", "channels", "values", "rate"),
    [
        ("{0}.000000\n4.000000\n0.500000\n0.250000\n", ["EDA"], [[0.5], [0.25]], 4),
        ("\ufeff{0}\r\n4\r\n0,5\r\n0,25\r\n\r\n", ["EDA"], [[0.5], [0.25]], 4),
        ("Driver 1,\n,\n{0},\n4.0e+00,\n0.5,\n0.25,\n", ["EDA"], [[0.5], [0.25]], 4),
        ("2024-03-01 10:00:00\n4.0\n0.5\n0.25", ["EDA"], [[0.5], [0.25]], 4),
        ("{0}.0, {0}.0, {0}.0\n32.0, 32.0, 32.0\n-1,65,5\n", ["x", "y", "z"], [[-1, 65, 5]], 32),
        ("{0};{0};{0}\n32;32;32\n-1;65;5\n", ["x", "y", "z"], [[-1, 65, 5]], 32),
        ("{0}.000000, IBI\n0,0.5\n0.5,0.75\n", ["IBI"], [[0.5], [0.75]], 2),
    ],
)
def test_empatica_e4(tmp_path, text, channels, values, rate):
    start = int(BEGAN.timestamp())
    (tmp_path / "P1_EDA.csv").write_bytes(text.format(start).encode())
    assert_signal(streams(tmp_path / "P1_EDA.csv")["m"], channels, values, rate, start)


def test_empatica_tags_are_events(tmp_path):
    (tmp_path / "tags.csv").write_text("1700000001.25\n1700000009.50\n")
    assert [start - 1.7e9 for start, *_ in events(tmp_path / "tags.csv")] == [1.25, 9.5]


def test_opensignals_places_samples_by_their_counter(tmp_path):
    device = {"device": "bitalino", "sampling rate": 10, "date": "2024-3-1", "time": "10:0:0.500"}
    device |= {"column": ["nSeq", "I1", "A2"], "channels": [2]}
    header = f"# OpenSignals Text File Format\n# {json.dumps({'AA:BB': device})}\n# EndOfHeader\n"
    (tmp_path / "r.txt").write_text(header + "14\t1\t496\t\n15\t1\t497\t\n0\t0\t498\t\n3\t0\t9\t\n")
    signal = streams(tmp_path / "r.txt", time="header")["m"]
    assert (signal.channels, signal.rate) == (["A2"], 10)
    assert signal.values.ravel().tolist() == [496, 497, 498, 9]
    assert signal.time - BEGAN.timestamp() == pytest.approx([0.5, 0.6, 0.7, 1], abs=1e-6)


ASC = """** CONVERTED FROM drive.edf
MSG\t900 !CAL range
  -65     6   -72     7
START\t1000 \tLEFT\tRIGHT\tSAMPLES\tEVENTS
SAMPLES\tGAZE\tLEFT\tRIGHT\tRATE\t2000.00\tTRACKING\tCR
1000\t 1.5\t 2.0\t 700.0\t 3.0\t 4.0\t 800.0\t.....
1000\t   .\t   .\t   0.0\t 3.5\t 4.0\t 800.0\t.C...
MSG\t1001 Trial One
1001\t-1.0\t 2.0\t 700.0\t 3.0\t 4.0\t 800.0\t.....
EFIX L   1000\t1001\t2\t 1.0\t 2.0\t 700
EFIX R   1000\t1001\t2\t 3.0\t 4.0\t 800
END\t1002 \tSAMPLES\tEVENTS
"""


@pytest.mark.parametrize("text", [ASC, ASC.replace("\n", "\r\n").replace(".", ",")])
def test_eyelink_samples_events_and_messages(tmp_path, text):
    (tmp_path / "r.asc").write_bytes(text.replace("   ,", "   .").encode())
    names = [f"{measure}_{eye}" for eye in ("left", "right") for measure in ("x", "y", "pupil")]
    values = [[1.5, 2, 700, 3, 4, 800], [*[np.nan] * 3, 3.5, 4, 800], [-1, 2, 700, 3, 4, 800]]
    assert_signal(streams(tmp_path / "r.asc")["m"], names, values, 2000, 1)
    assert events(tmp_path / "r.asc")[1:] == [(1, 1.002, "fixation"), (1.001, 1.001, "Trial One")]
    assert events(tmp_path / "r.asc", where={"text": "fixation"}) == [(1, 1.002, "fixation")]


@pytest.mark.parametrize("suffix", [".hea", ".vhdr", ".set", ".fif", ".xdf", ".mat", ".npz"])
def test_a_damaged_file_is_named_with_its_format(tmp_path, suffix):
    (tmp_path / f"r{suffix}").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=rf"r\{suffix} cannot be read as"):
        streams(tmp_path / f"r{suffix}")


def test_an_unknown_format_is_called_that_and_text_is_a_table(tmp_path):
    (tmp_path / "r.acq").write_bytes(WAVES.tobytes())
    with pytest.raises(InputError, match=r"unknown format.*\.edf") as caught:
        streams(tmp_path / "r.acq", rate=1)
    assert "encoding" not in str(caught.value)
    for name in ("r.asc", "r.out"):
        (tmp_path / name).write_text("速度\n1\n2\n", "utf-16")
        with pytest.raises(InputError, match="set 'encoding'"):
            streams(tmp_path / name, rate=1)
        assert streams(tmp_path / name, rate=1, encoding="utf-16")["m"].channels == ["速度"]


def test_the_list_of_formats_imports_no_library_of_theirs():
    kinds = cabinbench.known_suffixes()
    suffixes = (".csv", ".edf", ".wav", ".mp4", ".png")
    assert [kinds[each] for each in suffixes] == ["table", "signal", "audio", "video", "image"]
    script = "import cabinbench, sys; cabinbench.known_suffixes(); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"mne", "wfdb", "pyxdf", "av", "cv2", "scipy.io"} & set(imported)


@pytest.mark.parametrize("period", [16, 128, 4096])
def test_a_counter_of_any_width_wraps_without_a_gap(tmp_path, period):
    device = {"sampling rate": 100, "column": ["nSeq", "CH1"], "channels": [1]}
    header = f"# OpenSignals Text File Format\n# {json.dumps({'AA': device})}\n# EndOfHeader\n"
    counts = np.delete(np.arange(period - 9, period + 9), 12)
    (tmp_path / "r.txt").write_text(header + "".join(f"{n % period}\t5\n" for n in counts))
    assert streams(tmp_path / "r.txt")["m"].time == pytest.approx((counts - counts[0]) / 100)


@pytest.mark.parametrize("code", ["1e+08", "100000000.0"])
def test_eyelinks_number_for_a_lost_eye_is_missing(tmp_path, code):
    (tmp_path / "r.asc").write_text(ASC.replace("   .\t   .", f"{code}\t{code}"))
    np.testing.assert_array_equal(
        streams(tmp_path / "r.asc")["m"].values[1, :4], [np.nan] * 3 + [3.5]
    )


def test_epochs_are_refused_and_their_labels_are_no_signal(tmp_path):
    np.savez(tmp_path / "r.npz", X=np.ones((10, 50, 3)), y=np.arange(10), fs=100)
    with pytest.raises(InputError, match=r"'X' has the shape \(10, 50, 3\)"):
        streams(tmp_path / "r.npz")


def test_skin_resistance_is_not_taken_for_conductance(tmp_path):
    (tmp_path / "r.csv").write_text("skin [kOhms]\n400\n401\n")
    with pytest.raises(InputError, match="needs a conductance"):
        streams(tmp_path / "r.csv", rate=4, sensor="eda")
