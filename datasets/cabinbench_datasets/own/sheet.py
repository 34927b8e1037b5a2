"""A table as it was saved: named columns of cells, which take a type only when asked for one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cabinbench import InputError, unknown
from cabinbench_datasets.own.format import Format

MARKER = "(?:#+|%+|//|```)"  # begins a comment


def tidy(text: str) -> str:
    """Remove stray and invisible spaces, and spell a whole number as one: 2.0 is 2."""
    text = " ".join(re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", text)).split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


@lru_cache(maxsize=4096)
def folded(text: str) -> str:
    """Return the form in which names are compared: tidy, and without case."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def spaced_words(name: str) -> str:
    """Return a name's words in lower case: "startTime_ms" becomes "start time ms"."""
    return folded(re.sub(r"(?<=[a-z]{2})(?=[A-Z])|[\W_]+", " ", name))


def matches(name: str, pattern: str) -> bool:
    """Return whether a name fits a pattern, whatever their case."""
    return _fits(folded(name), folded(pattern))


def _fits(name: str, pattern: str) -> bool:
    # Brackets are no wildcards, since headers put units in them.
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def zero_twins(ids: Iterable[str]) -> tuple[str, str] | None:
    """Return the first two ids that differ only in leading zeros, as P07 and P7 do.

    Every reader refuses them: a spreadsheet turns 007 into 7, and one driver under two names
    would be on both sides of a split.
    """
    seen: dict[str, str] = {}
    for name in ids:
        other = seen.setdefault(re.sub(r"(?<!\d)0+(?=\d)", "", folded(name)), name)
        if other != name:
            return other, name
    return None


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each name to the most frequent of those that differ from it only in case or spaces."""
    usual: dict[str, str] = {}
    ranked = sorted(counts, key=lambda name: (-counts[name], name.swapcase()))
    return {name: usual.setdefault(folded(name), tidy(name)) for name in ranked}


@dataclass(eq=False)
class Sheet:
    """A table's cells, which are text unless the file or the reader gave them a type.

    `rows` holds each row's number in the file. A name in `repeated` stands above several columns,
    which is an error only if it is read.
    """

    path: Path
    cells: pa.Table
    rows: np.ndarray
    format: Format
    dropped: Counter[str] = field(default_factory=Counter)
    empty_rows: np.ndarray = field(default_factory=lambda: np.arange(0))
    units: dict[str, str] = field(default_factory=dict)
    repeated: set[str] = field(default_factory=set)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> list[str]:
        return self.cells.column_names

    def find(self, name: str) -> str:
        """Return the one column that a user means by `name`."""
        column = self._spelt(name)
        if column in self.repeated:
            raise InputError(
                f"{self.path}: several columns are named '{column}'; rename one, "
                "or list the name in 'drop'"
            )
        return column

    def _spelt(self, name: str) -> str:
        if self.cells.schema.get_field_index(name) >= 0:
            return name
        found = [column for column in self.columns if folded(column) == folded(name)]
        # NumPy and many loggers write the header as a comment.
        first = self.columns[:1]
        found = found or [c for c in first if folded(re.sub(f"^{MARKER}", "", c)) == folded(name)]
        if len(found) > 1:
            raise InputError(f"{self.path}: '{name}' could be any of {found}; spell it exactly")
        if not found:
            raise InputError(f"{self.path}: {unknown('column', name, self.columns)}")
        return found[0]

    def select(self, patterns: Iterable[str]) -> list[str]:
        """Return the columns that these names and patterns stand for; each must stand for some.

        Case matters only between columns that differ in nothing else, as x_0 and X_0 do.
        """
        chosen: list[str] = []
        for pattern in patterns:
            wild = pattern not in self.columns and {"*", "?"} & set(pattern)
            found = [column for column in self.columns if wild and matches(column, pattern)]
            exact = {column for column in found if _fits(column, tidy(pattern))}
            twinned = set(map(folded, exact))
            found = [column for column in found if column in exact or folded(column) not in twinned]
            chosen += found or [self._spelt(pattern)]
        return list(dict.fromkeys(chosen))

    def unit(self, name: str) -> str:
        """Return a column's unit: that in the row of units, or in brackets at its name's end."""
        # Round brackets also hold remarks, as in "pupil (left)".
        bracketed = re.search(r"\[([^][\d][^][]*)\]$|\(([^()\d]{1,3}|[^()]+/[^()]+)\)$", name)
        return self.units.get(name) or (bracketed[1] or bracketed[2] if bracketed else "")

    def take(self, keep: np.ndarray) -> Self:
        """Keep the rows where `keep` is true."""
        if keep.all():
            return self
        return replace(self, cells=self.cells.filter(keep), rows=self.rows[keep])

    def leave_out(self, unwanted: np.ndarray, cause: str) -> Self:
        self.dropped += Counter({cause: int(unwanted.sum())})
        return self.take(~unwanted)

    def text(self, name: str) -> pa.ChunkedArray:
        """Return a column's cells, trimmed; an empty one is null."""
        cells = self.cells[self.find(name)]
        try:
            cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        except pa.ArrowNotImplementedError, pa.ArrowInvalid:
            raise InputError(f"{self.path}: column '{name}' holds {cells.type}") from None
        return pc.if_else(pc.equal(cells, ""), None, cells)

    def names(self, name: str, missing: Sequence[str] = ()) -> pd.Series:
        """Return a column of ids or labels, each in one spelling; null where empty or `missing`."""
        coded = self.text(name).fill_null("").dictionary_encode().combine_chunks()
        spelt = coded.dictionary.to_pylist()
        counts = np.bincount(coded.indices.to_numpy(), minlength=len(spelt)).tolist()
        usual = usual_spellings(Counter(dict(zip(spelt, counts))))
        absent = {"", *map(folded, missing)}
        names = [None if folded(text) in absent else usual[text] for text in spelt]
        return pd.Series(pa.array(names, pa.large_string()).take(coded.indices), dtype="str")

    def ids(self, name: str) -> pd.Series:
        """Return a column that puts rows into groups, such as their subjects."""
        ids = self.names(name)
        if twins := zero_twins(ids.dropna().unique()):
            first, second = (int((ids == twin).argmax()) for twin in twins)
            problem = (
                f"'{twins[1]}' and '{twins[0]}' in row {self.rows[first]} differ only in leading "
                "zeros; spell them alike if they are one, and name them apart if they are two"
            )
            raise self.error(second, name, problem)
        return ids

    def error(self, row: int, name: str, problem: str) -> InputError:
        return InputError(f"{self.path}, row {self.rows[row]}, column '{name}': {problem}")

    def refuse(self, wrong: np.ndarray, name: str, problem: str) -> None:
        """Stop at the first cell that is `wrong`, if there is one."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = self.text(name)[row].as_py()
            raise self.error(row, name, f"{repr(cell) if cell else 'the empty cell'} {problem}")
