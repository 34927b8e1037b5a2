"""A reader plugin: its template passes `check`, and each sort of fault is named."""

from importlib.resources import files
from string import Template

import pytest

import cabinbench

REGISTER = """
@cb.hookimpl
def register_readers(register):
    register("logger", Logger)
"""


def plugin(folder, old="", new=""):
    template = (files("cabinbench.authoring") / "templates/reader.txt").read_text("utf-8")
    assert old in template
    text = Template(template.replace(old, new)).substitute(Class="Logger")
    (folder / "logger.py").write_text(text + REGISTER)
    return str(folder / "logger.py")


def test_the_template_passes(tmp_path):
    (verdict,) = cabinbench.check(plugin(tmp_path))
    assert verdict.passed == ["declaration", "reading"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('(".drive",)', '(".drive")', "must be a tuple"),
        ('(".drive",)', '(".trip",)', "turn down its own example.drive"),
        ("speed / 100", "speed[:, None]", r"'speed' has the shape \(100, 1\)"),
        ('unit="deg"', "time=-steering", "rising order"),
        ("return folder", '(folder / "more").touch(); return folder', "must list more"),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, message):
    with pytest.raises(AssertionError, match=message):
        cabinbench.check(plugin(tmp_path, old, new))
