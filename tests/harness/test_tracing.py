"""A cached result is served only while all that its plugin read, built and ran on is the same."""

import json
import os

import pytest

import cabinbench
import kit
from cabinbench import training

HEAD = """
    import functools, importlib, pandas as pd
    from pathlib import Path
    HERE = Path(__file__).parent
    FILE = HERE / "side" / "answer.txt"
"""
GUESS = """
    class Guess(cb.Classifier):
        salt: int = 0
        def fit(self, X, y):
            log(fitted=True)
            self.answer_ = answer()
        def predict(self, X):
            return np.full(len(X), self.answer_)
"""
READS = {
    "in a method": "answer = lambda: int(FILE.read_text())",
    "on import": "ANSWER = int(FILE.read_text()); answer = lambda: ANSWER",
    "once": "answer = functools.cache(lambda: int(FILE.read_text()))",
    "through numpy": "answer = lambda: int(np.loadtxt(FILE))",
    "mapped": "answer = lambda: int(np.memmap(FILE).tobytes())",
    "through pandas": "answer = lambda: int(pd.read_csv(FILE).columns[0])",
    "in a thread": (
        "from concurrent.futures import ThreadPoolExecutor;"
        "answer = lambda: ThreadPoolExecutor().submit(lambda: int(FILE.read_text())).result()"
    ),
}


@pytest.fixture
def guess(tmp_path):
    """Writes the plugin around `answer`, and returns a run that gives its label and its fits."""
    (tmp_path / "side").mkdir()
    dataset, runs = kit.drivers(tmp_path / "d.csv"), iter(range(99))

    def write(answer, body=GUESS):
        source = f"{HEAD}\n    {answer}\n{body}"
        file = kit.plugin(tmp_path / "guess.py", source, classifier={"guess": "Guess"})

        def run(**keys):
            keys = {"classifier": "guess", "jobs": 0, "out": tmp_path / f"o{next(runs)}"} | keys
            board = cabinbench.run(dataset=dataset, plugins=file, folds=2, **keys)
            assert set(board["status"]) == {"ok"}, board["error"].tolist()
            labels = {p for row in kit.predictions(keys["out"]).values() for p in row["predicted"]}
            return labels, len(kit.drain(file))

        return run

    return write


@pytest.mark.parametrize("how", READS)
def test_a_file_that_a_plugin_reads_is_checked_on_every_hit(tmp_path, guess, how):
    file = tmp_path / "side" / "answer.txt"
    file.write_text("0")
    run, both = guess(READS[how]), ["guess", "guess[salt=1]"]
    assert run(classifier=both) == ({"c0"}, 4)
    assert run(classifier=both) == ({"c0"}, 0)
    file.write_text("1")
    assert run(classifier=both) == ({"c1"}, 4)


def test_so_it_is_on_workers(tmp_path, guess):
    run = guess(READS["on import"])
    for answer in "02":
        (tmp_path / "side" / "answer.txt").write_text(answer)
        assert run(jobs=1) == ({f"c{answer}"}, 2)


@pytest.mark.parametrize(
    "answer",
    [
        "answer = lambda: len(os.listdir(FILE.parent))",
        "def answer():\n        try: return int(FILE.read_text())\n        except: return 0",
    ],
)
def test_a_file_that_appears_is_noticed(tmp_path, guess, answer):
    run = guess(answer)
    assert run() == ({"c0"}, 2)
    (tmp_path / "side" / "answer.txt").write_text("1")
    assert run() == ({"c1"}, 2)


def test_a_module_that_is_imported_by_its_name_counts(tmp_path, guess):
    run = guess("answer = lambda: importlib.import_module('lab_' + 'answers').ANSWER")
    for answer in ("0", "0 + 1"):
        (tmp_path / "lab_answers.py").write_text(f"ANSWER = {answer}")
        assert run() == ({f"c{eval(answer)}"}, 2)


def test_a_plugins_own_scratch_files_cost_no_recompute(guess):
    run = guess("answer = lambda: FILE.write_text(str(time.time())) and len(FILE.read_text()) * 0")
    assert [run(), run()] == [({"c0"}, 2), ({"c0"}, 0)]


def test_recompute_ignores_what_nothing_can_see_and_keeps_the_old_results(
    tmp_path, guess, monkeypatch
):
    run, out = guess("answer = lambda: int(os.environ['ANSWER'])"), tmp_path / "o"
    monkeypatch.setenv("ANSWER", "0")
    run(out=out)
    monkeypatch.setenv("ANSWER", "1")
    assert run(out=out) == ({"c0"}, 0)
    assert run(out=out, recompute=True) == ({"c1"}, 2)
    assert run(out=out) == run() == ({"c1"}, 0)
    assert len(list(out.glob("rows/*/*/predictions/*"))) == 4


def test_the_code_of_a_component_that_is_built_by_name_counts(tmp_path, guess, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    inner = "import numpy as np\nclass Inner:\n  def fit(self, X, y): pass\n"
    inner += "  def predict(self, X): return np.full(len(X), {})\n"
    run = guess("answer = lambda: cb.Model('lab_inner:Inner').estimator.predict([0])[0]")
    for answer in ("0", "0 + 1"):
        (tmp_path / "lab_inner.py").write_text(inner.format(answer))
        assert run() == ({f"c{eval(answer)}"}, 2)


def test_what_a_component_says_it_has_a_version_of_counts(guess, monkeypatch):
    versions = "        def versions(self):\n            return {'it': os.environ['COMMIT']}\n"
    run = guess("answer = lambda: int(os.environ['COMMIT'])", GUESS + versions)
    for commit, fits in (("0", 2), ("0", 0), ("1", 2)):
        monkeypatch.setenv("COMMIT", commit)
        assert run() == ({f"c{commit}"}, fits)


def test_threads_and_precision_count_for_nets_alone(guess, monkeypatch):
    plain = guess("answer = lambda: 0")
    assert [plain(threads=1)[1], plain(threads=2)[1]] == [2, 0]
    net = guess("from cabinbench import training; answer = lambda: 0")
    assert [net(threads=threads)[1] for threads in (1, 2, 1)] == [2, 2, 0]
    other = not training.has_bfloat16(training.torch.device("cpu"))
    monkeypatch.setattr(training, "has_bfloat16", lambda device: other)
    assert net(threads=1)[1] == 2


def test_a_helper_that_is_edited_within_a_second_is_not_run_from_its_bytecode(
    tmp_path, guess, monkeypatch
):
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    run, helper = guess("from lab_quick import answer"), tmp_path / "lab_quick.py"
    for answer in "01":
        helper.write_text(f"answer = lambda: {answer}")
        os.utime(helper, (10**9, 10**9))
        assert run() == ({f"c{answer}"}, 2)


def test_the_package_around_an_imported_module_counts(tmp_path, guess, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (package := tmp_path / "lab_package").mkdir()
    (package / "inner.py").touch()
    run = guess("import lab_package.inner; answer = lambda: lab_package.ANSWER")
    for answer in "01":
        (package / "__init__.py").write_text(f"ANSWER = {answer}")
        assert run() == ({f"c{answer}"}, 2)


@pytest.mark.parametrize("path", ["FILE", "Path('side/answer.txt')"])
def test_a_copy_of_a_project_reads_its_own_files(tmp_path, guess, monkeypatch, path):
    head = HEAD if path == "FILE" else "\n    from pathlib import Path"
    source = f"{head}\n    answer = lambda: int({path}.read_text())\n{GUESS}"
    source = source.replace("log(fitted=True)", "")
    for answer in "01":
        (side := tmp_path / answer / "side").mkdir(parents=True)
        (side / "answer.txt").write_text(answer)
        monkeypatch.chdir(side.parent)
        first = tmp_path / "0" / "guess.py"
        if answer == "0":
            kit.plugin(first, source, classifier={"guess": "Guess"})
        (file := side.parent / "guess.py").write_text(first.read_text())
        file = file if path == "FILE" else first
        dataset = kit.drivers(tmp_path / "d.csv")
        cabinbench.run(dataset=dataset, plugins=file, classifier="guess", folds=2, jobs=0, out="o")
        (row,) = kit.predictions(side.parent / "o").values()
        assert set(row["predicted"]) == {f"c{answer}"}


@pytest.mark.parametrize("names", ["HERE.glob('*.dat')", "map(HERE.joinpath, os.listdir(HERE))"])
def test_a_new_file_beside_the_plugin_counts_if_it_reads_others_like_it(tmp_path, guess, names):
    run = guess(f"answer = lambda: sum(int(p.read_text()) for p in {names} if p.suffix == '.dat')")
    (tmp_path / "a.dat").write_text("0")
    assert [run(), run()] == [({"c0"}, 2), ({"c0"}, 0)]
    (tmp_path / "b.dat").write_text("1")
    assert run() == ({"c1"}, 2)


@pytest.mark.parametrize(
    "keep",
    [
        "(FILE.parent / f'{len(os.listdir(FILE.parent))}.txt').write_text('')",
        "open(FILE, 'r+').write(str(time.time()))",
    ],
)
def test_what_a_plugin_changes_itself_does_not_make_its_row_stale(tmp_path, guess, keep):
    (tmp_path / "side" / "answer.txt").touch()
    run = guess(f"answer = lambda: {keep} * 0")
    assert [run(), run()] == [({"c0"}, 2), ({"c0"}, 0)]


def test_a_folder_of_inputs_is_watched_although_the_plugin_writes_there(tmp_path, guess):
    total = "sum(int(p.read_text()) for p in FILE.parent.glob('*.txt'))"
    run = guess(f"answer = lambda: FILE.with_name('log').write_text('') + {total}")
    (tmp_path / "side" / "log").touch()
    for answer in "01":
        (tmp_path / "side" / f"{answer}.txt").write_text(answer)
        assert run() == ({f"c{answer}"}, 2)


def test_a_plugin_that_memoises_on_disk_has_no_inputs(tmp_path, guess):
    memo = "joblib.Memory(HERE / 'memo', verbose=0).cache(zero)"
    run = guess(f"import joblib\n    def zero(): return 0\n    answer = lambda: {memo}()")
    assert run(out=tmp_path / "o") == ({"c0"}, 2)
    folds = tmp_path.glob("o/rows/*/*/folds/*")
    assert [json.loads(fold.read_text())["reads"] for fold in folds] == [{}, {}]
