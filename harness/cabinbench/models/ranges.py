"""What each channel looked like in training, and whether new data looks like it.

A whole recording that is many times off has the wrong unit or a dead sensor, and is refused. A
single window that is off is only marked.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from cabinbench.errors import InputError
from cabinbench.models.records import Record

# How many times outside every training recording a new one must be. It grows for a channel whose
# training recordings differ widely among themselves.
MARGIN = 4
# A window is marked when it leaves the training values by this share of their range.
WINDOW_MARGIN = 0.25
# A sensor that lacked this share of its values, as eye trackers do, is known to lose its hold.
UNRELIABLE = 0.1
FEWEST_POINTS = 8  # for a spread
LONGEST_STRETCH = 1 << 16  # points
MOST_STEPS = 12  # distinct whole numbers in a channel of states, such as a gear
# The factors between common units, each of which also applies inverted.
UNITS = {
    57.2958: "radians and degrees",
    9.80665: "g and m/s²",
    60.0: "per second and per minute",
    100.0: "a share and a percentage",
    1e3: "a unit and its thousandth",
    1e6: "a unit and its millionth",
}
Span = tuple[float, float]


class Stretches(Record):
    """The least and greatest statistics among training stretches of about so many `points`.

    Short stretches vary more than long ones, so a recording is compared with those of its length.
    `level` is the median, `spread` the standard deviation, and `bulk` the width of the middle 80%.
    """

    points: Annotated[int, Field(gt=0)]
    level: Span
    spread: Span | None
    bulk: Span | None


class Range(Record):
    """One channel or column in training.

    `swing` is the least by which it moved within a window, and `missing` the share that it lacked.
    """

    values: Span
    swing: float
    missing: float
    stepped: bool
    stretches: list[Stretches]

    def at_any_level(self) -> Range:
        """Return the range for a model that centres each driver, and so minds no offset."""
        everywhere = {"level": (-np.inf, np.inf)}
        stretches = [each.model_copy(update=everywhere) for each in self.stretches]
        return self.model_copy(update={"values": (-np.inf, np.inf), "stretches": stretches})


def measure(
    recordings: Sequence[np.ndarray], names: Sequence[str], shortest: int, swings: np.ndarray
) -> dict[str, Range]:
    """Return the range of each channel that has values. A recording is points × channels.

    `shortest` is the number of points in a window, and `swings` each channel's least in one.
    """
    usual = min(int(np.median([len(each) for each in recordings])), LONGEST_STRETCH)
    longer = {usual // part for part in (1, 2, *(4**power for power in range(1, 9)))}
    sizes = sorted({min(shortest, usual), *(size for size in longer if size > shortest)} - {0})
    ranges = {}
    for channel, name in enumerate(names):
        series = [known for each in recordings if len(known := _known(each[:, channel]))]
        if not series:
            continue
        values = np.concatenate(series)
        ranges[name] = Range(
            values=(values.min(), values.max()),
            swing=np.nan_to_num(swings[channel]),
            missing=_rounded(1 - len(values) / sum(map(len, recordings))),
            stepped=(values == values.round()).all() and len(np.unique(values)) <= MOST_STEPS,
            stretches=[found for size in sizes if (found := _envelope(series, size))],
        )
    return ranges


def check(
    ranges: Mapping[str, Range], values: np.ndarray, names: Sequence[str], where: str
) -> None:
    """Refuse a recording (points × channels) in which a channel is far from all of training."""
    faults = [
        f"'{name}' {fault}"
        for channel, name in enumerate(names)
        if name in ranges and (fault := _fault(ranges[name], _known(values[:, channel]), name))
    ]
    if faults:
        more = f"\n  and {len(faults) - 5} more" if len(faults) > 5 else ""
        listed = "".join(f"\n  {fault}" for fault in faults[:5])
        raise InputError(
            f"{where} is unlike every training recording:{listed}{more}\n"
            "If the data is right as it is, use --allow-out-of-range"
        )


def lost(known: Range, before: np.ndarray, after: np.ndarray) -> bool:
    """Whether a filter took most of a channel's variance, and left less than training ever had."""
    before, after = _known(before), _known(after)
    usual = _of_length(known, len(after))
    if not usual or not usual.spread:
        return False
    spread = np.median(_statistics(after, usual.points)[1])
    return bool(2 * after.var() < before.var() and spread < usual.spread[0])


def extremes(values: np.ndarray, lo: np.ndarray, hi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the greatest of `values[lo:hi]`, as windows × channels, or NaN."""
    if len(lo) == 1:  # as in a live stream; one window needs no ordering
        window = values[lo[0] : hi[0]]
        low, high = (f.reduce(window, keepdims=True, initial=np.nan) for f in (np.fmin, np.fmax))
        return low, high
    # reduceat also reduces what lies between two windows, so they go in order.
    order = np.argsort(lo, kind="stable")
    padded = np.vstack([values, np.full(values.shape[1], np.nan)])
    edges = np.column_stack([lo, hi])[order].ravel()
    least, greatest = np.full((2, len(lo), values.shape[1]), np.nan)
    least[order], greatest[order] = (f.reduceat(padded, edges)[::2] for f in (np.fmin, np.fmax))
    least[hi <= lo] = greatest[hi <= lo] = np.nan
    return least, greatest


def outside(
    ranges: Sequence[Range | None], least: np.ndarray, greatest: np.ndarray, full: np.ndarray
) -> np.ndarray:
    """Return which channels of which windows are out of range, or too still in a `full` one."""
    known = [(*each.values, each.swing) if each else (np.nan,) * 3 for each in ranges]
    low, high, swing = np.array(known).T
    margin = WINDOW_MARGIN * (high - low)
    still = full & (greatest - least < swing / 2)
    return (least < low - margin) | (greatest > high + margin) | still


def _known(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)].astype(float)


def _statistics(values: np.ndarray, size: int) -> np.ndarray:
    """The level, spread and bulk of equal stretches that have at least `size` points each."""
    count = max(len(values) // size, 1)
    stretches = values[: len(values) // count * count].reshape(count, -1)
    low, level, high = np.quantile(stretches, [0.1, 0.5, 0.9], axis=1)
    return np.array([level, (stretches - level[:, None]).std(axis=1), high - low])


def _envelope(series: Sequence[np.ndarray], size: int) -> Stretches | None:
    # A shorter recording counts too, whole, unless it is a scrap.
    usable = [_statistics(each, size) for each in series if 4 * len(each) >= size]
    if not usable:
        return None
    level, spread, bulk = ((_rounded(v.min()), _rounded(v.max())) for v in np.hstack(usable))
    if size < FEWEST_POINTS:
        return Stretches(points=size, level=level, spread=None, bulk=None)
    return Stretches(points=size, level=level, spread=spread, bulk=bulk)


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _margin(low: float, high: float) -> float:
    return max(MARGIN, np.sqrt(high / low)) if low > 0 else MARGIN


def _of_length(known: Range, points: int) -> Stretches | None:
    return next((each for each in reversed(known.stretches) if each.points <= points), None)


def _fault(known: Range, values: np.ndarray, name: str) -> str | None:
    if not (usual := _of_length(known, len(values))):
        return None
    level, spread, bulk = np.median(_statistics(values, usual.points), axis=1)
    low, high = usual.level
    # At its usual level, away from 0, the unit is right. Its lapses are then nothing new.
    if known.missing > UNRELIABLE and low * high > 0 and low <= level <= high:
        return None
    if usual.spread and usual.bulk:
        had = f"{usual.spread[0]:.3g} to {usual.spread[1]:.3g} in training"
        # One that mostly rested in some training recording, such as a brake, may stay at rest.
        if usual.bulk[0] > 0 and not np.ptp(values):
            return f"is flat at {level:.3g}, and had a spread of {had}; is its sensor dead?"
        # Both must agree: a few spikes move the spread alone.
        sides = _side(spread, usual.spread) + _side(bulk, usual.bulk)
        if abs(sides) == 2 and usual.spread[1] > 0:
            return (
                f"has a spread of {spread:.3g}, and had {had}{_advice(name, spread, usual.spread)}"
            )
    sign, (calm, noise) = 1 if high >= -low else -1, usual.spread or (0.0, 0.0)
    near, far = sorted((sign * low, sign * high))
    margin = _margin(near, far)
    # A channel that never moved from 0 has no scale to be off by.
    too_far = far + noise > 0 and abs(level) > margin * (far + noise)
    too_near = near > calm and (sign * level + spread) * margin < near
    if known.stepped or not (too_far or too_near):
        return None
    found = f"has a level of {level:.3g}, and had {low:.3g} to {high:.3g} in training"
    return found + (_advice(name, level, usual.level) if near > 0 else "")


def _side(value: float, usual: Span) -> int:
    """1 if the value lies many times above the span, -1 if as far below it, else 0."""
    low, high = usual
    return int(value > high * _margin(low, high)) - int(value * _margin(low, high) < low)


def _advice(name: str, found: float, usual: Span) -> str:
    """Name the `scale` that would bring a statistic into its range: a known one where one would."""
    if not found:
        return "; is its sensor dead?"
    ideal = np.copysign(np.sqrt(usual[0] * usual[1]) or usual[1] / 2, usual[1]) / found
    low, high = sorted(abs(end) for end in usual)
    factors = {factor**power: units for factor, units in UNITS.items() for power in (1, -1)}
    fitting = [f for f in factors if ideal > 0 and low / 1.25 <= abs(found) * f <= high * 1.25]
    # A statistic is too rough to tell 57.3 from 100, so of those that are near, the first is named.
    if fitting := sorted(fitting, key=lambda f: max(abs(np.log(f / ideal)), np.log(2.5))):
        units = factors[fitting[0]]
        return f"; scale = {{ {name} = {fitting[0]:.6g} }} would explain it, as between {units}"
    return f"; scale = {{ {name} = {ideal:.2g} }} would explain it"
