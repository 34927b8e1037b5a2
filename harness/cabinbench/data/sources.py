"""Ready samples and recordings behind one interface: an index, and batches for its rows."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from cabinbench.data.audio import Clips, Sound
from cabinbench.data.batch import Batch
from cabinbench.data.events import Events
from cabinbench.data.images import Frames, Images
from cabinbench.data.recordings import Samples
from cabinbench.data.shelving import RecordingSet
from cabinbench.data.signals import Signals
from cabinbench.data.streams import Piece, Stream, StreamLayout, chunk_count
from cabinbench.data.windows import window_starts
from cabinbench.digests import Lazy, digest
from cabinbench.errors import InputError

MAX_SAMPLES = 20_000_000
NAMES = ("label", "subject", "recording", "domain", "fold")
# Gives the stream of the recording with this number, which is `_at` in an index.
StreamOf = Callable[[int], Stream | None]


class Ready:
    """A dataset's ready samples. `_at` in the index is the row of the dataset's own batches."""

    window = step = None

    def __init__(self, samples: Samples) -> None:
        self._batches = dict(samples.modalities)
        self.layouts = {name: StreamLayout.of_batch(each) for name, each in self._batches.items()}
        self.kinds = {name: batch.kind for name, batch in self._batches.items()}
        signals = {name: each for name, each in self._batches.items() if isinstance(each, Signals)}
        self.rates = {name: float(each.rate.max(initial=0)) for name, each in signals.items()}
        index = samples.index.reset_index(drop=True)
        if "label" not in index:
            raise InputError("the dataset's index has no 'label' column")
        for name, batch in self._batches.items():
            if len(batch) != len(index):
                raise InputError(f"'{name}' has {len(batch)} samples, the index {len(index)}")
        names = index.get("sample", index.index)
        self.index = _with_names(index).assign(sample=names.astype("str"), _at=index.index)

    def batch(self, modality: str, rows: pd.DataFrame, history: float = 0.0) -> Batch:
        """These samples. They have no past, so `history` adds nothing."""
        return self._batches[modality].take(rows["_at"].to_numpy())

    def stream(self, number: int, modality: str) -> Stream | None:
        """One sample as a recording of its own, for a preprocessor."""
        batch = self._batches[modality]
        if (sample := batch[number]) is None:
            return None
        if isinstance(batch, Images):
            return Frames(np.zeros(1), [sample], 1.0)
        return Sound(*sample) if isinstance(batch, Clips) else sample

    def cut(
        self,
        modality: str,
        rows: pd.DataFrame,
        layout: StreamLayout,
        stream_of: StreamOf,
        history: float = 0.0,
    ) -> Batch:
        """These samples, from the streams that were made of the modality's own."""
        numbers = rows["_at"].tolist()
        ends = (np.array([self._duration(modality, number)]) for number in numbers)
        pieces = [(stream_of(number), np.zeros(1), end) for number, end in zip(numbers, ends)]
        return layout.cut(pieces or [(None, np.empty(0), np.empty(0))])

    def size(self, modality: str, rows: pd.DataFrame) -> int:
        return 0  # they are in memory as one batch anyway

    def digest(self, modality: str, rows: pd.DataFrame) -> str:
        return digest(self.batch(modality, rows))

    def _duration(self, modality: str, number: int) -> float:
        batch = self._batches[modality]
        if isinstance(batch, Signals | Events):
            return float(batch.duration[number])
        clip = batch[number] if isinstance(batch, Clips) else None
        return len(clip[0]) / clip[1] if clip else 1.0


class Recorded:
    """Windows of recordings. In the index, `_at` numbers a recording and `_segment` a stretch."""

    def __init__(self, recordings: RecordingSet, window: float | None, step: float | None):
        self.recordings, self.window, self.step = recordings, window, step
        self.layouts, self.rates = recordings.layouts, recordings.rates
        self.kinds = {name: layout.kind for name, layout in self.layouts.items()}
        if not recordings.stretches:
            raise InputError("the dataset has no recording with data at a labelled time")
        self._check_window()
        self.segments = _with_names(pd.DataFrame(recordings.stretches))
        lengths = self.segments["end"] - self.segments["start"]
        index = self.windows(step or window)
        if not len(index):
            raise InputError(f"no window of {window:g} s fits: the longest is {lengths.max():g} s")
        self.too_short = len(self.segments) - index["_segment"].nunique()
        owner = (index["subject"] + "/").fillna("") + index["recording"]
        self.index = index.assign(sample=owner + "@" + index["start"].round(6).astype("str"))

    def windows(self, step: float | None) -> pd.DataFrame:
        """An index of the windows that begin every `step` seconds within each stretch."""
        stretches = self.segments.assign(_segment=self.segments.index)
        if self.window is None or step is None:
            return stretches
        if (stretches["end"] - stretches["start"] - self.window).clip(0).sum() / step > MAX_SAMPLES:
            raise InputError(f"a step of {step:g} s gives more than {MAX_SAMPLES:,} windows")
        spans = zip(stretches["start"], stretches["end"])
        starts = [window_starts(start, end, self.window, step) for start, end in spans]
        rows = stretches.loc[stretches.index.repeat([len(each) for each in starts])]
        start = np.concatenate(starts)
        return rows.assign(start=start, end=start + self.window).reset_index(drop=True)

    def batch(self, modality: str, rows: pd.DataFrame, history: float = 0.0) -> Batch:
        """These windows, each with the `history` seconds of its recording before it."""
        layout = self.layouts[modality]
        return self.cut(modality, rows, layout, lambda at: self.stream(at, modality), history)

    def stream(self, number: int, modality: str) -> Stream | None:
        return self.recordings.stream(number, modality)

    def cut(
        self,
        modality: str,
        rows: pd.DataFrame,
        layout: StreamLayout,
        stream_of: StreamOf,
        history: float = 0.0,
    ) -> Batch:
        """These windows, from the streams that were made of the modality's own."""
        order = np.argsort(rows["_at"].to_numpy(), kind="stable")
        whole = layout.cut(list(_pieces(rows.iloc[order], stream_of, history)))
        return whole.take(np.argsort(order))

    def size(self, modality: str, rows: pd.DataFrame) -> int:
        """The bytes of the streams that these windows lie in."""
        held = (self.recordings.held[at].get(modality) for at in rows["_at"].unique())
        return sum(each.size for each in held if each)

    def digest(self, modality: str, rows: pd.DataFrame) -> str:
        """The digest of these windows' times, and of the whole streams that they lie in."""
        pieces = _pieces(rows, lambda at: self.stream(at, modality))
        count = 1 + int(np.count_nonzero(np.diff(rows["_at"].to_numpy())))
        return digest(Lazy(count, pieces), files=self.recordings.file_digests)

    def _check_window(self) -> None:
        rates = self.rates
        if self.window and rates.keys() == self.layouts.keys():
            name = max(rates, key=lambda name: rates[name])
            if self.window * rates[name] < 2 - 1e-6:
                raise InputError(
                    f"a window of {self.window:g} s would hold under two samples of '{name}', at "
                    f"{rates[name]:.4g} Hz; if its times are not in seconds, set 'time_unit', or "
                    "else lengthen the window"
                )


Source = Ready | Recorded


def chunks(source: Source, modality: str, rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """These rows in order, in parts whose batches fit in memory."""
    count = chunk_count(source.kinds[modality], len(rows), source.size(modality, rows))
    if count <= 1:
        return iter([rows])
    return (rows.iloc[part] for part in np.array_split(np.arange(len(rows)), count))


def _pieces(rows: pd.DataFrame, stream_of: StreamOf, history: float = 0.0) -> Iterator[Piece]:
    """Each run of rows of one recording, with its stream."""
    at, start, end = (rows[name].to_numpy() for name in ("_at", "start", "end"))
    if not len(at):
        yield None, start, end
        return
    for lo, hi in pairwise(np.r_[0, np.flatnonzero(np.diff(at)) + 1, len(at)]):
        yield stream_of(int(at[lo])), start[lo:hi] - history, end[lo:hi]


def _with_names(index: pd.DataFrame) -> pd.DataFrame:
    """Every naming column as text, and null where the dataset has none."""
    absent = pd.Series(None, index=index.index, dtype="str")
    return index.assign(**{name: index.get(name, absent).astype("str") for name in NAMES})
