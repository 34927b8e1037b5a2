"""An end-to-end model on raw signals. It uses nothing that another package could not."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
import torch
from numba import njit
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from cabinbench import Batch, Classifier, Context, Events, Float, InputError, Int, Signals, training


class Cnn1d(Classifier):
    """A convolutional net on raw signals and events, with a branch for each modality.

    Each window is averaged onto at most `points` instants. A branch reads every channel's level,
    its change and where it is missing, and pools over time. A missing modality adds nothing.
    With `history`, each modality has a second branch for the window with that many seconds before.
    """

    points: PositiveInt = 128
    width: PositiveInt = 32
    dropout: training.Dropout = 0.3
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.05
    batch_size: PositiveInt = 128
    epochs: PositiveInt = 20
    patience: NonNegativeInt = 4
    validation: training.Validation = 0.2
    history: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.0

    takes = "samples"
    state_version = 2
    space = {
        "width": Int(16, 64, log=True),
        "dropout": Float(0, 0.6),
        "learning_rate": Float(3e-4, 1e-2, log=True),
    }

    @classmethod
    def upgrade_state(cls, saved: dict[str, object], version: int) -> dict[str, object]:
        return saved | {"history": 0.0}

    def fit(self, X: Mapping[str, Batch], y: np.ndarray, context: Context = Context()) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.points_, self.channels_ = {}, {}
        for name, batch in X.items():
            if isinstance(batch, Signals | Events) and batch.present.any():
                self.points_[name] = int(min(self.points, _usual_points(self._window(batch))))
                self.channels_[name] = _channels(batch)
            else:
                context.report.note(f"cnn1d leaves out {name}: it has no signals or events")
        if not self.points_:
            raise InputError(f"cnn1d needs signals or events, and {', '.join(X)} has none")
        windows = self._windows(X)
        self.net_ = training.train(
            lambda: self._net(windows),
            windows,
            codes,
            # A convolution's gradients round differently on each number of threads.
            replace(context, threads=1),
            **training.options(self),
        )
        return self

    def predict_proba(self, X: Mapping[str, Batch], context: Context = Context()) -> np.ndarray:
        return training.probabilities(self.net_, self._windows(X), context)

    def _windows(self, X: Mapping[str, Batch]) -> training.Arrays:
        for name, channels in self.channels_.items():
            if name not in X or _channels(X[name]) != channels:
                raise InputError(f"cnn1d needs {name} with {', '.join(channels)}, in this order")
        grids = [on_grid(self._window(X[name]), points) for name, points in self.points_.items()]
        if self.history:
            grids += [_with_past(X[name], points) for name, points in self.points_.items()]
        return training.Arrays(*grids)

    def _window(self, batch: Any) -> Any:
        """The samples without their history."""
        return batch.tail(batch.duration - self.history) if self.history else batch

    def _net(self, windows: training.Arrays) -> Net:
        branches = [Branch(array.shape[1], self.width) for array in windows.arrays]
        for branch, array in zip(branches, windows.arrays):
            branch.fit_scales(torch.from_numpy(array))
        head = nn.Linear(2 * self.width * len(branches), len(self.classes_))
        return Net(branches, nn.Sequential(nn.Dropout(self.dropout), head))


class Net(nn.Module):
    def __init__(self, branches: list[Branch], head: nn.Module) -> None:
        super().__init__()
        self.branches, self.head = nn.ModuleList(branches), head

    def forward(self, *modalities: Tensor) -> Tensor:
        pooled = [branch(windows) for branch, windows in zip(self.branches, modalities)]
        return self.head(torch.cat(pooled, dim=1))


class Branch(nn.Module):
    """Maps windows × channels × points, with NaN where missing, to windows × twice the width."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.centre: Tensor = nn.Buffer(torch.zeros(2 * channels, 1))
        self.spread: Tensor = nn.Buffer(torch.ones(2 * channels, 1))
        self.layers = nn.Sequential()
        for inputs, stride in (3 * channels, 1), (width, 2), (width, 2):
            convolution = nn.Conv1d(inputs, width, 5, stride, padding=2, bias=False)
            self.layers.extend([convolution, nn.BatchNorm1d(width), nn.ReLU()])

    def fit_scales(self, windows: Tensor) -> None:
        """Learn each channel's median, and its mean deviation from it, on about 1,000 windows."""
        some = _with_changes(windows[:: max(len(windows) // 1000, 1)])
        values = some.transpose(0, 1).flatten(1)
        self.centre = values.nanmedian(dim=1, keepdim=True).values.nan_to_num()
        spread = (values - self.centre).abs().nanmean(dim=1, keepdim=True)
        self.spread = spread.where(spread > 0, 1)

    def forward(self, windows: Tensor) -> Tensor:
        seen = ~windows.isnan()
        scaled = ((_with_changes(windows) - self.centre) / self.spread).nan_to_num()
        # The logarithm tames the spikes of a failing sensor.
        tamed = scaled.abs().log1p().copysign(scaled)
        maps = self.layers(torch.cat([tamed, seen], dim=1))
        return (
            torch.cat([maps.mean(dim=2), maps.amax(dim=2)], dim=1) * seen.any(dim=(1, 2))[:, None]
        )


def _with_changes(windows: Tensor) -> Tensor:
    return torch.cat([windows, windows.diff(prepend=windows[..., :1])], dim=1)


def _channels(batch: Batch) -> list[str]:
    return list(batch.types if isinstance(batch, Events) else getattr(batch, "channels", ()))


def _usual_points(batch: Signals | Events) -> float:
    """Return the median number of points in a window. Events can be read at any resolution."""
    if isinstance(batch, Events):
        return np.inf
    return max(round(np.median((batch.duration * batch.rate)[batch.present])), 1)


def on_grid(batch: Batch, points: int) -> np.ndarray:
    """Average each window onto equal stretches: windows × channels × points, NaN where empty."""
    if isinstance(batch, Events):
        return _shares_of_time(batch, points)
    assert isinstance(batch, Signals)
    spans = batch.lo, batch.hi, batch.start, batch.duration, batch.rate
    return _averages(batch.time, batch.values, *spans, points)


@njit(cache=True, nogil=True, error_model="numpy")
def _averages(
    time: np.ndarray,
    values: np.ndarray,
    lo: np.ndarray,
    hi: np.ndarray,
    start: np.ndarray,
    duration: np.ndarray,
    rate: np.ndarray,
    points: int,
) -> np.ndarray:
    grid = np.empty((len(lo), values.shape[1], points), np.float32)
    for row in range(len(lo)):
        sums, counts = np.zeros((2, values.shape[1], points))
        for at in range(lo[row], hi[row]):
            # A point stands for the period that follows it, and falls where its middle does.
            share = (time[at] - start[row] + 0.5 / rate[row]) / duration[row]
            stretch = min(max(int(share * points), 0), points - 1)
            for channel, value in enumerate(values[at]):
                if np.isfinite(value):
                    sums[channel, stretch] += value
                    counts[channel, stretch] += 1
        grid[row] = sums / counts
    return grid


def _with_past(batch: Batch, points: int) -> np.ndarray:
    """As `on_grid`, but mirrored into the time before the first point, or that would be a clock."""
    grid = on_grid(batch, points)
    for sample in grid:
        first = (~np.isnan(sample)).any(axis=0).argmax()
        sample[:] = np.pad(sample[:, first:], [(0, 0), (first, 0)], "symmetric")
    return grid


def _shares_of_time(events: Events, points: int) -> np.ndarray:
    """Make a channel for each type of event: the share of each stretch that such events fill."""
    grid = np.zeros((len(events), len(events.types), points), dtype=np.float32)
    edges, rows = np.arange(points, dtype=np.float32), events.rows
    start, end = (at / events.duration[rows] * points for at in (events.start, events.end))
    # An instant has no length, so it fills the stretch in which it falls.
    instant = start == end
    start[instant] = np.minimum(start[instant] // 1, points - 1)
    end[instant] = start[instant] + 1
    for part in np.array_split(np.arange(len(rows)), len(rows) // 4096 + 1):
        overlap = np.minimum(end[part, None], edges + 1) - np.maximum(start[part, None], edges)
        np.add.at(grid, (rows[part], events.codes[part]), overlap.clip(0).astype(np.float32))
    grid[~events.present] = np.nan
    return grid
