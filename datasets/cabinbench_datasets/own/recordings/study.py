"""What the readers of one study share: whose each file or row is, and the facts known of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from cabinbench import InputError, unknown
from cabinbench_datasets.own.reader import read_sheet
from cabinbench_datasets.own.recordings.description import Description, Source
from cabinbench_datasets.own.recordings.edf import EDF, annotations
from cabinbench_datasets.own.recordings.patterns import Found
from cabinbench_datasets.own.sheet import Sheet, folded, tidy
from cabinbench_datasets.own.times import seconds

T = TypeVar("T")


class Key(NamedTuple):
    """Whose something is. A part that is None was not stated, and stands for all."""

    subject: str | None
    recording: str | None

    def __str__(self) -> str:
        named = [f"{role} '{name}'" for role, name in self._asdict().items() if name is not None]
        return ", ".join(named) or "the study"

    def widenings(self) -> list["Key"]:
        return [self, Key(self.subject, None), Key(None, self.recording), Key(None, None)]

    def within(self, known: Mapping["Key", T]) -> T | None:
        """What is known of this recording, else of its subject, its name, or all recordings."""
        return next((known[key] for key in self.widenings() if key in known), None)


@dataclass
class Study:
    description: Description
    dropped: Counter[str] = field(default_factory=Counter)
    info: dict[Key, tuple[Sheet, int]] = field(default_factory=dict)
    _spellings: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    _latest: tuple[Any, Sheet] | None = None
    _counted: set[tuple[Any, ...]] = field(default_factory=set)

    def leave_out(self, sheet: Sheet, rows: np.ndarray, cause: str) -> None:
        """Count rows once, however many modalities they belong to."""
        numbers = {(sheet.path, sheet.format.sheet, number) for number in sheet.rows[rows].tolist()}
        self.dropped[cause] += len(numbers - self._counted)
        self._counted |= numbers

    def spelt(self, role: str, name: str) -> str:
        """One spelling of a name throughout the study: that of `rename`, else the first seen."""
        known = self._spellings[role]
        if not known:
            renamed = next((new for r, new in self.description.rename.items() if r == role), {})
            levels = self.description.levels if role == "label" else []
            known |= {folded(name): name for name in (*renamed.values(), *levels)}
            known |= {folded(old): new for old, new in renamed.items()}
        return known.setdefault(folded(name), tidy(name))

    def key(self, fields: Mapping[str, str]) -> Key:
        """Without a `recording`, the other fields together name it."""
        others = sorted(set(fields) - {"subject", "time", "frame"})
        recording = fields.get("recording") or "-".join(fields[name] for name in others)
        return Key(
            self.spelt("subject", fields["subject"]) if "subject" in fields else None,
            self.spelt("recording", recording) if recording else None,
        )

    def sheet(self, file: Found, source: Source, wanted: Sequence[str]) -> Sheet:
        """A file's table. Modalities that share a file come one after another and read it once."""
        if file.path.suffix.lower() in EDF:
            return annotations(file.path, source.plain())
        layout = file.path, source.encoding, source.separator, source.header, source.skip_rows
        which = (*layout, source.sheet, source.decimal)
        if not self._latest or self._latest[0] != which:
            self._latest = which, read_sheet(file.path, source.plain(), [*source.named, *wanted])
            self.dropped += self._latest[1].dropped
        sheet = self._latest[1]
        options = replace(source.plain(), separator=sheet.format.separator)
        return replace(sheet, format=options, dropped=self.dropped)

    def groups(self, file: Found, source: Source, sheet: Sheet) -> Iterator[tuple[Key, np.ndarray]]:
        """The rows of each recording in a file."""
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
        """The time, on the recording's clock, of this source's zero."""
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
        """A spreadsheet turns 007 into 7, and one driver under two names would leak."""
        for role in ("subject", "recording"):
            bare: dict[str, str] = {}
            for name in self._spellings[role].values():
                other = bare.setdefault(re.sub(r"(?<!\d)0+(?=\d)", "", folded(name)), name)
                if other != name:
                    raise InputError(
                        f"the {role}s '{other}' and '{name}' differ only in leading zeros; if "
                        f'they are one, set rename.{role} = {{ "{name}" = "{other}" }}'
                    )


def known_name(what: str, name: str, names: Sequence[str]) -> int:
    """The place of a name among others, whatever its case."""
    places = [place for place, other in enumerate(names) if folded(other) == folded(name)]
    if not places:
        raise InputError(unknown(what, name, names))
    return places[0]
