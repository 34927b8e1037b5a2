"""A store and a model of each released format, which every later release must open, whole.

Never make these files anew. A new format gets a folder of its own, and the old ones a migration.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cabinbench

FORMATS = sorted(Path(__file__).parent.glob("format-*"))


def test_there_is_a_fixture_of_the_current_format():
    from cabinbench.models import archive
    from cabinbench.store.records import FORMAT

    assert FORMATS[-1].name == f"format-{max(FORMAT, archive.FORMAT)}"


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_store_gives_the_scores_it_gave(folder):
    expected = pd.DataFrame(json.loads((folder / "scores.json").read_text()))
    board = cabinbench.leaderboard(folder / "store", metrics=["log_loss", "robustness", "cost"])
    pd.testing.assert_frame_equal(board[list(expected)], expected)
    assert "Chosen columns" in cabinbench.render(folder / "store", format="html")


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_model_gives_the_probabilities_it_gave(folder):
    expected = pd.read_csv(folder / "labels.csv")
    found = cabinbench.predict(folder / "drivers.model", folder / "drivers.csv")
    assert found["predicted"].tolist() == expected["predicted"].tolist()
    np.testing.assert_allclose(found.filter(like="p_"), expected.filter(like="p_"), atol=1e-4)
