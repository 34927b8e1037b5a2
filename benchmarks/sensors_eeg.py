"""`band_power` against MNE, and `covariance` against pyRiemann, on one thread.

The windows are 4 s of mixed noise at 256 Hz, and do not overlap.
"""

import numpy as np
from mne.time_frequency import psd_array_welch
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from threadpoolctl import threadpool_limits

from cabinbench import Signals, make
from timing import compare, timed

RATE, WINDOWS = 256, 1000


def race(channels: int) -> None:
    random, shape = np.random.default_rng(0), (WINDOWS, channels, channels)
    mixing = random.normal(size=shape[1:]) + random.normal(0, 0.5, shape)
    epochs = mixing @ random.normal(size=(WINDOWS, channels, 4 * RATE))
    batch = Signals.from_windows(epochs.mT, [f"eeg{n}" for n in range(channels)], RATE)

    seconds, ours = timed(lambda: make("extractor", "band_power").transform(batch), 3)
    options = {"n_fft": RATE, "n_overlap": RATE // 2, "verbose": False}
    other, (density, _) = timed(lambda: psd_array_welch(epochs, RATE, 8, 12, **options), 2)
    alpha = ours.values[:, [name.endswith("_log_alpha") for name in ours.columns]]
    error = np.abs(alpha - np.log(density.sum(axis=2))).max()
    compare(f"band power, {channels} channels", seconds, "MNE", other, f"difference {error:.0e}")

    seconds, ours = timed(lambda: make("extractor", "covariance").fit_transform(batch), 3)
    other, theirs = timed(
        lambda: TangentSpace().fit_transform(Covariances("oas").transform(epochs)), 3
    )
    quality = f"difference {np.abs(ours.values - theirs).max():.0e}"
    compare(f"covariance, {channels} channels", seconds, "pyRiemann", other, quality)


if __name__ == "__main__":
    with threadpool_limits(1):
        for width in (4, 14, 32):
            race(width)
