"""EDF and BDF, against edfio as the writer and as an independent reader."""

import datetime

import edfio
import numpy as np
import pytest
from hypothesis import given, strategies as st

from cabinbench import InputError
from cabinbench_datasets.own.recordings import Recordings
from cabinbench_datasets.readers import Edf

BEGAN = datetime.datetime(2024, 3, 1, 10, 0, 0, 250_000)
SINE = 50 * np.sin(np.arange(400) / 7)
INTERVALS = {"files": "*.edf", "start": "onset", "duration": "duration", "column": "text"}


def write(path, *signals, notes=None):
    signals = [edfio.EdfSignal(v, 100, label=n, physical_dimension=u) for n, v, u in signals]
    notes = [edfio.EdfAnnotation(*note) for note in notes or ()]
    recording = edfio.Recording(startdate=BEGAN.date())
    edfio.Edf(signals, recording=recording, starttime=BEGAN.time(), annotations=notes).write(path)


def patch(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def study(folder, labels=None, **keys):
    modalities = {"m": {"files": "{subject}.edf", **keys}}
    return Recordings(description={"modalities": modalities, "labels": labels}, folder=folder)


@given(st.integers(0, 99), st.lists(st.integers(1, 40), min_size=1, max_size=3), st.booleans())
def test_values_equal_edfio_bit_for_bit(tmp_path_factory, seed, rates, wide):
    random, path = np.random.default_rng(seed), tmp_path_factory.mktemp("edf") / "r.edf"
    file, signal = (edfio.Bdf, edfio.BdfSignal) if wide else (edfio.Edf, edfio.EdfSignal)
    notes = [edfio.EdfAnnotation(0.5, 1.25, "müde"), edfio.EdfAnnotation(2, None, "tap")]
    signals = [signal(random.normal(5, 90, 3 * rate), rate) for rate in rates]
    file(signals, annotations=notes).write(path)
    ours, theirs = Edf().read(path), (edfio.read_bdf if wide else edfio.read_edf)(path)
    assert [channel.rate for channel in ours.channels] == rates
    assert ours.annotations == [(0.5, 1.25, "müde"), (2, 0, "tap")]
    for channel, expected in zip(ours.channels, theirs.signals):
        np.testing.assert_array_equal(channel.read(), expected.data)


def test_files_in_other_units_are_converted_or_refused(tmp_path):
    write(tmp_path / "a.edf", ("Cz", SINE, "uV"))
    write(tmp_path / "b.edf", ("Cz", SINE / 1000, "mV"))
    write(tmp_path / "c.edf", ("Cz", SINE, "uV"))
    patch(tmp_path / "c.edf", b"uV      ", b"\xb5V      ")
    for keys, factor in (({}, 1), ({"units": "V"}, 1e-6)):
        for recording in study(tmp_path, **keys).load():
            np.testing.assert_allclose(
                recording.streams["m"].values[:, 0] / factor, SINE, atol=0.01
            )
    alone = Recordings(**study(tmp_path).standalone(), inputs=[tmp_path / "b.edf"])
    assert next(alone.load()).streams["m"].values.max() == pytest.approx(50, abs=0.01)
    write(tmp_path / "d.edf", ("Cz", SINE, "mmHg"))
    with pytest.raises(InputError, match=r"d\.edf: 'Cz' is in mmHg"):
        list(study(tmp_path).load())


def test_a_repeated_label_is_kept_and_a_status_channel_is_not(tmp_path):
    status = np.repeat([1.0, 2], 200)
    write(tmp_path / "a.edf", ("Fz", SINE, ""), ("Fz", -SINE, ""), ("Status", status, ""))
    signal = next(study(tmp_path).load()).streams["m"]
    assert signal.channels == ["Fz", "Fz (2)"]
    np.testing.assert_allclose(signal.values, np.c_[SINE, -SINE], atol=0.01)
    masked = next(study(tmp_path, where={"Status": {"below": 1.5}}).load()).streams["m"]
    assert np.isnan(masked.values).all(axis=1).tolist() == (status == 2).tolist()
    labels = {"files": "{subject}.edf", "column": "Status", "bins": {"a": [0, 1.5], "b": [1.5, 3]}}
    recording = next(study(tmp_path, labels, offset=10).load())
    assert recording.labels == [(10, 12, "a"), (12, pytest.approx(14), "b")]


@pytest.mark.parametrize("clock", [{"time": "header"}, {"offset": 7}, {}])
def test_annotations_follow_the_signal_of_their_file(tmp_path, clock):
    write(tmp_path / "a.edf", ("Cz", SINE, ""), notes=[(1, 2, "texting")])
    (recording,) = study(tmp_path, INTERVALS, **clock).load()
    first = recording.streams["m"].time[0]
    stated = BEGAN.replace(tzinfo=datetime.UTC).timestamp()
    assert first == (stated if "time" in clock else clock.get("offset", 0))
    assert recording.labels == [(first + 1, first + 3, "texting")]


def test_notes_outside_utf8_stop_no_signal(tmp_path):
    write(tmp_path / "a.edf", ("Cz", SINE, ""), notes=[(1, 2, "mude")])
    patch(tmp_path / "a.edf", b"mude", "müde".encode("latin-1"))
    assert len(next(study(tmp_path).load()).streams["m"].time) == 400
    with pytest.raises(InputError, match="set 'encoding'"):
        list(study(tmp_path, INTERVALS).load())
    assert next(study(tmp_path, INTERVALS | {"encoding": "latin-1"}).load()).labels[0][2] == "müde"


def test_a_recorder_that_was_not_stopped(tmp_path):
    write(tmp_path / "a.edf", ("Cz", SINE, ""))
    patch(tmp_path / "a.edf", b"4       1       ", b"-1      1       ")
    (tmp_path / "a.edf").write_bytes((tmp_path / "a.edf").read_bytes()[:-9])
    values = next(study(tmp_path).load()).streams["m"].values
    np.testing.assert_allclose(values[:, 0], SINE[:300], atol=0.01)


def test_a_file_that_was_cut_short_is_read_only_on_request(tmp_path):
    write(tmp_path / "a.edf", ("Cz", SINE, ""))
    (tmp_path / "a.edf").write_bytes((tmp_path / "a.edf").read_bytes()[:-9])
    with pytest.raises(InputError, match="3 of 4 records"):
        list(study(tmp_path).load())
    assert len(next(study(tmp_path, reader="edf[partial=true]").load()).streams["m"].time) == 300


def test_a_note_that_follows_the_onset_of_its_record_at_once(tmp_path):
    write(tmp_path / "a.edf", ("Cz", SINE, ""), notes=[(1.5, 2, "go")])
    patch(tmp_path / "a.edf", b"\x14\x14\0+1.75", b"\x14\x14+1.750")
    assert Edf().read(tmp_path / "a.edf").annotations == [(1.5, 2, "go")]


def test_a_pause_is_a_gap(tmp_path):
    write(tmp_path / "a.edf", ("Cz", SINE, ""))
    for old, new in ((b"EDF+C", b"EDF+D"), (b"+2.25\x14", b"+7.25\x14"), (b"+3.25", b"+8.25")):
        patch(tmp_path / "a.edf", old, new)
    signal = next(study(tmp_path).load()).streams["m"]
    np.testing.assert_allclose(signal.covered(), [[0, 2], [7, 9]])
    np.testing.assert_allclose(signal.values[:, 0], SINE, atol=0.01)


@pytest.mark.parametrize(
    ("sensor", "unit", "factor"), [("eeg", "V", 1e6), ("eda", "mS", 1e3), ("ecg", "V", 1)]
)
def test_a_sensor_gets_the_unit_of_its_thresholds(tmp_path, sensor, unit, factor):
    values = np.linspace(0, 0.004, 100)
    edfio.Edf([edfio.EdfSignal(values, 100, physical_dimension=unit, label="a")]).write(
        tmp_path / "P1.edf"
    )
    about = {"modalities": {"m": {"files": "{subject}.edf", "sensor": sensor}}}
    (recording,) = Recordings(description=about, folder=tmp_path).load()
    np.testing.assert_allclose(recording.streams["m"].values[:, 0] / factor, values, atol=1e-6)
