"""What the audit keeps of a modality, gathered in one pass over its batches."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from cabinbench.data.batch import Batch
from cabinbench.data.fingerprints import fingerprints
from cabinbench.data.outliers import Outlier, outliers
from cabinbench.data.signals import Signals
from cabinbench.data.table import Table


@dataclass(frozen=True, eq=False)
class Survey:
    """Arrays have an entry for each scored sample."""

    fingerprints: np.ndarray
    present: np.ndarray
    missing: Mapping[str, np.ndarray]  # in percent, for each column or channel that has gaps
    outliers: tuple[Outlier, ...]

    @classmethod
    def of(cls, batches: Iterable[Batch]) -> Self:
        """From consecutive batches with the same columns. Only one is in memory at a time."""
        prints, present, missing, found, seen = [], [], [], [], 0
        for batch in batches:
            prints.append(fingerprints(batch))
            present.append(batch.present)
            missing.append(missing_shares(batch))
            found += [each._replace(sample=seen + each.sample) for each in outliers(batch)]
            seen += len(batch)
        gaps = (name for name in missing[0] if any(part[name].any() for part in missing))
        shares = {name: np.concatenate([part[name] for part in missing]) for name in gaps}
        return cls(np.vstack(prints), np.concatenate(present), shares, _by_column(found))


def missing_shares(batch: Batch) -> dict[str, np.ndarray]:
    """The percentage that each sample lacks of each column or channel.

    Other kinds of modality are there or not, and have the one name "".
    """
    if isinstance(batch, Table):
        names, shares = batch.columns, np.isnan(batch.values)
    elif isinstance(batch, Signals):
        known = np.zeros((len(batch.values) + 1, len(batch.channels)), dtype=np.int32)
        np.cumsum(~np.isnan(batch.values), axis=0, out=known[1:])
        points = (batch.hi - batch.lo).clip(1)[:, None]
        names, shares = batch.channels, 1 - (known[batch.hi] - known[batch.lo]) / points
    else:
        names, shares = [""], ~batch.present[:, None]
    return dict(zip(names, (shares * np.uint8(100)).astype(np.uint8).T))


def _by_column(found: Iterable[Outlier]) -> tuple[Outlier, ...]:
    """The largest of each column, with the cells of all."""
    merged: dict[str, Outlier] = {}
    for each in sorted(found, key=lambda each: -abs(each.value)):
        if first := merged.get(each.column):
            low, high = min(first.low, each.low), max(first.high, each.high)
            each = first._replace(cells=first.cells + each.cells, low=low, high=high)
        merged[each.column] = each
    return tuple(merged.values())
