"""A table as it was saved: named columns of cells, which take a type only when asked for one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cabinbench import InputError, unknown
from cabinbench_datasets.own.format import Format


def tidy(text: str) -> str:
    """Without stray or invisible spaces, and with a whole number spelt as one: 2.0 is 2."""
    text = " ".join(re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", text)).split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


def folded(text: str) -> str:
    """What two spellings of one name have in common."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def matches(name: str, pattern: str) -> bool:
    """`*` and `?` are wildcards; brackets are not, since headers put units in them."""
    return fnmatchcase(folded(name), folded(pattern).replace("[", "[[]"))


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """For each name, the most frequent among those that differ from it only in case or spaces."""
    usual: dict[str, str] = {}
    ranked = sorted(counts, key=lambda name: (-counts[name], name.swapcase()))
    return {name: usual.setdefault(folded(name), tidy(name)) for name in ranked}


@dataclass(eq=False)
class Sheet:
    """`cells` are text, except in Parquet. `rows` holds each row's number in the file."""

    path: Path
    cells: pa.Table
    rows: np.ndarray
    format: Format
    dropped: Counter[str] = field(default_factory=Counter)
    empty_rows: np.ndarray = field(default_factory=lambda: np.arange(0))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> list[str]:
        return self.cells.column_names

    def find(self, name: str) -> str:
        """The column that a user means by `name`."""
        if name in self.columns:
            return name
        found = [column for column in self.columns if folded(column) == folded(name)]
        if len(found) > 1:
            raise InputError(f"{self.path}: '{name}' could be any of {found}; spell it exactly")
        if not found:
            raise InputError(f"{self.path}: {unknown('column', name, self.columns)}")
        return found[0]

    def select(self, patterns: Iterable[str]) -> list[str]:
        """The columns that these names and patterns stand for; each must stand for some."""
        chosen: list[str] = []
        for pattern in patterns:
            wild = pattern not in self.columns and {"*", "?"} & set(pattern)
            found = [column for column in self.columns if wild and matches(column, pattern)]
            chosen += found or [self.find(pattern)]
        return list(dict.fromkeys(chosen))

    def take(self, keep: np.ndarray) -> Self:
        """The rows where `keep` is true."""
        if keep.all():
            return self
        return replace(self, cells=self.cells.filter(keep), rows=self.rows[keep])

    def leave_out(self, unwanted: np.ndarray, cause: str) -> Self:
        self.dropped += Counter({cause: int(unwanted.sum())})
        return self.take(~unwanted)

    def text(self, name: str) -> pa.ChunkedArray:
        """A column's cells, trimmed; an empty one is null."""
        cells = self.cells[self.find(name)]
        try:
            cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise InputError(f"{self.path}: column '{name}' holds {cells.type}") from None
        return pc.if_else(pc.equal(cells, ""), None, cells)

    def names(self, name: str, missing: Sequence[str] = ()) -> pd.Series:
        """A column of ids or labels, each in one spelling; null where empty or `missing`."""
        coded = self.text(name).fill_null("").dictionary_encode().combine_chunks()
        spelt = coded.dictionary.to_pylist()
        counts = np.bincount(coded.indices.to_numpy(), minlength=len(spelt)).tolist()
        usual = usual_spellings(Counter(dict(zip(spelt, counts))))
        absent = {"", *map(folded, missing)}
        names = [None if folded(text) in absent else usual[text] for text in spelt]
        return pd.Series(pa.array(names, pa.large_string()).take(coded.indices), dtype="str")

    def error(self, row: int, name: str, problem: str) -> InputError:
        return InputError(f"{self.path}, row {self.rows[row]}, column '{name}': {problem}")

    def refuse(self, wrong: np.ndarray, name: str, problem: str) -> None:
        """Stop at the first cell that is `wrong`, if there is one."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = self.text(name)[row].as_py()
            raise self.error(row, name, f"{repr(cell) if cell else 'the empty cell'} {problem}")
