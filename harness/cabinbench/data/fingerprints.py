"""A number for each sample's content, by which the audit finds copies."""

import numpy as np
import pandas as pd

from cabinbench.data.batch import Batch
from cabinbench.data.events import Events
from cabinbench.data.media import Media
from cabinbench.data.signals import Signals
from cabinbench.data.table import Table
from cabinbench.digests import digest


def fingerprints(batch: Batch) -> np.ndarray:
    """0 where the sample is missing or flat: a sensor at rest reads the same for everyone."""
    if isinstance(batch, Table):
        return _rows(batch.values) * batch.present
    if isinstance(batch, Signals):
        points = _rows(batch.values)
        changes = np.r_[0, 0, np.cumsum(points[1:] != points[:-1])]
        varies = changes[batch.hi] > changes[np.minimum(batch.lo + 1, batch.hi)]
        return _sums(points, batch.lo, batch.hi) * varies
    if isinstance(batch, Events):
        events = _rows(np.column_stack([batch.start, batch.end, batch.codes]))
        several = np.diff(batch.offsets) > 1
        return _sums(events, batch.offsets[:-1], batch.offsets[1:]) * several
    assert isinstance(batch, Media)
    files: dict = {}
    digests = (digest(source, files=files) for source in batch.content())
    return np.array([int(text[:16], 16) for text in digests], dtype=np.uint64) * batch.present


def _rows(values: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(values, copy=False), index=False).to_numpy()


def _sums(numbers: np.ndarray, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
    running = np.r_[np.uint64(0), numbers.cumsum()]
    return running[hi] - running[lo]
