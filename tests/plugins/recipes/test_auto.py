"""What `auto` becomes on each form of data, and that it learns, exports and streams."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bodies
import cabinbench
from cabinbench import NotApplicable, Predictor, Profile, StreamProfile
from cabinbench.registry.syntax import parse
from cabinbench_plugins.recipes import auto, features
from cabinbench_plugins.recipes.auto import Auto
from kit import drivers

RATE, SECONDS = 128, 40
WAVES = "minirocket[rate=256]"
ELECTRODES = ("EEG Fp1", "EEG O1", "EEG Cz")


def stream(name, kind="signal", **about):
    return StreamProfile(name, name, kind, **about)


def dataset(*streams, **about):
    usual = Profile(streams, 1000, 2, subjects=20, window=10, step=5, recorded=True)
    return replace(usual, **about)


def extractors(one, **parameters):
    return Auto(**parameters).extractor(one, dataset(one)).split("&")


def portfolio(*streams, **parameters):
    return parse(Auto(**parameters).stages(dataset(*streams))["classifier"]).params


@pytest.mark.parametrize(
    ("about", "measures"),
    [
        (
            {"sensor": "eeg", "channels": ("1", "2"), "rate": 250},
            ["band_power", "cospectra", WAVES],
        ),
        ({"channels": ("Fp1",), "rate": 250}, ["band_power", WAVES]),
        ({"sensor": "ecg", "channels": ("I", "II"), "rate": 250}, ["heartbeat"]),
        ({"channels": ("a",), "rate": 250}, ["band_power", WAVES, "heartbeat"]),
        ({"channels": ("speed", "brake"), "rate": 60}, []),
        ({"channels": ("ecg_rate",), "rate": 1}, []),
        ({"channels": ("hand",), "rate": 4, "preprocessors": ("eda_parts",)}, ["skin_conductance"]),
        (
            {"channels": ("O1", "ECG"), "rate": 250},
            [
                'band_power[channels=["O1"]]',
                'minirocket[rate=256,channels=["O1"]]',
                'heartbeat[channels=["ECG"]]',
            ],
        ),
    ],
)
def test_a_signal_gets_its_sensors_measures_beside_its_dynamics(about, measures):
    found = extractors(stream("body", **about))
    assert [text for text in found if not text.startswith("dynamics")] == measures
    assert len(found) > len(measures)


def test_minirocket_has_models_of_its_own_and_is_left_out_of_a_large_study():
    brain = stream("brain", sensor="eeg", channels=("1", "2"), rate=250)
    assert list(portfolio(brain)["apart"]) == ["*minirocket"]
    large = dataset(brain, samples=100_000)
    assert "minirocket" not in Auto().extractor(brain, large) + Auto().stages(large)["classifier"]


def test_overlapping_and_very_many_windows_are_thinned_by_counts():
    def step(effort="default", **about):
        return Auto(effort=effort).stages(dataset(stream("car"), **about))["train_step"]

    assert step(window=30, step=1) is None
    assert step(window=30, step=1, samples=10_000) == 10
    assert step(samples=10_000) is None
    assert step("fast", samples=10_000) == 10
    assert step(samples=100_000) == 25
    assert step(samples=100_000, step=None) is None


def test_encoders_and_boosting_are_used_only_where_installed(monkeypatch):
    voice, face = stream("the voice", "audio"), stream("face", "table")
    assert extractors(voice)[0].startswith("whisper")
    members = portfolio(voice, face)
    assert not members["estimators"]
    assert (list(members["per_block"]), list(members["per_modality"])) == (["the voice"], ["face"])
    for module in auto, features:
        monkeypatch.setattr(module, "find_spec", lambda name: None)
    assert extractors(voice) == ["default"]
    assert "boosting" not in (text := str(portfolio(voice, face))) and "forest" in text


def test_history_needs_a_signal():
    with pytest.raises(NotApplicable, match="needs a signal"):
        portfolio(stream("table", "table"), history=240)


@pytest.mark.parametrize("recipe", ["auto[effort=fast]", "auto[effort=best,history=60]"])
def test_it_keeps_the_contract(recipe):
    assert cabinbench.check(recipe)[0].passed


def test_it_learns_a_table_and_not_its_shuffled_labels(tmp_path):
    keys = {"dataset": drivers(tmp_path / "drivers.csv", each=45), "folds": 2, "jobs": 0}
    out = tmp_path / "out"
    board = cabinbench.run(out=out, recipe="auto[effort=fast]", shuffle_labels=True, **keys)
    scores = board.set_index("shuffled")["macro_f1"]
    assert scores[False] > 0.6 and scores[True] < 0.42


def write_study(folder):
    """EEG and ECG in one file, with no sensor declared. The task moves alpha from back to front."""
    random, time = np.random.default_rng(0), np.arange(RATE * SECONDS) / RATE
    for driver in range(4):
        for state, alpha in {"rest": [2, 9, 4], "task": [9, 2, 4]}.items():
            eeg = random.normal(0, 5, (len(time), 3)) + np.outer(np.sin(20 * np.pi * time), alpha)
            frame = pd.DataFrame(eeg * random.lognormal(), columns=ELECTRODES).assign(time=time)
            frame["ECG"] = bodies.ecg(bodies.beat_times(SECONDS, seed=driver), SECONDS, RATE)
            frame.round(5).to_csv(folder / f"d{driver}_{state}.csv", index=False)
    description = 'window = 5\n[modalities.body]\nfiles = "{subject}_{label}.csv"\ntime = "time"'
    (folder / "study.toml").write_text(description)
    return frame


@pytest.mark.slow
def test_raw_eeg_and_ecg_with_history_are_learnt_exported_and_streamed(tmp_path):
    last, out = write_study(tmp_path), tmp_path / "out"
    study = {"use": "recordings", "path": str(tmp_path / "study.toml")}
    board = cabinbench.run(out=out, dataset=study, recipe="auto[history=15]", folds=2, jobs=0)
    (row,) = board.itertuples()
    assert (row.access, row.macro_f1 > 0.9) == ("causal", True)
    assert "cospectra" in row.extractor and "heartbeat[channels=[ECG]]" in row.extractor

    cabinbench.export(out, row.id, tmp_path / "model")
    model = Predictor.load(tmp_path / "model")
    values, time = last.drop(columns="time"), last["time"].to_numpy()
    signal = cabinbench.Signal(time, values.to_numpy(), list(values), RATE)
    whole = model.predict([cabinbench.Recording("new", {"body": signal}, None)])
    live = model.stream()
    chunks = np.array_split(np.arange(len(time)), 7)
    found = pd.concat([*(live.push("body", time[c], values.iloc[c]) for c in chunks), live.close()])
    assert len(found) == SECONDS // 5 and found["p_task"].mean() > 0.5
    np.testing.assert_allclose(found["p_task"], whole["p_task"], atol=1e-6)
