"""A dataset's recordings, read one at a time, with the large streams put aside on disk."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from cabinbench.data.images import Frames
from cabinbench.data.recordings import Recording
from cabinbench.data.signals import Signal
from cabinbench.data.streams import Stream, StreamLayout, kind_of, size_of
from cabinbench.data.windows import segments
from cabinbench.digests import digest
from cabinbench.errors import InputError

SHELVED_BYTES = 2**20  # a smaller stream is not worth a file of its own


class Shelf(Protocol):
    """Where large streams are kept."""

    def put(self, stream: Stream, content: str) -> str | None:
        """Keep a stream that has this digest, and return its key; None if there is no room."""

    def get(self, key: str) -> Stream: ...


@dataclass(frozen=True, eq=False)
class HeldStream:
    """One recording's stream of one modality: the stream itself, or its key on the shelf."""

    size: int
    stream: Stream | None = None
    key: str | None = None
    content: str = ""


class RecordingSet:
    """What is known of all recordings: their streams' layouts, and their labelled stretches."""

    def __init__(self, recordings: Iterable[Recording], shelf: Shelf | None = None) -> None:
        self.shelf = shelf
        self.layouts: dict[str, StreamLayout] = {}
        self.rates: dict[str, float] = {}  # the highest of each signal
        self.held: list[dict[str, HeldStream]] = []
        self.stretches: list[dict[str, object]] = []
        self.covered: list[list[tuple[float, float]]] = []  # each one's stretches without a gap
        self.file_digests: dict[Path, str] = {}
        for recording in recordings:
            self._add(recording)
            del recording  # or it would stay in memory while the next is read

    def stream(self, number: int, modality: str) -> Stream | None:
        held = self.held[number].get(modality)
        if held and held.key and self.shelf:
            return self.shelf.get(held.key)
        return held.stream if held else None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"shelf": None, "file_digests": {}}

    def _add(self, recording: Recording) -> None:
        for modality, stream in recording.streams.items():
            self._check(f"'{modality}' of recording {recording.name}", modality, stream)
        ids = {"subject": recording.subject, "recording": recording.name}
        ids |= {"domain": recording.domain, "fold": recording.fold}
        self.stretches += [
            {**recording.meta, "label": label or None, "start": start, "end": end}
            | {"_at": len(self.held), **ids}
            for start, end, label in segments(recording)
        ]
        self.covered.append([each[:2] for each in segments(replace(recording, labels=None))])
        self.held.append({name: self._hold(each) for name, each in recording.streams.items()})

    def _check(self, where: str, modality: str, stream: Stream) -> None:
        kind = kind_of(stream)
        if not kind or self.layouts.setdefault(modality, StreamLayout(kind)).kind != kind:
            raise InputError(f"{where} cannot be a {type(stream).__name__}")
        if isinstance(stream, Signal | Frames) and not (np.diff(stream.time) >= 0).all():
            raise InputError(f"the time of {where} has a missing value or runs backwards")
        if isinstance(stream, Signal):
            self.rates[modality] = max(self.rates.get(modality, 0), stream.rate)
        self.layouts[modality] = self.layouts[modality].including(stream)

    def _hold(self, stream: Stream) -> HeldStream:
        size = size_of(stream)
        if not self.shelf:
            return HeldStream(size, stream)
        content = digest(stream, files=self.file_digests)
        key = self.shelf.put(stream, content) if size >= SHELVED_BYTES else None
        return HeldStream(size, None if key else stream, key, content)
