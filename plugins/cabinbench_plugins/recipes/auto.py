"""The recipe that needs no choices."""

import json
from dataclasses import dataclass
from importlib.util import find_spec
from math import ceil
from typing import Annotated, Literal

from pydantic import Field

from cabinbench import NotApplicable, Profile, Recipe, StreamProfile
from cabinbench_plugins.recipes import features
from cabinbench_plugins.recipes.sensors import channels_of

LDAS = ("lda[ridge=0.01]", "lda")
# Random thresholds suit many weak columns, and exact ones a few strong columns.
RANDOM_TREES = "boosting[n_estimators=100,learning_rate=0.1,num_leaves=8]"
EXACT_TREES = "boosting[n_estimators=100,learning_rate=0.1,num_leaves=4,extra_trees=false]"
FEW_TREES = "boosting[n_estimators=40,learning_rate=0.25,num_leaves=4,extra_trees=false]"
SLOW_RANDOM_TREES = "boosting[n_estimators=300,learning_rate=0.05]"
SLOW_EXACT_TREES = "boosting[n_estimators=250,learning_rate=0.04,num_leaves=4,extra_trees=false]"
STUMPS = (
    "boosting[n_estimators=30,learning_rate=0.2,num_leaves=2,extra_trees=false,colsample_bytree=1]"
)
FOREST = "forest[class_weight=balanced]"
SVM = "svm[class_weight=balanced,exact_rows=3000]"
# Windows that overlap by more than two thirds add time and next to no score.
WINDOWS_A_MOMENT = 3
# Up to here every window trains, and a model that picks a handful of columns joins the others.
FEW_SAMPLES = 3000


@dataclass(frozen=True)
class Effort:
    """The portfolio's candidates, by the columns that they see, and the counts that bound it."""

    joint: tuple[str, ...]
    per_modality: tuple[str, ...]
    per_block: tuple[str, ...]
    folds: int
    most_windows: int


EFFORTS = {
    "fast": Effort((*LDAS, FEW_TREES), LDAS, ("lda",), 3, 8_000),
    "default": Effort(
        (*LDAS, RANDOM_TREES, EXACT_TREES),
        (*LDAS, "additive", RANDOM_TREES),
        ("lda[ridge=0.3]", "lda[ridge=3]"),
        4,
        20_000,
    ),
    "best": Effort(
        (*LDAS, "additive", SLOW_RANDOM_TREES, SLOW_EXACT_TREES),
        (*LDAS, "additive", SLOW_RANDOM_TREES, SLOW_EXACT_TREES, SVM),
        ("lda[ridge=0.1]", "lda", "lda[ridge=10]"),
        5,
        60_000,
    ),
}


class Auto(Recipe):
    """Features by each modality's kind, sensor and rate, and models weighed on held-out people.

    `effort` trades time for score, by counts and not by the clock. `history` sets each signal's
    window against that many seconds before it, which makes the row causal. Sound and pictures go
    through pretrained encoders if the extra `pretrained` is installed.
    """

    effort: Literal["fast", "default", "best"] = "default"
    history: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    def preprocess(self, modality: StreamProfile, dataset: Profile) -> str:
        electrodes, leads = (channels_of(sensor, modality) for sensor in ("eeg", "ecg"))
        if electrodes and dataset.recorded and len(electrodes + leads) == len(modality.channels):
            # Blinks and muscle tell of the driver's state too, so only the drift goes.
            return "filter[low=1]"
        # `heartbeat` finds the beats itself, which leaves their shape to be read.
        return "none" if electrodes or leads else "default"

    def extractor(self, stream: StreamProfile, dataset: Profile) -> str:
        if stream.kind == "signal":
            return "&".join(features.of_signal(stream, dataset, self.history))
        return features.encoder(stream, self.effort) or "default"

    def stages(self, dataset: Profile) -> dict[str, object]:
        if self.history and all(stream.kind != "signal" for stream in dataset.streams):
            raise NotApplicable("auto's history needs a signal")
        return {"train_step": self._train_step(dataset), "classifier": self._portfolio(dataset)}

    def _train_step(self, dataset: Profile) -> float | None:
        if not dataset.step or not dataset.window or dataset.samples <= FEW_SAMPLES:
            return None
        overlapping = int(dataset.window / dataset.step / WINDOWS_A_MOMENT + 1e-6)
        every = max(overlapping, ceil(dataset.samples / EFFORTS[self.effort].most_windows))
        return round(every * dataset.step, 6) if every > 1 else None

    def _portfolio(self, dataset: Profile) -> str:
        effort, streams = EFFORTS[self.effort], dataset.streams
        modalities = list(dict.fromkeys(stream.modality for stream in streams))
        encoded = {stream.modality for stream in streams if features.encoder(stream, self.effort)}
        measured = {s.modality for s in streams if features.has_spectra_or_beats(s, dataset)}
        # An encoder's thousands of columns get linear models alone, one for each layer.
        plain = [name for name in modalities if name not in encoded]
        joint, own = () if encoded else effort.joint, effort.per_modality
        if joint and dataset.samples <= FEW_SAMPLES:
            joint = (*joint, STUMPS)
        if len(modalities) == 1 and not encoded:
            joint, own = (*joint, *own), ()
        lists = {
            "per_modality": _listed_for(plain, own, modalities),
            "per_block": _listed_for(sorted(encoded | measured), effort.per_block, modalities),
        }
        others = "".join(f",{name}={text}" for name, text in lists.items() if text != "[]")
        # Thousands of convolutions would crowd out the other columns, and slow the trees.
        if any(features.of_waves(stream, dataset) for stream in streams):
            others += ",apart=[*minirocket]"
        # Thousands of samples weigh the members well enough with a fold less.
        folds = effort.folds - (dataset.samples > FEW_SAMPLES)
        return f"portfolio[folds={folds},estimators={_listed(joint)}{others}]"


def _listed(members: tuple[str, ...]) -> str:
    """Return the text of a list of classifiers. Without LightGBM, a forest stands in for it."""
    if not find_spec("lightgbm"):
        members = tuple(FOREST if text.startswith("boosting") else text for text in members)
    return f"[{','.join(dict.fromkeys(members))}]"


def _listed_for(chosen: list[str], members: tuple[str, ...], modalities: list[str]) -> str:
    if len(chosen) in (0, len(modalities)):
        return _listed(members if chosen else ())
    return "{" + ",".join(f"{json.dumps(name)}={_listed(members)}" for name in chosen) + "}"
