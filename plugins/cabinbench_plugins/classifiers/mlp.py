from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from cabinbench import Classifier, Context, Float, Int, training


class Mlp(Classifier):
    """A multilayer perceptron of ReLU units.

    The defaults are the distraction study's: 3 hidden layers of 60, Adam at 0.01, batches of 256.
    Training stops early, on subjects held out from the training fold.
    """

    layers: NonNegativeInt = 3
    units: PositiveInt = 60
    dropout: training.Dropout = 0.0
    learning_rate: PositiveFloat = 0.01
    weight_decay: NonNegativeFloat = 0.0
    batch_size: PositiveInt = 256
    epochs: PositiveInt = 200
    patience: NonNegativeInt = 10
    validation: training.Validation = 0.2

    space = {
        "layers": Int(1, 4),
        "units": Int(16, 256, log=True),
        "dropout": Float(0, 0.5),
        "learning_rate": Float(3e-4, 3e-2, log=True),
    }

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        X, y = self.check_training(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.net_ = training.train(
            lambda: self._net(X.shape[1]), X, codes, context, **training.options(self)
        )
        return self

    def predict_proba(self, X: np.ndarray, context: Context = Context()) -> np.ndarray:
        X = self.check_rows(X)
        return training.probabilities(self.net_, X, context)

    def _net(self, columns: int) -> nn.Sequential:
        sizes = [columns, *[self.units] * self.layers]
        net = nn.Sequential()
        for inputs, units in pairwise(sizes):
            net.extend([nn.Linear(inputs, units), nn.ReLU(), nn.Dropout(self.dropout)])
        return net.append(nn.Linear(sizes[-1], len(self.classes_)))
