"""The published leaderboards belong to their matrices, and the docs quote them rightly."""

import json
import re
import runpy
from functools import partial
from pathlib import Path

import pytest

import cabinbench
from cabinbench.experiment.axes import BY_NAME, ROW_AXES
from cabinbench.experiment.matrix import Matrix
from stores import Results

ROOT = Path(__file__).parents[1]
FOLDERS = sorted(matrix.parent for matrix in ROOT.glob("results/*/matrix.toml"))
PUBLISHED = ("counts.json", "leaderboard.json", "leaderboard.md")
script = runpy.run_path(str(ROOT / "results/regenerate.py"))
regenerate, build_site = script["regenerate"], script["build_site"]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_leaderboard_has_the_rows_of_its_matrix_and_no_predictions(folder):
    def described(rows):
        rows = [row | dict.fromkeys(row.get("from_recipe", ()), "recipe") for row in rows]
        values = ([row.get(axis, BY_NAME[axis].default) for axis in ROW_AXES] for row in rows)
        return sorted(str([row["name"] or "", *own]) for row, own in zip(rows, values))

    rows = json.loads((folder / "leaderboard.json").read_bytes())
    combinations = list(Matrix.read(folder / "matrix.toml").combinations())
    # Where a matrix names the extractors of some streams, its recipe appends those of the others.
    for written in {c.values["extractor"] for c in combinations if c.values["recipe"] != "none"}:
        for row in (row for row in rows if row["extractor"].startswith(f"{written},")):
            row["extractor"] = written
    assert described(rows) == described([{"name": c.name, **c.values} for c in combinations])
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


@pytest.mark.parametrize(
    "folder", [f for f in FOLDERS if (f / "counts.json").exists()], ids=lambda folder: folder.name
)
def test_published_counts_give_the_published_scores(folder):
    rows = json.loads((folder / "leaderboard.json").read_bytes())
    scores = cabinbench.leaderboard(folder).set_index("id")["macro_f1"].to_dict()
    assert scores == pytest.approx({row["id"]: row["macro_f1"] for row in rows})


def test_regenerating_publishes_and_a_failure_or_other_samples_leave_the_files(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(cabinbench, "run", partial(cabinbench.run, jobs=0))
    folder = tmp_path / "mine"
    folder.mkdir()

    def attempt(classifier="lda", samples=60):
        lines = (f"{i % 7 + i % 2},{i % 2},{i // 10}" for i in range(samples))
        (folder / "data.csv").write_text("x,y,who\n" + "\n".join(lines))
        dataset = "table[path=data.csv,label=y,subject=who]"
        (folder / "matrix.toml").write_text(f'dataset = "{dataset}"\nclassifier = "{classifier}"')
        regenerate(folder)

    def files():
        return {name: (folder / name).read_text() for name in PUBLISHED}

    attempt()
    written = files()
    (row,) = json.loads(written["leaderboard.json"])
    assert f"{row['macro_f1']:.3f}" in written["leaderboard.md"]
    assert str(tmp_path.parent.parent) not in str(written)
    with pytest.raises(cabinbench.InputError, match="a row failed"):
        attempt(classifier="sklearn.svm:SVC[C=-1]")
    with pytest.raises(cabinbench.InputError, match="samples 50 against 60"):
        attempt(samples=50)
    assert files() == written


def test_the_site_has_a_page_for_each_folder_and_the_suite_first(tmp_path):
    Results(tmp_path / "run").add(0.5, classifier="<b>mine</b>")
    for name in "a", "suite":
        cabinbench.publish(tmp_path / "run", output=tmp_path / "results" / name)
    (tmp_path / "results/a/counts.json").unlink()
    (tmp_path / "results/a/matrix.toml").write_text("# What it\n# is about.\ndataset = 'x'")
    index = build_site(tmp_path / "results", tmp_path / "site")
    links = re.findall(r'<h2><a href="(.*?)"', index.read_text())
    assert links == ["suite.html", "a.html"] and "What it is about." in index.read_text()
    for link in links:
        page = index.with_name(link).read_text("utf-8")
        assert "<table" in page and "&lt;b&gt;mine" in page and "<b>mine" not in page
