"""No run deletes a prediction, and no row of older code or data is ranked."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cabinbench
import kit
from cabinbench import InputError, libraries
from cabinbench.registry import code
from cabinbench.store.folder import Store

PICK = """
    from pathlib import Path
    class Pick(cb.Selector):
        def fit(self, X, y):
            self.support_ = np.arange(X.shape[1]) == COLUMN
"""
LISTED = 'int(Path(__file__).with_name("keep.txt").read_text())'


class Lab:
    """A table, two selectors and a store. `pick` has its column in code, `listed` in a file."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "o"
        self.edit_data(0), self.edit_code(0), self.edit_file(0)
        source = PICK.replace("COLUMN", LISTED)
        kit.plugin(folder / "listed.py", source, selector={"listed": "Pick"})

    def edit_data(self, seed):
        self.dataset = kit.drivers(self.folder / "d.csv", subjects=4, each=12, seed=seed)

    def edit_code(self, column):
        source = PICK.replace("COLUMN", str(column))
        kit.plugin(self.folder / "pick.py", source, selector={"pick": "Pick"})

    def edit_file(self, column):
        (self.folder / "keep.txt").write_text(str(column))

    def run(self, selector="pick", **keys):
        plugins = [self.folder / f"{selector}.py"] * (selector != "none")
        keys = {"dataset": self.dataset, "classifier": "naive_bayes", "out": self.out} | keys
        return cabinbench.run(selector=selector, plugins=plugins, folds=2, jobs=0, **keys)

    @property
    def board(self):
        return cabinbench.leaderboard(self.out)

    @property
    def files(self):
        return {path: path.read_bytes() for path in self.out.glob("rows/*/*/predictions/*")}


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def statuses(board):
    return sorted(zip(board["classifier"], board["status"]))


@pytest.mark.parametrize(
    ("selector", "edit", "cause"),
    [
        ("pick", Lab.edit_code, "the code of the selector 'pick' has changed"),
        ("listed", Lab.edit_file, "the file keep.txt has changed"),
        ("none", Lab.edit_data, "its data has changed"),
    ],
)
def test_a_row_is_stale_after_an_edit_until_it_is_undone(lab, selector, edit, cause):
    first = lab.run(selector, classifier=["naive_bayes", "tree"])
    edit(lab, 1)
    lab.run(selector)
    (stale,) = lab.board.query("status == 'stale'").to_dict("records")
    assert (stale["classifier"], pd.isna(stale["rank"]), pd.isna(stale["macro_f1"])) == (
        ("tree", True, True)
    )
    assert cause in stale["error"]
    assert cause in " ".join(cabinbench.render(lab.out).split())
    edit(lab, 0)
    lab.run(selector)
    assert lab.board["macro_f1"].tolist() == first["macro_f1"].tolist()


def test_an_edit_is_noticed_by_a_run_that_does_not_use_the_plugin(lab):
    lab.run(classifier="tree")
    lab.edit_code(1)
    assert statuses(lab.run("none")) == [("naive_bayes", "ok"), ("tree", "stale")]


def test_of_two_folders_the_one_with_older_code_is_stale(lab):
    lab.run(classifier="tree")
    lab.edit_code(1)
    lab.run(out=lab.folder / "new")
    merged = cabinbench.leaderboard(lab.folder / "new", lab.out)
    assert statuses(merged) == [("naive_bayes", "ok"), ("tree", "stale")]


def test_comments_and_docstrings_are_no_change_of_code(lab):
    lab.run(seed=[0, 1])
    plugin = lab.folder / "pick.py"
    described = plugin.read_text().replace("    def fit", '    """One column."""\n\n    def fit')
    plugin.write_text(f"# a comment\n{described}")
    assert lab.run(seed=2)[["status", "seed"]].values.tolist() == [["ok", [0, 1, 2]]]


def test_seeds_of_older_code_stay_and_are_listed(lab):
    lab.run(seed=[0, 1])
    before = lab.files
    lab.edit_code(1)
    board = lab.run(seed=2)
    assert board[["status", "seed"]].values.tolist() == [["ok", [2]], ["stale", [0, 1]]]
    assert before.items() < lab.files.items()


def test_a_library_upgrade_leaves_rows_ranked_and_shows_the_versions(lab, monkeypatch):
    lab.run(classifier="tree")
    upgraded = libraries.installed_versions() | {"scikit_learn": "99.0"}
    for module in ("code", "catalogue"):
        monkeypatch.setattr(f"cabinbench.registry.{module}.installed_versions", lambda: upgraded)
    assert code.library_versions(["sklearn"]) == {"scikit_learn": "99.0"}
    assert statuses(lab.run()) == [("naive_bayes", "ok"), ("tree", "ok")]
    assert "99.0" in cabinbench.render(lab.out)


def test_a_store_that_is_moved_away_from_its_files_stays_ranked(lab, tmp_path_factory):
    lab.run("listed")
    shutil.move(lab.out, elsewhere := tmp_path_factory.mktemp("far") / "o")
    dataset = kit.drivers(elsewhere.parent / "other.csv", seed=5)
    shutil.rmtree(lab.folder)
    cabinbench.run(dataset=dataset, out=elsewhere, jobs=0)
    assert set(cabinbench.leaderboard(elsewhere)["status"]) == {"ok"}


def test_only_prune_deletes_and_it_says_what_first(lab):
    lab.run(classifier=["naive_bayes", "tree"])
    lab.edit_code(1)
    (kept,) = lab.run().query("status == 'ok'")["id"]
    before = lab.files
    listed = kit.cli("prune", lab.out).stdout
    assert listed.count("2 folds of seeds 0") == listed.count("'pick' has changed") == 2
    assert lab.files == before
    assert len(cabinbench.prune(lab.out, delete=True)) == 2
    assert (len(lab.files), lab.board["id"].tolist()) == (2, [kept])
    with pytest.raises(InputError, match="unknown row"):
        cabinbench.prune(lab.out, ["nothing"], delete=True)
    cabinbench.prune(lab.out, [kept], delete=True)
    assert not Store(lab.out).rows()


@pytest.mark.parametrize(
    ("selector", "edit", "cause"),
    [
        ("pick", Lab.edit_code, "the code of the selector 'pick'"),
        ("listed", Lab.edit_file, "keep.txt"),
        ("pick", Lab.edit_data, "other data"),
    ],
)
def test_export_refuses_other_code_than_was_scored(lab, selector, edit, cause):
    (row,), plugins = lab.run(selector)["id"], [lab.folder / f"{selector}.py"]
    cabinbench.export(lab.out, row, plugins=plugins)
    edit(lab, 1)
    with pytest.raises(InputError, match=cause):
        cabinbench.export(lab.out, row, lab.folder / "m", plugins=plugins)
    assert not (lab.folder / "m").exists()


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_after_any_runs_and_edits_every_ranked_row_equals_a_fresh_one(lab, seed):
    rng, kept, ranked = np.random.default_rng(seed), {}, 0
    for turn in range(12):
        for edit in (lab.edit_code, lab.edit_file, lab.edit_data):
            if rng.random() < 0.3:
                edit(int(rng.integers(3)))
        selector = str(rng.choice(["pick", "listed", "none"]))
        classifier = str(rng.choice(["naive_bayes", "tree"]))
        lab.run(selector, classifier=classifier, seed=int(rng.integers(2)))
        assert kept.items() <= lab.files.items()
        kept = lab.files
        for row in lab.board.query("status == 'ok'").itertuples():
            keys = {"classifier": row.classifier, "seed": row.seed, "recompute": True}
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("CABINBENCH_CACHE", str(lab.folder / "other cache"))
                fresh = lab.run(row.selector, out=lab.folder / f"{turn}{row.id}", **keys)
            found, expected = (pd.read_parquet(p) for p in (row.predictions, *fresh["predictions"]))
            pd.testing.assert_frame_equal(found, expected, check_exact=True)
            ranked += 1
    assert ranked > 12
    assert len(kept) > 2 * len(Store(lab.out).rows()), "some rows have several versions"


def test_a_format_1_store_takes_new_runs_under_its_old_ids(tmp_path, monkeypatch):
    old = shutil.copytree(Path(__file__).parents[2] / "formats/format-1", tmp_path / "old")
    monkeypatch.chdir(old)
    before = {path: path.read_bytes() for path in old.glob("store/rows/*/*/*/*")}
    scores = {row["id"]: row["macro_f1"] for row in json.loads((old / "scores.json").read_text())}
    for record in Store(old / "store").rows():
        board = cabinbench.run(record["matrix"], seed=record["seeds"], out=old / "store", jobs=0)
    assert dict(zip(board["id"], board["macro_f1"])) == pytest.approx(scores)
    assert len(board) == len(scores), "the same data has the same table, and no row is there twice"
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_file_that_a_run_finds_gone_makes_the_rows_that_read_it_stale(lab):
    body = f"\n    def column():\n        try: return {LISTED}\n        except OSError: return 1\n"
    source = PICK.replace("COLUMN", "column()") + body
    kit.plugin(lab.folder / "listed.py", source, selector={"listed": "Pick"})
    (row,) = lab.run("listed", classifier="tree")["id"]
    (lab.folder / "keep.txt").unlink()
    with pytest.raises(InputError, match="another model"):
        cabinbench.export(lab.out, row, plugins=[lab.folder / "listed.py"])
    assert statuses(lab.run("listed")) == [("naive_bayes", "ok"), ("tree", "stale")]


def test_a_component_that_comes_from_another_file_replaces_the_first(lab):
    (row,) = lab.run(classifier="tree")["id"]
    other = kit.plugin(lab.folder / "v2.py", PICK.replace("COLUMN", "1"), selector={"pick": "Pick"})
    with pytest.raises(InputError, match="another model"):
        cabinbench.export(lab.out, row, plugins=[other])
    keys = {"dataset": lab.dataset, "classifier": "naive_bayes", "folds": 2, "jobs": 0}
    board = cabinbench.run(selector="pick", plugins=other, out=lab.out, **keys)
    assert statuses(board) == [("naive_bayes", "ok"), ("tree", "stale")]
    assert statuses(lab.run(classifier="tree")) == [("naive_bayes", "stale"), ("tree", "ok")]


def test_a_row_of_a_format_1_store_is_exported(tmp_path, monkeypatch):
    old = shutil.copytree(Path(__file__).parents[2] / "formats/format-1", tmp_path / "old")
    monkeypatch.chdir(old)
    file = next(old.glob("store/rows/*/row.json"))
    file.write_text(json.dumps(row := json.loads(file.read_text()) | {"base": str(old)}))
    assert cabinbench.export("store", row["id"]).manifest.row.id == row["id"]
