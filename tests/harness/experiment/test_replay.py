"""Replay labels whole test recordings, with a rule that the test side had no part in."""

import json
import re
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import cabinbench
import kit
from cabinbench.store.folder import Store

DRIVES = """
    class Drives(cb.Dataset):
        "Driver 0 is the test side of the official fold. There is a gap at 200 s."
        edges: tuple[float, ...] = (0, 60.5, 100, 130, 135, 260, 290, 300)
        first: int = 0
        loud: bool = False
        classes, positive = ("calm", "busy"), "busy"
        window, step = 6.0, 2.0

        def load(self):
            usual = type(self)().edges
            for driver in range(self.first, 6):
                rng, time = np.random.default_rng(driver), np.r_[0:400, 415:660] / 2
                busy = np.searchsorted(usual, time, "right") % 2 == 0
                x = rng.normal(size=(len(time), 2)) + 1.5 * busy[:, None]
                x += 9 * (self.loud and not driver)
                edges = usual if driver else self.edges
                labels = [cb.Interval(*each) for each in zip(edges, edges[1:], self.classes * 9)]
                streams = {"car": cb.Signal(time, x, ["u", "v"], 2)}
                fold = "train" if driver else "test"
                yield cb.Recording("drive", streams, labels, f"d{driver}", fold=fold)
"""
ROW = {"extractor": "window_stats&drift[history=20,scales=1,smoothing=3]", "classifier": "lda"}


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    path = tmp_path_factory.mktemp("drives") / "drives.py"
    return kit.plugin(path, DRIVES, dataset={"drives": "Drives"})


@pytest.fixture(scope="module")
def run(drives, tmp_path_factory):
    def run(**keys):
        out = tmp_path_factory.mktemp("out")
        usual = {"dataset": "drives", "protocol": "official", "replay": True, "inner_folds": 2}
        usual["false_alarms_per_hour"] = 30
        board = cabinbench.run(ROW | usual | keys, plugins=drives, out=out, jobs=0)
        assert set(board["status"]) == {"ok"}, board["error"].tolist()
        return out, board.iloc[0]

    return run


@pytest.fixture(scope="module")
def everyone(run):
    return run(protocol="subject", folds=2)


def rules(out):
    return [fold["replay"]["rule"] for fold in kit.folds(out)]


def test_a_replay_has_every_window_and_agrees_with_the_scored_ones(everyone):
    row = everyone[1]
    replay, scored = pd.read_parquet(row["replay"]), pd.read_parquet(row["predictions"])
    for _, own in replay.groupby("recording"):
        np.testing.assert_array_equal(own["start"], np.r_[0:195:2, 207.5:324:2])
    labels = replay[replay["subject"] == "d1"].set_index("end")["true"].fillna("")
    assert labels[[60, 62, 100, 102, 301.5]].tolist() == ["calm", "busy", "busy", "calm", ""]
    both = scored.merge(replay, on=["subject", "start", "end", "fold"])
    assert len(both) > 300
    np.testing.assert_allclose(both["p_busy_x"], both["p_busy_y"], rtol=1e-9)


def test_the_test_side_has_no_say_in_the_rule_and_its_labels_none_in_the_alarms(run):
    (out, row), moved = run(), run(dataset="drives[edges=[3,41,77,250]]")
    assert rules(out) == rules(moved[0]) == rules(run(dataset="drives[loud=true]")[0])
    plain, other = (pd.read_parquet(each["replay"]) for each in (row, moved[1]))
    pd.testing.assert_frame_equal(plain.drop(columns="true"), other.drop(columns="true"))
    assert plain["alarm"].any() and row["delay_s"] != moved[1]["delay_s"]


def test_a_replay_equals_a_stream_and_predict(run, drives, tmp_path):
    out, row = run()
    replay = pd.read_parquet(row["replay"])
    # Without driver 0, all data is the training side of that fold.
    others, trained = run(dataset="drives[first=1]", protocol="subject", folds=2)
    cabinbench.export(others, trained["id"], tmp_path / "model", plugins=[drives])
    model = cabinbench.Predictor.load(tmp_path / "model", [drives])
    assert model.manifest.alarm.positive == "busy"
    assert "false_alarms_per_hour=30" in str(cabinbench.inspect(tmp_path / "model"))
    rule = model.manifest.alarm.model_copy(update=rules(out)[0])
    model.manifest = model.manifest.model_copy(update={"alarm": rule})

    recording = next(runpy.run_path(str(drives))["Drives"]().load())
    signal, stream = recording.streams["car"], model.stream()
    parts = [
        stream.push("car", signal.time[rows], pd.DataFrame(signal.values[rows], columns=["u", "v"]))
        for rows in np.array_split(np.arange(len(signal.time)), 23)
    ]
    columns = ["start", "end", "predicted", "p_busy", "alarm"]
    for found in pd.concat([*parts, stream.close()], ignore_index=True), model.predict([recording]):
        pd.testing.assert_frame_equal(found[columns], replay[columns], rtol=1e-9)
    assert 0 < replay["alarm"].mean() < 0.5


def test_alarms_are_shown_with_intervals_and_published(everyone, tmp_path):
    out, row = everyone
    assert row["event_recall"] > 0.8 and 0 < row["delay_s"] < 20
    assert row["delay_s_ci"][0] <= row["delay_s"] <= row["delay_s_ci"][1]
    cabinbench.publish(out, output=tmp_path)
    names = ["event_recall", "false_alarms_per_hour", "delay_s", "time_in_alarm", "delay_s_ci"]
    (published,) = json.loads((tmp_path / "leaderboard.json").read_text())
    assert [published[name] for name in names] == row[names].tolist()
    assert re.search(r"false alarms/h.*\n.*\n.*\[", (tmp_path / "leaderboard.md").read_text())


def test_the_report_and_the_figures_draw_every_drive(everyone, tmp_path):
    page = cabinbench.render(everyone[0], format="html")
    assert all(f'"name":"d{driver}/drive"' in page for driver in range(6))
    names = " ".join(path.name for path in cabinbench.figures(everyone[0], output=tmp_path))
    assert all(name in names for name in ("test-drives", "events-caught", "recall-over-time"))


def test_ranking_metrics_are_those_of_the_positive_class(everyone):
    shown = ["roc_auc", "average_precision", "mae"]
    row = cabinbench.leaderboard(everyone[0], metrics=shown).iloc[0]
    stored = pd.read_parquet(row["predictions"])
    given = stored["true"] == "busy", stored["p_busy"]
    assert row["roc_auc"] == pytest.approx(roc_auc_score(*given))
    assert row["average_precision"] == pytest.approx(average_precision_score(*given))
    assert pd.isna(row["mae"])


def test_a_tuned_row_replays_the_setting_that_it_chose(run):
    row = run(classifier="choose[majority,lda]", trials=2)[1]
    assert pd.read_parquet(row["replay"]).equals(pd.read_parquet(run()[1]["replay"]))


def test_a_replay_joins_a_row_that_had_none(run, drives, tmp_path):
    before = shutil.copytree(run(replay=False)[0], tmp_path / "out")
    assert pd.isna(cabinbench.leaderboard(before, metrics=["alarms"])["event_recall"][0])
    keys = Store(before).rows()[0]["matrix"]
    board = cabinbench.run(keys, replay=True, false_alarms_per_hour=30, out=before, jobs=0)
    assert board["event_recall"].tolist() == [run()[1]["event_recall"]]


def test_what_cannot_be_replayed_says_why(run, tmp_path, capsys):
    assert pd.isna(run(adapter="per_subject")[1]["replay"])
    assert "the replay of transductive rows" in capsys.readouterr().err
    with pytest.raises(cabinbench.InputError, match="replay needs recordings"):
        run(dataset=kit.drivers(tmp_path / "d.csv"), protocol="subject", extractor="default")
    with pytest.raises(cabinbench.InputError, match="add replay = true"):
        cabinbench.run(dataset="sim1", false_alarms_per_hour=2, out=tmp_path)


def test_the_overlap_audit_counts_the_history(run):
    row = run(dataset="drives[step=6]", protocol="random", folds=2, replay=False)[1]
    (message,) = (found["message"] for found in row["audit"] if found["check"] == "overlap")
    assert message.startswith("with 20 s of history")
