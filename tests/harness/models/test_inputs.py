"""New data gets the right labels, or a refusal that names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.signal import resample_poly

import cabinbench
import kit
from cabinbench import InputError, Recording, Signal
from cabinbench.models.resampling import resample

TRUTH = ["-1"] * 6 + ["1"] * 6


def test_one_new_log_needs_no_labels_no_pattern_and_no_description(own_study):
    model = own_study.export(extractor="dynamics", classifier="lda")
    new = own_study.write(own_study.drive(10), "elsewhere/monday.csv")
    before = model.predict(new)
    assert before["predicted"].tolist() == TRUTH
    assert set(before["out_of_range"]) == {""}
    text = own_study.description.read_text()
    own_study.description.write_text(text.replace("[labels]", "scale = {steering = 3}\n[labels]"))
    pd.testing.assert_frame_equal(cabinbench.predict(own_study.folder / "model", new), before)
    own_study.description.unlink()
    (own_study.folder / "tasks.csv").unlink()
    other = own_study.write(own_study.drive(11), "elsewhere/tuesday.csv")
    for both in (new.parent, [new, other]):
        found = cabinbench.predict(own_study.folder / "model", both)
        assert found["predicted"].tolist() == 2 * TRUTH
        assert found["recording"].unique().tolist() == ["monday", "tuesday"]


def test_a_faster_log_is_filtered_and_resampled(study, model):
    usual = model.predict(study.write(study.drive(10), "new.csv"))
    fast = study.drive(10, rate=50)
    # Picking every fifth sample would turn this vibration into a quick swing of the wheel.
    fast["steering"] += 2 * np.sin(2 * np.pi * 13 * fast["time"])
    found = model.predict(study.write(fast, "fast.csv"))
    assert found["predicted"].tolist() == TRUTH
    np.testing.assert_allclose(found.filter(like="p_"), usual.filter(like="p_"), atol=0.01)


def test_a_slower_log_is_refused_only_if_the_features_need_more(study, model):
    slow = study.write(study.drive(10, rate=5), "slow.csv")
    with pytest.raises(InputError, match=r"sampled at 5 Hz, which is too low.*trained at 10 Hz"):
        model.predict(slow)
    levels = study.export("levels", extractor="window_stats[stats=mean,channels=speed]")
    usual = levels.predict(study.write(study.drive(10), "new.csv"))
    np.testing.assert_allclose(levels.predict(slow)["p_1"], usual["p_1"], atol=0.01)


def test_noise_that_training_kept_and_the_filter_would_remove_is_refused(study, model):
    fast = study.drive(10, rate=50)
    fast["push"] = np.random.default_rng(0).normal(0, fast["push"].std(), len(fast))
    with pytest.raises(InputError, match=r"most of 'push'.* is too fast"):
        model.predict(study.write(fast, "noisy.csv"))


@pytest.mark.parametrize(
    ("channel", "factor", "message"),
    [
        ("push", 9.81, r"'push' has a spread of .* in training; scale = { push = 0.101972 }"),
        ("steering", np.pi / 180, r"'steering' has a spread.*scale = { steering = 57.2958 }"),
        ("speed", 0, r"'speed' is flat at 0.*sensor dead"),
    ],
)
def test_a_wrong_unit_or_a_dead_sensor_is_refused_by_name(study, model, channel, factor, message):
    drive = study.drive(10)
    path = study.write(drive.assign(**{channel: drive[channel] * factor}), "odd.csv")
    with pytest.raises(InputError, match=message):
        model.predict(path)
    marks = model.predict(path, allow_out_of_range=True)["out_of_range"]
    assert set(marks) == {f"car.{channel}"}


def test_an_unusual_driver_is_labelled_and_single_windows_are_marked(study, model):
    drive = study.drive(10)
    wild = drive.assign(steering=3 * drive["steering"], speed=130 + (drive["speed"] - 80) / 3)
    assert len(model.predict(study.write(wild, "wild.csv"))) == 12
    drive.loc[120, "speed"], drive.loc[400:449, "push"] = 65535, 0
    marks = model.predict(study.write(drive, "lapses.csv"))["out_of_range"]
    assert marks[marks != ""].to_dict() == {2: "car.speed", 8: "car.push"}


def test_a_tables_column_in_another_unit_is_refused(own_study):
    model = own_study.export(dataset=kit.drivers(own_study.folder / "d.csv"))
    table = pd.read_csv(own_study.folder / "d.csv").drop(columns="state")
    parts = [own_study.write(part, f"{n}.csv") for n, part in enumerate([table[:1], table[1:]])]
    np.testing.assert_allclose(
        model.predict(parts)["p_c0"], model.predict(own_study.folder / "d.csv")["p_c0"]
    )
    with pytest.raises(InputError, match="'car_b' has a spread"):
        model.predict(own_study.write(table.assign(car_b=table["car_b"] * 1000), "odd.csv"))


def test_a_model_of_short_events_refuses_a_whole_trip_unless_given_a_window(own_study):
    own_study.description.write_text(own_study.description.read_text().replace("window = 5", ""))
    tasks = [
        (f"P{n}", at, at + 5, -1 if at < 30 else 1) for n in range(6) for at in range(0, 60, 10)
    ]
    own_study.write(pd.DataFrame(tasks, columns=["driver", "from", "to", "task"]), "tasks.csv")
    model = own_study.export(extractor="dynamics", classifier="lda")
    trip = own_study.write(own_study.drive(10), "trip.csv")
    with pytest.raises(InputError, match=r"lasts 60 s and would get one label.*5 to 5 s"):
        model.predict(trip)
    assert model.predict(trip, window=5)["predicted"].tolist() == TRUTH
    event = own_study.write(own_study.drive(10)[400:460], "event.csv")
    assert model.predict(event)["predicted"].tolist() == ["1"]


def test_a_model_of_a_built_in_dataset_reads_a_plain_log(own_study):
    model = own_study.export(dataset="distraction_sim[drivers=4,seconds=9]", modalities="head")
    recording = next(iter(cabinbench.make("dataset", "distraction_sim[seconds=9,seed=1]").load()))
    head = recording.streams["head"]
    log = pd.DataFrame(head.values, columns=head.channels).assign(time=head.time)
    found = model.predict(own_study.write(log, "head.csv"))
    np.testing.assert_allclose(found.filter(like="p_"), model.predict(recording).filter(like="p_"))


@pytest.mark.parametrize(("up", "down"), [(1, 5), (5, 6), (3, 1)])
def test_resampling_agrees_with_scipy(up, down):
    time = np.arange(1200) / 60
    passed, stopped = np.sin(2 * np.pi * 2 * time), np.sin(2 * np.pi * 19 * time) * (down == 5)
    values = (passed + stopped)[:, None]
    found = resample(Signal(time, values, ["x"], 60), 60 * up / down)
    expected = resample_poly(values, up, down)
    np.testing.assert_allclose(found.values[30:-30], expected[30:-30], atol=0.01)


@given(st.sampled_from([3.0, 10.0, 47.5, 100.0]), st.floats(-50, 50))
def test_resampling_keeps_gaps_holes_constants_and_states(rate, start):
    time = start + np.r_[0:100, 200:300] / 20
    values = np.column_stack([np.full(200, 0.1), np.arange(200) // 30, np.sin(time)])
    values[20:60, 2] = np.nan
    found = resample(Signal(time, values, ["constant", "gear", "holed"], 20), rate, ["gear"])
    since = found.time - start
    assert not ((since > 5) & (since < 9.99)).any()
    assert set(found.values[:, 0]) == {0.1}
    assert set(found.values[:, 1]) <= set(range(7))
    assert np.isnan(found.values[(since > 1) & (since < 2.95), 2]).all()
    assert not np.isnan(found.values[(since < 0.95) | (since > 3), 2]).any()


def test_a_recording_that_lacks_a_channel_or_a_modality_is_refused(study, model):
    signal = Signal.regular(study.drive(1)[["speed"]].to_numpy(), ["SPEED"], 10)
    with pytest.raises(InputError, match="'car' lacks steering, push"):
        model.predict(Recording("a", {"car": signal}, None))
    with pytest.raises(InputError, match="needs 'car'; the data has bus"):
        model.predict(Recording("a", {"bus": signal}, None))
