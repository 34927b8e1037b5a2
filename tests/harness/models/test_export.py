"""An exported model is the model that was fitted, and loading one runs nothing of its own."""

import io
import json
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
from cabinbench.models import saving
from cabinbench.models.encoding import Encoder
from cabinbench.pipeline.pipeline import Pipeline
from cabinbench.pipeline.preprocessing import Preprocessing
from cabinbench.registry.catalogue import Catalogue
from cabinbench.registry.discovery import installed
from cabinbench.registry.resolver import Resolver
from cabinbench.registry.syntax import parse, show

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
        "dataset": "anger_sim[drivers=4,size=32]",
        "extractor": "vehicle=driving_summary+pca,face=face_cnn[epochs=1,size=32,width=8]",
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
        "dataset": "fatigue_sim[source=80,target=80]",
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
        (2, {}, "'row' is missing"),
        (3, {}, "format 3"),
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


def test_changed_plugin_code_is_refused_unless_it_is_accepted(tmp_path):
    body = """
        class Low(cb.Classifier):
            def fit(self, X, y):
                pass
            def predict(self, X):
                return (X[:, 0] > 0).astype(int)
    """
    file = kit.plugin(tmp_path / "low.py", body, classifier={"low": "Low"})
    model = exported(
        tmp_path, dataset=kit.drivers(tmp_path / "d.csv"), classifier="low", plugins=[file]
    )
    labels, paths = model.predict(tmp_path / "d.csv"), (tmp_path / "model", tmp_path / "d.csv")
    file.write_text("# A comment is no change.\n" + file.read_text())
    pd.testing.assert_frame_equal(cabinbench.predict(*paths, plugins=[file]), labels)
    file.write_text(file.read_text().replace("> 0", "< 0"))
    with pytest.raises(InputError, match=r"code of the classifier 'low' \(low.py\) has changed"):
        cabinbench.predict(*paths, plugins=[file])
    found = cabinbench.predict(*paths, plugins=[file], accept_changed_code=True)
    assert (found["predicted"] != labels["predicted"]).all()


def test_a_pipelines_name_picks_its_honest_row(tmp_path):
    pipelines = [
        {"name": "best", "classifier": "lda", "protocol": ["random", "subject"]},
        {"name": "two", "classifier": ["majority", "naive_bayes"]},
    ]
    matrix = {"dataset": kit.drivers(tmp_path / "d.csv"), "pipeline": pipelines}
    board = cabinbench.run(matrix, folds=2, out=tmp_path / "o", jobs=0)
    (honest,) = board.query("name == 'best' and protocol == 'subject'").itertuples()
    row = cabinbench.export(tmp_path / "o", "best").manifest.row
    assert (row.id, row.scores["macro_f1"]) == (honest.id, honest.macro_f1)
    with pytest.raises(InputError, match=r"several pipelines(.|\n)*classifier majority"):
        cabinbench.export(tmp_path / "o", "two")
    with pytest.raises(InputError, match="did you mean 'best'"):
        cabinbench.export(tmp_path / "o", "bests")


def test_the_manifest_is_readable_and_is_what_loading_goes_by(study, model, tmp_path):
    with zipfile.ZipFile(study.folder / "model") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert not any(b"cabinbench." in part or b"cabinbench_" in part for part in parts.values())
    manifest = json.loads(parts["model.json"])
    assert [step["name"] for step in manifest["steps"]] == ["dynamics", "zscore", "concat", "lda"]
    assert manifest["inputs"]["modalities"]["car"]["rates"] == pytest.approx([10, 10])
    shown = str(cabinbench.inspect(study.folder / "model"))
    assert all(fact in shown for fact in ("windows of 5 s", "10 Hz", "car.speed", "ridge=1.0"))

    def load(written):
        with zipfile.ZipFile(tmp_path / "edited", "w") as edited:
            for name, part in (parts | {"model.json": written}).items():
                edited.writestr(name, part)
        return Predictor.load(tmp_path / "edited")

    with pytest.raises(InputError, match="'lda' has the unknown key 'rigid' and lacks 'ridge'"):
        load(parts["model.json"].replace(b'"ridge"', b'"rigid"'))
    with pytest.raises(
        InputError, match=r"'inputs.window' is missing and 'inputs.pane' is unknown"
    ):
        load(json.dumps(manifest).replace('"window": 5.0', '"pane": 5.0'))
    content = (study.folder / "model").read_bytes()
    for damaged in (content[:-99], content[:99] + bytes(9) + content[108:], b"text"):
        (tmp_path / "edited").write_bytes(damaged)
        with pytest.raises(InputError, match="is damaged, or no cabinbench model"):
            Predictor.load(tmp_path / "edited")


@pytest.mark.slow
def test_every_built_in_preprocessor_comes_back_as_it_was():
    registry, needed = installed(), {"filter": "[low=1]", "resample": "[rate=50]"}
    names = [entry.name for entry in registry.entries if entry.kind == "preprocessor"]
    assert "ecg_beats" in names
    for name in names:
        link = Resolver(registry, Catalogue()).configure(
            "preprocessor", parse(name + needed.get(name, ""))
        )
        chain = Preprocessing([link], link.about.kinds[0])
        chain.start(cabinbench.Context())
        tables = saving.to_tables(Pipeline({"m": chain}, [], []))
        state = Encoder(registry, saving.HARNESS).encode(tables, "pipeline")
        loaded = saving.loads(state, registry, accept_code=False).preprocessing["m"]
        assert vars(loaded.hosted[0].component) == vars(chain.hosted[0].component)
        for fact in ("outputs", "memory", "lookahead"):
            assert getattr(loaded, fact) == getattr(chain, fact)
