"""Recordings from end to end: every window that a stream would give, whatever the labels."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cabinbench.data.batch import TICK
from cabinbench.data.sources import Recorded
from cabinbench.data.windows import window_starts
from cabinbench.evaluation.loaded import Loaded

IDS = ["_at", "subject", "recording"]


@dataclass(frozen=True, eq=False)
class Playback:
    """Tables with the recording's `IDS`, `start`, `end` and `true`, by recording and time.

    A window has the label that holds at its end, if any. Touching stretches of one class are one.
    """

    windows: pd.DataFrame
    stretches: pd.DataFrame
    step: float

    @classmethod
    def of(cls, data: Loaded, rows: np.ndarray) -> Playback:
        """Of the recordings that these scored samples lie in."""
        source = data.source
        assert isinstance(source, Recorded) and source.window
        window, step = source.window, source.step or source.window
        recordings = data.scored[IDS].iloc[np.sort(rows)].drop_duplicates("_at").sort_values("_at")
        starts = [
            np.concatenate([[], *(window_starts(a, b, window, step) for a, b in spans)])
            for spans in (source.recordings.covered[at] for at in recordings["_at"])
        ]
        start = np.concatenate(starts)
        windows = recordings.loc[recordings.index.repeat(list(map(len, starts)))]
        windows = windows.assign(start=start, end=start + window).reset_index(drop=True)
        stretches = source.segments.assign(true=data.stretch_labels).dropna(subset="true")
        stretches = _joined(stretches[stretches["_at"].isin(windows["_at"])])
        windows = windows.assign(true=_labels_at_ends(windows, stretches))
        return cls(_with_full_names(windows), _with_full_names(stretches), step)

    def sources(self, data: Loaded) -> Iterator[Recorded]:
        """Each recording's windows, for a pipeline to read."""
        assert isinstance(data.source, Recorded)
        for _, own in self.windows.groupby("_at"):
            source = copy(data.source)
            source.index = own[["_at", "start", "end"]].reset_index(drop=True)
            yield source


def _with_full_names(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(recording=(table["subject"] + "/").fillna("") + table["recording"])


def _joined(stretches: pd.DataFrame) -> pd.DataFrame:
    ordered = stretches[[*IDS, "start", "end", "true"]].sort_values(["_at", "start"])
    before = ordered.shift()
    goes_on = (ordered["_at"] == before["_at"]) & (ordered["true"] == before["true"])
    goes_on &= ordered["start"] <= before["end"] + TICK
    columns = dict.fromkeys(ordered, "first") | {"end": "last"}
    return ordered.groupby((~goes_on).cumsum().to_numpy()).agg(columns).reset_index(drop=True)


def _labels_at_ends(windows: pd.DataFrame, stretches: pd.DataFrame) -> pd.Series:
    # Complex numbers sort by their real part first: by recording, and then by time.
    moment = (windows["_at"] + 1j * (windows["end"] - TICK)).to_numpy()
    begun, ended = (
        np.searchsorted((stretches["_at"] + 1j * stretches[edge]).to_numpy(), moment)
        for edge in ("start", "end")
    )
    return stretches["true"].reindex(np.where(begun > ended, ended, -1)).reset_index(drop=True)
