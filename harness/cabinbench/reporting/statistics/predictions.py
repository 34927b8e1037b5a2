"""Stored predictions as confusion matrices, one for each subject."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cabinbench.errors import InputError
from cabinbench.store.folder import Store
from cabinbench.store.records import RowRecord, TableRecord

# More recordings or samples than this are dealt into this many random groups. Drawing those has
# the same variance, and costs the same at any size.
GROUPS = 256


@dataclass
class Units:
    """What intervals and tests take as independent: subjects, else recordings, else samples."""

    kind: str  # "subject", "recording" or "sample"
    count: int
    sizes: np.ndarray  # the samples of each subject, or of each group of other units
    subjects: list[str]  # their ids; empty for other units


class TrueLabels:
    """The class and the unit of each sample of a table."""

    def __init__(self, store: Store, table: TableRecord) -> None:
        path = store.samples(table["id"])
        samples = read_parquet(path, ["sample", "subject", "recording", "fold", "true"], ["true"])
        self.classes = {name: number for number, name in enumerate(table["classes"])}
        self.true = self.class_numbers(samples["true"], path)
        self._recordings = samples["recording"]
        self.fold_sizes = np.bincount(samples["fold"].to_pylist())
        kind = next(u for u in ("subject", "recording", "sample") if not samples[u].null_count)
        names, units = np.unique(samples[kind].to_pylist(), return_inverse=True)
        numbers = np.arange(len(names))
        if kind != "subject":
            numbers = np.random.default_rng(0).permutation(len(names)) % GROUPS
        self._names, self._numbers, units = names, numbers, numbers[units]
        subjects = names.tolist() if kind == "subject" else []
        self.units = Units(kind, len(names), np.bincount(units), subjects)
        self._first_cells = (units * len(self.classes) + self.true) * len(self.classes)

    def count(self, predicted: np.ndarray) -> np.ndarray:
        """Counts by unit, true class and predicted class."""
        shape = (len(self.units.sizes), len(self.classes), len(self.classes))
        return np.bincount(self._first_cells + predicted, minlength=prod(shape)).reshape(shape)

    def recordings(self) -> np.ndarray:
        """The name of each sample's recording."""
        return np.array(self._recordings.to_pylist())

    def units_of(self, names: np.ndarray) -> np.ndarray:
        """The number of each of these subjects or, where there are none, recordings."""
        return self._numbers[np.searchsorted(self._names, names)]

    def class_numbers(self, labels: pa.ChunkedArray, path: Path) -> np.ndarray:
        numbers = []
        for chunk in labels.chunks:
            names = chunk.dictionary.to_pylist()
            if chunk.null_count or not self.classes.keys() >= set(names):
                raise _damaged(path, "a label is none of the classes")
            # Arrow's own `to_numpy` imports pandas, which takes longer than a whole leaderboard.
            codes: np.ndarray = np.from_dlpack(chunk.indices)
            numbers.append(np.array([self.classes[name] for name in names]).take(codes))
        return np.concatenate(numbers)


@dataclass
class StoredPredictions:
    """The prediction files of one finished row."""

    store: Store
    row: RowRecord
    labels: TrueLabels

    def counts(self) -> np.ndarray:
        """Counts by seed, unit, true class and predicted class."""
        return self._counts("predictions", ["predicted"])["predicted"]

    def blanked_counts(self) -> dict[str, np.ndarray]:
        """The counts with each modality blanked. A row with one modality has none."""
        paths = [
            self.store.fold_file(self.row, "blanked", seed, fold)
            for seed in self.row["seeds"]
            for fold in range(len(self.labels.fold_sizes))
        ]
        if not all(path.exists() for path in paths):
            return {}
        modalities = [
            name for name in read_parquet(paths[0], None, []).column_names if name != "sample"
        ]
        return self._counts("blanked", modalities)

    def probabilities(self) -> Iterator[np.ndarray]:
        """Each seed's, as samples × classes."""
        columns = [f"p_{name}" for name in self.labels.classes]
        return (self.numbers(seed, columns) for seed in self.row["seeds"])

    def numbers(self, seed: int, columns: list[str]) -> np.ndarray:
        """These columns of one seed's predictions, side by side."""
        folds = [fold for _, fold in self._folds("predictions", seed, columns, [])]
        stored = pa.concat_tables(folds, promote_options="permissive")
        return np.column_stack([stored[name].to_numpy() for name in columns])

    def _counts(self, part: str, columns: list[str]) -> dict[str, np.ndarray]:
        counts: dict[str, list[np.ndarray]] = {name: [] for name in columns}
        for seed in self.row["seeds"]:
            folds = list(self._folds(part, seed, columns, columns))
            for name in columns:
                predicted = [self.labels.class_numbers(fold[name], path) for path, fold in folds]
                counts[name].append(self.labels.count(np.concatenate(predicted)))
        return {name: np.array(seeds) for name, seeds in counts.items()}

    def _folds(
        self, part: str, seed: int, columns: list[str], labels: list[str]
    ) -> Iterator[tuple[Path, pa.Table]]:
        for fold, size in enumerate(self.labels.fold_sizes):
            path = self.store.fold_file(self.row, part, seed, fold)
            stored = read_parquet(path, columns, labels)
            if len(stored) != size:
                raise _damaged(path, f"{len(stored)} rows for {size} samples")
            yield path, stored


def read_parquet(path: Path, columns: list[str] | None, labels: list[str]) -> pa.Table:
    """`labels` are the columns to read as codes into a short list of names."""
    try:
        with pq.ParquetFile(pa.OSFile(str(path)), read_dictionary=labels, pre_buffer=False) as file:
            return file.read(columns, use_threads=False)
    except (OSError, KeyError, pa.ArrowException) as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged or missing ({cause}); delete it and run again")
