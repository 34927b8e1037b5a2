import numpy as np
import pandas as pd
import pytest

import cabinbench


def test_selectors_run_nested_through_the_harness(tmp_path):
    X = np.random.default_rng(0).normal(size=(180, 5))
    table = pd.DataFrame(X, columns=list("abcde")).mask(X > 2.2)
    table["state"] = np.where(X[:, 1] + X[:, 3] > 0, "distracted", "normal")
    table["driver"] = np.arange(180) // 20
    path = tmp_path / "drivers.csv"
    table.to_csv(path, index=False)
    board = cabinbench.run(
        dataset={"use": "table", "path": str(path), "label": "state", "subject": "driver"},
        selector=["sbs[min_features=2,estimator=forest[n_estimators=20]]", "sffs[max_features=2]"],
        classifier=["forest[n_estimators=20]", "lssvm"],
        folds=3,
        out=tmp_path / "run",
        jobs=0,
    )
    assert board.status.tolist() == ["ok"] * 4
    assert board.macro_f1.min() > 0.8


@pytest.mark.thorough
@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.parametrize(
    ("dataset", "protocols"), [("sim1", ["subject"]), ("uta_rldd", ["subject", "official"])]
)
def test_forest_scores_as_scikit_learn_does_on_real_people(dataset, protocols, tmp_path):
    # On uta_rldd the seed alone moves a score by 0.01, so two sets of folds are averaged.
    board = cabinbench.run(
        dataset=dataset,
        protocol=protocols,
        classifier=["forest", "random_forest"],
        out=tmp_path,
        jobs=0,
    )
    scores = board.groupby("classifier").macro_f1.mean()
    assert scores["forest"] == pytest.approx(scores["random_forest"], abs=0.01)
