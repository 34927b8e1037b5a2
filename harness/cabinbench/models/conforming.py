"""Putting new recordings and samples into the form that a model was trained on, or refusing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cabinbench.data.audio import Clips
from cabinbench.data.batch import Batch
from cabinbench.data.events import Events
from cabinbench.data.recordings import Recording
from cabinbench.data.signals import Signal, Signals
from cabinbench.data.sources import Ready, Source, chunks
from cabinbench.data.streams import Stream, StreamLayout, kind_of
from cabinbench.data.table import Table
from cabinbench.errors import InputError
from cabinbench.models import ranges
from cabinbench.models.manifest import Layout, ModelInputs
from cabinbench.models.resampling import resample

RATE_TOLERANCE = 1.05  # clocks drift, and rates are estimated
LONGER = 3  # how many times the longest training sample a new one may last


def stream_layout(layout: Layout) -> StreamLayout:
    return StreamLayout(layout.kind, tuple(layout.names))


def places(modality: str, names: Sequence[str], given: Sequence[str]) -> list[int]:
    """Return where each of the model's names is among those given, whatever their case."""
    found = _places(names, given)
    if lacking := [name for name in names if name not in found]:
        raise InputError(f"'{modality}' lacks {', '.join(lacking)}, which the model needs")
    return list(found.values())


def _places(names: Sequence[str], given: Sequence[str]) -> dict[str, int]:
    exact = {name: place for place, name in enumerate(given)}
    # A column that is exactly another of the model's names stands for no other.
    others = set(exact) - set(names)
    folded = {name.casefold(): place for name, place in exact.items() if name in others}
    found = {name: exact.get(name, folded.get(name.casefold())) for name in names}
    return {name: place for name, place in found.items() if place is not None}


def usual_rate(layout: Layout, rate: float) -> float:
    """Return the training rate that a measured one is taken for, or else the rate itself."""
    return rate if new_rate(layout, rate) or not layout.rates else _nearest(layout.rates, rate)


def new_rate(layout: Layout, rate: float) -> float | None:
    """Return the rate to which a signal must be resampled, or None if it needs no resampling."""
    nearest = _nearest(layout.rates, rate) if layout.rates else rate
    return nearest if max(nearest / rate, rate / nearest) > RATE_TOLERANCE else None


def _nearest(rates: ranges.Span, rate: float) -> float:
    return min(max(rate, rates[0]), rates[1])


def conform(stream: Stream, layout: Layout, where: str) -> Stream:
    """Return a stream with the model's channels in their order, at the model's rate."""
    if kind_of(stream) != layout.kind:
        raise InputError(f"the model takes {where} as {layout.kind}, not as {kind_of(stream)}")
    if not isinstance(stream, Signal):
        return stream
    if list(stream.channels) != layout.names:
        found = _places(layout.names, stream.channels)
        stream = Signal(
            stream.time, stream.values[:, list(found.values())], list(found), stream.rate
        )
    rate = new_rate(layout, stream.rate)
    if not rate or not (np.diff(stream.time) >= 0).all():  # the latter is refused further on
        return stream
    if layout.lowest_rate and stream.rate * RATE_TOLERANCE < layout.lowest_rate:
        raise InputError(
            f"{where} is sampled at {stream.rate:.4g} Hz, which is too low to give the model's "
            f"features: it was trained at {rate:.4g} Hz, and needs {layout.lowest_rate:.4g} Hz. "
            "Train at the lower rate; or, if its times are not in seconds, set 'time_unit'"
        )
    return resample(stream, rate, [name for name, each in layout.ranges.items() if each.stepped])


def conform_recording(recording: Recording, inputs: ModelInputs, checked: bool) -> Recording:
    """Return the model's modalities of a recording, unlabelled; `checked` refuses odd ranges."""
    streams, whose = {}, "/".join(filter(None, (recording.subject, recording.name)))
    for modality, layout in inputs.modalities.items():
        if (given := recording.streams.get(modality)) is not None:
            where = f"'{modality}' of recording {whose}"
            streams[modality] = stream = conform(given, layout, where)
            if checked and isinstance(stream, Signal) and isinstance(given, Signal):
                ranges.check(layout.ranges, stream.values, stream.channels, where)
                if stream.rate < given.rate:
                    _check_filtering(given, stream, layout, where)
    return replace(recording, streams=streams, labels=None)


def _check_filtering(given: Signal, filtered: Signal, layout: Layout, where: str) -> None:
    """Refuse where training's samples were picked from a faster signal without a filter."""
    columns = _places(filtered.channels, given.channels)
    for (name, place), after in zip(columns.items(), filtered.values.T):
        if name in layout.ranges and ranges.lost(
            layout.ranges[name], given.values[:, place], after
        ):
            raise InputError(
                f"most of '{name}' in {where} is too fast for the model's {filtered.rate:.4g} Hz, "
                f"and filtering it down from {given.rate:.4g} Hz leaves less than any training "
                "recording had; record it as in training, or use --allow-out-of-range"
            )


def conform_batch(batch: Batch, layout: Layout, modality: str) -> Batch:
    """Return ready samples with the model's names in their order, at the model's rate."""
    batch = stream_layout(layout).conform(modality, batch)
    if not isinstance(batch, Signals):
        return batch
    if not any(new_rate(layout, rate) for rate in np.unique(batch.rate[batch.present])):
        return batch
    signals = [each and conform(each, layout, f"'{modality}'") for each in batch]
    spans = ((np.zeros(1), duration) for duration in batch.duration[:, None])
    return stream_layout(layout).cut([(each, *span) for each, span in zip(signals, spans)])


def series(source: Ready, modality: str, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the values (points × channels) of ready samples, by the recording that they are of."""
    owners = (rows["subject"].fillna("") + "/" + rows["recording"].fillna("")).str.strip("/")
    groups = {
        owner: source.batch(modality, rows.iloc[at])
        for owner, at in owners.groupby(owners).indices.items()
    }
    return {str(owner): b.values for owner, b in groups.items() if isinstance(b, Signals | Table)}


def durations(source: Source, rows: pd.DataFrame) -> np.ndarray | None:
    """Return each sample's seconds, or NaN where it has no data; None without a time axis."""
    if not isinstance(source, Ready):
        timed = set(source.kinds.values()) != {"image"}
        return (rows["end"] - rows["start"]).to_numpy(float) if timed else None
    for modality in (name for name, kind in source.kinds.items() if kind not in ("table", "image")):
        batch = source.batch(modality, rows)
        if isinstance(batch, Signals | Events):
            return np.where(batch.present, batch.duration, np.nan)
        if isinstance(batch, Clips):
            spans = (sound.covered() if sound else np.empty(0) for sound in batch.content())
            return np.array([np.ptp(span) if span.size else np.nan for span in spans])
    return None


def check_durations(source: Source, usual: ranges.Span) -> None:
    """Refuse a sample that lasts many times as long as any in training."""
    found = durations(source, source.index)
    if found is not None and (long := np.flatnonzero(found > LONGER * usual[1])).size:
        raise InputError(
            f"{source.index['sample'].iloc[long[0]]} lasts {found[long[0]]:.4g} s and would get "
            "one label, but the model has no window, and its training samples lasted "
            f"{usual[0]:.3g} to {usual[1]:.3g} s; cut it into such events, or set --window"
        )


def window_extremes(
    source: Source, modality: str, rows: pd.DataFrame, layout: StreamLayout
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each sample's least and greatest values by channel, and whether it is whole."""
    parts = []
    for chunk in chunks(source, modality, rows):
        batch = layout.conform(modality, source.batch(modality, chunk))
        if isinstance(batch, Signals):
            full = batch.hi - batch.lo >= 0.9 * batch.duration * batch.rate
            parts.append((*ranges.extremes(batch.values, batch.lo, batch.hi), full[:, None]))
        else:
            assert isinstance(batch, Table)
            parts.append((batch.values, batch.values, np.zeros((len(batch), 1), dtype=bool)))
    least, greatest, full = map(np.vstack, zip(*parts))
    return least, greatest, full


def out_of_range(source: Source, inputs: ModelInputs) -> list[list[str]]:
    """Return for each sample the channels, as `modality.channel`, that training never had so."""
    marks: list[list[str]] = [[] for _ in range(len(source.index))]
    for modality, layout in inputs.modalities.items():
        if layout.ranges:
            found = window_extremes(source, modality, source.index, stream_layout(layout))
            known = [layout.ranges.get(name) for name in layout.names]
            for row, channel in np.argwhere(ranges.outside(known, *found)).tolist():
                marks[row].append(f"{modality}.{layout.names[channel]}")
    if (
        inputs.durations
        and not inputs.window
        and (lasting := durations(source, source.index)) is not None
    ):
        shortest, longest = inputs.durations
        unusual = (LONGER * lasting < shortest) | (lasting > LONGER * longest)
        for row in np.flatnonzero(unusual).tolist():
            marks[row].append("duration")
    return marks
