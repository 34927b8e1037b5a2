"""The tables of a drafted description: one for each group of files, or each stream in them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cabinbench import Channel, Contents, InputError
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.reader import read_sheet
from cabinbench_datasets.own.recordings.draft.columns import Guess, guess_table, label_keys, named
from cabinbench_datasets.own.recordings.draft.groups import Group
from cabinbench_datasets.own.recordings.draft.paths import Layout

LISTED = 8  # names in a comment


@dataclass(eq=False)
class Section:
    """One TOML table. `problem` is why it does not work, and is written as comments."""

    name: str
    guess: Guess
    layout: Layout | None
    notes: list[str] = field(default_factory=list)
    dated: bool = False  # whether the files' headers give a start date
    problem: str = ""

    @property
    def is_modality(self) -> bool:
        return self.guess.role == "modality"

    def text(self, folder: Path) -> str:
        keys = dict(self.guess.keys)
        if self.layout:
            patterns = self.layout.patterns(folder)
            keys = {"files": patterns[0] if len(patterns) == 1 else patterns, **keys}
        lines = [f"[modalities.{self.name}]" if self.is_modality else f"[{self.guess.role}]"]
        for key, value in keys.items():
            remark = self.guess.remarks.get(key)
            lines.append(f"{key} = {toml(value)}" + (f"  {comment(remark)}" if remark else ""))
        if self.problem:
            lines = [comment(line) for line in [f"Left out: {self.problem}", *lines]]
        return "\n".join([*map(comment, self.notes), *lines])


def toml(value: Any) -> str:
    """Write a value as TOML does."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def comment(text: str) -> str:
    """Write a comment, which no name in a user's file can break out of."""
    return "# " + re.sub(r"[\0-\x1f\x7f]", " ", text)


def sections(group: Group, layout: Layout) -> Iterator[Section]:
    """Yield the tables for a group, from what its first file holds."""
    path, kind = group.paths[0], group.reader.kind
    name = layout.title or ("log" if kind == "table" else kind)
    count = f"{len(group.paths):,} file{'s' * (len(group.paths) > 1)}"
    if kind == "table":
        sheet = read_sheet(path, Format())
        if not len(sheet):
            raise InputError(f"{path} has no rows under its header")
        in_path = {"subject" if each == "subject" else "recording" for each in layout.fields}
        guess = guess_table(sheet, in_path)
        yield Section(name, guess, layout, [f"{count} with {_listed(sheet.columns)}"])
        if guess.label:
            keys = {"like": name, **label_keys(sheet, guess.label)}
            yield Section(name, Guess("labels", keys), None)
    elif kind == "signal":
        yield from _device_sections(name, count, group.reader.read(path), layout)
    else:
        guess = Guess()
        if kind == "image":
            guess.without_clock()
        more = ['If they have sound, add a modality with the same files and track = "sound".']
        yield Section(name, guess, layout, [count, *(more if kind == "video" else [])])


def _device_sections(
    name: str, count: str, contents: Contents, layout: Layout
) -> Iterator[Section]:
    streams: dict[str, list[Channel]] = {}
    for channel in (channel for channel in contents.channels if not channel.status):
        streams.setdefault(next(iter(channel.stream), ""), []).append(channel)
    texts = list(dict.fromkeys(note.text for note in contents.annotations))
    marks = f"annotations {_listed(texts)}, as the columns onset, duration and text"
    dated = contents.zero is not None
    for stream, channels in streams.items():
        guess = Guess(keys={"stream": stream} if len(streams) > 1 else {})
        names = [channel.name for channel in channels]
        if not any(channel.rate or channel.time is not None for channel in channels):
            if clocks := named(names, "time"):
                guess.keys["time"] = clocks[0]
            else:
                guess.without_clock()
        shown = [f"{c.name} [{c.unit}]" if c.unit else c.name for c in channels]
        rates = ", ".join(dict.fromkeys(f"{c.rate:g}" for c in channels if c.rate))
        notes = [f"{count} with {_listed(shown)}" + (f" at {rates} Hz" if rates else "")]
        notes += [f"and the {marks}"] if texts else []
        yield Section(stream if len(streams) > 1 else name, guess, layout, notes, dated)
    if not streams:
        guess = Guess(keys={"start": "onset", "duration": "duration", "type": "text"})
        yield Section(name, guess, layout, [f"{count} with the {marks}"])


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
    return ", ".join(name[:40] for name in names[:LISTED]) + more
