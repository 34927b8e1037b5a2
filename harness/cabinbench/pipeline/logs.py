"""What flows through a fold, and what comes out of it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench.contracts.report import Report

TRAIN, TEST, CALIBRATION = "train", "test", "calibration"
WITHOUT = "without "


@dataclass
class Log:
    """One stage's work in one fold."""

    stage: str
    component: str
    params: dict[str, Any] = field(default_factory=dict)
    report: Report = field(default_factory=lambda: Report([], []))
    fit_s: float = 0.0
    predict_s: float = 0.0
    others_s: float = 0.0
    peak_mb: float | None = None

    @contextmanager
    def fitting(self) -> Iterator[None]:
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, start = _peak_mb(), time.perf_counter()
        yield
        self.fit_s += time.perf_counter() - start
        if before is not None and (after := _peak_mb()) is not None:
            self.peak_mb = after - before

    @contextmanager
    def predicting(self, side: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if side == TEST:
            self.predict_s += time.perf_counter() - start
        else:
            self.others_s += time.perf_counter() - start


def _peak_mb() -> float | None:
    """The process's peak resident memory, which only Linux lets us reset."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return None


@dataclass(frozen=True, eq=False)
class Flow:
    """A fold's data between two stages. It holds no label.

    `sides` has the training rows, the test rows, the test rows without each modality and, where a
    component needs them, the calibration rows.
    """

    sides: Mapping[str, Any]
    logs: tuple[Log, ...] = ()

    @property
    def nbytes(self) -> int:
        return sum(map(_nbytes, self.sides.values()))


def _nbytes(data: Any) -> int:
    if isinstance(data, Mapping):
        return sum(map(_nbytes, data.values()))
    return sum(value.nbytes for value in vars(data).values() if isinstance(value, np.ndarray))


@dataclass(frozen=True, eq=False)
class Outcome:
    """The predictions for a fold's test rows, in their shuffled order."""

    probabilities: np.ndarray
    has_probabilities: bool
    blanked: Mapping[str, np.ndarray]
    logs: tuple[Log, ...]
    audit: tuple[Any, ...] = ()
    tuning: dict[str, Any] | None = None
