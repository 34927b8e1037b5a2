"""Measures of respiration."""

import numpy as np

from cabinbench import Extractor, Signals, Table
from cabinbench_plugins.extractors.parts import part_stats, with_parts
from cabinbench_plugins.preprocessors.breaths import PARTS


class Breathing(Extractor):
    """The rate and depth of breathing, and how both vary from breath to breath.

    It reads what `breaths` gives. `rate` is per minute, `depth` is in the sensor's unit, and
    `inhaling` is the share of a breath spent breathing in. A `cv` is a standard deviation over the
    mean, and needs two breaths.
    """

    kinds = ("signal",)
    example_channels = tuple(f"chest_{part}" for part in PARTS)

    def transform(self, batch: Signals) -> Table:
        found: dict[str, np.ndarray] = {}
        for name in with_parts(batch, PARTS, "breaths"):
            period, depth, inhaling = (part_stats(batch, f"{name}_{part}") for part in PARTS[1:])
            found |= {
                f"{name}_rate": 60 / period.mean,
                f"{name}_period_std": period.std,
                f"{name}_period_cv": period.std / period.mean,
                f"{name}_depth": depth.mean,
                f"{name}_depth_cv": depth.std / depth.mean,
                f"{name}_inhaling": inhaling.mean,
            }
        return Table(np.column_stack(list(found.values())), list(found))
