from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from scipy.special import log_expit, softmax
from torch import Tensor, nn
from torch.nn import functional

from cabinbench import Classifier, Context, Float, Int, training


class DeepElu(Classifier):
    """The anger study's deep, narrow net: 13 layers of 15 ELU units, a sigmoid for each class.

    It trains for 20 epochs with a quarter of the rows held out, and keeps its best epoch on them.
    The probabilities are the sigmoids, scaled to sum to 1.
    """

    layers: NonNegativeInt = 13
    units: PositiveInt = 15
    learning_rate: PositiveFloat = 3e-3
    batch_size: PositiveInt = 64
    epochs: PositiveInt = 20
    validation: training.Validation = 0.25

    space = {
        "layers": Int(2, 16),
        "units": Int(8, 64, log=True),
        "learning_rate": Float(3e-4, 1e-2, log=True),
    }

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        X, y = self.check_training(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.net_ = training.train(
            lambda: self._net(X.shape[1]),
            X,
            codes,
            context,
            **training.options(self),
            patience=None,
            loss=sigmoid_cross_entropy,
        )
        return self

    def predict_proba(self, X: np.ndarray, context: Context = Context()) -> np.ndarray:
        X = self.check_rows(X)
        return softmax(log_expit(training.outputs(self.net_, X, context)), axis=1)

    def _net(self, columns: int) -> nn.Sequential:
        """Build the net, with orthogonal weights.

        Under torch's own initialisation the input fades away before the last layer. The first
        layer starts small, so that what it learns soon outweighs its random start.
        """
        sizes = [columns, *[self.units] * self.layers]
        net = nn.Sequential()
        for depth, (inputs, units) in enumerate(pairwise(sizes)):
            layer = nn.Linear(inputs, units)
            nn.init.orthogonal_(layer.weight, gain=1.0 if depth else 0.3)
            nn.init.zeros_(layer.bias)
            net.extend([layer, nn.ELU()])
        head = nn.Linear(sizes[-1], len(self.classes_))
        nn.init.zeros_(head.bias)
        return net.append(head)


def sigmoid_cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    targets = functional.one_hot(y, logits.shape[1]).float()
    return functional.binary_cross_entropy_with_logits(logits, targets)
