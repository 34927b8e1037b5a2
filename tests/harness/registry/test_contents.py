"""The digest of code and data that exist only in memory."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, strategies as st

import cabinbench as cb
from cabinbench.registry.contents import ContentDigest
from cabinbench.registry.syntax import parse, parse_value, show

CELL = """
import enum, functools, re
import numpy as np
from scipy.stats import loguniform
import cabinbench as cb

POWER, WORDS, TABLE, UNUSED = 2, {"a", "b", "c"}, np.arange(3), 1
PATTERN, PRIOR = re.compile("x+"), loguniform(1, 2)

class Mode(enum.Enum):
    NEAR = 1

@functools.cache
def weight(k, floor=0.5):
    return floor + k

def scaled(by):
    return lambda x: x * by

double = scaled(2)

def distance(a, b):
    #1
    try:
        #2
        return np.sum(abs(a - b) ** POWER, axis=-1)
    except ValueError:
        return distance(b, a)

class Base(cb.Classifier):
    @staticmethod
    def offset():
        return 0.25

class Own(Base):
    #1
    k: int = 3

    @functools.cached_property
    def extra(self):
        return len(WORDS), PATTERN, Mode.NEAR, PRIOR, "x" in {"x", "y", "z"}

    def fit(self, X, y):
        #2
        self.centres_ = [X[y == c].mean(0) + TABLE[1] for c in np.unique(y)]
        return self

    def predict(self, X):
        return double(distance(X[:, None], self.centres_)).argmin(1) * weight(self.k)
"""


def defined(text):
    exec(compile(text, f"<cell {len(text)}>", "exec"), names := {"__name__": "__main__"})
    return names["Own"]


def key(value):
    return ContentDigest(value, "Own").text


@pytest.mark.parametrize(
    "edit",
    [
        ("= 2, {", "= 3, {"),
        ('"b", "c"', '"b", "d"'),
        ("arange(3)", "arange(4)"),
        ("x+", "y+"),
        ("(1, 2)", "(1, 3)"),
        ("NEAR = 1", "NEAR = 2"),
        ("floor=0.5", "floor=0.6"),
        ("floor + k", "floor - k"),
        ("scaled(2)", "scaled(3)"),
        ("axis=-1", "out=-1"),
        ("ValueError", "KeyError"),
        ("0.25", "0.5"),
        ("= 3\n", "= 4\n"),
        ("k: int", "k: float"),
        ("mean(0)", "max(0)"),
        ("y == c", "y != c"),
        ('"z"', '"w"'),
    ],
)
def test_an_edit_of_anything_that_a_class_uses_changes_its_key(edit):
    assert CELL.count(edit[0]) == 1
    assert key(defined(CELL.replace(*edit))) != key(defined(CELL))


def test_comments_docstrings_layout_and_use_change_nothing():
    told = CELL.replace("#1", '"""Said in\n    words."""').replace("#2", '"""More."""  # why\n')
    told = told.replace("arange(3), 1", "arange(3), 2").replace(", axis=-1", ",\n axis=-1,\n")
    cls = defined(told)
    cb.Model(cls(k=1)).fit(np.eye(4), np.arange(4) % 2)
    assert not cls.__mro__[1].__annotations__
    assert key(cls) == key(defined(CELL))


@pytest.mark.slow
def test_the_key_is_the_same_in_a_new_process():
    tell = "from cabinbench.registry.contents import *; print(ContentDigest(Own, '').text)"
    command = [sys.executable, "-c", CELL + tell]
    other = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "7"}, text=True)
    assert other.strip() == key(defined(CELL))


@pytest.mark.parametrize(
    ("body", "said"),
    [("return lock", "Own uses fit uses lock"), ("return globals()['k']", r"globals\(\)")],
)
def test_what_cannot_be_keyed_is_refused_by_name(body, said):
    cell = f"""
        import threading
        lock = threading.Lock()
        class Own:
            def fit(self): {body}
    """
    with pytest.raises(cb.InputError, match=said):
        key(defined(textwrap.dedent(cell)))


def test_data_that_refers_to_a_file_is_keyed_by_the_file(tmp_path):
    keys = set()
    for content in (b"first", b"second"):
        (tmp_path / "clip.wav").write_bytes(content)
        names = {"__name__": "__main__", "clip": cb.Sound(tmp_path / "clip.wav")}
        keys |= {key(eval("lambda: clip", names)), key(names["clip"])}
    assert len(keys) == 4


def test_a_frame_is_keyed_by_content_and_not_by_its_layout():
    def frame(**changes):
        columns = {"a": [1.0, np.nan], "b": ["x", None], "c": pd.Categorical(["u", "v"])}
        columns |= {"d": pd.array([1, None]), "e": pd.to_datetime([0, 1], utc=True), "f": [1, "1"]}
        return pd.DataFrame(columns | changes)

    assert key(frame()) == key(pd.concat([frame()[:1], frame()[1:]]))
    others = [
        frame(a=[1.0, 0.0]),
        frame(b=["x", "nan"]),
        frame(c=pd.Categorical(["u", "v"], ["v", "u"])),
        frame(d=pd.array([2, None])),
        frame(e=pd.to_datetime([0, 2], utc=True)),
        frame(f=["1", 1]),
        frame().rename(columns={"a": "z"}),
        frame().set_axis([5, 6]),
    ]
    assert len({*map(key, [frame(), *others])}) == len(others) + 1


@pytest.mark.parametrize(
    "path",
    [r"C:\temp\new.csv", r"C:\Users\me\data", r"data\new.csv", r".\tables", r"\\host\runs\b.csv"],
)
def test_backslashes_of_a_windows_path_stay(path):
    assert parse(f'table[path="{path}",delimiter="\\t"]').params == {
        "path": path,
        "delimiter": "\t",
    }
    doubled = path.replace("\\", "\\\\")
    assert parse_value(f'"{doubled}"') == path


@given(st.text('C:\\.tnu01\t\n"<> '))
@example("C:\temp\new.csv")
@example("<DataFrame 12>")
def test_any_text_comes_back_from_its_written_form(text):
    assert parse_value(show(text)) == text


TYPED = """
import threading
import numpy as np
from pydantic import PositiveInt
import cabinbench as cb

type Count = PositiveInt
unused = threading.Lock()

def first[T](items: list[T]) -> T:
    return items[0]

class Own(cb.Classifier):
    k: Count = 1
    frame: pd.DataFrame | None = None

    def fit(self, X: pd.DataFrame, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), first(self.classes_))
"""


def test_generics_aliases_and_names_that_only_a_type_checker_knows_run_on_workers(tmp_path):
    cls, frame = defined(TYPED), pd.DataFrame({"x": range(12), "y": [0, 1] * 6})
    before = key(cls)
    dataset = {"use": "table", "data": frame, "label": "y"}
    board = cb.run(dataset=dataset, protocol="random", classifier=cls, out=tmp_path, jobs=1)
    assert board["status"].tolist() == ["ok"]
    assert before == key(cls) != key(defined(TYPED.replace("= PositiveInt", "= int")))
    with pytest.raises(cb.InputError, match="'k' of Own"):
        cls(k=0).fit(np.eye(2), [0, 1])
