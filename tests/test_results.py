"""The published leaderboards belong to their matrices, and the docs quote them rightly."""

import json
import re
import runpy
from pathlib import Path

import pytest

from cabinbench.experiment.matrix import AXES, Matrix

ROOT = Path(__file__).parents[1]
FOLDERS = sorted(matrix.parent for matrix in ROOT.glob("results/*/matrix.toml"))
regenerate = runpy.run_path(str(ROOT / "results/regenerate.py"))["regenerate"]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_leaderboard_has_the_rows_of_its_matrix_and_no_predictions(folder):
    def described(rows):
        return sorted(str([row.get("name") or "", *(row[axis] for axis in AXES)]) for row in rows)

    rows = json.loads((folder / "leaderboard.json").read_bytes())
    assert described(rows) == described(Matrix.read(folder / "matrix.toml").combinations())
    assert {(row["status"], row["predictions"]) for row in rows} == {("ok", None)}
    text = (folder / "leaderboard.md").read_text("utf-8")
    assert all(f"{row['macro_f1']:.3f}" in text for row in rows)


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_a_line_that_links_to_a_leaderboard_quotes_its_scores(page):
    text = (ROOT / page).read_text("utf-8")
    lines = re.findall(r"^\|.*results/(\w+)/leaderboard\.md\)(.*\d\.\d{3}.*)", text, re.MULTILINE)
    assert lines
    for name, rest in lines:
        published = (ROOT / "results" / name / "leaderboard.md").read_text("utf-8")
        assert set(re.findall(r"\d\.\d{3}", rest)) <= set(re.findall(r"\d\.\d{3}", published))


def test_regenerating_writes_both_formats_and_a_failure_leaves_them(tmp_path):
    matrix = 'dataset = "distraction_sim[drivers=2,seconds=20]"\nfolds = 2\nclassifier = "{}"'
    (tmp_path / "matrix.toml").write_text(matrix.format("lda"))
    regenerate(tmp_path)
    written = {file.name: file.read_text() for file in tmp_path.glob("leaderboard.*")}
    (row,) = json.loads(written["leaderboard.json"])
    assert f"{row['macro_f1']:.3f}" in written["leaderboard.md"]
    assert str(tmp_path.parent.parent) not in str(written)

    (tmp_path / "matrix.toml").write_text(matrix.format("lda[ridge=-1]"))
    with pytest.raises(SystemExit, match="must be above 0"):
        regenerate(tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.glob("leaderboard.*")} == written
