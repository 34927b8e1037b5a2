from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from cabinbench import Blocks, Context, Fusion
from cabinbench_plugins.fusions.experts import Panel, mean_of_present


class Stacking(Fusion):
    """The class probabilities of several classifiers, out of fold, as the new features.

    Stacked generalisation (Wolpert 1992). A training row gets the probabilities of the models that
    never saw it; a new row gets the mean of the fold models, and nothing is refitted. Each of the
    `estimators` sees the concatenation, or one is trained `per` modality or block.
    """

    estimators: Any = ("svm[exact_rows=4000]", "naive_bayes", "tree", "logistic", "gpc")
    per: Literal["concat", "modality", "block"] = "concat"
    folds: Annotated[int, Field(ge=2)] = 5

    nested = {"estimators": "classifier"}
    accepts_missing = True
    gives = "probabilities"

    def fit(self, blocks: Blocks, y: np.ndarray, context: Context = Context()) -> Self:
        self.fit_transform(blocks, y, context)
        return self

    def fit_transform(
        self, blocks: Blocks, y: np.ndarray, context: Context = Context()
    ) -> np.ndarray:
        panel = Panel.of(self.estimators, self.per, blocks, y, context)
        self.panels_, out_of_fold = panel.cross_fitted(blocks, y, self.folds, context)
        return self._columns(out_of_fold)

    def transform(self, blocks: Blocks) -> np.ndarray:
        by_fold = np.array([panel.probabilities(blocks) for panel in self.panels_])
        return self._columns(mean_of_present(by_fold, axis=0))

    def get_feature_names_out(self) -> list[str]:
        panel = self.panels_[0]
        return [f"{expert.name}.{label}" for expert in panel.experts for label in panel.labels]

    def _columns(self, probabilities: np.ndarray) -> np.ndarray:
        """Put the experts' probabilities side by side, with the class shares for skipped rows."""
        filled = np.where(np.isnan(probabilities), self.panels_[0].shares, probabilities)
        return filled.reshape(len(filled), filled.shape[1] * filled.shape[2])
