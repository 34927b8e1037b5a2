"""Simulated drives in the design of Zhou, Fu and Liu. The effects are invented, not fitted."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from cabinbench import Dataset, EventLog, Recording, Signal
from cabinbench_datasets.simulated.processes import cornering, wander


class Manner(NamedTuple):
    """How someone drives and looks. Each trait is positive."""

    speed: float  # km/h
    speed_swing: float  # km/h
    headway: float  # s
    corrections: float  # small, quick steering, in degrees
    swerves: float  # large, slow steering, in degrees
    weaving: float  # m
    scanning: float  # spread of the gaze on the road, in degrees
    fixation: float  # s
    blinking: float  # odds that a blink follows a fixation
    glancing: float  # odds that a fixation is on the display


# Thought narrows the gaze and adds small corrections; a display takes the eyes off the road.
STATES = {
    "normal": Manner(80, 2.0, 2.0, 0.45, 1.2, 0.18, 6.0, 0.35, 0.10, 0.04),
    "cognitive": Manner(78, 2.4, 2.1, 0.70, 1.2, 0.15, 3.6, 0.46, 0.17, 0.02),
    "visual": Manner(75, 3.0, 2.4, 0.55, 2.1, 0.28, 6.0, 0.30, 0.07, 0.35),
}
# How much drivers differ in each trait, as the deviation of its logarithm.
BETWEEN_DRIVERS = np.array(Manner(0.08, 0.25, 0.25, 0.2, 0.2, 0.25, 0.2, 0.15, 0.35, 0.35))
BETWEEN_DRIVES = BETWEEN_DRIVERS / 3
DISPLAY = np.array([24.0, -16.0])  # yaw and pitch, in degrees
VEHICLE = (
    "speed",
    "longitudinal_acceleration",
    "lateral_acceleration",
    "steering",
    "throttle",
    "lane_position",
    "headway",
)


class DistractionSim(Dataset):
    """Simulated normal, cognitive and visual distraction: vehicle, gaze, head and eye events.

    Each of `drivers` drives for `seconds` in each state. The default extractors give the study's
    47 features. A fixture for trying methods: its scores say nothing about real drivers.
    """

    drivers: PositiveInt = 15
    seconds: Annotated[float, Field(ge=1, allow_inf_nan=False)] = 90.0
    rate: Annotated[float, Field(ge=10, allow_inf_nan=False)] = 60.0
    seed: NonNegativeInt = 0

    classes = tuple(STATES)
    window, step = 3.0, 1.5
    extractors = {
        "vehicle": "window_stats&steering_reversals",
        "gaze": "window_stats",
        "head": "window_stats",
        "eye": "eye_events",
    }
    simulated = True
    citation = "Simulated after the design of Zhou, Fu and Liu"

    def load(self) -> Iterator[Recording]:
        for driver in range(self.drivers):
            yield from self._drives(driver)

    def _drives(self, driver: int) -> Iterator[Recording]:
        random = np.random.default_rng([self.seed, driver])
        habits = random.lognormal(0, BETWEEN_DRIVERS)
        posture = random.normal(0, 2, size=(2, 2))  # where gaze and head rest
        time = np.arange(round(self.seconds * self.rate)) / self.rate
        for number, (state, typical) in enumerate(STATES.items(), 1):
            manner = Manner(*(typical * habits * random.lognormal(0, BETWEEN_DRIVES)))
            events, gaze = _eyes(random, manner, time)
            head = _head(random, gaze, self.rate)
            rest = posture + random.normal(0, 0.7, size=(2, 2))
            vehicle = _vehicle(random, manner, len(time), self.rate)
            streams: dict[str, Signal | EventLog] = {
                "vehicle": Signal(time, vehicle, VEHICLE, self.rate),
                "gaze": Signal(time, gaze + rest[0], ("gaze_yaw", "gaze_pitch"), self.rate),
                "head": Signal(time, head + rest[1], ("head_yaw", "head_pitch"), self.rate),
                "eye": events,
            }
            yield Recording(f"drive{number}", streams, state, subject=f"driver{driver + 1:02}")


def _vehicle(random: np.random.Generator, manner: Manner, points: int, rate: float) -> np.ndarray:
    noise = partial(wander, random, points, rate)
    speed = manner.speed + manner.speed_swing * noise(0.05)
    forward = np.gradient(speed / 3.6, 1 / rate)
    steering = manner.corrections * noise(1.0) + manner.swerves * noise(0.25)
    sideways = cornering(speed, steering)
    throttle = np.clip(0.3 * speed + 30 * forward + 2 * noise(0.5), 0, 100)
    lane = manner.weaving * noise(0.08)
    headway = manner.headway * np.exp(0.2 * noise(0.03))
    shake = random.normal(0, 0.03, size=(2, points))
    columns = speed, forward + shake[0], sideways + shake[1], steering, throttle, lane, headway
    return np.column_stack(columns)


def _eyes(
    random: np.random.Generator, manner: Manner, time: np.ndarray
) -> tuple[EventLog, np.ndarray]:
    """Fixations, each ended by a saccade or a blink, and the gaze that follows them."""
    count = int(2 * (time[-1] + 5) / manner.fixation) + 20
    blink = random.random(count) < manner.blinking / (1 + manner.blinking)
    glance = random.random(count) < manner.glancing / (1 + manner.glancing)
    targets = random.normal(0, manner.scanning * np.array([1, 0.4]), size=(count, 2))
    targets[glance] = random.normal(DISPLAY, 2, size=(glance.sum(), 2))
    jump = np.linalg.norm(np.roll(targets, -1, axis=0) - targets, axis=1)
    fixations = random.gamma(4, manner.fixation / 4, count)
    moves = np.where(blink, random.gamma(9, 0.02, count), 0.02 + 0.002 * jump)

    # The eyes were already moving when the recording began.
    edges = np.r_[0, np.column_stack([fixations, moves]).ravel().cumsum()] - random.uniform(2, 5)
    types = np.column_stack([np.full(count, "fixation"), np.where(blink, "blink", "saccade")])
    inside = (edges[1:] > 0) & (edges[:-1] < time[-1])
    events = EventLog(edges[:-1][inside].clip(0), edges[1:][inside], types.ravel()[inside])
    gaze = np.column_stack([np.interp(time, edges[:-1], axis.repeat(2)) for axis in targets.T])
    return events, gaze + random.normal(0, 0.3, size=gaze.shape)


def _head(random: np.random.Generator, gaze: np.ndarray, rate: float) -> np.ndarray:
    """The head follows a third of the gaze, some tenths of a second behind, and sways."""
    lag = np.exp(-np.arange(round(rate)) / (0.25 * rate))
    followed = [np.convolve(axis, lag / lag.sum())[: len(axis)] / 3 for axis in gaze.T]
    return np.column_stack([axis + 1.5 * wander(random, len(axis), rate, 0.1) for axis in followed])
