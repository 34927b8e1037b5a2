"""Expression features from a convolutional net that is trained inside the fold."""

from functools import partial
from typing import Literal, Self

import numpy as np
from torch.nn import functional

from cabinbench import Context, Extractor, Float, Images, InputError, Table, training

from .faces import Faces
from .net import SMALLEST, Features, face_net


class FaceCnn(Extractor):
    """Features of a face from a CNN that is trained on the fold's own labels.

    As in the anger study: grey, equalised faces pass through 8 convolutions, 4 poolings and 3
    dense layers, and the third's outputs are the features. The study's faces have `size` 112.

    A net fits its training faces better than it will new ones, which misleads later stages.
    `augment` narrows that gap: the net learns from distorted copies and never sees a face as it is.
    """

    size: int = 48
    equalise: Literal["clahe", "plain", "none"] | None = "clahe"
    features: int = 32
    width: int = 16
    epochs: int = 100
    batch_size: int = 64
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    augment: bool = True
    validation: float = 0.0
    memory_mb: float = 1024

    kinds = ("image",)
    space = {
        "learning_rate": Float(5e-4, 1e-2, log=True),
        "weight_decay": Float(1e-3, 0.3, log=True),
    }

    def fit(self, batch: Images, y: np.ndarray, context: Context = Context()) -> Self:
        classes, codes = np.unique(y, return_inverse=True)
        if context.threads > 1 and context.device == "cpu":
            context.report.note(
                f"face_cnn trained on {context.threads} threads, which affects its rounding"
            )
        self.net_ = training.train(
            partial(face_net, self.size, self.width, self.features, len(classes), self.augment),
            self._faces(batch),
            codes,
            context,
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            validation=self.validation,
            patience=None,
            anneal=True,
            loss=partial(functional.cross_entropy, label_smoothing=0.1),
        )
        return self

    def transform(self, batch: Images, context: Context = Context()) -> Table:
        values = training.outputs(Features(self.net_), self._faces(batch), context)
        return Table(values, [f"cnn{i}" for i in range(self.features)])

    def _faces(self, batch: Images) -> Faces:
        if self.size < SMALLEST:
            raise InputError(f"face_cnn's size must be {SMALLEST} or more: it is halved four times")
        return Faces(batch, self.size, self.equalise, self.memory_mb)
