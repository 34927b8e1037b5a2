"""How well the driver holds the lane."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat
from scipy.special import entr

from cabinbench import Extractor, InputError, Signals, Table
from cabinbench_plugins.extractors.channels import even_windows, single
from cabinbench_plugins.extractors.driving_summary import episodes

PERIOD = 0.15  # seconds over which the steering angle is averaged
EDGES = np.array([-5, -2.5, -1, -0.5, 0.5, 1, 2.5, 5])  # of the bins, in units of alpha


class LaneKeeping(Extractor):
    """The spread of the position in the lane, departures from it, and steering entropy.

    `position` names the channel with the offset from the lane's middle; beyond `limit`, in the same
    unit, a wheel is over the line. `departures` are per minute. Steering entropy (Nakayama et al.
    1999) is that of the errors in predicting each `steering` angle from the three before, in nine
    bins. Their scale `alpha` is learned, as the 90th percentile of the training errors. Either
    channel may be none.
    """

    position: str | None = "lane*"
    steering: str | None = "steering*"
    limit: PositiveFloat = 0.9
    alpha: PositiveFloat | Literal["learn"] = "learn"

    kinds = ("signal",)
    example_channels = ("lane_offset", "steering")

    def fit(self, batch: Signals, y: np.ndarray | None = None) -> Self:
        if self.position is None and self.steering is None:
            raise InputError("lane_keeping needs a position or a steering channel")
        if self.alpha != "learn":
            self.alpha_ = float(self.alpha)
            return self
        sizes = [np.abs(errors).ravel() for _, errors in self._errors(batch)]
        self.alpha_ = float(np.quantile(np.concatenate(sizes), 0.9)) if sizes else 0.0
        return self

    def transform(self, batch: Signals) -> Table:
        found = {} if self.position is None else self._of_position(batch, self.position)
        if self.steering is not None:
            found["steering_entropy"] = entropy = np.full(len(batch), np.nan)
            for rows, errors in self._errors(batch):
                bins = np.searchsorted(EDGES * self.alpha_, errors)
                shares = np.array([(bins == each).mean(axis=1) for each in range(len(EDGES) + 1)])
                entropy[rows] = entr(shares).sum(axis=0) / np.log(len(shares))
        return Table(np.column_stack(list(found.values())), list(found))

    def _of_position(self, batch: Signals, channel: str) -> dict[str, np.ndarray]:
        found = np.full((4, len(batch)), np.nan)
        for rows, rate, offset in even_windows(batch, single(batch, channel)):
            if offset.shape[1] > 1:
                size = np.abs(offset)
                # The car must come well back before it can depart again, or noise would count.
                departures = (
                    episodes(size, self.limit, 0.9 * self.limit) * 60 * rate / size.shape[1]
                )
                outside = (size > self.limit).mean(axis=1)
                found[:, rows] = offset.std(axis=1, ddof=1), size.mean(axis=1), departures, outside
        return dict(zip(("sdlp", "mean_distance", "departures", "outside"), found))

    def _errors(self, batch: Signals) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Groups of rows, and each one's errors of a second-order Taylor prediction."""
        if self.steering is None:
            return
        for rows, rate, angle in even_windows(batch, single(batch, self.steering)):
            run = max(round(PERIOD * rate), 1)
            if (length := angle.shape[1] // run) > 3:
                mean = angle[:, : length * run].reshape(len(rows), length, run).mean(axis=2)
                steps = np.diff(mean)
                yield rows, steps[:, 2:] - 1.5 * steps[:, 1:-1] + 0.5 * steps[:, :-2]
