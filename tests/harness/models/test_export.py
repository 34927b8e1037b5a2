"""An exported model is the model that was fitted, and loading one runs nothing of its own."""

import io
import os
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
import soundfile
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cabinbench
import kit
from cabinbench import InputError, Predictor
from cabinbench.registry.syntax import show

FEATURES = ["car_a", "car_b", "eye_a", "eye_b"]


def exported(tmp_path, **matrix):
    board = cabinbench.run(matrix, folds=2, out=tmp_path / "o", jobs=0)
    assert board["status"].tolist() == ["ok"], board["error"][0]
    plugins = matrix.get("plugins", ())
    return cabinbench.export(tmp_path / "o", board["id"][0], tmp_path / "model", plugins=plugins)


def new_rows(tmp_path, name="new.csv", seed=1):
    """Other drivers' rows, without labels and with their columns in another order."""
    kit.drivers(tmp_path / name, subjects=2, seed=seed)
    frame = pd.read_csv(tmp_path / name)[[*FEATURES[::-1], "driver"]]
    frame.to_csv(tmp_path / name, index=False)
    return frame


def test_it_equals_a_pipeline_fitted_on_all_data(tmp_path):
    exported(
        tmp_path, dataset=kit.drivers(tmp_path / "d.csv"), classifier="choose[majority,logistic]"
    )
    known, new = pd.read_csv(tmp_path / "d.csv"), new_rows(tmp_path)
    oracle = make_pipeline(StandardScaler(), LogisticRegression()).fit(
        known[FEATURES], known["state"]
    )
    found = cabinbench.predict(tmp_path / "model", tmp_path / "new.csv")
    np.testing.assert_allclose(found.filter(like="p_"), oracle.predict_proba(new[FEATURES]), 1e-6)
    assert found["predicted"].tolist() == oracle.predict(new[FEATURES]).tolist()
    new.drop(columns="eye_b").to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match="'eye' lacks eye_b"):
        cabinbench.predict(tmp_path / "model", tmp_path / "new.csv")


def test_a_model_without_torch_predicts_without_importing_it(tmp_path):
    exported(tmp_path, dataset=kit.drivers(tmp_path / "d.csv"))
    script = (
        "import sys, cabinbench; cabinbench.predict('model', 'd.csv');"
        "print('torch' in sys.modules); import sklearn.externals.array_api_compat.torch"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"False"


def test_a_sample_that_lacks_every_modality_gets_no_label(tmp_path):
    model = exported(tmp_path, dataset=kit.drivers(tmp_path / "d.csv"))
    new = new_rows(tmp_path)
    new.loc[3, FEATURES] = new.loc[4, FEATURES[:2]] = np.nan
    new.to_csv(tmp_path / "new.csv", index=False)
    answers = model.predict(tmp_path / "new.csv")[["predicted", "p_c0"]]
    assert answers.index[answers.isna().all(axis=1)].tolist() == [3]
    assert answers.drop(3).notna().all(axis=None)


def test_a_per_subject_adapter_is_calibrated_and_never_on_the_new_recording(tmp_path):
    model = exported(tmp_path, dataset=kit.drivers(tmp_path / "d.csv"), adapter="per_subject")
    calibration = new_rows(tmp_path, "calibration.csv")
    one_state = new_rows(tmp_path, seed=2)[2::3]
    for frame, name in ((calibration, "calibration.csv"), (one_state, "new.csv")):
        frame.assign(car_a=frame["car_a"] - 50).to_csv(tmp_path / name, index=False)
    with pytest.raises(InputError, match="needs calibration recordings"):
        model.predict(tmp_path / "new.csv")
    found = model.predict(tmp_path / "new.csv", tmp_path / "calibration.csv")
    assert (found["predicted"] == "c2").mean() > 0.6
    calibration[:20].to_csv(tmp_path / "calibration.csv", index=False)
    with pytest.raises(InputError, match="nothing of the driver 'd01'"):
        model.predict(tmp_path / "new.csv", tmp_path / "calibration.csv")


def test_a_recording_is_windowed_whole_and_its_times_come_back(tmp_path):
    model = exported(tmp_path, dataset="distraction_sim[drivers=4,seconds=9]", lookback=2)
    recording = next(iter(cabinbench.make("dataset", "distraction_sim[seconds=6,seed=1]").load()))
    assert model.predict(recording)[["start", "end"]].values.tolist() == [
        [0, 3],
        [1.5, 4.5],
        [3, 6],
    ]


STUDIES = {
    "anger": {
        "dataset": "anger_sim[drivers=4]",
        "extractor": "vehicle=driving_summary+pca,face=face_cnn[epochs=1]",
        "fusion": "stacking",
        "classifier": "deep_elu",
    },
    "anger_intensity": {
        "dataset": "anger_intensity_sim[drivers=4]",
        "selector": "mi[k=8]+sffs[max_features=3]",
        "classifier": "lssvm",
    },
    "distraction": {
        "dataset": "distraction_sim[drivers=4,seconds=15]",
        "selector": "sbs[min_features=40]",
        "classifier": "forest",
    },
    "fatigue": {
        "dataset": "fatigue_sim",
        "protocol": "domain[source=source,target=target]",
        "adapter": "per_domain+manifold_transfer",
        "classifier": "svm",
    },
    "end_to_end": {
        "dataset": "distraction_sim[drivers=4,seconds=15]",
        "modalities": "gaze,head",
        "classifier": "cnn1d[epochs=2]",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_each_studys_model_predicts_the_same_in_a_fresh_process(tmp_path, study):
    model, dataset = exported(tmp_path, **STUDIES[study]), STUDIES[study]["dataset"]
    ran = kit.cli("predict", tmp_path / "model", dataset, "--output", tmp_path / "p.parquet")
    assert ran.returncode == 0, ran.stderr
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "p.parquet"), model.predict(dataset))
    if study == "fatigue":
        soundfile.write(tmp_path / "a.wav", np.sin(np.arange(30000) / 20) / 2, 22050)
        assert model.predict(tmp_path / "a.wav")["sample"].tolist() == [str(tmp_path / "a.wav")]


def test_a_single_file_plugin_must_be_named_to_be_run(tmp_path):
    body = """
        class Low(cb.Classifier):
            def fit(self, X, y):
                pass
            def predict(self, X):
                return (X[:, 0] > 0).astype(int)
    """
    file = kit.plugin(tmp_path / "low.py", body, classifier={"low": "Low"})
    dataset = kit.drivers(tmp_path / "d.csv")
    exported(tmp_path, dataset=dataset, classifier="low", plugins=[file])
    with pytest.raises(InputError, match="no class of an installed plugin"):
        Predictor.load(tmp_path / "model")
    assert len(cabinbench.predict(tmp_path / "model", show(dataset), plugins=[file])) == 120


@pytest.mark.parametrize(
    ("version", "state", "message"),
    [
        (1, {"call": os.getcwd}, "getcwd, which is no class"),
        (1, {}, "no model"),
        (2, {}, "format 2"),
    ],
)
def test_a_file_that_is_not_ours_is_refused(tmp_path, version, state, message):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("model.json", f'{{"format": {version}}}')
        archive.writestr("state.skops", skops.io.dumps(state))
    (tmp_path / "model").write_bytes(buffer.getvalue())
    with pytest.raises(InputError, match=message):
        Predictor.load(tmp_path / "model")


def test_changed_data_is_not_exported_under_an_old_score(tmp_path):
    board = cabinbench.run(dataset=kit.drivers(tmp_path / "d.csv"), out=tmp_path / "o", jobs=0)
    kit.drivers(tmp_path / "d.csv", seed=5)
    with pytest.raises(InputError, match="scored on other data"):
        cabinbench.export(tmp_path / "o", board["id"][0])


def test_a_folder_of_new_logs_is_read_through_the_training_description(tmp_path):
    random = np.random.default_rng(0)

    def write(folder, driver):
        (tmp_path / folder).mkdir(exist_ok=True)
        time = np.arange(200) / 10
        log = pd.DataFrame({"time": time, "steering": random.normal(np.where(time < 10, 0, 3))})
        log.to_csv(tmp_path / folder / f"{driver}.csv", index=False)
        return [(driver, 0, 10, "calm"), (driver, 10, 20, "angry")]

    tasks = [task for driver in "ABCD" for task in write("known", driver)]
    columns = ["driver", "from", "to", "task"]
    pd.DataFrame(tasks, columns=columns).to_csv(tmp_path / "tasks.csv", index=False)
    (tmp_path / "study.toml").write_text(
        """
        window = 5
        folder = "known"
        modalities.car = { files = "{subject}.csv", time = "time" }
        [labels]
        files = "../tasks.csv"
        subject = "driver"
        start = "from"
        end = "to"
        column = "task"
        """
    )
    model = exported(tmp_path, dataset={"use": "recordings", "path": tmp_path / "study.toml"})
    write("new", "E")
    found = model.predict(tmp_path / "new")
    assert found[["subject", "start", "predicted"]].values.tolist() == [
        ["E", start, "calm" if start < 10 else "angry"] for start in (0, 5, 10, 15)
    ]
