import os
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest

import cabinbench
from cabinbench.reporting.boards import figures, leaderboard
from cabinbench.reporting.render.details import command
from cabinbench.reporting.render.exhibits import exhibits
from cabinbench.reporting.statistics.ranking import rank
from stores import NAMES, Results, awkward_store


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return awkward_store(tmp_path_factory.mktemp("awkward"))


def test_exhibits_bring_the_folds_together(tmp_path):
    results = Results(tmp_path, folds=2)
    for fold, (names, values) in enumerate([(["a", "b"], [1, 4]), (["a"], [2])]):
        about = {"stage": "select", "component": "mi", "title": "T", "names": names}
        shown = [about | {"kind": "ranking", "values": values}, about | {"kind": "columns"}]
        stored = results.add(0.5, unfinished=[1 - fold], record={"exhibits": shown})
    (table,) = rank([tmp_path]).tables
    matrix, drivers, ranking, chosen = exhibits(table, table.rows[0])
    predictions = pd.read_parquet(results.store.predictions(stored))
    crossed = pd.crosstab(predictions.true, predictions.predicted)
    right = (predictions.true == predictions.predicted).groupby(predictions.subject).mean()
    np.testing.assert_array_equal(matrix.counts, crossed.loc[matrix.names, matrix.names])
    assert dict(zip(drivers.names, drivers.values)) == right.to_dict()
    assert (ranking.names, ranking.values) == (["b", "a"], [2, 1.5])
    assert (chosen.names, chosen.values) == (["a", "b"], [1, 0.5])


@pytest.mark.slow
def test_a_rows_command_reproduces_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=120)
    data = pd.DataFrame({"x": x, "y": np.sin(9 * x) + x > 0, "who": np.arange(120) // 10})
    data.to_csv("my data.csv", index=False)
    matrix = {
        "dataset": {"use": "table", "path": "my data.csv", "label": "y", "subject": "who"},
        **{"classifier": "logistic", "scale": "none", "seed": [1, 2], "folds": 2},
        **{"sampler": "grid", "space": {"logistic": {"C": [0.01, 5.0]}}},
    }
    first = cabinbench.run(matrix, out="first", jobs=0)
    script = command(rank(["first"]).tables[0].rows[0])
    program = f'cabinbench() {{ "{sys.executable}" -m cabinbench "$@" --jobs 0; }}\n'
    subprocess.run(["sh", "-c", program + script], check=True, env=os.environ)
    same = ["id", "seed", "table", "macro_f1"]
    pd.testing.assert_frame_equal(leaderboard("runs/again")[same], first[same])


@pytest.mark.slow
def test_figures_are_valid_files_that_carry_their_flags(awkward, tmp_path):
    paths = figures(awkward, output=tmp_path / "svg")
    texts = [" ".join(ET.parse(path).getroot().itertext()) for path in paths]
    assert len(paths) == 1 + 2 * 8 and all(path.parent == tmp_path / "svg" for path in paths)
    assert all(name in texts[1] for name in NAMES)
    assert all("(leaky)" in text for text in texts[-8:])
    Results(tmp_path / "plain").add(0.5)
    pdfs = figures(tmp_path / "plain", output=tmp_path / "pdf", format="pdf")
    assert [path.read_bytes()[:4] for path in pdfs] == [b"%PDF"] * 4


def test_figures_refuse_an_unknown_format_or_row(awkward, tmp_path):
    with pytest.raises(cabinbench.InputError, match="figure format"):
        figures(awkward, output=tmp_path, format="bmp")
    with pytest.raises(cabinbench.InputError, match="finished row 'nope'"):
        figures(awkward, output=tmp_path, rows=["nope"])
