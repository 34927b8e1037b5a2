"""Measuring the training data at export: its ranges, its rates, and how low a rate may fall."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cabinbench.data.signals import Signal, Signals
from cabinbench.data.sources import Ready, Source
from cabinbench.data.streams import Stream
from cabinbench.evaluation.loaded import Loaded
from cabinbench.models import conforming, ranges
from cabinbench.models.manifest import Layout, ModelInputs, SavedDataset
from cabinbench.models.resampling import reach, resample
from cabinbench.models.windows import ChosenWindows

MOST_VALUES = 2**26  # that are measured of one modality
# The shares of the training rate that are tried, until the probabilities move by more than DRIFT.
SHARES, DRIFT = (0.8, 0.5, 0.25, 0.1), 0.05
PROBE_WINDOWS, PROBE_VALUES, PROBE_MARGIN = (16, 96), 2**20, 300.0


def profile(data: Loaded, dataset: SavedDataset, modalities: Iterable[str]) -> ModelInputs:
    """Return what a model must know of its training data, and of those drivers' calibration."""
    source, rest = data.source, data.calibration
    theirs = rest["subject"].isin(data.scored["subject"])
    rows = pd.concat([data.scored, rest[theirs]]).sort_values("_at", kind="stable")
    lasting = None if source.window else conforming.durations(source, data.scored)
    timed = lasting is not None and np.isfinite(lasting).any()
    return ModelInputs(
        dataset=dataset,
        window=source.window,
        step=source.step,
        durations=(np.nanmin(lasting), np.nanmax(lasting)) if timed else None,  # type: ignore[arg-type]
        modalities={
            m: _layout(source, m, rows, data.units.get(m, {})) for m in dict.fromkeys(modalities)
        },
    )


def _layout(source: Source, modality: str, rows: pd.DataFrame, units: Mapping[str, str]) -> Layout:
    layout = source.layouts[modality]
    known = {"kind": layout.kind, "names": list(layout.names), "units": dict(units)}
    if layout.kind not in ("signal", "table"):
        return Layout.model_validate(known | {"rates": None, "lowest_rate": None, "ranges": {}})
    recordings, rates = _recordings(source, modality, rows)
    least, greatest, full = conforming.window_extremes(source, modality, rows, layout)
    swings = np.fmin.reduce(np.where(full, greatest - least, np.nan))
    lasting = conforming.durations(source, rows) if rates else None
    points = 1 if lasting is None else max(int(np.nanmedian(lasting) * min(rates)), 1)
    measured = ranges.measure(recordings, layout.names, points, swings) if recordings else {}
    span = (min(rates), max(rates)) if rates else None
    return Layout.model_validate(
        known | {"rates": span, "lowest_rate": span and span[0], "ranges": measured}
    )


def _recordings(
    source: Source, modality: str, rows: pd.DataFrame
) -> tuple[list[np.ndarray], set[float]]:
    """Each recording's values under all of the modality's channels, and the rates that occur."""
    if isinstance(source, Ready):
        batch = source.batch(modality, rows)
        rates = set(batch.rate[batch.present].tolist()) if isinstance(batch, Signals) else set()
        return [
            each for each in conforming.series(source, modality, rows).values() if len(each)
        ], rates
    numbers, names = rows["_at"].unique().tolist(), source.layouts[modality].names
    recordings, rates = [], set()
    for signal in (source.stream(number, modality) for number in numbers):
        if isinstance(signal, Signal) and len(signal.time):
            values = _some(signal.values, MOST_VALUES // len(numbers) // len(names))
            recordings.append(
                pd.DataFrame(values, None, list(signal.channels))
                .reindex(columns=names)
                .to_numpy(float)
            )
            rates.add(float(signal.rate))
    return recordings, rates


def _some(values: np.ndarray, points: int) -> np.ndarray:
    """Whole stretches, evenly spread, of about so many points in all."""
    size = ranges.LONGEST_STRETCH
    if len(values) <= max(points, 2 * size):
        return values
    starts = np.linspace(0, len(values) - size, max(points // size, 2)).astype(int)
    return np.vstack([values[start : start + size] for start in starts])


def with_lowest_rates(
    inputs: ModelInputs,
    data: Loaded,
    margins: Mapping[str, tuple[float, float]],
    probabilities: Callable[[Source], np.ndarray],
) -> ModelInputs:
    """Add for each signal the lowest rate at which the model still gives the same answers.

    Some training windows are slowed down, both through a filter and by dropping samples, and
    resampled as new data would be. `margins` are the seconds needed before and after a window.
    """
    source, rows, layouts = data.source, data.scored, inputs.modalities
    rates = {name: layout.rates[0] for name, layout in layouts.items() if layout.rates}
    if isinstance(source, Ready) or not rates:
        return inputs
    before, after = np.minimum(np.max(list(margins.values()), axis=0), PROBE_MARGIN)
    seconds = before + (rows["end"] - rows["start"]).mean() + after
    values = sum(seconds * rate * len(layouts[name].names) for name, rate in rates.items())
    count = min(int(np.clip(PROBE_VALUES / values, *PROBE_WINDOWS)), len(rows))
    chosen = rows.iloc[np.sort(np.random.RandomState(0).permutation(len(rows))[:count])]
    start, end = (chosen[name].to_numpy(float) for name in ("start", "end"))
    # Sound and pictures are left out: they are slow, and the signals then count for more.
    timed = [name for name, layout in layouts.items() if layout.kind in ("signal", "events")]
    excerpts = [
        {
            name: _excerpt(stream, first - before, last + after, layouts[name], name)
            for name in timed
            if (stream := source.stream(number, name)) is not None
        }
        for number, first, last in zip(chosen["_at"], start, end)
    ]
    forms = {name: conforming.stream_layout(layout) for name, layout in layouts.items()}

    def answers(recordings: list[dict[str, Stream]]) -> np.ndarray:
        return probabilities(ChosenWindows(recordings, forms, np.arange(count), start, end))

    def drift(name: str, rate: float, filtered: bool) -> float:
        layout = layouts[name].model_copy(update={"lowest_rate": None})
        slowed = [
            streams
            | {
                name: conforming.conform(
                    resample(signal, rate, () if filtered else layout.names), layout, name
                )
            }
            if isinstance(signal := streams.get(name), Signal)
            else streams
            for streams in excerpts
        ]
        return float(np.abs(answers(slowed) - usual).sum(axis=1).mean() / 2)

    usual, found = answers(excerpts), dict(layouts)
    for name, rate in rates.items():
        for share in SHARES:
            if any(drift(name, share * rate, filtered) > DRIFT for filtered in (True, False)):
                break
            found[name] = layouts[name].model_copy(update={"lowest_rate": share * rate})
    return inputs.model_copy(update={"modalities": found})


def _excerpt(stream: Stream, start: float, end: float, layout: Layout, name: str) -> Stream:
    if not isinstance(stream, Signal):
        return stream
    spare = reach(stream.rate, SHARES[-1] * stream.rate)
    kept = slice(*np.searchsorted(stream.time, [start - spare, end + spare]))
    part = replace(stream, time=stream.time[kept], values=stream.values[kept].copy())
    return conforming.conform(part, layout, name)
