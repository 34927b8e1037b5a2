"""Chosen windows of streams that are in memory, as a source for the pipeline."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd

from cabinbench.data.batch import Batch
from cabinbench.data.sources import Recorded, StreamOf
from cabinbench.data.streams import Stream, StreamLayout


class ChosenWindows(Recorded):
    """Window `i` lies in the streams `recordings[at[i]]`, and `at` does not fall.

    It leaves out the tables of stretches and names, which would take longer than a live window may.
    """

    def __init__(
        self,
        recordings: Sequence[Mapping[str, Stream]],
        layouts: Mapping[str, StreamLayout],
        at: np.ndarray,
        start: np.ndarray,
        end: np.ndarray,
    ) -> None:
        self._recordings, self._at, self._start, self._end = recordings, at, start, end
        self.layouts, self._whole = dict(layouts), dict[tuple[str, float], Batch]()
        self.kinds = {name: layout.kind for name, layout in layouts.items()}
        self.index = _numbered(len(at))

    def stream(self, number: int, modality: str) -> Stream | None:
        return self._recordings[number].get(modality)

    def batch(self, modality: str, rows: pd.DataFrame, history: float = 0.0) -> Batch:
        if rows is not self.index:
            return super().batch(modality, rows, history)
        # The range check asks again for what the extractors were handed.
        if (modality, history) not in self._whole:
            self._whole[modality, history] = super().batch(modality, rows, history)
        return self._whole[modality, history]

    def cut(
        self,
        modality: str,
        rows: pd.DataFrame,
        layout: StreamLayout,
        stream_of: StreamOf,
        history: float = 0.0,
    ) -> Batch:
        chosen = slice(None) if rows is self.index else rows.index
        at, start, end = (each[chosen] for each in (self._at, self._start, self._end))
        runs = pairwise([0, *(np.flatnonzero(at[1:] != at[:-1]) + 1), len(at)])
        pieces = [(stream_of(int(at[lo])), start[lo:hi] - history, end[lo:hi]) for lo, hi in runs]
        return layout.cut(pieces).take(np.arange(len(at)))

    def size(self, modality: str, rows: pd.DataFrame) -> int:
        return 0


@lru_cache(maxsize=4)
def _numbered(rows: int) -> pd.DataFrame:
    return pd.DataFrame(index=pd.RangeIndex(rows))
