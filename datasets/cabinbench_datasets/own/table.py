"""The dataset `table`: a row per sample, with its features in columns."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import pandas as pd

from cabinbench import Batch, Dataset, InputError, Samples, Table
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.labels import bin_order, count_unlabelled, read_labels, refuse_ratings
from cabinbench_datasets.own.numbers import numbers
from cabinbench_datasets.own.reader import frame_sheet, read_sheet
from cabinbench_datasets.own.sheet import Sheet
from cabinbench_datasets.own.times import seconds

IDS = ("subject", "recording", "domain", "fold", "sample")
ROLES = ("label", *IDS, "start", "end")
ADVICE = (
    "list the column in 'drop' if it is no feature, the value in 'missing' if it means "
    "no value, or the row in 'skip_rows'"
)


class TableDataset(Dataset, Format):
    """Your own features: a CSV, TSV, Parquet or Excel table with a row per sample.

    `label`, `subject`, `recording`, `domain`, `fold`, `sample`, `start` and `end` name columns.
    `modalities` gives each modality its column patterns; without it, all other columns but those
    in `drop` are the modality `features`. Columns that are not features serve `where`.
    From Python, `data` takes a DataFrame in place of `path`.
    """

    path: Path | None = None
    data: pd.DataFrame | None = None
    label: str
    subject: str | None = None
    recording: str | None = None
    domain: str | None = None
    fold: str | None = None
    sample: str | None = None
    start: str | None = None
    end: str | None = None
    drop: tuple[str, ...] = ()
    modalities: dict[str, list[str]] | None = None
    levels: tuple[str, ...] = ()
    bins: dict[str, list[float]] | None = None

    def load(self) -> Samples:
        sheet = self._sheet()
        roles = {r: found for r, name in self._roles.items() for found in self._named(sheet, name)}
        labels = pd.Series(None, range(len(sheet)), "str")
        if self.labelled:
            labels = read_labels(sheet, roles["label"], self.bins, self.levels)
            if not (self.bins or self.levels):
                refuse_ratings(labels.dropna().unique(), f"{sheet.path}: column '{roles['label']}'")
        ids = {
            role: sheet.names(name) if role == "sample" else sheet.ids(name)
            for role, name in roles.items()
            if role in IDS
        }
        sheet, index = _identified(sheet, pd.DataFrame({"label": labels, **ids}), roles)
        if self.labelled:
            count_unlabelled(sheet, roles["label"], self.bins, index["label"])
        index = index.assign(
            **{r: seconds(sheet, roles[r]) for r in ("start", "end") if r in roles}
        )
        features = self._features(sheet)
        modalities = self._modalities(sheet, features)
        index = index.assign(**_metadata(sheet, index, roles, self._numeric(sheet)))
        index["_row"] = sheet.rows
        self.classes = bin_order(self.bins) if self.bins else list(map(str, self.levels)) or None
        self.ordered = bool(self.classes)
        self.units = {
            modality: {name: unit for name in names if (unit := sheet.unit(name))}
            for modality, names in features.items()
        }
        self.dropped = dict(sheet.dropped)
        return Samples(index, modalities)

    @property
    def _roles(self) -> dict[str, str]:
        return {role: name for role in ROLES if (name := getattr(self, role)) is not None}

    def _sheet(self) -> Sheet:
        if (self.start is None) != (self.end is None):
            raise InputError("'start' and 'end' go together: set both or neither")
        if (self.path is None) == (self.data is None):
            raise InputError("set 'path' to the table's file, or 'data' to a DataFrame; not both")
        if self.path is None:
            return frame_sheet(self.data, self.plain())
        expected = list(self._roles.values()) if self.labelled else []
        sheet = read_sheet(Path(self.path), self.plain(), expected, self._numeric)
        if not len(sheet):
            raise InputError(f"{self.path} has no rows under its header")
        return sheet

    def _numeric(self, sheet: Sheet) -> list[str]:
        return [name for names in self._features(sheet).values() for name in names]

    def _taken(self, sheet: Sheet) -> set[str]:
        names = (*self._roles.values(), *self.drop)
        return {column for name in names for column in self._named(sheet, name)}

    def _named(self, sheet: Sheet, name: str) -> list[str]:
        """Find a name's columns. A new file for a model to label may lack all but features."""
        with nullcontext() if self.labelled else suppress(InputError):
            return sheet.select([name]) if name in self.drop else [sheet.find(name)]
        return []

    def _features(self, sheet: Sheet) -> dict[str, list[str]]:
        """Return the columns of each modality."""
        taken = self._taken(sheet)
        features = {}
        for modality, patterns in (self.modalities or {"features": ["*"]}).items():
            chosen = sheet.select([patterns] if isinstance(patterns, str) else map(str, patterns))
            features[modality] = [name for name in chosen if name not in taken]
            if not features[modality]:
                raise InputError(
                    f"{sheet.path}: no column is left for modality '{modality}'; "
                    "labels, ids and columns in 'drop' are never features"
                )
        return features

    def _modalities(self, sheet: Sheet, features: Mapping[str, list[str]]) -> dict[str, Batch]:
        # Read together, since one modality's cells may settle the decimal mark of another's.
        edges = np.cumsum([len(names) for names in features.values()])[:-1]
        blocks = np.hsplit(numbers(sheet, self._numeric(sheet), ADVICE), edges)
        return {
            modality: Table(values, names)
            for (modality, names), values in zip(features.items(), blocks)
        }


def _identified(
    sheet: Sheet, index: pd.DataFrame, roles: Mapping[str, str]
) -> tuple[Sheet, pd.DataFrame]:
    """Keep the rows whose ids are all known, and refuse a labelled row that lacks one."""
    labelled, nameless = index["label"].notna().to_numpy(), np.zeros(len(index), dtype=bool)
    for role in (role for role in IDS if role in roles):
        empty = index[role].isna().to_numpy()
        advice = "fill it in, or list the row in 'skip_rows'"
        sheet.refuse(empty & labelled, roles[role], f"leaves the {role} unknown; {advice}")
        nameless |= empty
    if "sample" in roles:
        again = index["sample"].duplicated().to_numpy() & ~nameless
        sheet.refuse(again, roles["sample"], "is also the name of an earlier sample")
    if "fold" in roles and set(index["fold"].dropna().str.lower().unique()) == {"train", "test"}:
        index["fold"] = index["fold"].str.lower()
    sheet = sheet.leave_out(nameless, "rows without a label and an id")
    return sheet, index[~nameless].reset_index(drop=True) if nameless.any() else index


def _metadata(
    sheet: Sheet, index: pd.DataFrame, roles: Mapping[str, str], used: Sequence[str]
) -> dict[str, pd.Series]:
    """Return the columns that `where` may ask about. None takes on a role merely by its name."""
    ids = {name: index[role] for role, name in roles.items() if role in IDS}
    return {
        f"{name}_column" if name in ROLES else name: ids[name]
        if name in ids
        else pd.Series(sheet.text(name), dtype="str")
        for name in sheet.columns
        if name not in used and roles.get(name) != name and name not in sheet.repeated
    }
