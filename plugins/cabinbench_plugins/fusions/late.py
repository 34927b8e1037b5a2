from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from cabinbench import Blocks, Choice, Context, Fusion
from cabinbench_plugins.fusions.experts import Panel, mean_of_present

# In a product, a probability of 0 would be a veto.
FLOOR = 1e-6


class Late(Fusion):
    """A classifier per modality, whose probabilities are pooled into a column per class.

    The `rule` takes their mean, their product, or a product with an exponent per modality that is
    learned out of fold. A modality that a sample lacks is left out. With several estimators, or one
    `per` block, a modality's probabilities are the mean of its models'.
    """

    estimator: Any = "logistic"
    rule: Literal["mean", "product", "learned"] = "product"
    per: Literal["modality", "block"] = "modality"
    folds: Annotated[int, Field(ge=2)] = 5

    space = {"rule": Choice("mean", "product", "learned")}
    nested = {"estimator": "classifier"}
    accepts_missing = True
    gives = "probabilities"

    def fit(self, blocks: Blocks, y: np.ndarray, context: Context = Context()) -> Self:
        if self.rule == "learned":
            self.fit_transform(blocks, y, context)
        else:
            self._fit_experts(blocks, y, context)
        return self

    def fit_transform(
        self, blocks: Blocks, y: np.ndarray, context: Context = Context()
    ) -> np.ndarray:
        panel = self._fit_experts(blocks, y, context)
        out_of_fold = self._by_modality(panel.cross_fitted(blocks, y, self.folds, context)[1])
        if self.rule == "learned":
            self.weights_ = learn_weights(
                _log_probabilities(out_of_fold), y[:, None] == panel.classes
            )
            context.report.ranking("Weight of each modality", self.modalities_, self.weights_)
        return self._pool(out_of_fold)

    def transform(self, blocks: Blocks) -> np.ndarray:
        return self._pool(self._by_modality(self.panel_.probabilities(blocks)))

    def get_feature_names_out(self) -> list[str]:
        return [f"late.{label}" for label in self.panel_.labels]

    def _fit_experts(self, blocks: Blocks, y: np.ndarray, context: Context) -> Panel:
        """Fit the panel that predicts new rows, and return it unfitted."""
        panel = Panel.of(self.estimator, self.per, blocks, y, context)
        self.panel_ = panel.fitted(blocks, y, context)
        self.owners_ = [blocks.modalities[expert.columns[0]] for expert in panel.experts]
        self.modalities_ = list(dict.fromkeys(self.owners_))
        self.weights_ = np.ones(len(self.modalities_))
        return panel

    def _by_modality(self, probabilities: np.ndarray) -> np.ndarray:
        owners = np.array(self.owners_)
        means = [
            mean_of_present(probabilities[:, owners == name], axis=1) for name in self.modalities_
        ]
        return np.stack(means, axis=1)

    def _pool(self, probabilities: np.ndarray) -> np.ndarray:
        if self.rule == "mean":
            pooled = mean_of_present(probabilities, axis=1)
        else:
            pooled = softmax(self.weights_ @ _log_probabilities(probabilities), axis=1)
        pooled[np.isnan(probabilities).all(axis=(1, 2))] = self.panel_.shares
        return pooled


def learn_weights(row_logs: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Find the exponents with the least log loss, from logs by row, modality and class."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(weights @ row_logs, axis=1)
        gradient = np.einsum("rc,rmc->m", np.exp(logs) - truth, row_logs)
        return -logs[truth].mean(), gradient / len(truth)

    # Above 0, so that a sample's only modality still orders the classes.
    bounds = [(0.01, 10)] * row_logs.shape[1]
    return minimize(loss, np.ones(len(bounds)), jac=True, bounds=bounds).x


def _log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Log probabilities; a missing modality favours no class."""
    return np.nan_to_num(np.log(probabilities.clip(FLOOR)))
