from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from cabinbench import Extractor, Signals, Table
from cabinbench_plugins.extractors.channels import even_windows, single

METRES_A_SECOND = {"km/h": 1 / 3.6, "m/s": 1.0, "mph": 0.44704}
LAG = 0.5  # seconds over which speed is differenced, so that sensor noise is no acceleration


class DrivingSummary(Extractor):
    """Seven measures of driving: speed, steering, both pedals, and how the speed changes.

    The vehicle features of the anger study: mean speed, steering amplitude (the mean absolute
    angle), mean throttle and brake depth, acceleration noise (the standard deviation of
    acceleration), and how often acceleration passes `threshold` m/s², upwards and downwards.
    `speed`, `steering`, `throttle` and `brake` name the channels; the last three may be none.
    """

    speed: str = "speed*"
    steering: str | None = "steering*"
    throttle: str | None = "throttle*"
    brake: str | None = "brake*"
    speed_unit: Literal["km/h", "m/s", "mph"] = "km/h"
    threshold: PositiveFloat = 0.5

    kinds = ("signal",)

    def transform(self, batch: Signals) -> Table:
        means = {
            "mean_speed": (self.speed, np.positive),
            "steering_amplitude": (self.steering, np.abs),
            "throttle_depth": (self.throttle, np.positive),
            "brake_depth": (self.brake, np.positive),
        }
        columns = {}
        for name, (channel, measure) in means.items():
            if channel is not None:
                columns[name] = np.full(len(batch), np.nan)
                for rows, _, windows in even_windows(batch, single(batch, channel)):
                    columns[name][rows] = measure(windows).mean(axis=1)
        columns.update(
            zip(("acceleration_noise", "accelerations", "brakings"), self._speed_changes(batch))
        )
        return Table(np.column_stack(list(columns.values())), list(columns))

    def _speed_changes(self, batch: Signals) -> np.ndarray:
        changes = np.full((3, len(batch)), np.nan)
        for rows, rate, speed in even_windows(batch, single(batch, self.speed)):
            lag = max(1, round(LAG * rate))
            if speed.shape[1] > lag + 1:
                gain = (speed[:, lag:] - speed[:, :-lag]) * METRES_A_SECOND[self.speed_unit]
                acceleration = gain * rate / lag
                changes[0, rows] = acceleration.std(axis=1, ddof=1)
                changes[1, rows] = episodes(acceleration, self.threshold, self.threshold / 2)
                changes[2, rows] = episodes(-acceleration, self.threshold, self.threshold / 2)
        return changes


def episodes(windows: np.ndarray, threshold: float, reset: float) -> np.ndarray:
    """Count each row's rises above `threshold`. It must fall below `reset` between two."""
    high, points = windows > threshold, np.arange(windows.shape[1])
    last_high = np.maximum.accumulate(np.where(high, points, -1), axis=1)
    last_low = np.maximum.accumulate(np.where(windows < reset, points, -1), axis=1)
    active = last_high > last_low
    return active[:, 0] + (active[:, 1:] & ~active[:, :-1]).sum(axis=1)
