import numpy as np
import pandas as pd

import cabinbench


def test_fusions_run_where_each_driver_lacks_a_modality(tmp_path):
    rng = np.random.default_rng(0)
    driver, y = np.arange(180) // 15, rng.integers(3, size=180)
    eye, car = (rng.normal(size=(180, 3)) + 4 * np.eye(3)[y] for _ in range(2))
    eye[driver % 3 == 0], car[driver % 3 == 1] = np.nan, np.nan
    table = pd.DataFrame(np.hstack([eye, car]), columns=["e1", "e2", "e3", "c1", "c2", "c3"])
    path = tmp_path / "drives.csv"
    table.assign(driver=driver, state=np.array(["a", "b", "c"])[y]).to_csv(path, index=False)

    dataset = {"use": "table", "path": str(path), "label": "state", "subject": "driver"}
    board = cabinbench.run(
        dataset=dataset | {"modalities": {"eye": ["e*"], "car": ["c*"]}},
        fusion=[
            "stacking[folds=3]",
            "stacking[per=modality,estimators=[logistic,naive_bayes]]",
            "late[rule=learned,estimator=svm[class_weight={a=2}]]",
        ],
        classifier="argmax",
        folds=2,
        out=tmp_path / "out",
        jobs=0,
    )
    assert board["status"].tolist() == ["ok"] * 3
    assert board["macro_f1"].min() > 0.9
