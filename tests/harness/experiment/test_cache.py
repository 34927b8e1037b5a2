"""A change recomputes what depends on it, and nothing else."""

import shutil
from collections import Counter

import pandas as pd
import pytest

import cabinbench
import kit
from cabinbench.store.folder import Store

EXTRACTOR = """
    class Twice(cb.Extractor):
        kinds = ("table",)
        def transform(self, table):
            if len(table) > 8:  # and not the spot check of a few rows
                log(what=table.columns[0][:3])
            return cb.Table(table.values * 2, table.columns)
"""
SELECTOR = """
    class First(cb.Selector):
        k: int = 3
        def fit(self, X, y):
            log(what="selector")
            self.support_ = np.arange(X.shape[1]) < self.k
"""
CLASSIFIER = """
    from pathlib import Path
    class Guess(cb.Classifier):
        answer: int = 0
        notes: Path | None = None
        def fit(self, X, y):
            log(what="classifier")
        def predict(self, X):
            return np.full(len(X), self.answer)
"""


class Bench:
    def __init__(self, folder):
        self.folder, self.dataset = folder, kit.drivers(folder / "d.csv")
        self.files = [
            kit.plugin(folder / "twice.py", EXTRACTOR, extractor={"twice": "Twice"}),
            kit.plugin(folder / "first.py", SELECTOR, selector={"first": "First"}),
            kit.plugin(folder / "guess.py", CLASSIFIER, classifier={"guess": "Guess"}),
        ]
        self.matrix = {"dataset": self.dataset, "plugins": self.files, "folds": 2}
        self.matrix |= {"extractor": "twice", "selector": "first", "classifier": "guess"}

    def work(self, out="o", **keys):
        self.board = cabinbench.run(self.matrix, out=self.folder / out, jobs=0, **keys)
        assert set(self.board["status"]) == {"ok"}
        return Counter(entry["what"] for file in self.files for entry in kit.drain(file))


@pytest.fixture
def bench(tmp_path, empty_cache):
    bench = Bench(tmp_path)
    assert bench.work() == {"car": 1, "eye": 1, "selector": 2, "classifier": 2}
    return bench


def test_nothing_is_done_twice(bench, empty_cache):
    assert not bench.work()
    assert not bench.work(out="elsewhere")
    assert not bench.work(selector="first[k=3]"), "a default that is spelt out"
    shutil.rmtree(empty_cache)
    assert not bench.work(), "the store has it"


def test_a_prefix_serves_every_row_behind_it(bench):
    classifiers = ["guess[answer=1]", "guess[answer=2]"]
    assert bench.work(selector="first[k=2]", classifier=classifiers) == {
        "selector": 2,
        "classifier": 4,
    }


def test_a_changed_value_recomputes_its_modality_and_supersedes_the_row(bench):
    frame = pd.read_csv(bench.folder / "d.csv", dtype=str)
    frame.loc[5, "eye_b"] = "0.5"
    frame.to_csv(bench.folder / "d.csv", index=False)
    assert bench.work() == {"eye": 1, "selector": 2, "classifier": 2}
    assert len(cabinbench.leaderboard(bench.folder / "o")) == 1


def test_changed_source_recomputes_that_plugin_and_what_follows(bench):
    _, first, guess = bench.files
    guess.write_text(guess.read_text().replace("self.answer)", "self.answer + 1)"))
    assert bench.work() == {"classifier": 2}
    (stored,) = kit.predictions(bench.folder / "o").values()
    assert set(stored["predicted"]) == {"c1"}
    first.write_text(first.read_text().replace("< self.k", "<= self.k"))
    assert bench.work() == {"selector": 2, "classifier": 2}


def test_a_module_that_a_plugin_imports_is_part_of_its_code(bench, monkeypatch):
    package = bench.folder / "lab_models"
    package.mkdir()
    (package / "__init__.py").write_text("")
    (package / "answers.py").write_text("ANSWER = 0\n")
    (package / "other.py").write_text("")
    source = bench.files[2].read_text().replace("self.answer)", "ANSWER)")
    (package / "guess.py").write_text("from .answers import ANSWER\n" + source)
    monkeypatch.syspath_prepend(bench.folder)
    bench.matrix["classifier"] = "lab_models.guess:Guess"
    assert bench.work(out="p") == {"classifier": 2}
    (package / "other.py").write_text("UNUSED = 1\n")
    assert not bench.work(out="p")
    (package / "answers.py").write_text("ANSWER = 1 + 1\n")
    assert bench.work(out="p") == {"classifier": 2}
    (stored,) = kit.predictions(bench.folder / "p").values()
    assert set(stored["predicted"]) == {"c2"}


def test_the_content_of_a_named_file_is_part_of_the_key(bench):
    notes = bench.folder / "notes.txt"
    for text, fits in (("a", 2), ("a", 0), ("b", 2)):
        notes.write_text(text)
        assert bench.work(classifier={"use": "guess", "notes": notes})["classifier"] == fits


def test_another_seed_joins_its_row(bench):
    assert bench.work(seed=1) == {"selector": 2, "classifier": 2}
    assert bench.board["seed"].tolist() == [[0, 1]]


def test_a_rerun_does_only_the_missing_fold(bench, empty_cache):
    store = Store(bench.folder / "o")
    store.fold_file(store.rows()[0], "folds", 0, 1).unlink()
    assert cabinbench.leaderboard(store.folder)["status"].tolist() == ["partial"]
    shutil.rmtree(empty_cache)
    assert bench.work() == {"car": 1, "eye": 1, "selector": 1, "classifier": 1}


def test_a_damaged_cache_costs_only_a_recompute(bench, empty_cache):
    for place, file in enumerate(path for path in empty_cache.rglob("*") if path.is_file()):
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content if place % 2 else content[:-9])
    assert bench.work(out="again")["classifier"] == 2
    kit.same_predictions(bench.folder / "o", bench.folder / "again")


def test_a_dry_run_counts_without_fitting(bench):
    preview = cabinbench.dry_run(bench.matrix, classifier=["guess", "guess[answer=1]"], jobs=0)
    assert [row["folds_done"] for row in preview.rows] == [2, 0]
    assert (preview.fits, preview.fits_cached) == (2, 8)
    assert "2 rows; 8 fits cached; 2 fits to do" in str(preview)
    assert not any(kit.drain(file) for file in bench.files)
