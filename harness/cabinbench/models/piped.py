"""`predict MODEL -`: labelling a log while it is being written to standard input.

Its lines go through the reader of the model's own files, so that a piped log and a saved one mean
the same. Each new piece is read behind the log's first lines, which settle its columns and clock.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cabinbench.data.recordings import Samples
from cabinbench.data.signals import Signal
from cabinbench.errors import InputError
from cabinbench.models.inputs import Intake
from cabinbench.models.predictor import Predictor

HEAD_ROWS = 8  # enough to tell the rate
HEAD_LINES = 200  # within which they must come
LONGEST_LINE = 2**24  # bytes


def label_standard_input(model: Predictor, **options: Any) -> Iterator[pd.DataFrame]:
    """Yield windows as their lines arrive, without waiting for a buffer to fill."""
    return label_log(model, iter(partial(os.read, sys.stdin.fileno(), 2**20), b""), **options)


def label_log(model: Predictor, pieces: Iterable[bytes], **options: Any) -> Iterator[pd.DataFrame]:
    """Yield the windows that each piece of a CSV log finishes. `options` are those of `stream`."""
    layouts = model.manifest.inputs.modalities
    if [layout.kind for layout in layouts.values()] != ["signal"]:
        takes = ", ".join(f"{name} ({layout.kind})" for name, layout in layouts.items())
        raise InputError(f"standard input serves a model of one signal, and this takes {takes}")
    (modality,), stream = layouts, None
    with tempfile.TemporaryDirectory() as folder:
        for signal in _Log(model, modality, Path(folder, "stream.csv")).signals(_lines(pieces)):
            stream = stream or model.stream(rates={modality: signal.rate}, **options)
            yield stream.push(
                modality, signal.time, pd.DataFrame(signal.values, None, signal.channels)
            )
    if stream:
        yield stream.close()


def _lines(pieces: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The whole lines that each piece completes."""
    rest = b""
    for piece in pieces:
        whole, end, rest = (rest + piece).rpartition(b"\n")
        if len(rest) > LONGEST_LINE:
            raise InputError(f"standard input has a line of more than {LONGEST_LINE:,} bytes")
        if end:
            yield (whole + end).splitlines(keepends=True)
    if rest:
        yield [rest + b"\n"]


class _Log:
    def __init__(self, model: Predictor, modality: str, file: Path) -> None:
        file.touch()
        self._modality, self._file = modality, file
        self._dataset = Intake(model.manifest.inputs, model.plugins, False).dataset_of([file])

    def signals(self, batches: Iterator[list[bytes]]) -> Iterator[Signal]:
        """The log's samples, piece by piece."""
        head, rest, first = self._head(batches)
        yield first
        rows, done, skipped = len(first.time), 0, 0
        # Without a column of times, a line's place is its time, and then one more line moves it.
        counts = self._is_counted(head, first)
        for lines in (each for group in ([rest], batches) for each in group if each):
            read = self._read(head + lines, len(head), skipped)
            if len(read.time) > rows and read.time[rows - 1] != first.time[-1]:
                raise InputError("the times on standard input run backwards")
            time = read.time[rows:] + counts * done / first.rate
            yield Signal(time, read.values[rows:], read.channels, first.rate)
            done, skipped = done + len(time), skipped + len(lines)

    def _head(self, batches: Iterator[list[bytes]]) -> tuple[list[bytes], list[bytes], Signal]:
        lines: list[bytes] = []
        for batch in batches:
            lines += batch
            if len(lines) >= HEAD_LINES:
                break
            try:
                if len((first := self._read(lines)).time) >= HEAD_ROWS:
                    return lines, [], first
            except InputError:
                continue  # the header may be still to come
        return lines[:HEAD_LINES], lines[HEAD_LINES:], self._read(lines[:HEAD_LINES])

    def _is_counted(self, head: list[bytes], first: Signal) -> bool:
        try:
            return bool(self._read([*head[:-3], *head[-2:]]).time[-1] != first.time[-1])
        except InputError:
            return False

    def _read(self, lines: list[bytes], head: int = 0, skipped: int = 0) -> Signal:
        """`skipped` lines of the log lie between the `head` and the others."""

        def true_row(found: re.Match[str]) -> str:
            return f"{found[1]} {int(found[2]) + skipped * (int(found[2]) > head)}"

        self._file.write_bytes(b"".join(lines))
        try:
            loaded = self._dataset.load()
            recordings = [] if isinstance(loaded, Samples) else list(loaded)
        except InputError as error:
            message = str(error).replace(str(self._file), "standard input")
            raise InputError(re.sub(r"\b(row|line) (\d+)", true_row, message)) from None
        signals = [recording.streams.get(self._modality) for recording in recordings]
        if len(signals) != 1 or not isinstance(signals[0], Signal):
            raise InputError(f"standard input must hold one recording of '{self._modality}'")
        return signals[0]
