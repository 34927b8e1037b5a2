"""Measure what a modality holds: its channels' values, its extent, and its empty samples."""

import time
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from cabinbench.contracts.context import Context
from cabinbench.data.batch import Batch
from cabinbench.data.events import EventLog
from cabinbench.data.signals import Signals
from cabinbench.data.sources import Recorded, Source, chunks
from cabinbench.data.streams import Stream, StreamLayout
from cabinbench.data.table import Table
from cabinbench.pipeline.pipeline import Branch, Pipeline

PATIENCE = 10.0  # seconds, after which no further samples of a modality are tried
MEDIA_CHUNK = 16  # clips or pictures between looks at the clock


class Emptiness(NamedTuple):
    """How many samples have no data or no features, and on how many the extractors were tried."""

    empty: int
    tried: int


def channel_summary(source: Source, modality: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Return each channel's share of missing values, and its least, median and greatest value.

    Of data that comes in several chunks, the median is that of evenly spaced points.
    """
    if source.kinds[modality] not in ("signal", "table"):
        return pd.DataFrame()
    parts, points = list(chunks(source, modality, rows)), 0
    missing, ends, kept = [], [], []
    for part in parts:
        batch = source.batch(modality, part)
        assert isinstance(batch, Signals | Table)
        values = pd.DataFrame(batch.values, columns=source.layouts[modality].names, copy=False)
        points += len(values)
        missing.append(values.isna().sum())
        ends.append(pd.DataFrame([values.min(), values.max()]))
        kept.append(values.iloc[:: len(parts)].copy())
    summary = {"missing %": 100 * sum(missing) / max(points, 1), "min": pd.concat(ends).min()}
    return pd.DataFrame(
        summary | {"median": pd.concat(kept).median(), "max": pd.concat(ends).max()}
    )


def extent(source: Source, modality: str, rows: pd.DataFrame) -> dict[str, object]:
    """Return the rate, gaps, points and seconds of the recordings that these samples lie in."""
    rates: list[float] = []
    facts = pd.Series(dtype=float)
    if isinstance(source, Recorded):
        for stream in filter(None, (source.stream(at, modality) for at in rows["_at"].unique())):
            facts = facts.add(pd.Series(_extent(stream)), fill_value=0)
            rates += [rate] if (rate := getattr(stream, "rate", None)) else []
    elif isinstance(batch := source.batch(modality, rows), Signals):
        rates = batch.rate[batch.present].tolist()
    ends = dict.fromkeys(f"{round(pick(rates), 2):g}" for pick in (min, max) if rates)
    counted = {name: round(n, 1) if name == "seconds" else int(n) for name, n in facts.items()}
    return {
        "Hz": " to ".join(ends) or None,
        **dict.fromkeys(("gaps", "points", "seconds")),
    } | counted


def _extent(stream: Stream) -> dict[str, float]:
    if isinstance(stream, EventLog):
        return {"points": len(stream.start)}
    covered = stream.covered()
    points = {"points": len(stream.time)} if hasattr(stream, "time") else {}
    return {"gaps": max(len(covered) - 1, 0), "seconds": np.diff(covered).sum(), **points}


def emptiness(source: Source, modality: str, rows: pd.DataFrame, pipeline: Pipeline) -> Emptiness:
    """Count the samples that would have no features, by running the extractors that need no fit.

    An extractor that does not suit the data raises its own `InputError`.
    """
    branches = [branch for branch in pipeline.branches if branch.modality == modality]
    chain = pipeline.preprocessing.get(modality)
    if source.kinds[modality] == "table":  # it is features already
        return Emptiness(int((~source.batch(modality, rows).present).sum()), len(rows))
    # Tracking a face through even one recording can take minutes.
    trying = not (chain and source.kinds[modality] == "image")
    if trying:
        for stage in (stage for branch in branches for stage in branch.stateless):
            stage.start(Context())
        if chain:
            chain.start(Context())
    empty, tried, deadline = 0, 0, time.monotonic() + PATIENCE
    made: dict[int, dict[str, Stream]] = {}
    for part in _small_chunks(source, modality, rows):
        filled = source.batch(modality, part).present
        if trying and (not tried or time.monotonic() < deadline):
            if chain:
                made = {
                    at: made.get(at) or (chain.apply(raw, Context()) if raw else {})
                    for at in part["_at"].unique().tolist()
                    for raw in [source.stream(at, modality)]
                }
            batches = (_batch(source, pipeline, branch, part, made) for branch in branches)
            filled = filled & np.any(list(map(_has_features, branches, batches)), axis=0)
            tried += len(part)
        empty += int((~filled).sum())
    return Emptiness(empty, tried)


def _small_chunks(source: Source, modality: str, rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    for part in chunks(source, modality, rows):
        size = MEDIA_CHUNK if source.kinds[modality] in ("audio", "image") else len(part)
        yield from (part.iloc[at : at + size] for at in range(0, len(part), size))


def _batch(
    source: Source,
    pipeline: Pipeline,
    branch: Branch,
    rows: pd.DataFrame,
    made: dict[int, dict[str, Stream]],
) -> Batch:
    """Cut a branch's samples, from the streams that preprocessing `made` if it has any."""
    if not (chain := pipeline.preprocessing.get(branch.modality)):
        return source.batch(branch.modality, rows, branch.history)
    name = chain.stream_names(branch.modality)[branch.stream]
    streams = {at: outputs.get(name) for at, outputs in made.items()}
    declared = StreamLayout(chain.outputs[name].kind, chain.outputs[name].event_types)
    layout = reduce(StreamLayout.including, streams.values(), declared)
    return source.cut(branch.modality, rows, layout, streams.get, branch.history)


def _has_features(branch: Branch, batch: Batch) -> np.ndarray:
    for stage in branch.stateless:
        batch = stage.apply(batch, Context())
    return batch.present
