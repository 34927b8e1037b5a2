from typing import Literal

import numpy as np
import pywt
from scipy.signal import detrend, resample

from cabinbench import Extractor, InputError, Signals, Table
from cabinbench_plugins.extractors.channels import Patterns, even_windows, matching

BANDS = {"delta": (0.5, 4), "theta": (4, 8), "alpha": (8, 14), "beta": (14, 35)}  # Hz
# Seven halvings of a signal at 128 Hz give nodes 0.5 Hz wide, so each band is made of whole ones.
RATE, LEVELS = 128, 7
NODE = RATE / 2 / 2**LEVELS
ORTHOGONAL = [name for family in ("db", "sym", "coif") for name in pywt.wavelist(family)]


class EegWavelet(Extractor):
    """Each EEG band's share of the power in each channel: delta, theta, alpha and beta.

    A window is detrended, resampled to 128 Hz and split by an orthogonal wavelet-packet
    transform. A band's power is the energy of its nodes, and the four shares sum to 1. A short
    `wavelet` leaks more power into neighbouring bands.
    """

    wavelet: Literal[*ORTHOGONAL] = "db32"  # type: ignore[valid-type]
    channels: Patterns | None = None

    kinds = ("signal",)

    def transform(self, batch: Signals) -> Table:
        self._check(batch)
        channels = matching(batch, self.channels)
        shares = np.full((len(batch), len(channels), len(BANDS)), np.nan)
        for place, channel in enumerate(channels):
            for rows, rate, windows in even_windows(batch, channel):
                # A flat line has no power to share, and two points no more than their trend.
                live = (np.ptp(windows, axis=1) > 0) & (windows.shape[1] > 2)
                if live.any():
                    power = band_power(windows[live], rate, self.wavelet)
                    shares[rows[live], place] = power / power.sum(axis=1, keepdims=True)
        columns = [f"{batch.channels[channel]}_{band}" for channel in channels for band in BANDS]
        return Table(shares.reshape(len(batch), len(columns)), columns)

    def _check(self, batch: Signals) -> None:
        needed = 2 * BANDS["beta"][1]
        if (slow := batch.rate[batch.rate < needed]).size:
            raise InputError(
                f"eeg_wavelet: a signal at {slow.min():g} Hz is sampled too slowly; "
                f"the beta band needs {needed} Hz"
            )


def band_power(windows: np.ndarray, rate: float, wavelet: str) -> np.ndarray:
    points = max(1, round(windows.shape[1] * RATE / rate))
    signal = resample(detrend(windows), points, axis=1)
    # The transform keeps the energy only if every halving is exact; zeros add none.
    signal = np.pad(signal, [(0, 0), (0, -points % 2**LEVELS)])
    packet = pywt.WaveletPacket(signal, wavelet, mode="periodization", maxlevel=LEVELS, axis=1)

    def energy(node: int) -> np.ndarray:
        # In order of frequency the paths form a Gray code. Only the nodes asked for are computed.
        path = f"{node ^ node >> 1:0{LEVELS}b}".replace("0", "a").replace("1", "d")
        return (packet[path].data ** 2).sum(axis=1)

    nodes = (range(round(low / NODE), round(high / NODE)) for low, high in BANDS.values())
    return np.column_stack([sum(map(energy, band)) for band in nodes])
