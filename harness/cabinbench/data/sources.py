"""Ready samples and recordings behind one interface: an index, and batches for its rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cabinbench.data.audio import Clips, Sound
from cabinbench.data.batch import Batch
from cabinbench.data.events import EventLog, Events
from cabinbench.data.images import Frames, Images
from cabinbench.data.recordings import Recording, Samples
from cabinbench.data.signals import Signal, Signals
from cabinbench.data.windows import segments, window_starts
from cabinbench.errors import InputError

MAX_SAMPLES = 20_000_000
NAMES = ("label", "subject", "recording", "domain", "fold")
BATCHES: dict[type, Any] = {Signal: Signals, EventLog: Events, Sound: Clips, Frames: Images}


class Ready:
    """`_at` in its index is the row of the dataset's own batches."""

    def __init__(self, samples: Samples) -> None:
        self._batches = dict(samples.modalities)
        self.kinds = {name: batch.kind for name, batch in self._batches.items()}
        index = samples.index.reset_index(drop=True)
        if "label" not in index:
            raise InputError("the dataset's index has no 'label' column")
        for name, batch in self._batches.items():
            if len(batch) != len(index):
                raise InputError(f"'{name}' has {len(batch)} samples, the index {len(index)}")
        names = index.get("sample", index.index)
        self.index = _with_names(index).assign(sample=names.astype("str"), _at=index.index)

    def batch(self, modality: str, rows: pd.DataFrame) -> Batch:
        return self._batches[modality].take(rows["_at"].to_numpy())

    def content(self, modality: str, rows: pd.DataFrame) -> Any:
        return self.batch(modality, rows)


class Recorded:
    """`_at` in its index is the number of the recording, `_segment` that of its stretch."""

    def __init__(self, recordings: Iterable[Recording], window: float | None, step: float | None):
        self._recordings, self.window, self.step = list(recordings), window, step
        self._types: dict[str, Any] = {}
        self._names: dict[str, dict[str, None]] = {}
        for recording in self._recordings:
            self._learn(recording)
        self.kinds = {name: batch.kind for name, batch in self._types.items()}
        stretches = [
            {**r.meta, "label": label or None, "start": start, "end": end, "_at": at}
            | {"subject": r.subject, "recording": r.name, "domain": r.domain, "fold": r.fold}
            for at, r in enumerate(self._recordings)
            for start, end, label in segments(r)
        ]
        if not stretches:
            raise InputError("the dataset has no recording with data at a labelled time")
        self._segments = _with_names(pd.DataFrame(stretches))
        lengths = self._segments["end"] - self._segments["start"]
        index = self.windows(step or window)
        if not len(index):
            raise InputError(f"no window of {window:g} s fits: the longest is {lengths.max():g} s")
        self.too_short = len(stretches) - index["_segment"].nunique()
        owner = (index["subject"] + "/").fillna("") + index["recording"]
        self.index = index.assign(sample=owner + "@" + index["start"].round(6).astype("str"))

    def windows(self, step: float | None) -> pd.DataFrame:
        stretches = self._segments.assign(_segment=self._segments.index)
        if self.window is None or step is None:
            return stretches
        if (stretches["end"] - stretches["start"] - self.window).clip(0).sum() / step > MAX_SAMPLES:
            raise InputError(f"a step of {step:g} s gives more than {MAX_SAMPLES:,} windows")
        spans = zip(stretches["start"], stretches["end"])
        starts = [window_starts(start, end, self.window, step) for start, end in spans]
        rows = stretches.loc[stretches.index.repeat([len(each) for each in starts])]
        start = np.concatenate(starts)
        return rows.assign(start=start, end=start + self.window).reset_index(drop=True)

    def batch(self, modality: str, rows: pd.DataFrame) -> Batch:
        order = np.argsort(rows["_at"].to_numpy(), kind="stable")
        names = list(self._names[modality])
        whole: Batch = self._types[modality].cut(
            self.content(modality, rows.iloc[order]),
            sorted(names) if self.kinds[modality] == "events" else names,
        )
        return whole.take(np.argsort(order))

    def content(self, modality: str, rows: pd.DataFrame) -> Any:
        """Each recording's stream, with the starts and ends of its windows among `rows`."""
        at, start, end = (rows[name].to_numpy() for name in ("_at", "start", "end"))
        if not len(at):
            return [(None, start, end)]
        edges = np.r_[0, np.flatnonzero(np.diff(at)) + 1, len(at)]
        return [
            (self._recordings[at[lo]].streams.get(modality), start[lo:hi], end[lo:hi])
            for lo, hi in zip(edges, edges[1:])  # noqa: RUF007
        ]

    def _learn(self, recording: Recording) -> None:
        """Check a recording's streams, and note their kinds, channels and types of event."""
        for modality, stream in recording.streams.items():
            where = f"'{modality}' of recording {recording.name}"
            batch = BATCHES.get(type(stream))
            if batch is None or self._types.setdefault(modality, batch) is not batch:
                raise InputError(f"{where} cannot be a {type(stream).__name__}")
            names = self._names.setdefault(modality, {})
            if isinstance(stream, Signal | Frames) and not (np.diff(stream.time) >= 0).all():
                raise InputError(f"the time of {where} has a missing value or runs backwards")
            if isinstance(stream, Signal):
                names |= dict.fromkeys(stream.channels)
            elif isinstance(stream, EventLog):
                names |= dict.fromkeys(np.unique(np.asarray(stream.type, dtype=str)).tolist())


def _with_names(index: pd.DataFrame) -> pd.DataFrame:
    """Every naming column as text, and null where the dataset has none."""
    absent = pd.Series(None, index=index.index, dtype="str")
    return index.assign(**{name: index.get(name, absent).astype("str") for name in NAMES})
