"""A driver who follows a wandering target speed, on a road with a limit of 60 km/h."""

from collections.abc import Sequence

import numpy as np

RATE = 10.0
# km/h, m/s², the share of full lock, and the shares of each pedal's travel.
CHANNELS = ("speed", "acceleration", "steering", "throttle", "brake")
# A calm driver's target speed and its swing (m/s), pedal per m/s of error, and steering swing.
CALM = np.array([15.0, 2.5, 0.2, 0.02])
# How drivers differ in these, how one driver's drives do, and what an emotion adds: all in logs.
BETWEEN_DRIVERS = np.array([0.10, 0.25, 0.25, 0.30])
BETWEEN_DRIVES = np.array([0.06, 0.15, 0.15, 0.20])
EFFECTS = {
    "calm": (0.0, 0.0, 0.0, 0.0),
    "angry": (0.25, 0.6, 0.6, 0.6),
    "happy": (0.10, 0.2, 0.1, 0.2),
    "sad": (-0.12, 0.1, -0.2, 0.0),
}
ENGINE, BRAKES, DRAG = 3.0, 7.0, 0.04  # m/s² at full pedal, and per m/s
LEAD_IN = 10.0  # seconds that are driven but not recorded, as in the study


def simulate(
    emotions: Sequence[str], strength: np.ndarray, seconds: float, rng: np.random.Generator
) -> np.ndarray:
    """One driver's drives × points × channels."""
    drives, points = len(emotions), round((LEAD_IN + seconds) * RATE)
    habit = rng.normal(0, BETWEEN_DRIVERS) + rng.normal(0, BETWEEN_DRIVES, (drives, len(CALM)))
    effect = np.array([EFFECTS[emotion] for emotion in emotions]) * strength[:, None]
    cruise, swing, gain, weave = (CALM * np.exp(habit + effect)).T
    target = cruise + swing * _wander(points, drives, 2.0, rng)
    steering = (weave * _wander(points, drives, 0.7, rng)).clip(-1, 1)

    speed, pedal = cruise, DRAG * cruise / ENGINE
    values = np.empty((points, len(CHANNELS), drives))
    for point in range(points):
        wanted = DRAG * speed / ENGINE + gain * (target[point] - speed)
        pedal = pedal + (wanted - pedal) / (0.4 * RATE)  # a foot takes time to move
        throttle, brake = pedal.clip(0, 1), (-pedal * ENGINE / BRAKES).clip(0, 1)
        acceleration = np.maximum(ENGINE * throttle - BRAKES * brake - DRAG * speed, -speed * RATE)
        values[point] = speed * 3.6, acceleration, steering[point], throttle, brake
        speed = speed + acceleration / RATE
    return values[round(LEAD_IN * RATE) :].transpose(2, 0, 1)


def _wander(points: int, drives: int, seconds: float, rng: np.random.Generator) -> np.ndarray:
    """Points × drives of noise with unit variance, smoothed by a Gaussian of `seconds`."""
    response = np.exp(-2 * (np.pi * seconds * np.fft.fftfreq(points, 1 / RATE)) ** 2)
    spectrum = np.fft.fft(rng.normal(size=(drives, points))) * response
    return np.fft.ifft(spectrum).real.T / np.sqrt(np.mean(response**2))
