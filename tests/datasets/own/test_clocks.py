import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from cabinbench import InputError
from cabinbench_datasets.own.recordings import Recordings
from cabinbench_datasets.own.recordings.pacing import pace

EVEN = np.arange(6000) / 100


def packets(rate, size, inner=0.0008, jitter=0.0, loss=0.0, pause=(0, 0)):
    """Stamps in milliseconds of samples that arrive in packets, and their true times."""
    random = np.random.default_rng(0)
    true = np.arange(60 * rate // size * size).reshape(-1, size) / rate
    arrival = true[:, -1:] + jitter * random.exponential(size=(len(true), 1))
    stamps = np.maximum.accumulate((arrival + inner * np.arange(size)).ravel()).reshape(true.shape)
    kept = (random.random(len(true)) >= loss) & ~((pause[0] < true[:, 0]) & (true[:, 0] < pause[1]))
    return stamps[kept].ravel().round(3), true[kept].ravel()


@pytest.fixture
def read(tmp_path):
    def read(columns, labels=None, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
        about = {"modalities": {"m": {"files": "log.csv", "time": next(iter(columns)), **options}}}
        about |= {"labels": {"like": "m", **labels}} if labels else {}
        dataset = Recordings(description=about, folder=tmp_path)
        (recording,) = dataset.load()
        return recording if labels else recording.streams["m"]

    return read


@pytest.mark.parametrize(
    ("rate", "size", "options"),
    [
        (256, 12, {}),
        (256, 12, {"inner": 0}),
        (256, 12, {"jitter": 0.01}),
        (256, 12, {"loss": 0.1}),
        (256, 12, {"jitter": 0.005, "pause": (5, 50)}),
        (240, 2, {"inner": 0.0001}),
        (130, 73, {"inner": 0, "jitter": 0.02}),
    ],
)
def test_packets_give_the_true_rate_and_spacing(read, rate, size, options):
    stamps, true = packets(rate, size, **options)
    signal = read({"t": stamps, "v": true})
    assert signal.rate == rate
    assert len(signal.time) == len(true)
    assert np.ptp(signal.time - true) < 1 / rate
    assert len(signal.covered()) == 1 + ("pause" in options)


@pytest.mark.parametrize("options", [{"repeats": "first"}, {"repeats": "spread", "rate": 256}])
def test_no_option_for_repeats_loses_the_samples_of_packets(read, options):
    stamps, true = packets(256, 12)
    signal = read({"t": stamps, "v": true}, **options)
    assert (len(signal.time), signal.rate) == (len(true), 256)


@pytest.mark.parametrize(("rate", "tick"), [(10, 1), (51.2, 1), (75, 0.01), (50, 1 / 64), (4, 60)])
def test_a_coarse_clock_gives_the_true_rate(rate, tick):
    true = 0.37 + np.arange(2400) / rate
    paced = pace(true // tick * tick)
    assert paced.rate == pytest.approx(rate, rel=1e-3)
    assert np.ptp(paced.time - true) < 1 / rate


@pytest.mark.parametrize(
    "kept",
    [
        np.random.default_rng(0).random(6000) > 0.05,
        np.random.default_rng(0).random(6000) > 0.4,
        EVEN % 5 < 1,
        np.repeat(np.arange(600) % 2 == 0, np.random.default_rng(0).integers(5, 22, 600))[:6000],
    ],
    ids=["a few lost", "many lost", "trials", "blinks"],
)
def test_true_stamps_with_holes_stay_as_they_are(read, kept):
    signal = read({"t": EVEN[kept], "v": 1})
    assert signal.rate == 100
    np.testing.assert_array_equal(signal.time, EVEN[kept])


@given(st.lists(st.sampled_from([0, 0, 0.001, 0.01, 0.04, 0.5, 9]), min_size=1, max_size=200))
def test_any_stamps_give_rising_times_near_them(steps):
    stamps = np.cumsum([0, *steps, 0.01])
    paced = pace(stamps)
    assert paced.rate > 0
    assert (np.diff(paced.time) > 0).all()
    assert np.median(np.abs(paced.time - stamps)) <= 2 * np.diff(stamps).max()


def test_labels_of_rows_move_with_their_samples(read):
    stamps, true = packets(256, 12)
    states = np.where(np.arange(len(true)) < 1001, "a", "b")
    recording = read({"t": stamps, "v": true, "state": states}, {"column": "state"})
    assert recording.labels[1].start == recording.streams["m"].time[1001]


def test_rows_of_several_drivers_at_each_time_are_not_one_sensor(read):
    columns = {"t": EVEN.repeat(3), "car": [1, 2, 3] * len(EVEN), "v": 0}
    with pytest.raises(InputError, match=r"every value of 'car'.*set 'subject'"):
        read(columns)
    assert read(columns, repeats="spread").rate == 300


@pytest.mark.parametrize(
    ("name", "zero", "count", "options"),
    [
        ("time_ms", 0, 9, {}),
        ("Time [ms]", 0, 9, {}),
        ("elapsedMillis", 0, 9, {}),
        ("t", 1.9e12, 9, {}),
        ("t", 0, 500, {}),
        ("t", 0, 60, {"rate": 50}),
    ],
)
def test_milliseconds_are_not_taken_for_seconds(read, name, zero, count, options):
    columns = {name: zero + 20 * np.arange(count), "v": 1}
    with pytest.raises(InputError, match=r"set 'time_unit'.* to .ms"):
        read(columns, **options)
    assert read(columns, time_unit="ms", **options).rate == 50


@pytest.mark.parametrize("name", ["time_s", "Time (sec)", "t_min", "items", "status"])
def test_other_headers_leave_seconds_alone(read, name):
    assert read({name: EVEN, "v": 1}).rate == 100


def test_ratings_in_a_log_need_bins(read):
    with pytest.raises(InputError, match=r"'stress' has 600 different numbers.*bins"):
        read({"t": EVEN[:600], "v": 1, "stress": EVEN[:600]}, {"column": "stress"})


def test_a_row_of_units_names_the_clock_and_converts_channels(tmp_path):
    (tmp_path / "a.csv").write_text("t;skin\nms;uS\n0;1\n20;2\n")
    (tmp_path / "b.csv").write_text("t;skin\nms;mS\n0;1\n20;2\n")
    log = {"files": "{subject}.csv", "time": "t"}
    with pytest.raises(InputError, match="'time_unit'"):
        list(Recordings(description={"modalities": {"m": log}}, folder=tmp_path).load())
    about = {"modalities": {"m": log | {"time_unit": "ms"}}}
    dataset = Recordings(description=about, folder=tmp_path)
    assert [r.streams["m"].values.ravel().tolist() for r in dataset.load()] == [[1, 2], [1e3, 2e3]]
    assert dataset.units == {"m": {"skin": "uS"}}


def test_names_that_a_comment_lists(tmp_path):
    top = '# Logger\n# {"sensor": ["ECG"], "column": ["n", "pulse"]}\n'
    (tmp_path / "a.txt").write_text(top + "0\t500\t\n1\t501\t\n")
    about = {"modalities": {"m": {"files": "a.txt", "rate": 100}}}
    (recording,) = Recordings(description=about, folder=tmp_path).load()
    assert recording.streams["m"].channels == ["n", "pulse"]
    assert recording.streams["m"].values.tolist() == [[0, 500], [1, 501]]


@pytest.mark.parametrize(
    ("cycle", "within", "rate"),
    [(1 / 120, [0, 0.00013], 240), (1, np.arange(5) / 100, 100)],
    ids=["a camera for each eye", "short bursts"],
)
def test_true_stamps_in_bunches_stay_as_they_are(read, cycle, within, rate):
    stamps = np.add.outer(cycle * np.arange(300), within).ravel().round(6)
    signal = read({"t": stamps, "v": 1})
    assert signal.rate == rate
    np.testing.assert_array_equal(signal.time, stamps)


def test_stamps_at_random_moments_give_their_count_over_time(read):
    stamps = np.random.default_rng(1).exponential(0.02, 3000).cumsum()
    assert read({"t": stamps, "v": 1}).rate == pytest.approx(50, rel=0.05)


def test_notes_between_packets_are_no_samples_but_empty_rows_are(read):
    stamps, true = packets(256, 12)
    true[100] = np.nan
    at = np.arange(5, len(true), 128)
    columns = {"t": np.insert(stamps, at, stamps[at] + 0.004), "v": np.insert(true, at, np.nan)}
    columns["note"] = np.insert(np.full(len(true), "", object), at, "blink")
    signal = read(columns, drop=["note"])
    assert signal.rate == 256
    np.testing.assert_allclose(signal.values[:, 0], true)


@pytest.mark.parametrize("copies", [2, np.where(np.arange(6000) == 4000, 2, 1)])
def test_rows_that_were_written_twice_are_no_further_samples(read, copies):
    columns = {"t": EVEN.repeat(copies), "v": np.sin(EVEN).repeat(copies)}
    with pytest.raises(InputError, match=r"repeats the one before.*\"first\""):
        read(columns)
    np.testing.assert_array_equal(read(columns, repeats="first").time, EVEN)


@pytest.mark.parametrize(("name", "zero"), [("time_s", 0), ("Time (sec)", 0), ("t", 1.7e9)])
def test_a_slow_log_of_many_hours_is_read_if_it_shows_its_unit(read, name, zero):
    assert read({name: zero + 10 * np.arange(3000), "v": 1}).rate == 0.1
