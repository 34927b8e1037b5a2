"""Random signals and car physics that the simulators share."""

import numpy as np


def wander(random: np.random.Generator, points: int, rate: float, hertz: float) -> np.ndarray:
    """Smooth stationary noise of unit variance, with little power above `hertz`."""
    lead = int(4 * rate / hertz)  # else the signal would be periodic, and too tame when short
    size = 1 << (points + lead).bit_length()
    gain = 1 / (1 + (np.fft.rfftfreq(size, 1 / rate) / hertz) ** 2)
    return shaped_noise(random, gain)[:points]


def shaped_noise(random: np.random.Generator, gain: np.ndarray) -> np.ndarray:
    """Gaussian noise of unit variance, whose amplitude spectrum is in proportion to `gain`."""
    real, imaginary = random.standard_normal((2, len(gain)))
    return np.fft.irfft(gain * (real + 1j * imaginary)) * (len(gain) - 1) / np.linalg.norm(gain)


def cornering(speed: np.ndarray, steering: np.ndarray) -> np.ndarray:
    """Lateral acceleration from km/h and degrees, at a steering ratio of 16 and wheelbase 2.7 m."""
    return (speed / 3.6) ** 2 * np.radians(steering / 16) / 2.7
