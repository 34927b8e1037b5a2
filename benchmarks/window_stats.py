"""Mean, median and standard deviation of 11 signals at 60 Hz, against pandas `rolling`.

Both run on one thread. Ours includes finding the windows by timestamp.
"""

from functools import partial

import numpy as np
import pandas as pd

from cabinbench import Signal, Signals, make
from timing import compare, timed

RATE = 60
CHANNELS = [f"signal{number}" for number in range(11)]
# Hours of recording, then window and step in seconds. The first three show the growth with length.
CASES = [(0.25, 1, 0.1), (1, 1, 0.1), (4, 1, 0.1), (1, 3, 1.5), (1, 30, 5)]


def ours(values: np.ndarray, window: float, step: float) -> np.ndarray:
    starts = np.arange(0, len(values) - round(window * RATE) + 1, round(step * RATE)) / RATE
    signal = Signal.regular(values, CHANNELS, RATE)
    batch = Signals.cut([(signal, starts, starts + window)], CHANNELS)
    return make("extractor", "window_stats").transform(batch).values


def theirs(values: np.ndarray, window: float, step: float) -> np.ndarray:
    size, stride = round(window * RATE), round(step * RATE)
    # `step` spares pandas the windows that nobody asked for. It counts from the first row, so a
    # row in front puts the ends of our windows on its grid.
    frame = pd.DataFrame(np.vstack([values[:1], values]))
    rolling = frame.rolling(size, step=stride)
    stats = np.stack([rolling.mean(), rolling.median(), rolling.std()], axis=2)
    return stats[size // stride :].reshape(-1, 3 * len(CHANNELS))


def main() -> None:
    random = np.random.default_rng(0)
    ours(random.normal(size=(600, len(CHANNELS))), 1, 0.1)
    for hours, window, step in CASES:
        values = random.normal(size=(round(hours * 3600 * RATE), len(CHANNELS)))
        seconds, found = timed(partial(ours, values, window, step), repeats=3)
        peer, wanted = timed(partial(theirs, values, window, step), repeats=3)
        compare(
            f"{hours:g} h, windows of {window:g} s every {step:g} s",
            seconds,
            "pandas rolling",
            peer,
            f"{seconds / hours:.3g} s per hour; largest difference {abs(found - wanted).max():.1e}",
        )


if __name__ == "__main__":
    main()
