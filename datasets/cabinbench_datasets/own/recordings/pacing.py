"""The rate and the sample times of a log whose stamps are uneven.

Many devices sample evenly, but their rows are stamped when a packet arrives, or by a clock that
is coarser than the samples. The steps between such stamps say nothing of the rate; the count of
samples over a span of time does. The stamps of other logs are true, and only have holes.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

PAUSE = 0.25  # seconds; a shorter step is no gap
WRITING = 0.0015  # seconds; a logger stamps the rows of one packet closer together than this
CATCH_UP = 8  # packets within which a late one is made up for
KNOT = 256  # packets between the points at which the two clocks are compared


class Pace(NamedTuple):
    """Rising times, one for each stamp, and the rate in Hz.

    `bunched` is true if the stamps came in packets or pairs.
    """

    time: np.ndarray
    rate: float
    bunched: bool = False


def pace(stamps: np.ndarray) -> Pace:
    """Return the times and rate of stamps that never fall, and are not all the same."""
    steps, period = np.diff(stamps), mean_step(stamps)
    if np.mean(steps < period / 2) > 0.15:
        first = np.flatnonzero(np.r_[True, steps > 0.75 * period])
        if _are_packets(stamps, first) and (even := _evened(stamps, first)):
            # Pairs with a stamp each come from two cameras, one for each eye, and are timed truly.
            paired = steps.all() and np.median(np.diff(first)) <= 2 and 2 * period <= PAUSE
            return even._replace(time=stamps) if paired else even
    rate = _rate(stamps, period)
    return Pace(_untied(stamps, rate), rate)


def mean_step(stamps: np.ndarray) -> float:
    """Return the seconds per row over long spans, of which a few may hold a gap."""
    lag = min(max(len(stamps) // 4, 1), 4096)
    typical = np.median(stamps[lag:] - stamps[:-lag]) / lag
    return float(typical or np.ptp(stamps) / (len(stamps) - 1))


def _rate(stamps: np.ndarray, period: float) -> float:
    """Return the rate of stamps that may be rounded or jittered, or have lost samples."""
    steps = np.diff(stamps)
    moves = steps[steps > 0]
    middle = np.quantile(moves, 0.5, method="lower")
    # Lost samples leave steps that are multiples of a frequent shortest one.
    shortest = moves[moves < 1.2 * np.quantile(moves, 0.02, method="lower")]
    multiples = moves / shortest.mean()
    on_grid = 4 * len(shortest) > len(moves) and np.mean(abs(multiples - multiples.round()) < 0.2)
    # A mean, since rounded stamps bias the median.
    step = shortest.mean() if on_grid > 0.95 else moves[moves < 1.75 * middle].mean()
    jittered = np.mean(steps < 0.45 * step) > 0.02 and len(steps) > 2 * CATCH_UP
    if jittered or period > 1.15 * step or (step < 0.9 * middle):
        even = _evened(stamps, np.flatnonzero(np.r_[True, steps > 0]), 0.85)
        if even and abs(even.rate * period - 1) < (0.2 if jittered else 0.02):
            return even.rate
    return _rounded(1 / (steps[steps <= max(10 * step, PAUSE)].mean() if jittered else step))


def _untied(stamps: np.ndarray, rate: float) -> np.ndarray:
    """Spread rows that share a stamp over the free time before it, and then over that after it."""
    stamp, first, count = np.unique(stamps, return_index=True, return_counts=True)
    if len(stamp) == len(stamps):
        return stamps
    free = np.r_[0, np.diff(stamp) - 1 / rate].clip(0)
    start = stamp - np.minimum(free, (count - 1) / rate)
    spacing = np.minimum(1 / rate, np.r_[np.diff(start), np.inf] / count)
    place = np.arange(len(stamps)) - np.repeat(first, count)
    return np.repeat(start, count) + place * np.repeat(spacing, count)


def _rounded(rate: float) -> float:
    return float(f"{rate:.4g}")


def _are_packets(stamps: np.ndarray, first: np.ndarray) -> bool:
    """Tell packets from short trials with pauses between them, whose stamps are true."""
    if len(first) < 3:
        return False
    steps = np.diff(stamps)
    within = np.delete(steps, first[1:] - 1)
    if steps.all() and len(within) and np.median(within) > WRITING:
        return False
    interval = np.median(np.diff(stamps[first]))
    length = np.median(stamps[first[1:] - 1] - stamps[first[:-1]])
    return bool(interval <= PAUSE or length == 0 or (interval <= 2 and length < interval / 10))


def _evened(stamps: np.ndarray, first: np.ndarray, share: float = 0.6) -> Pace | None:
    """Fit an even clock to the packets that begin at the rows `first`; None if none fits.

    `share` of the intervals between packets are taken to be ordinary, without a loss.
    """
    if len(first) < 3:
        return None
    arrival = stamps[first]
    interval = float(np.quantile(np.diff(arrival), share, method="lower"))
    stretches = np.split(np.arange(len(first)), _losses(arrival, first, interval))
    sizes = np.diff(first)
    # Enough cuts would fit any stamps, so only packets of a fixed size may be lost often.
    fixed = np.mean(sizes[sizes > 1] == np.median(sizes)) > 0.9 if np.median(sizes) > 1 else False
    if len(stretches) > 2 + len(first) / (2 if fixed else 8):
        return None
    # The first packet of a stretch may be incomplete.
    whole = [packets[1:] if len(packets) > 2 else packets for packets in stretches]
    rows = np.concatenate([first[packets] - first[packets].mean() for packets in whole])
    times = np.concatenate([arrival[packets] - arrival[packets].mean() for packets in whole])
    if not rows.any():
        return None
    rate = (rows @ rows) / (rows @ times)
    # Devices mostly have whole rates, and the stamps cannot tell one from a rate this near it.
    error = rate**2 * np.std(times - rows / rate) / np.sqrt(rows @ rows)
    rate = round(rate) if abs(rate - round(rate)) < min(3 * error, rate / 100) else rate
    delay, time = arrival - first / rate, np.arange(len(stamps)) / rate
    ends = [*(first[packets[0]] for packets in stretches[1:]), len(stamps)]
    for packets, end in zip(stretches, ends):
        knots = np.array_split(packets, -(-len(packets) // KNOT))
        at, lag = zip(*((first[knot].mean(), np.median(delay[knot])) for knot in knots))
        time[first[packets[0]] : end] += np.interp(np.arange(first[packets[0]], end), at, lag)
    if np.quantile(np.abs(time[first] - arrival), 0.9) > 1.25 * interval:
        return None
    return Pace(_untied(np.maximum.accumulate(time), rate), _rounded(rate), bunched=True)


def _losses(arrival: np.ndarray, first: np.ndarray, interval: float) -> np.ndarray:
    """Return the packets that follow lost ones: they are late, and later ones never catch up."""
    lag = min(CATCH_UP, max(len(first) // 4, 1))
    period = np.median((arrival[lag:] - arrival[:-lag]) / (first[lag:] - first[:-lag]))
    # Where late packets far outnumber early ones they follow losses, which overstate the period.
    excess = np.diff(arrival) - period * np.diff(first)
    ordinary = np.abs(excess) < 0.5 * interval
    if (excess > 0.5 * interval).sum() > 2 * (excess < -0.5 * interval).sum() and ordinary.any():
        period = np.diff(arrival)[ordinary].sum() / np.diff(first)[ordinary].sum()
    delay = arrival - period * first
    nearby = sliding_window_view(np.pad(delay, CATCH_UP, "edge"), CATCH_UP)
    # Where packets are punctual, even one lost sample shows.
    least = min(0.6 * interval, 0.6 * period + 6 * np.quantile(np.abs(np.diff(delay)), 0.75))
    late = 1 + np.flatnonzero(np.diff(delay) > least)
    late = late[(late > 1) | (delay[1] - delay[0] > interval)]  # the first may be incomplete
    before = np.maximum(np.median(nearby[late], axis=1), delay[late - 1])
    return late[nearby[late + CATCH_UP].min(axis=1) - before > least]
