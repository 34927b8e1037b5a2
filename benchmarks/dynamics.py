"""`dynamics` beside catch22 on one thread: 53 columns a channel and the couplings, against 24."""

import numpy as np
from pycatch22 import catch22_all

from cabinbench import Signals, make
from timing import compare, timed

CHANNELS = ["a", "b", "c", "d"]


def catch22(windows: np.ndarray) -> list[dict]:
    return [catch22_all(series, catch24=True) for series in np.vstack(windows.mT).tolist()]


if __name__ == "__main__":
    dynamics, random = make("extractor", "dynamics"), np.random.default_rng(0)
    for rows, points in ((3000, 30), (500, 600), (50, 5000)):
        windows = random.normal(size=(rows, points, len(CHANNELS))).cumsum(axis=1)
        batch = Signals.from_windows(windows, CHANNELS, 60)
        ours, _ = timed(lambda: dynamics.transform(batch), 3)  # noqa: B023
        theirs, _ = timed(lambda: catch22(windows), 2)  # noqa: B023
        compare(f"dynamics, {rows} windows of {points} × 4", ours, "pycatch22", theirs)
