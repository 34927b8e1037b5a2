"""Expression features from a convolutional net that is trained inside the fold."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch.nn import functional

from cabinbench import Context, Extractor, Float, Images, Table, training

from .faces import Faces
from .net import SMALLEST, Features, face_net


class FaceCnn(Extractor):
    """Features of a face from a CNN that is trained on the fold's own labels.

    As in the anger study: grey, equalised faces pass through 8 convolutions, 4 poolings and 3
    dense layers, and the third's outputs are the features. The study's faces have `size` 112.

    A net fits its training faces better than it will new ones, which misleads later stages.
    `augment` narrows that gap: the net learns from distorted copies and never sees a face as it is.

    It trains on `frames` frames of each window, evenly spread, and averages their features.
    """

    size: Annotated[int, Field(ge=SMALLEST)] = 48
    equalise: Literal["clahe", "plain", "none"] | None = "clahe"
    features: PositiveInt = 32
    width: PositiveInt = 16
    epochs: PositiveInt = 100
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.05
    augment: bool = True
    validation: training.Validation = 0.0
    memory_mb: NonNegativeFloat = 1024
    frames: Annotated[int, Field(ge=1, le=64)] = 1

    kinds = ("image",)
    state_version = 2
    space = {
        "learning_rate": Float(5e-4, 1e-2, log=True),
        "weight_decay": Float(1e-3, 0.3, log=True),
    }

    @classmethod
    def upgrade_state(cls, saved: dict[str, object], version: int) -> dict[str, object]:
        return saved | {"frames": 1}

    def fit(self, batch: Images, y: np.ndarray, context: Context = Context()) -> Self:
        classes, codes = np.unique(y, return_inverse=True)
        if context.threads > 1 and context.device == "cpu":
            context.report.note(
                f"face_cnn trained on {context.threads} threads, which affects its rounding"
            )
        if self.frames > 1:
            rows = np.arange(len(y)).repeat(self.frames)
            codes, context = codes[rows], replace(context.take(rows), report=context.report)
        self.net_ = training.train(
            partial(face_net, self.size, self.width, self.features, len(classes), self.augment),
            self._faces(batch),
            codes,
            context,
            **training.options(self),
            patience=None,
            anneal=True,
            loss=partial(functional.cross_entropy, label_smoothing=0.1),
        )
        return self

    def transform(self, batch: Images, context: Context = Context()) -> Table:
        values = training.outputs(Features(self.net_), self._faces(batch), context)
        values = values.reshape(len(batch), self.frames, self.features).mean(axis=1)
        return Table(values, [f"cnn{i}" for i in range(self.features)])

    def _faces(self, batch: Images) -> Faces:
        return Faces(batch.spread(self.frames), self.size, self.equalise, self.memory_mb)
