"""What docs/architecture.md promises of the harness's shape."""

import ast
import json
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cabinbench
import kit
from cabinbench.registry.syntax import show

HARNESS = Path(cabinbench.__file__).parent
AXIS = '    Axis("clip", Words(("none", "unit")), "none", Place.STAGE, "Limits each value."),\n'
STAGE = """

class Clip(Stage):
    axes = ("clip",)

    def fit(self, blocks, y, context):
        return self.apply(blocks, context)

    def apply(self, blocks, context):
        return replace(blocks, matrix=blocks.matrix.clip(-1, 1))
"""


def test_no_two_classes_share_a_name():
    nodes = (n for file in HARNESS.rglob("*.py") for n in ast.walk(ast.parse(file.read_bytes())))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_no_folder_or_module_hides_a_public_name():
    assert not {path.stem for path in HARNESS.iterdir()} & set(cabinbench.__all__)


@pytest.mark.slow
def test_a_new_axis_takes_two_files_and_changes_no_id(tmp_path):
    dataset, out = kit.drivers(tmp_path / "d.csv"), tmp_path / "o"
    before = cabinbench.run(dataset=dataset, classifier=["logistic", "knn"], out=out, jobs=0)

    copy = shutil.copytree(HARNESS, tmp_path / "new/cabinbench")
    axes, adapter = copy / "experiment/axes.py", '    Axis("adapter"'
    axes.write_text(axes.read_text().replace(adapter, AXIS + adapter))
    with (copy / "pipeline/stages.py").open("a") as stages:
        stages.write(STAGE)
    paths = os.pathsep.join([str(copy.parent), os.environ.get("PYTHONPATH", "")])

    def cli(*arguments):
        ran = kit.cli(*arguments, env=os.environ | {"PYTHONPATH": paths})
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    (tmp_path / "m.toml").write_text('clip = "unit"')
    flags = "--dataset", show(dataset), "--out", out, "--jobs", "0", "--format", "json"
    cli("run", "--clip", "none", *flags)
    board = pd.DataFrame(json.loads(cli("run", tmp_path / "m.toml", *flags)))
    assert set(board["status"]) == {"ok"}
    assert sorted(board.query("clip == 'none'")["id"]) == sorted(before["id"])
    (clipped,) = board.query("clip == 'unit'")["id"]
    assert "unit" in cabinbench.render(out), "a release without the axis still shows its column"

    far = pd.read_csv(tmp_path / "d.csv").assign(car_a=lambda d: np.where(d.index % 2, 5.0, 6.0))
    far.assign(car_b=0.0, eye_a=0.0, eye_b=0.0).to_csv(tmp_path / "far.csv", index=False)
    cli("export", out, "--row", clipped, "--output", tmp_path / "m")
    cli(
        "predict",
        tmp_path / "m",
        tmp_path / "far.csv",
        "--output",
        tmp_path / "p.csv",
        "--allow-out-of-range",
    )
    assert pd.read_csv(tmp_path / "p.csv")["p_c0"].nunique() == 1
