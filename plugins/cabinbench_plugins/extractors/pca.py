from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from cabinbench import Context, Extractor, Float, InputError, Table

NEGLIGIBLE = 1e-10  # a component with a smaller share of the variance is rounding error


class Pca(Extractor):
    """Principal components of a table's z-scored columns, each scaled to unit variance.

    As in the anger study, it keeps the fewest components whose share of the variance exceeds
    `variance`, unless `components` gives their number. A missing value counts as the training
    mean. Chain it after another extractor: `driving_summary+pca`.
    """

    variance: Annotated[float, Field(gt=0, le=1)] = 0.7
    components: PositiveInt | None = None

    kinds = ("table",)
    space = {"variance": Float(0.5, 0.99)}

    def fit(self, batch: Table, y: np.ndarray | None = None, context: Context = Context()) -> Self:
        self.varies_ = np.fmax.reduce(batch.values) > np.fmin.reduce(batch.values)
        if not self.varies_.any():
            raise InputError("pca: no column varies among the training samples")
        scaler = StandardScaler().fit(batch.values[:, self.varies_])
        self.mean_, self.scale_ = scaler.mean_, scaler.scale_
        pca = PCA().fit(self._standardised(batch))

        shares = pca.explained_variance_ratio_[pca.explained_variance_ratio_ > NEGLIGIBLE]
        enough = np.searchsorted(shares.cumsum(), self.variance, side="right") + 1
        kept = min(self.components or int(enough), len(shares))
        self.axes_ = pca.components_[:kept].T / np.sqrt(pca.explained_variance_[:kept])
        context.report.curve(
            "Variance explained",
            np.arange(len(shares)) + 1,
            {"cumulative": shares.cumsum()},
            "components",
            "share of the variance",
        )
        return self

    def transform(self, batch: Table) -> Table:
        columns = [f"pc{number + 1}" for number in range(self.axes_.shape[1])]
        return Table(self._standardised(batch) @ self.axes_, columns)

    def _standardised(self, batch: Table) -> np.ndarray:
        z = (batch.values[:, self.varies_] - self.mean_) / self.scale_
        return np.where(np.isnan(z), 0, z)
