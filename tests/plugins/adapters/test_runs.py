from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat
from scipy.stats import zscore

import cabinbench

STUDY = Path(__file__).parents[3] / "results/fatigue/matrix.toml"
OFFICE = {"C": "Caltech10", "A": "amazon", "W": "webcam", "D": "dslr"}
# JDA's accuracies in Long, Wang, Ding, Sun and Yu (2013), by source and target.
PUBLISHED = {
    **{"CA": 44.78, "CW": 41.69, "CD": 45.22, "AC": 39.36, "AW": 37.97, "AD": 39.49},
    **{"WC": 31.17, "WA": 32.78, "WD": 89.17, "DC": 31.52, "DA": 33.09, "DW": 89.49},
}


@pytest.fixture
def drivers():
    """Six drivers whose own offsets dwarf the effect of their state."""
    rng = np.random.default_rng(0)
    driver, state = np.repeat(np.arange(6), 20), np.arange(120) % 2
    values = rng.normal(0, 8, (6, 4))[driver] + rng.normal(2 * state[:, None], 1, (120, 4))
    return pd.DataFrame(values, columns=list("abcd")).assign(driver=driver, state=state)


def run(table, folder, **keys):
    folder.mkdir(exist_ok=True)
    table.to_csv(folder / "rows.csv", index=False)
    dataset = {"use": "table", "path": str(folder / "rows.csv"), "label": "state"}
    dataset |= {
        role: name for role, name in (("subject", "driver"), ("domain", "site")) if name in table
    }
    return cabinbench.run(dataset=dataset, out=folder / "out", jobs=0, **keys)


def test_adapters_take_the_held_out_drivers_as_their_target(drivers, tmp_path):
    adapters = ["none", "per_domain", "coral", "per_subject+manifold_transfer[k=5]"]
    board = run(drivers, tmp_path, adapter=adapters, folds=2).set_index("adapter")
    assert (board["status"] == "ok").all()
    assert board.loc[adapters, "access"].tolist() == ["inductive"] + ["transductive"] * 3
    assert board.loc["none", "macro_f1"] < 0.8 < 0.9 < board.loc[adapters[-1], "macro_f1"]


def test_tuning_never_reads_the_targets_labels(drivers, tmp_path):
    drivers["site"] = np.where(drivers["driver"] < 4, "old", "new")
    flipped = drivers.assign(state=(drivers["state"] + (drivers["site"] == "new")) % 2)
    keys = {"adapter": "per_subject+manifold_transfer", "trials": 3, "inner_folds": 2}
    keys["protocol"] = "domain[source=old,target=new]"
    boards = run(drivers, tmp_path / "true", **keys), run(flipped, tmp_path / "flipped", **keys)
    first, second = (pd.read_parquet(b["predictions"].item()).sort_values("sample") for b in boards)
    assert (first["true"].to_numpy() != second["true"].to_numpy()).all()
    pd.testing.assert_frame_equal(first.drop(columns="true"), second.drop(columns="true"))


@pytest.mark.thorough
@pytest.mark.slow
@pytest.mark.real_data
def test_jda_gives_the_published_office_caltech_table(data_root, tmp_path):
    parts = []
    for letter, name in OFFICE.items():
        file = loadmat(data_root / "office_caltech" / f"{name}_SURF_L10.mat")
        rows = zscore(file["fts"] / file["fts"].sum(axis=1, keepdims=True))
        parts.append(pd.DataFrame(rows).assign(state=file["labels"].ravel(), site=letter))
    protocols = {f"domain[source={s},target={t}]": score for (s, t), score in PUBLISHED.items()}
    board = run(
        pd.concat(parts),
        tmp_path,
        protocol=list(protocols),
        scale="none",
        adapter="jda[k=100,lam=1,iterations=10,kernel=linear]",
        classifier="knn[n_neighbors=1]",
    )
    ours = dict(zip(board["protocol"], 100 * board["accuracy"]))
    assert ours == pytest.approx(protocols, abs=0.01)


@pytest.mark.thorough
@pytest.mark.slow
def test_the_studys_comparison_runs_from_audio(tmp_path):
    small = "fatigue_sim[source=60,target=90,speakers=4]"
    protocol = "domain[source=source,target=target]"
    board = cabinbench.run(STUDY, dataset=small, protocol=protocol, out=tmp_path, jobs=0)
    scores = board.set_index(["adapter", "classifier"])["macro_f1"]
    assert (board["status"] == "ok").all()
    assert scores["per_domain+manifold_transfer", "svm"] > scores["none", "svm"]
