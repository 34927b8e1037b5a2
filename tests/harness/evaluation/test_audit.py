"""The audit's findings as they reach the leaderboard."""

import numpy as np
import pandas as pd
import pytest

import cabinbench
import kit

N = 600


def frame(seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(N, 4)), columns=list("abcd"))
    return table.assign(state=rng.choice(["normal", "phone", "talk"], N), driver=np.arange(N) // 60)


@pytest.fixture
def run(tmp_path):
    def row(dataset, options=None, classifier="majority", **keys):
        if isinstance(dataset, pd.DataFrame):
            dataset.to_csv(tmp_path / "t.csv", index=False)
            dataset = kit.table(tmp_path / "t.csv", **(options or {}))
        keys |= {"dataset": dataset, "classifier": classifier}
        return cabinbench.run(**keys, out=tmp_path / "o", jobs=0).iloc[0]

    return row


def said(row, check):
    return " ".join(finding["message"] for finding in row["audit"] if finding["check"] == check)


@pytest.mark.parametrize(("copied", "leaky"), [(1, False), (3, True), (60, True)])
def test_rounded_copies_make_a_table_leaky_unless_they_are_strays(run, copied, leaky):
    table = frame()
    row = run(pd.concat([table, table[:copied].round(4).assign(driver=9)]), protocol="loso")
    assert row["leaky"] == leaky
    assert said(row, "duplicates").startswith(f"{2 * copied} of {N + copied} test samples")


def test_one_hot_columns_are_named_with_score_and_chance(run):
    table = frame()
    row = run(table.assign(is_phone=table.state == "phone", is_talk=table.state == "talk"))
    for part in ("is_phone'", "is_talk'", "1.00 (chance 0.33)"):
        assert part in said(row, "shortcut")
    assert not row["leaky"]


@pytest.mark.parametrize("extractor", ["identity", "sklearn.preprocessing:RobustScaler"])
def test_gaps_and_start_times_are_checked_whatever_the_extractor(run, extractor):
    start = np.arange(N) % 60
    table = frame().assign(t0=start, t1=start + 1, state=np.where(start < 30, "alert", "drowsy"))
    table.loc[table.state == "alert", "d"] = np.nan
    text = said(run(table, {"start": "t0", "end": "t1"}, extractor=extractor), "shortcut")
    assert "the clock alone scores a macro-F1 of 1.00" in text
    assert "the gaps in 'features.d'" in text


def test_a_time_column_is_named_once(run):
    time = np.arange(N) % 60
    row = run(frame().assign(time=time, state=np.where(time < 30, "alert", "drowsy")))
    assert said(row, "shortcut").count("'features.time'") == 1


def test_a_channel_named_differently_in_each_condition_is_named(run, tmp_path):
    body = """
        class Renamed(cb.Dataset):
            window = 2.0
            def load(self):
                rng = np.random.default_rng(0)
                for driver in "abcdef":
                    for state, name in ("alert", "speed"), ("drowsy", "Speed_kmh"):
                        car = cb.Signal.regular(rng.normal(size=(200, 2)), [name, "brake"], 10)
                        yield cb.Recording(state, {"car": car}, state, driver)
    """
    plugin = kit.plugin(tmp_path / "p.py", body, dataset={"renamed": "Renamed"})
    text = said(run("renamed", plugins=plugin), "shortcut")
    assert "missingness alone scores a macro-F1 of 1.00" in text
    assert "'car.speed'" in text or "'car.Speed_kmh'" in text


def test_a_mostly_empty_modality_is_reported(run):
    table = frame()
    table.loc[table.index % 4 > 0, ["c", "d"]] = np.nan
    row = run(table, {"modalities": {"car": ["a", "b"], "eye": ["c", "d"]}})
    assert said(row, "empty_modality") == "the modality 'eye' is empty in 450 of 600 samples"


def test_a_sentinel_is_named_by_the_files_row_in_the_audit_and_in_an_error(run):
    table = frame()
    table.loc[2, "state"], table.loc[5, "b"] = None, 1e39
    row = run(table, classifier="tree", scale="none")
    assert row["status"] == "failed"
    for text in said(row, "outlier"), row["error"]:
        assert "row 7, column 'b' holds 1e+39" in text


@pytest.mark.real_data
def test_sim1_has_a_shortcut_in_its_gaps_and_nothing_else(run, data_root):
    row = run("sim1")
    assert [finding["check"] for finding in row["audit"]] == ["shortcut"]
    assert "gaze" in said(row, "shortcut")
    assert not row["leaky"]
