"""Simulated drives at four levels of anger. The effects are invented, not fitted."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from cabinbench import Dataset, Recording, Signal
from cabinbench_datasets.simulated.processes import cornering, shaped_noise, wander


class Traits(NamedTuple):
    """How someone's body and driving behave. Each trait is positive."""

    delta: float  # the four bands' amplitudes, in µV
    theta: float
    alpha: float
    beta: float
    conductance: float  # µS
    responses: float  # of the skin, a minute
    heart_rate: float  # beats a minute
    pedalling: float  # spread of the pedals' travel, in %
    steering: float  # degrees
    speed: float  # km/h


LEVELS = ("none", "low", "medium", "high")
CALM = np.array(Traits(14, 9, 8, 6, 5, 4, 72, 8, 3, 50))
# In logarithms: what one level of anger adds, and the deviations of what varies without anger.
PER_LEVEL = np.array(Traits(0, -0.12, -0.03, 0.14, 0.06, 0.25, 0.03, 0.15, 0.12, 0.03))
BETWEEN_DRIVERS = np.array(Traits(0.1, 0.1, 0.15, 0.1, 0.3, 0.3, 0.1, 0.2, 0.2, 0.1))
BETWEEN_DRIVES = BETWEEN_DRIVERS / 3

EEG_RATE, BODY_RATE, CAR_RATE = 128, 8, 20
ELECTRODES = ("Fp1", "Fp2", "C3", "C4")
BAND_EDGES = (0.5, 4, 8, 14, 35)
BODY = ("skin_conductance", "heart_rate")
CONTROLS = ("throttle", "brake", "steering")
MOTION = ("speed", "longitudinal_acceleration", "lateral_acceleration")


class AngerIntensitySim(Dataset):
    """Simulated anger at four levels: raw EEG, skin, heart rate, pedals, steering and motion.

    Each of `drivers` drives for `seconds` at each level. A fixture for trying methods: its scores
    say nothing about real drivers.
    """

    drivers: PositiveInt = 15
    seconds: Annotated[float, Field(ge=1, allow_inf_nan=False)] = 120.0
    seed: NonNegativeInt = 0

    classes = LEVELS
    ordered = True
    window = 10.0
    extractors = {
        "eeg": "eeg_wavelet",
        "physiology": "window_stats[stats=[mean,std]]",
        "behaviour": "window_stats[stats=[mean,std,rate_std]]",
        "motion": "window_stats[stats=[mean,std]]",
    }
    simulated = True
    citation = "Simulated after a study of anger intensity by mutual information, SFFS and LS-SVM"

    def load(self) -> Iterator[Recording]:
        for driver in range(self.drivers):
            yield from self._drives(driver)

    def _drives(self, driver: int) -> Iterator[Recording]:
        random = np.random.default_rng([self.seed, driver])
        calm = CALM * random.lognormal(0, BETWEEN_DRIVERS)
        temper = random.lognormal(0, 0.2)
        for level, label in enumerate(LEVELS):
            traits = Traits(*calm * random.lognormal(level * temper * PER_LEVEL, BETWEEN_DRIVES))
            controls, motion = _driving(random, traits, round(self.seconds * CAR_RATE))
            eeg = _eeg(random, traits, round(self.seconds * EEG_RATE))
            body = _body(random, traits, round(self.seconds * BODY_RATE))
            streams = {
                "eeg": Signal.regular(eeg, ELECTRODES, EEG_RATE),
                "physiology": Signal.regular(body, BODY, BODY_RATE),
                "behaviour": Signal.regular(controls, CONTROLS, CAR_RATE),
                "motion": Signal.regular(motion, MOTION, CAR_RATE),
            }
            yield Recording(f"drive{level + 1}", streams, label, subject=f"driver{driver + 1:02}")


def _eeg(random: np.random.Generator, traits: Traits, points: int) -> np.ndarray:
    """A rhythm for each band, which waxes and wanes over the whole head, plus sensor noise."""
    band = np.digitize(np.fft.rfftfreq(1 << points.bit_length(), 1 / EEG_RATE), BAND_EDGES)
    eeg = random.normal(0, 2, size=(len(ELECTRODES), points))
    for number, amplitude in enumerate((traits.delta, traits.theta, traits.alpha, traits.beta), 1):
        envelope = amplitude * np.exp(0.15 * wander(random, points, EEG_RATE, 0.05))
        for electrode in eeg:
            electrode += envelope * shaped_noise(random, 1.0 * (band == number))[:points]
    return eeg.T


def _body(random: np.random.Generator, traits: Traits, points: int) -> np.ndarray:
    """Skin conductance as a drifting level with responses on top, and heart rate."""
    noise = partial(wander, random, points, BODY_RATE)
    since = np.arange(20 * BODY_RATE) / BODY_RATE
    response = 0.5 * (np.exp(-since / 4) - np.exp(-since / 0.75))
    onsets = random.poisson(traits.responses / 60 / BODY_RATE, points + len(since) - 1)
    skin = traits.conductance * np.exp(0.05 * noise(0.02)) + np.convolve(onsets, response, "valid")
    return np.column_stack([skin, traits.heart_rate + 3 * noise(0.03) + 1.5 * noise(0.3)])


def _driving(
    random: np.random.Generator, traits: Traits, points: int
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate the pedals and steering, and the car's motion that follows from them."""
    noise = partial(wander, random, points, CAR_RATE)
    effort = traits.pedalling * noise(0.2)
    cruising = 0.2 * traits.speed
    throttle, brake = (cruising + effort).clip(0, 100), (-cruising - effort).clip(0, 100)
    steering = traits.steering * (noise(0.15) + 0.3 * noise(0.8))
    forward = 0.04 * effort
    speed = (traits.speed + 3.6 * _drift(forward) + 4 * noise(0.02)).clip(0)
    sideways = cornering(speed, steering)
    shake = random.normal(0, 0.05, size=(2, points))
    motion = speed, np.gradient(speed / 3.6, 1 / CAR_RATE) + shake[0], sideways + shake[1]
    return np.column_stack([throttle, brake, steering]), np.column_stack(motion)


def _drift(acceleration: np.ndarray) -> np.ndarray:
    """The speed that an acceleration adds, in m/s, as drag wears it off within seconds."""
    memory = np.exp(-np.arange(20 * CAR_RATE) / (4 * CAR_RATE)) / CAR_RATE
    return np.convolve(acceleration, memory)[: len(acceleration)]
