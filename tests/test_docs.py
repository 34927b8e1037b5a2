"""The tutorials run as they are written, and the catalogue is the registry's."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cabinbench
from environments import CurrentEnvironment, EmptyEnvironment, Environment

ROOT = Path(__file__).parents[1]
TUTORIALS = [
    ("own-data.md", "results", 2),
    ("plugins.md", "runs/mine", 3),
    ("models.md", "runs/model", 1),
]


def follow(page, environment):
    """The page's first section: a script runs, and a block that opens with its name is saved."""
    tutorial = (ROOT / "docs" / page).read_text("utf-8").split("\n## ")[1]
    for language, block in re.findall(r"```(\w+)\n(.*?)```", tutorial, re.DOTALL):
        if named := re.match(r"# (\S+\.\w+)\n", block):
            (environment.folder / named[1]).write_text(block)
        else:
            environment.run(*(["bash", "-e"] if language == "sh" else ["python"]), "-c", block)


@pytest.mark.slow
@pytest.mark.parametrize(("page", "results", "rows"), TUTORIALS)
def test_a_tutorial_runs_as_written(tmp_path, wheel, page, results, rows):
    environment = Environment(tmp_path)
    environment.install(wheel)
    follow(page, environment)
    assert_sound(tmp_path / results, rows)


@pytest.mark.slow
@pytest.mark.real_data  # the face nets
def test_the_sensors_tutorial_runs_as_written(tmp_path):
    # A new install would compile the kernels of speech and of the heart all over again.
    follow("sensors.md", CurrentEnvironment(tmp_path))
    assert_sound(tmp_path / "results", 1)


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.real_data  # the face nets
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_and_tutorials_run_with_the_declared_libraries_alone(tmp_path, wheel, source):
    environment = EmptyEnvironment(tmp_path)
    url = wheel.as_uri() if source == "wheel" else f"git+{ROOT.as_uri()}"
    environment.install(f"cabinbench @ {url}")
    assert "report.html" in environment.run("cabinbench", "demo")
    for page, results, rows in [*TUTORIALS, ("sensors.md", "results", 1)]:
        if page == "sensors.md":
            environment.install(f"cabinbench[faces] @ {url}")
        (folder := tmp_path / page).mkdir()
        environment.folder = folder
        follow(page, environment)
        assert_sound(folder / results, rows)


def assert_sound(results, rows):
    board = cabinbench.leaderboard(results)
    assert board["status"].tolist() == ["ok"] * rows
    assert not board["leaky"].any()
    assert board["macro_f1"].max() > 0.7


@pytest.mark.parametrize(
    ("script", "page"),
    [
        ("built_in", "harness/cabinbench/api/built_in.txt"),
        ("catalogue", "docs/components.md"),
        ("reference", "docs/api.md"),
    ],
)
def test_a_generated_page_is_current(script, page):
    line = [sys.executable, ROOT / f"docs/{script}.py"]
    made = subprocess.check_output(line, env=os.environ | {"PYTHONUTF8": "1"})
    assert made == (ROOT / page).read_bytes(), "run `make docs`"


def test_every_link_between_pages_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
