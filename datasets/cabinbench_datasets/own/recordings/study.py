"""What the readers of one study share: whose each file or row is, and the facts known of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cabinbench import Contents, InputError, Reader, find_reader, known_suffixes, unknown
from cabinbench_datasets.own.reader import read_sheet
from cabinbench_datasets.own.recordings import units
from cabinbench_datasets.own.recordings.contents import (
    OWN_TIME,
    annotation_sheet,
    channel_sheet,
    first_time,
    means_annotations,
    named_channels,
)
from cabinbench_datasets.own.recordings.description import HEADER, Description, Labels, Source
from cabinbench_datasets.own.recordings.patterns import Found
from cabinbench_datasets.own.sheet import Sheet, folded, tidy, zero_twins
from cabinbench_datasets.own.times import seconds
from cabinbench_datasets.readers import Tables
from cabinbench_datasets.readers.common import reading


class Key(NamedTuple):
    """A subject and a recording. A part that is None was not stated, and stands for all."""

    subject: str | None
    recording: str | None

    def __str__(self) -> str:
        named = [f"{role} '{name}'" for role, name in self._asdict().items() if name is not None]
        return ", ".join(named) or "the study"

    def widenings(self) -> list[Key]:
        return [self, Key(self.subject, None), Key(None, self.recording), Key(None, None)]

    def within[T](self, known: Mapping[Key, T]) -> T | None:
        """Return the entry of this recording, else of its subject, its name, or the study."""
        return next((known[key] for key in self.widenings() if key in known), None)


@dataclass
class Study:
    """What is learnt of a study while its files are read, and the file that is open.

    `units` and `parts` hold, by modality and channel, its unit and the signal that it goes into.
    `signal_sources` has the first modality that reads each file's channels.
    """

    description: Description
    dropped: Counter[str] = field(default_factory=Counter)
    info: dict[Key, tuple[Sheet, int]] = field(default_factory=dict)
    units: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    parts: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    signal_sources: dict[Path, Source] = field(default_factory=dict)
    _suffixes: Mapping[str, str] = field(default_factory=known_suffixes)
    _opened: dict[tuple[Any, ...], Contents] = field(default_factory=dict)
    _spellings: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    _latest: tuple[Any, Sheet] | None = None
    _counted: set[tuple[Any, ...]] = field(default_factory=set)

    def leave_out(self, sheet: Sheet, rows: np.ndarray, cause: str) -> None:
        """Count rows once, however many modalities they belong to."""
        numbers = {(sheet.path, sheet.format.sheet, number) for number in sheet.rows[rows].tolist()}
        self.dropped[cause] += len(numbers - self._counted)
        self._counted |= numbers

    def spelt(self, role: str, name: str) -> str:
        """Return a name as the study spells it: as in `rename`, else as it was first seen."""
        known = self._spellings[role]
        if not known:
            renamed = next((new for r, new in self.description.rename.items() if r == role), {})
            levels = self.description.levels if role == "label" else []
            known |= {folded(name): name for name in (*renamed.values(), *levels)}
            known |= {folded(old): new for old, new in renamed.items()}
        return known.setdefault(folded(name), tidy(name))

    def key(self, fields: Mapping[str, str]) -> Key:
        """Return the key in a path's fields. Without `recording`, the others together name it."""
        others = sorted(set(fields) - {"subject", "time", "frame"})
        recording = fields.get("recording") or "-".join(fields[name] for name in others)
        return Key(
            self.spelt("subject", fields["subject"]) if "subject" in fields else None,
            self.spelt("recording", recording) if recording else None,
        )

    def declare_units(self, name: str, channels: Sequence[str]) -> None:
        """Note the units that the description gives to a modality's channels."""
        stated = self.description.modalities[name].units
        if isinstance(stated, str):
            stated = dict.fromkeys(channels, stated)
        for channel, unit in stated.items():
            self.units[name][channels[known_name("channel in 'units'", channel, channels)]] = unit

    def conversion(self, path: Path, name: str, channel: str, unit: str) -> float:
        """Return the factor from a file's unit to the one that the channel has in this study."""
        sensor = self.description.modalities[name].sensor
        if sensor == "eda" and units.factor(unit, "ohm"):
            raise InputError(
                f"{path}: '{channel}' is a resistance, in {unit}, and the sensor eda needs a "
                "conductance; name that column in 'channels'"
            )
        usual = units.usual(unit, sensor)
        wanted = self.units[name].setdefault(channel, usual) if unit else unit
        if (factor := units.factor(unit, wanted)) is None:
            raise InputError(
                f"{path}: '{channel}' is in {unit}, which cannot be turned into the {wanted} "
                "that it has in the other files or in 'units'"
            )
        return factor

    def stated_units(self, name: str, part: str) -> dict[str, str]:
        """Return the units of one of a modality's signals. A scaled channel's is not known."""
        scaled = set(map(folded, self.description.modalities[name].scale))
        return {
            channel: unit
            for channel, unit in self.units[name].items()
            if self.parts[name].get(channel, name) == part and folded(channel) not in scaled
        }

    def reader(self, file: Found, source: Source) -> Reader:
        reader = find_reader(file.path, source.reader, source.encoding)
        # Whoever lists the columns of a device's CSV file wants it read as a plain table.
        plain = source.names and self._suffixes.get(file.path.suffix.lower()) == "table"
        return Tables() if plain else reader

    def is_picture(self, file: Found, source: Source) -> bool:
        """Return whether the suffix is a picture's; there are too many to open each."""
        return not source.reader and self._suffixes.get(file.path.suffix.lower()) == "image"

    def contents(self, file: Found, source: Source) -> Contents:
        which = file.path, source.reader, source.encoding
        if which not in self._opened:
            reader = self.reader(file, source)
            with reading(file.path, type(reader).__name__):
                self._opened[which] = reader.read(file.path)
        return self._opened[which]

    def close_file(self) -> None:
        """Let go of the file that was read last."""
        self._opened, self._latest = {}, None

    def shift(self, file: Found, source: Source) -> float:
        """Return the seconds that turn a device file's own times into the recording's."""
        contents, offset = self.contents(file, source), self.offset(self.key(file.fields), source)
        if source.from_first and contents.channels:
            return offset - first_time(list(named_channels(file.path, contents, source).values()))
        if source.time != HEADER:
            return offset
        if contents.zero is None:
            raise InputError(f"{file.path} gives no start date; set 'offset' instead of 'time'")
        return offset + contents.zero

    def on_own_clock[S: Source](self, file: Found, source: S) -> S:
        """Return the source with the time and offset that a device file gives its rows.

        Annotations and labelling channels move with the file's signals, unless the source sets a
        clock of its own.
        """
        if self.reader(file, source).kind != "signal":
            return source
        columns = [*source.named_channels, *(source.deciding if isinstance(source, Labels) else [])]
        time = None if source.time == HEADER else source.time
        if not means_annotations(columns):
            if source.named_channels:
                return source
            time = OWN_TIME
        clocked = source.offset or source.from_first or source.time == HEADER
        shift = self.shift(file, source if clocked else self.signal_sources.get(file.path, source))
        unmoved = source.from_first and not self.contents(file, source).channels
        return replace(source, time=time, time_unit="s", offset=shift, from_first=unmoved)

    def sheet(self, file: Found, source: Source, wanted: Sequence[str]) -> Sheet:
        """Return a file's table. Sources that share a file parse it once."""
        if not isinstance(self.reader(file, source), Tables):
            contents, columns = self.contents(file, source), [*source.named_channels, *wanted]
            if means_annotations(columns):
                return annotation_sheet(file.path, contents, source.plain())
            return channel_sheet(file.path, contents, source, columns)
        layout = file.path, source.encoding, source.separator, source.header, source.skip_rows
        which = (*layout, source.names, source.sheet, source.decimal)
        if not self._latest or self._latest[0] != which:
            self._latest = which, read_sheet(file.path, source.plain(), [*source.named, *wanted])
            self.dropped += self._latest[1].dropped
        sheet = self._latest[1]
        options = replace(source.plain(), separator=sheet.format.separator)
        return replace(sheet, format=options, dropped=self.dropped)

    def groups(self, file: Found, source: Source, sheet: Sheet) -> Iterator[tuple[Key, np.ndarray]]:
        """Yield each recording in a table, with its rows."""
        named = {"subject": source.subject, "recording": source.recording}
        columns = {role: name for role, name in named.items() if name}
        if not columns:
            yield self.key(file.fields), np.arange(len(sheet))
            return
        ids = pd.DataFrame({role: sheet.names(name) for role, name in columns.items()})
        for role, name in columns.items():
            advice = "fill it in, or list the row in 'skip_rows'"
            sheet.refuse(ids[role].isna().to_numpy(), name, f"leaves the {role} unknown; {advice}")
        for rows in ids.groupby(list(columns), sort=False).indices.values():
            yield self.key(file.fields | ids.iloc[rows[0]].to_dict()), rows

    def offset(self, key: Key, source: Source) -> float:
        """Return the time, on the recording's clock, of this source's zero."""
        if not isinstance(source.offset, str):
            return source.offset
        if not (fact := key.within(self.info)):
            raise InputError(f"'offset' names the column '{source.offset}', but [info] lacks {key}")
        sheet, row = fact
        offset = float(seconds(sheet, source.offset)[row])
        if np.isnan(offset):
            raise sheet.error(row, source.offset, f"the offset of {key} is missing")
        return offset

    def check_ids(self) -> None:
        """Refuse ids that differ only in leading zeros, as every reader does."""
        for role in ("subject", "recording", "domain", "fold"):
            if twins := zero_twins(self._spellings[role].values()):
                first, second = twins
                rename = f'set rename.{role} = {{ "{second}" = "{first}" }}'
                raise InputError(
                    f"the {role}s '{first}' and '{second}' differ only in leading zeros; if they "
                    f"are one, {rename if role in Key._fields else 'spell them alike'}"
                )


def known_name(what: str, name: str, names: Sequence[str]) -> int:
    """Return the place of a name among others, whatever its case."""
    if name in names:
        return names.index(name)
    places = [place for place, other in enumerate(names) if folded(other) == folded(name)]
    if not places:
        raise InputError(unknown(what, name, names))
    return places[0]
