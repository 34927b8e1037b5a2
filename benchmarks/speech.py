"""`speech864` beside openSMILE's emobase on one core: speed and macro-F1, from decoded clips.

Needs emodb and ravdess under CABINBENCH_DATA. emodb, which has almost no silence to trim, is the
harder race. Name one of them as an argument to run it alone.
"""

import sys

import numpy as np
import opensmile
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from cabinbench import Clips, Dataset, Sound
from cabinbench_datasets.public.emodb import Emodb
from cabinbench_datasets.public.ravdess import Ravdess
from cabinbench_plugins.extractors.speech864 import Speech864
from timing import compare, timed

RATE = 16_000
# Each corpus, and the column whose values are held out in turn.
CORPORA = {"emodb": (Emodb(), "subject"), "ravdess": (Ravdess(), "fold")}
SMILE = opensmile.Smile(opensmile.FeatureSet.emobase)


def speech864(waves: list[np.ndarray]) -> np.ndarray:
    return Speech864().transform(Clips([Sound(wave, RATE) for wave in waves])).values


def emobase(waves: list[np.ndarray]) -> np.ndarray:
    # Calling it gives bare arrays, which spares it the making of a DataFrame for each clip.
    return np.array([SMILE(wave, RATE).ravel() for wave in waves], dtype=float)


def race(name: str, dataset: Dataset, held_out: str) -> None:
    samples = dataset.load()
    clips = samples.modalities["speech"]
    waves = [clips.read(row, RATE) for row in range(len(clips))]
    y, groups = (samples.index[column].to_numpy(str) for column in ("label", held_out))
    model = make_pipeline(
        SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression(max_iter=1000)
    )

    def measure(extract) -> tuple[float, float]:
        extract(waves[:2])
        seconds, X = timed(lambda: extract(waves))
        predicted = cross_val_predict(model, X, y, groups=groups, cv=LeaveOneGroupOut())
        return seconds, f1_score(y, predicted, average="macro")

    (ours, our_f1), (theirs, their_f1) = measure(speech864), measure(emobase)
    duration = sum(map(len, waves)) / RATE
    quality = (
        f"{duration / ours:.0f} against {duration / theirs:.0f} times real time; "
        f"macro-F1 {our_f1:.3f} against {their_f1:.3f}"
    )
    compare(f"speech864, {name}, {duration:.0f} s", ours, "openSMILE emobase", theirs, quality)


if __name__ == "__main__":
    with threadpool_limits(1):
        for name in sys.argv[1:] or CORPORA:
            race(name, *CORPORA[name])
