"""Stored predictions as confusion matrices, one for each unit that the bootstrap draws."""

from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cabinbench.errors import InputError
from cabinbench.reporting.statistics.results import Row, Table
from cabinbench.store import metrics

# More recordings or samples than this are dealt into this many random groups. Drawing those has
# the same variance, and costs the same at any size.
GROUPS = 256


class Truth:
    """A table's labels, against which each of its rows is counted."""

    def __init__(self, table: Table) -> None:
        path = table.store.samples(table.record["id"])
        samples = _read(path, ["sample", "subject", "recording", "fold", "true"], ["true"])
        self.classes = {name: number for number, name in enumerate(table.record["classes"])}
        self.true = self._numbers(samples["true"], path)
        self.fold_sizes = np.bincount(samples["fold"].to_pylist())
        self.unit = next(u for u in ("subject", "recording", "sample") if not samples[u].null_count)
        names, units = np.unique(samples[self.unit].to_pylist(), return_inverse=True)
        self.units: list[str] = names.tolist()
        if self.unit != "subject":
            units = np.random.default_rng(0).permutation(len(names))[units] % GROUPS
        self.sizes = np.bincount(units)
        self._cells = (units * len(self.classes) + self.true) * len(self.classes)

    def counts(self, row: Row) -> np.ndarray:
        """Counts by seed, unit, true class and predicted class."""
        return self._counts(row, "predictions", ["predicted"])["predicted"]

    def blanked(self, row: Row) -> dict[str, np.ndarray]:
        """The counts with each modality blanked. A row with one modality has none."""
        paths = [
            row.store.fold_file(row.record, "blanked", f["seed"], f["fold"]) for f in row.folds
        ]
        if not all(path.exists() for path in paths):
            return {}
        modalities = [name for name in _read(paths[0], None, []).column_names if name != "sample"]
        return self._counts(row, "blanked", modalities)

    def log_loss(self, row: Row) -> float | None:
        if not all(fold.get("probabilities", True) for fold in row.folds):
            return None
        columns = [f"p_{name}" for name in self.classes]
        losses = []
        for seed in row.record["seeds"]:
            folds = [fold for _, fold in self._folds(row, "predictions", seed, columns, [])]
            stored = pa.concat_tables(folds, promote_options="permissive")
            probabilities = np.column_stack([stored[name].to_numpy() for name in columns])
            losses.append(metrics.log_loss(self.true, probabilities))
        return float(np.mean(losses))

    def _counts(self, row: Row, part: str, columns: list[str]) -> dict[str, np.ndarray]:
        shape = (len(self.sizes), len(self.classes), len(self.classes))
        counts: dict[str, list[np.ndarray]] = {name: [] for name in columns}
        for seed in row.record["seeds"]:
            folds = list(self._folds(row, part, seed, columns, columns))
            for name in columns:
                predicted = np.concatenate([self._numbers(fold[name], at) for at, fold in folds])
                counts[name].append(np.bincount(self._cells + predicted, minlength=prod(shape)))
        return {name: np.reshape(seeds, (-1, *shape)) for name, seeds in counts.items()}

    def _folds(
        self, row: Row, part: str, seed: int, columns: list[str], labels: list[str]
    ) -> Iterator[tuple[Path, pa.Table]]:
        for fold, size in enumerate(self.fold_sizes):
            path = row.store.fold_file(row.record, part, seed, fold)
            stored = _read(path, columns, labels)
            if len(stored) != size:
                raise _damaged(path, f"{len(stored)} rows for {size} samples")
            yield path, stored

    def _numbers(self, labels: pa.ChunkedArray, path: Path) -> np.ndarray:
        numbers = []
        for chunk in labels.chunks:
            names = chunk.dictionary.to_pylist()
            if chunk.null_count or not self.classes.keys() >= set(names):
                raise _damaged(path, "a label is none of the classes")
            # Arrow's own `to_numpy` imports pandas, which takes longer than a whole leaderboard.
            codes: np.ndarray = np.from_dlpack(chunk.indices)
            numbers.append(np.array([self.classes[name] for name in names]).take(codes))
        return np.concatenate(numbers)


def _read(path: Path, columns: list[str] | None, labels: list[str]) -> pa.Table:
    """`labels` are the columns to read as codes into a short list of names."""
    try:
        with pq.ParquetFile(pa.OSFile(str(path)), read_dictionary=labels, pre_buffer=False) as file:
            return file.read(columns, use_threads=False)
    except (OSError, KeyError, pa.ArrowException) as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged or missing ({cause}); delete it and run again")
