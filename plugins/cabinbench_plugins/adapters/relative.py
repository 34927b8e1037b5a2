from dataclasses import replace
from typing import Self

import numpy as np

from cabinbench import Adapter, Blocks, Context
from cabinbench_plugins.adapters.standardise import Method, PerSubject


class Relative(Adapter):
    """Keep each column, and add a copy that is standardised per driver, as by `per_subject`.

    Standardising a driver also erases what is the same for everyone, such as that the eyes were
    off the road throughout. With both, a classifier can use either.
    """

    method: Method = "zscore"

    accepts_missing = True
    takes = "blocks"

    def fit(self, blocks: Blocks, y: np.ndarray, context: Context = Context()) -> Self:
        target = context.target and replace(context.target, X=context.target.X.matrix)
        self.per_subject_ = PerSubject(method=self.method)
        # Its note on erased states would be untrue here, where the plain columns keep them.
        quiet = replace(context, target=target, report=Context().report)
        self.per_subject_.fit(blocks.matrix, y, quiet)
        return self

    def calibrate(self, blocks: Blocks, context: Context) -> None:
        self.per_subject_.calibrate(blocks.matrix, context)

    def transform(self, blocks: Blocks, context: Context = Context()) -> Blocks:
        return Blocks(
            np.hstack([blocks.matrix, self.per_subject_.transform(blocks.matrix, context)]),
            blocks.columns + tuple(f"{name}.relative" for name in blocks.columns),
            blocks.blocks + tuple(f"{name}.relative" for name in blocks.blocks),
            blocks.modalities * 2,
        )
