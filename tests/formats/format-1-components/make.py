"""Made the files beside it, with the release that wrote format 1. Never run it again.

Between them the models hold every built-in component of that release but the two that need
pretrained weights, which have no fitted state. `cases.json` names each model's input, and
`NAME.csv` has the probabilities that the release gave. It ran in /srv/study, which the tests
cannot see, so the models' own paths lead nowhere.
"""

import json
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import soundfile

import cabinbench

RANDOM = np.random.default_rng(0)
STATES = ["calm", "tense", "tired"]
TABLE = {
    "use": "table",
    "path": "inputs/drivers.csv",
    "label": "state",
    "subject": "driver",
    "recording": "drive",
    "domain": "site",
    "modalities": {"car": ["car_*"], "eye": ["eye_*"]},
}
STUDY = {"use": "recordings", "path": "inputs/study.toml"}
MEDIA = {"use": "files", "path": "inputs/media.csv", "label": "state", "subject": "driver"}
DESCRIPTION = """window = 2

[modalities.car]
files = "logs/{subject}-{label}.csv"
time = "time"
channels = ["speed", "steering", "throttle", "brake"]

[modalities.eye]
files = "blinks/{subject}-{label}.csv"
start = "from"
end = "to"
type = "what"

[modalities.eeg]
files = "eeg/{subject}-{label}.csv"
rate = 80
"""
PLUGIN = '''"""A single-file plugin whose state holds a helper class of its own."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

import cabinbench as cb


@dataclass
class Centres:
    points: np.ndarray


class Nearest(cb.Classifier):
    sharpness: float = 1.0

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.centres_ = Centres(np.array([X[y == code].mean(axis=0) for code in self.classes_]))
        return self

    def predict_proba(self, X):
        distances = np.linalg.norm(X[:, None] - self.centres_.points, axis=2)
        return softmax(-self.sharpness * distances, axis=1)


@cb.hookimpl
def register_classifiers(register):
    register("nearest", Nearest)
'''
FEW = "n_estimators=3"
MATRICES = {
    "kernels": {
        "extractor": "car=identity+pca",
        "adapter": "coral",
        "selector": "mi[k=3]",
        "fusion": "stacking[folds=2,estimators=[svm,fuzzy_svm,lssvm,gpc,gpc[exact_rows=9,rank=4]]]",
        "classifier": "mlp[layers=1,units=4,epochs=3]",
    },
    "trees": {
        "scale": "minmax",
        "fusion": f"stacking[folds=2,estimators=[forest[{FEW}],boosting[{FEW}],tree]]",
        "classifier": f"random_forest[{FEW}]",
    },
    "plain": {
        "fusion": "stacking[folds=2,estimators=[naive_bayes,lda,majority,knn,s3vm[rank=8]]]",
        "classifier": "logistic",
    },
    "transfer": {
        "adapter": "per_domain+tca[k=4]+jda[k=3,iterations=2]+manifold_transfer[k=3,iterations=2]",
        "classifier": "lda",
    },
    "per_subject": {
        "adapter": "per_subject",
        "selector": "sfs[max_features=3,folds=2]",
        "fusion": "late[rule=learned,folds=2]",
        "classifier": "argmax",
    },
    "relative": {
        "adapter": "relative",
        "selector": "sbs[min_features=6,folds=2,estimator=lda]",
        "fusion": "gated[units=4,epochs=2]",
        "classifier": "deep_elu[layers=2,units=4,epochs=2]",
    },
    "baseline": {
        "adapter": "baseline",
        "selector": "sffs[max_features=3,folds=2]",
        "classifier": f"ensemble[folds=2,estimators=[lda,forest[{FEW}]],per_modality=[logistic]]",
    },
    "libsvm": {"classifier": "sklearn.svm:SVC"},
    "arsvm": {"classifier": "arsvm[rank=8]"},
    "clusters": {"scale": "none", "classifier": "cluster_refine"},
    "plugin": {"classifier": "nearest[sharpness=2]", "plugins": ["inputs/nearest.py"]},
    "signals": {
        "dataset": STUDY,
        "lookback": 1.5,
        "extractor": "car=window_stats[stats=all],eye=eye_events,eeg=eeg_wavelet[wavelet=db2]",
        "classifier": "lda",
    },
    "driving": {
        "dataset": STUDY,
        "modalities": "car,eeg",
        "extractor": "car=driving_summary&steering_reversals,eeg=dynamics",
        "classifier": "lda",
    },
    "end_to_end": {"dataset": STUDY, "classifier": "cnn1d[width=2,epochs=2,points=16]"},
    "media": {
        "dataset": MEDIA | {"audio": "voice", "image": "face"},
        "extractor": "image=face_cnn[size=16,width=1,features=4,epochs=1],audio=speech864",
        "selector": "mi[k=40]",
        "classifier": "logistic[C=0.1]",
    },
}


def write(name, frame):
    path = Path("inputs", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(frame).round(3).to_csv(path, index=False)


def table():
    rows = np.arange(64)
    values = RANDOM.normal(size=(64, 4)) + np.outer(rows % 4, [1, 0, 1, 0.5])
    values[5, 1] = values[9, 2:] = np.nan
    frame = pd.DataFrame(values, columns=["car_a", "car_b", "eye_a", "eye_b"])
    frame["state"] = np.array([*STATES, ""])[rows % 4]
    frame["drive"] = np.array([*STATES, "rest"])[rows % 4]
    write("drivers.csv", frame.assign(driver=rows // 16 + 1, site=np.where(rows < 32, "a", "b")))


def study():
    for driver in "AB":
        for level, state in enumerate(STATES[:2], start=1):
            name, time = f"{driver}-{state}.csv", np.arange(60) / 10
            noise = RANDOM.normal(0, level, (4, 60))
            car = {"speed": 80 + noise[0], "steering": noise[1], "throttle": abs(noise[2])}
            write(f"logs/{name}", {"time": time, **car, "brake": noise[3].clip(0)})
            starts = np.sort(RANDOM.uniform(0, 5.5, 4 * level))
            write(f"blinks/{name}", {"from": starts, "to": starts + 0.2, "what": "blink"})
            write(f"eeg/{name}", {"Fz": RANDOM.normal(0, 10, 480).cumsum().round() // level})
    Path("inputs/study.toml").write_text(DESCRIPTION)


def media():
    Path("inputs/media").mkdir(exist_ok=True)
    rows = []
    for n in range(8):
        voice, face = f"media/{n}.flac", f"media/{n}.png"
        wave = np.sin(np.arange(2400) * (0.1 + 0.05 * (n % 2) + 0.004 * n)) ** 3 / 2
        soundfile.write(Path("inputs", voice), wave + RANDOM.normal(0, 0.01, 2400), 8000)
        cv2.imwrite(f"inputs/{face}", RANDOM.integers(0, 128 << n % 2, (16, 16), np.uint8))
        rows.append({"driver": n // 4, "state": STATES[n % 2], "voice": voice, "face": face})
    write("media.csv", rows)


def main():
    table(), study(), media()
    Path("inputs/nearest.py").write_text(PLUGIN)
    cases = {}
    for name, keys in MATRICES.items():
        matrix, plugins = {"dataset": TABLE, **keys}, keys.get("plugins", [])
        with tempfile.TemporaryDirectory() as out:
            board = cabinbench.run(matrix, folds=2, out=out, jobs=0)
            assert board["status"].tolist() == ["ok"], board["error"][0]
            cabinbench.export(out, board["id"][0], f"{name}.model", plugins=plugins)
        data = matrix["dataset"]["path"]
        calibration = data if name in ("per_subject", "relative", "baseline") else None
        cases[name] = {"data": data, "calibration": calibration, "plugins": plugins}
        found = cabinbench.predict(f"{name}.model", **cases[name])
        found.filter(regex="^p_|^predicted$").to_csv(
            f"{name}.csv", index=False, float_format="%.9g"
        )
    Path("cases.json").write_text(json.dumps(cases, indent=1) + "\n")


if __name__ == "__main__":
    main()
