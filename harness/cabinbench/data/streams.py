"""The kinds of stream that a recording holds, and the batch that each kind is cut into."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cabinbench.data.audio import Clips, Sound
from cabinbench.data.batch import Batch
from cabinbench.data.events import EventLog, Events
from cabinbench.data.images import Frames, Images
from cabinbench.data.signals import Signal, Signals
from cabinbench.data.table import Table
from cabinbench.errors import InputError

Stream = Signal | EventLog | Sound | Frames
# A recording's stream, if it has one, and the starts and ends of some of its windows.
Piece = tuple[Stream | None, np.ndarray, np.ndarray]
BATCHES: dict[type, type[Signals | Events | Clips | Images]] = {
    Signal: Signals,
    EventLog: Events,
    Sound: Clips,
    Frames: Images,
}
# The most samples, and bytes of their recordings, that an extractor is handed at once.
CHUNK_SAMPLES = {"audio": 128, "image": 512, "signal": 16_384, "events": 65_536, "table": 2**22}
CHUNK_BYTES = 2**24


def kind_of(stream: object) -> str | None:
    """The kind of data that a stream is, or None if it is no stream."""
    return BATCHES[type(stream)].kind if type(stream) in BATCHES else None


def size_of(stream: Stream) -> int:
    """The bytes of a stream's arrays and encoded pictures, but not of files that it names."""
    parts = stream.pictures if isinstance(stream, Frames) else vars(stream).values()
    return sum(
        len(part) if isinstance(part, bytes) else getattr(part, "nbytes", 0) for part in parts
    )


def chunk_count(kind: str, samples: int, size: int) -> int:
    """Into how many chunks to split samples whose recordings take `size` bytes."""
    return min(samples, max(-(-samples // CHUNK_SAMPLES[kind]), -(-size // CHUNK_BYTES)))


@dataclass(frozen=True)
class StreamLayout:
    """A modality's kind, and its columns, channels or types of event in their order."""

    kind: str
    names: tuple[str, ...] = ()

    @classmethod
    def of_batch(cls, batch: Batch) -> Self:
        names = (getattr(batch, name, None) for name in ("columns", "channels", "types"))
        return cls(batch.kind, tuple(next((each for each in names if each is not None), ())))

    def including(self, stream: Stream | None) -> Self:
        """With this stream's channels or types of event added."""
        if isinstance(stream, Signal):
            return replace(self, names=tuple(dict.fromkeys([*self.names, *stream.channels])))
        if isinstance(stream, EventLog):
            types = np.unique(np.asarray(stream.type, dtype=str)).tolist()
            return replace(self, names=tuple(sorted({*self.names, *types})))
        return self

    def cut(self, pieces: Sequence[Piece]) -> Batch:
        """The windows of these recordings, one recording after another."""
        (batch,) = (each for each in BATCHES.values() if each.kind == self.kind)
        return batch.cut(pieces, list(self.names))  # type: ignore[arg-type]

    def conform(self, modality: str, batch: Batch) -> Batch:
        """New samples with the names of this layout, in its order and whatever their case."""
        given = StreamLayout.of_batch(batch)
        if given.kind != self.kind:
            raise InputError(f"the model takes '{modality}' as {self.kind}, not as {given.kind}")
        if given.names == self.names:
            return batch
        if isinstance(batch, Events):
            return batch.retyped(self.names)
        order = self._places(modality, given.names)
        if isinstance(batch, Signals):
            return replace(batch, values=batch.values.take(order, axis=1), channels=self.names)
        assert isinstance(batch, Table)
        return Table(batch.values.take(order, axis=1), self.names)

    def _places(self, modality: str, given: Sequence[str]) -> list[int]:
        places = {name.casefold(): place for place, name in enumerate(given)}
        places |= {name: place for place, name in enumerate(given)}
        if lacking := [n for n in self.names if n not in places and n.casefold() not in places]:
            raise InputError(f"'{modality}' lacks {', '.join(lacking)}, which the model needs")
        return [places[name if name in places else name.casefold()] for name in self.names]
