"""A store and a model of each released format, which every later release must open, whole.

Never make these files anew. A new format gets a folder of its own, and the old ones a migration.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cabinbench
from cabinbench.models import foreign
from cabinbench.models.bounds import check_bounds
from estimators import outputs

FORMATS = sorted(Path(__file__).parent.glob("format-?"))
COMPONENTS = Path(__file__).parent / "format-1-components"
CASES = json.loads((COMPONENTS / "cases.json").read_text())
USING_TORCH = ("kernels", "relative", "end_to_end", "media")


def test_there_is_a_fixture_of_the_current_format():
    from cabinbench.models import container
    from cabinbench.store.records import FORMAT

    assert FORMATS[-1].name == f"format-{max(FORMAT, container.FORMAT)}"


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


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n in USING_TORCH)) for n in CASES]
)
def test_every_component_of_format_1_opens_and_is_saved_again(name, tmp_path, monkeypatch):
    monkeypatch.chdir(COMPONENTS)
    case, expected = CASES[name], pd.read_csv(f"{name}.csv")
    old = cabinbench.Predictor.load(f"{name}.model", case["plugins"])
    found = old.predict(case["data"], case["calibration"])
    assert found["predicted"].tolist() == expected["predicted"].tolist()
    np.testing.assert_allclose(found.filter(like="p_"), expected.filter(like="p_"), atol=1e-5)
    old.save(tmp_path / "model")
    pd.testing.assert_frame_equal(
        cabinbench.predict(tmp_path / "model", **case), found, check_exact=True
    )


@pytest.mark.filterwarnings("error::sklearn.exceptions.InconsistentVersionWarning")
def test_every_estimator_that_scikit_learn_1_9_saved_gives_what_it_gave():
    with zipfile.ZipFile(Path(__file__).with_name("scikit-learn-1.9.1.zip")) as archive:
        expected = json.loads(archive.read("outputs.json"))
        with pytest.raises(cabinbench.InputError, match="passive_aggressive, which is not inst"):
            foreign.loads(archive.read("PassiveAggressiveClassifier"))  # removed in 1.10
        del expected["PassiveAggressiveClassifier"]
        assert {"RandomForestClassifier", "LogisticRegression", "PCA"} < set(expected)
        for name, values in expected.items():
            estimator = foreign.loads(archive.read(name))
            check_bounds(estimator)
            assert estimator.get_params()
            np.testing.assert_allclose(outputs(estimator), values, atol=1e-5, err_msg=name)
