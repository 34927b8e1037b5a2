"""How a window differs from the minutes before it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from cabinbench import Extractor, Signals, Table
from cabinbench_plugins.extractors.channels import Patterns, matching
from cabinbench_plugins.extractors.sliding import first_points, moving_summaries, summarise

RATIO = 3  # of each time scale to the next shorter one

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Statistics = Iterator[tuple[str, np.ndarray]]


class Drift(Extractor):
    """Each channel's level, spread and change in the window, set against the recent past.

    The window is extended back by `history` seconds, by a third of that, and so on for `scales`
    spans. Each span is described, and compared with the window and with the next shorter span.
    The mean and change of the last `smoothing` seconds are also placed among their moving averages
    over each span, which show how far the channel usually wanders.

    Early in a recording a span holds what there is; no column counts its points, since their
    number would be a clock. Time is linear in the recording, whatever the history.
    """

    history: Seconds = 240.0
    scales: Annotated[int, Field(ge=1, le=8)] = 3
    smoothing: Seconds = 30.0
    channels: Patterns | None = None

    kinds = ("signal",)

    def transform(self, batch: Signals) -> Table:
        pasts = [0, *(self.history / RATIO**power for power in reversed(range(self.scales)))]
        starts = [first_points(batch, self.history - past) for past in pasts]
        points = np.round(batch.rate * self.smoothing).clip(2).astype(int)
        columns: dict[str, np.ndarray] = {}
        for channel in matching(batch, self.channels):
            values = batch.values[:, channel].astype(float)
            values[np.isinf(values)] = np.nan
            spans = [Span(values, lo, batch.hi, past) for lo, past in zip(starts, pasts)]
            found = _describe(spans) + _wandering(values, spans[1:], points)
            columns |= {f"{batch.channels[channel]}_{name}": x for name, x in found}
        table = np.column_stack(list(columns.values()))
        return Table(np.where(np.isinf(table), np.nan, table), list(columns))


class Span:
    """One channel's statistics over each window and the `past` seconds before it."""

    @np.errstate(invalid="ignore", divide="ignore")
    def __init__(self, values: np.ndarray, lo: np.ndarray, hi: np.ndarray, past: float) -> None:
        self.name = f"{past:.3g}s" if past < 100 else f"{past:.0f}s"
        self.lo, self.hi = lo, hi
        self.level = level = summarise(values, lo, hi)
        change = summarise(np.abs(np.diff(values)), lo, np.maximum(hi - 1, lo))
        self.missing = 1 - level.count / (hi - lo)
        self.sizes = {"std": level.std, "range": level.max - level.min, "change": change.mean}


def _describe(spans: list[Span]) -> list[tuple[str, np.ndarray]]:
    window, *longer = spans
    pairs = dict.fromkeys([*((window, span) for span in longer), *pairwise(longer)])
    floor = longer[-1].level.std / 1000  # for logarithms, in the channel's own units
    with np.errstate(invalid="ignore", divide="ignore"):
        return [
            *((f"{name}_{span.name}", x) for span in longer for name, x in _own(span, floor)),
            *(
                (f"{name}_{short.name}_vs_{long.name}", x)
                for short, long in pairs
                for name, x in _contrasts(short, long, floor)
            ),
        ]


def _own(span: Span, floor: np.ndarray) -> Statistics:
    yield "mean", span.level.mean
    yield "missing", span.missing
    yield from ((f"log_{name}", np.log(size + floor)) for name, size in span.sizes.items())


def _contrasts(short: Span, long: Span, floor: np.ndarray) -> Statistics:
    shift = short.level.mean - long.level.mean
    yield "shift", shift
    yield "z", shift / long.level.std
    yield "missing", short.missing - long.missing
    for name, size in short.sizes.items():
        yield f"log_{name}", np.log((size + floor) / (long.sizes[name] + floor))


@np.errstate(invalid="ignore", divide="ignore")
def _wandering(
    values: np.ndarray, spans: list[Span], points: np.ndarray
) -> list[tuple[str, np.ndarray]]:
    """Place the latest moving average, of each sample's `points`, among those of each span."""
    found, starts, hi = [], [span.lo for span in spans], spans[0].hi
    for series, x, fewer in [("mean", values, 0), ("change", np.abs(np.diff(values)), 1)]:
        latest, summaries = moving_summaries(x, starts, hi - fewer, points - fewer)
        for span, past in zip(spans, summaries):
            found += [
                (f"moving_{series}_place_{span.name}", (latest - past.min) / (past.max - past.min)),
                (f"moving_{series}_z_{span.name}", (latest - past.mean) / past.std),
                (f"moving_{series}_log_std_{span.name}", np.log(past.std / spans[-1].level.std)),
            ]
    return found
