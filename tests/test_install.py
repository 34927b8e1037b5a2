"""The package works installed, far from the checkout."""

import json
from pathlib import Path

import pytest

from environments import Environment

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


def assert_the_demo_runs(environment):
    where = environment.run("python", "-c", "import cabinbench; print(cabinbench.__file__)")
    assert where.startswith(str(environment.folder))
    printed = environment.run("cabinbench", "demo").lower()
    assert all(word in printed for word in ("logistic", "leaky", "simulated"))
    assert len(printed.splitlines()) < 24 and "report.html" in printed
    assert "<table" in (environment.folder / "runs/demo/report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory, wheel):
    environment = Environment(tmp_path_factory.mktemp("installed"))
    environment.install(wheel)
    return environment


def test_the_demo_runs_from_a_wheel(from_wheel):
    assert_the_demo_runs(from_wheel)


def test_the_demo_runs_from_a_git_url(tmp_path):
    environment = Environment(tmp_path)
    environment.install(f"git+{ROOT.as_uri()}")
    assert_the_demo_runs(environment)


def test_a_new_plugin_of_each_kind_installs_passes_and_is_ranked(from_wheel):
    kinds = "dataset", "extractor", "adapter", "selector", "fusion", "classifier", "end-to-end"
    names = [f"my-{kind}" for kind in kinds]
    for name, kind in zip(names, kinds):
        from_wheel.run("cabinbench", "new-plugin", name, "--kind", kind)
    from_wheel.install(*(f"./{name}" for name in names))
    assert from_wheel.run("cabinbench", "check", "my-classifier").startswith("ok")
    assert "7 passed" in from_wheel.run("python", "-m", "pytest", "-q", *names)
    flags = [f"--{kind}={name}" for kind, name in zip(kinds[:-1], names)]
    flags += ["--classifier=my-end-to-end", "--folds=2", "--out=mine", "--format=json"]
    rows = json.loads(from_wheel.run("cabinbench", "run", *flags))
    assert {(row["fusion"], row["classifier"], row["status"]) for row in rows} == {
        ("my-fusion", "my-classifier", "ok"),
        ("none", "my-end-to-end", "ok"),
    }
    (source,) = (from_wheel.folder / "my-classifier").glob("src/*")
    lines = [line for file in source.glob("*.py") for line in file.read_text().splitlines()]
    assert sum(bool(line.strip()) for line in lines) <= 15
    from_wheel.run("python", "-m", "mypy", "--disallow-untyped-defs", source)
