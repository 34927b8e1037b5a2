import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import cabinbench

PAGE = Path(__file__).parents[2] / "docs/own-data.md"


@pytest.mark.slow
def test_the_tutorial_runs_as_written(tmp_path):
    blocks = dict(re.findall(r"```(python|toml|sh)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    subprocess.run([sys.executable, "-c", blocks["python"]], cwd=tmp_path, check=True)
    (tmp_path / "study.toml").write_text(blocks["toml"])
    for line in blocks["sh"].splitlines():
        subprocess.run([sys.executable, "-m", *shlex.split(line)], cwd=tmp_path, check=True)
    board = cabinbench.leaderboard(tmp_path / "results")
    assert board["status"].tolist() == ["ok", "ok"]
    assert not board["leaky"].any()
    assert board["macro_f1"].max() > 0.7
