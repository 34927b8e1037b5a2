"""A dataset as the harness holds it: read, filtered, windowed and checked."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cabinbench.contracts.dataset import Dataset
from cabinbench.data.options import matching, relabel
from cabinbench.data.outline import Ids, Modality, Outline
from cabinbench.data.recordings import Samples
from cabinbench.data.shelving import RecordingSet, Shelf
from cabinbench.data.sources import Ready, Recorded, Source, chunks
from cabinbench.data.survey import Survey
from cabinbench.digests import digest
from cabinbench.errors import InputError, unknown

INSPECTING = "inspecting"  # an option under which one class, or none, is no error


class Loaded:
    """A dataset that has been read. Folds are made of `scored`; `calibration` has no labels."""

    def __init__(
        self, dataset: Dataset, options: Mapping[str, Any], shelf: Shelf | None = None
    ) -> None:
        self.source = read_source(dataset, options, shelf)
        self.dropped, self.units = dict(dataset.dropped), dataset.units
        if isinstance(self.source, Recorded):
            self.dropped["stretches shorter than a window"] = self.source.too_short
        index = self.source.index
        declared = dataset.classes
        if options.get(INSPECTING) and index["label"].isna().all():
            index, declared = index.assign(label="no label"), None
        labels, classes = relabel(index["label"], declared, options.get("classes"))
        if isinstance(self.source, Recorded):
            written = self.source.segments["label"]
            self.stretch_labels = relabel(written, dataset.classes, options.get("classes"))[0]
        self._where = options.get("where") or {}
        kept = matching(index, self._where)
        labelled = labels.notna().to_numpy()
        unlabelled = int(index["label"].isna().sum())
        if isinstance(self.source, Recorded) or not dataset.dropped:  # or it has said why already
            self.dropped["samples without a label"] = unlabelled
        self.dropped["samples of another class"] = int((~labelled).sum()) - unlabelled
        self.dropped["samples left out by where"] = int((labelled & ~kept).sum())
        self.scored = index.assign(label=labels)[labelled & kept].reset_index(drop=True)
        self.calibration = index[index["label"].isna()].reset_index(drop=True)
        occurring = set(self.scored["label"].unique())
        classes = [name for name in classes if name in occurring]
        if len(classes) < (1 if options.get(INSPECTING) else 2):
            raise InputError(f"a score needs two classes or more, and the samples have {classes}")
        positive = options.get("positive")
        if positive is not None and positive not in classes:
            raise InputError(unknown("positive class", positive, classes))
        if positive is None and dataset.positive in classes:
            positive = dataset.positive
        self.outline = self._outline(dataset, classes, positive)

    def training(self, step: float | None) -> tuple[pd.DataFrame, np.ndarray]:
        """Training windows every `step` seconds, and the scored sample that is nearest to each.

        A window is in the training side of the folds that this sample is in, and has its label.
        """
        if step is None or isinstance(self.source, Ready):
            return self.scored, np.arange(len(self.scored))
        windows = self.source.windows(step)
        # All else that `where` can ask about holds for a whole stretch.
        times = {name: test for name, test in self._where.items() if name in ("start", "end")}
        windows = windows[matching(windows, times)].sort_values("end", kind="stable")
        owners = self.scored[["_segment", "end"]].assign(_owner=self.scored.index)
        joined = pd.merge_asof(
            windows, owners.sort_values("end"), on="end", by="_segment", direction="nearest"
        )
        joined = joined.dropna(subset="_owner").sort_values(["_segment", "end"], ignore_index=True)
        return joined, joined["_owner"].to_numpy(dtype=np.intp)

    def calibration_ids(self, name: str, ids: Ids | None) -> np.ndarray | None:
        """The calibration rows' subjects or domains, numbered as the scored ones are; else -1."""
        return pd.Index(ids.names).get_indexer(self.calibration[name]) if ids else None

    def _outline(self, dataset: Dataset, classes: list[str], positive: str | None) -> Outline:
        index = self.scored
        if (twice := index["sample"][index["sample"].duplicated()]).size:
            raise InputError(f"two samples are named '{twice.iloc[0]}'")
        y = pd.Index(classes).get_indexer(index["label"])
        owned = (index["subject"] + "/").fillna("") + index["recording"]
        subjects, domains, folds = (_ids(index[n], index) for n in ("subject", "domain", "fold"))
        recordings, spans = _ids(owned.rename("recording"), index), None
        if recordings and "start" in index and "end" in index:
            spans = np.column_stack([recordings.codes, index[["start", "end"]].to_numpy(float)])
        modalities = {name: self._modality(dataset, name) for name in self.source.kinds}
        rows = digest(classes, positive, y, subjects, recordings, domains, spans)
        calibration = digest(
            [self.calibration[name].tolist() for name in ("subject", "recording", "domain")]
        )
        return Outline(
            classes=tuple(classes),
            positive=positive,
            modalities=modalities,
            samples=index["sample"].to_numpy(dtype=str),
            y=y,
            subjects=subjects,
            recordings=recordings,
            domains=domains,
            folds=folds,
            spans=spans,
            starts=index["start"].to_numpy(float) if "start" in index else None,
            file_rows=index["_row"].to_numpy() if "_row" in index else None,
            surveys={name: self._survey(name) for name in self.source.kinds},
            digest=digest(rows, {name: each.digest for name, each in modalities.items()}),
            rows_digest=digest(rows, calibration),
            stretches_digest=self._stretches_digest(),
            owners=index["_at"].to_numpy(),
            calibration_owners=self.calibration["_at"].to_numpy(),
            recorded=isinstance(self.source, Recorded),
            step=self.source.step or self.source.window,
            dropped={cause: count for cause, count in self.dropped.items() if count},
            ordered=bool(
                dataset.ordered or pd.to_numeric(pd.Series(classes), "coerce").notna().all()
            ),
            simulated=dataset.simulated,
            caveat=dataset.caveat,
            citation=dataset.citation,
            licence=dataset.licence,
        )

    def _modality(self, dataset: Dataset, name: str) -> Modality:
        source = self.source
        recordings = source.recordings.held if isinstance(source, Recorded) else []
        held = [streams.get(name) for streams in recordings]
        return Modality(
            layout=source.layouts[name],
            extractor=dataset.extractors.get(name),
            sensor=dataset.sensors.get(name),
            rate=source.rates.get(name),
            digest=source.digest(name, self.scored),
            calibration_digest=source.digest(name, self.calibration),
            size=source.size(name, self.scored),
            streams=tuple(each.content if each else None for each in held),
            shelved=tuple(each.key if each else None for each in held),
        )

    def _survey(self, name: str) -> Survey:
        parts = chunks(self.source, name, self.scored)
        return Survey.of(self.source.batch(name, part) for part in parts)

    def _stretches_digest(self) -> str:
        if not isinstance(self.source, Recorded):
            return ""
        edges = self.source.segments[["_at", "start", "end"]].to_numpy(float)
        labels = self.stretch_labels.fillna("").tolist()
        return digest(edges, labels, self.scored["_segment"].to_numpy(), repr(self._where))


def read_source(dataset: Dataset, options: Mapping[str, Any], shelf: Shelf | None = None) -> Source:
    """Read a dataset's files, and cut recordings into windows as the options or the dataset say."""
    read = dataset.load()
    if isinstance(read, Samples):
        if options.get("window") or options.get("step"):
            raise InputError("this dataset gives ready samples, so it takes no window or step")
        return Ready(read)
    if not dataset.labelled:
        read = (replace(recording, labels=None) for recording in read)
    recordings = RecordingSet(read, shelf)
    # Only now, since `load` may set these from what it has read.
    window, step = (options.get(name) or getattr(dataset, name) for name in ("window", "step"))
    if step and not window:
        raise InputError("a step needs a window")
    return Recorded(recordings, window, step)


def _ids(names: pd.Series, index: pd.DataFrame) -> Ids | None:
    if names.isna().all():
        return None
    if names.isna().any():
        first = index["sample"][names.isna()].iloc[0]
        raise InputError(f"{names.isna().sum()} samples have no {names.name}, such as '{first}'")
    codes, distinct = pd.factorize(names, sort=True)
    # Names in order can follow the labels (patients first), so their numbers are shuffled.
    shuffled = np.random.RandomState(0).permutation(len(distinct))
    return Ids(shuffled[codes], distinct.to_numpy(dtype=str)[np.argsort(shuffled)])
