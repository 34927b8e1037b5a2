"""The European Data Format (Kemp et al. 1992; Kemp and Olivan 2003), and BioSemi's 24-bit BDF.

A file is a header of fixed-width text, then records that each hold a few samples of every signal.
The records are mapped into memory, so that a signal costs nothing until it is read.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from cabinbench import Annotation, Channel, Contents, Reader
from cabinbench_datasets.readers.common import is_status, reading

SIGNAL_FIELDS = {"label": 16, "transducer": 80, "unit": 8, "low": 8, "high": 8}
SIGNAL_FIELDS |= {"digital_low": 8, "digital_high": 8, "filters": 80, "samples": 8, "reserved": 32}
# An onset, perhaps a duration, and texts. Each record opens with one whose text is empty.
NOTE = re.compile(rb"([+-][\d.]+)(?:\x15([\d.]*))?\x14([^\0]*)")
# Some recorders leave out the NUL that ends it.
UNENDED = re.compile(rb"\x14\x14(?=[+-][\d.]+[\x14\x15])")


@dataclass(frozen=True)
class Track:
    """A signal's header fields, and its bytes in each record: records × samples × bytes."""

    fields: dict[str, str]
    raw: np.ndarray

    @property
    def holds_notes(self) -> bool:
        return self.fields["label"] in ("EDF Annotations", "BDF Annotations")


class Edf(Reader):
    """EDF, EDF+ (also with pauses) and BDF, with their annotations.

    `partial` accepts a file that was cut short.
    """

    partial: bool = False

    suffixes = (".edf", ".bdf")

    def read(self, path: Path) -> Contents:
        with reading(path, "EDF"):
            header, tracks = self._tracks(path)
            seconds = _number(header[244:252])
            onsets, notes = self._notes([track for track in tracks if track.holds_notes])
            first = onsets[0] if len(onsets) else 0.0
            paused = _has_pauses(header, onsets - first, seconds, tracks)
            stamps: dict[int, np.ndarray] = {}
            channels = []
            for track in (
                track for track in tracks if track.raw.shape[1] and not track.holds_notes
            ):
                name, unit, count = track.fields["label"], track.fields["unit"], track.raw.shape[1]
                rate = count / seconds
                if paused and count not in stamps:
                    stamps[count] = np.add.outer(onsets - first, np.arange(count) / rate).ravel()
                values = partial(_values, track.raw, *_calibration(track.fields))
                time, status = stamps.get(count), is_status(name)
                channels.append(Channel(name, values, rate, unit, time=time, status=status))
        notes = sorted(note._replace(onset=round(note.onset - first, 12)) for note in notes)
        began = _start_date(header)
        return Contents(channels, notes, zero=None if began is None else began + first)

    def _tracks(self, path: Path) -> tuple[str, list[Track]]:
        with path.open("rb") as file:
            header = file.read(256).decode("latin-1")
            if header.startswith("SR_RESEARCH"):
                raise ValueError("it is an EyeLink file; SR Research's edf2asc turns it into ASC")
            if len(header) < 256 or not header[252:].strip(" \0").isdecimal():
                raise ValueError("it does not begin with an EDF header")
            signals: list[dict[str, str]] = [{} for _ in range(int(_number(header[252:])))]
            for name, size in SIGNAL_FIELDS.items():
                for fields in signals:
                    fields[name] = file.read(size).decode(self.encoding, "replace").strip(" \0")
        width = 3 if header.startswith("\xffBIOSEMI") else 2
        counts = [int(_number(fields["samples"])) for fields in signals]
        edges, offset = width * np.cumsum([0, *counts]), int(_number(header[184:192]))
        present = (path.stat().st_size - offset) // int(edges[-1])
        # A recorder that was not stopped leaves too low a count, usually -1.
        if (stated := int(_number(header[236:244]))) > present and not self.partial:
            raise ValueError(
                f"it is cut short, to {present} of {stated} records; to read those, "
                'set reader = "edf[partial=true]"'
            )
        records = np.memmap(path, np.uint8, "r", offset, (present, int(edges[-1])))
        return header, [
            Track(fields, records[:, start:end].reshape(present, count, width))
            for fields, count, start, end in zip(signals, counts, edges, edges[1:])
        ]

    def _notes(self, tracks: list[Track]) -> tuple[np.ndarray, list[Annotation]]:
        """Return when each record begins, and the annotations."""
        onsets: list[float] = []
        notes = []
        for track in tracks:
            for record in np.asarray(track.raw):
                found = NOTE.findall(UNENDED.sub(b"\x14\x14\0", record.tobytes()))
                if track is tracks[0]:
                    if not found:
                        raise ValueError(f"record {len(onsets) + 1} does not say when it begins")
                    onsets.append(float(found[0][0]))
                notes += [
                    Annotation(float(onset), float(lasting or 0), text)
                    for onset, lasting, texts in found
                    for text in texts.decode(self.encoding, "replace").split("\x14")
                    if text
                ]
        return np.array(onsets), notes


def _number(text: str) -> float:
    return float(text.strip(" \0").replace(",", "."))


def _has_pauses(header: str, onsets: np.ndarray, seconds: float, tracks: list[Track]) -> bool:
    """Return whether some record begins over half a sample later than a steady clock has it."""
    slack = seconds / max(track.raw.shape[1] for track in tracks) / 2
    if (np.diff(onsets) < seconds - slack).any():
        if header[192:197].endswith("+D"):
            raise ValueError("its records overlap in time")
        return False  # the header says that it is continuous, and such onsets say nothing
    return not np.allclose(onsets, np.arange(len(onsets)) * seconds, 0, slack)


def _calibration(fields: dict[str, str]) -> tuple[float, float]:
    """Return the offset and gain from stored integers to the signal's unit."""
    low, high, digital_low, digital_high = (
        _number(fields[name] or "0") for name in ("low", "high", "digital_low", "digital_high")
    )
    if low == high or digital_low == digital_high:
        return 0.0, 1.0
    gain = (high - low) / (digital_high - digital_low)
    return high / gain - digital_high, gain


def _values(raw: np.ndarray, offset: float, gain: float) -> np.ndarray:
    if raw.shape[2] == 2:
        digital = raw.view("<i2")
    else:
        # As the top three bytes of a 32-bit integer, which carries the sign.
        digital = np.pad(raw, ((0, 0), (0, 0), (1, 0))).view("<i4") >> 8
    return (np.asarray(digital).ravel() + offset) * gain


def _start_date(header: str) -> float | None:
    """Return the header's date in seconds from 1970, or None if it was removed or is no date."""
    if header[88:168].split()[:2] == ["Startdate", "X"]:
        return None
    try:
        day, month, year, *clock = (
            int(header[at : at + 2]) for at in (168, 171, 174, 176, 179, 182)
        )
        full = re.match(r"Startdate \d\d-\w{3}-(\d{4})", header[88:168])
        year = int(full[1]) if full else year + (1900 if year >= 85 else 2000)
        return datetime(year, month, day, clock[0], clock[1], clock[2], tzinfo=UTC).timestamp()
    except ValueError:
        return None
