"""What is recorded of a stage's work: its time, its memory, and what it reported."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cabinbench.contracts.report import Report


@dataclass
class StageLog:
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
    def predicting(self, scored: bool) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if scored:
            self.predict_s += time.perf_counter() - start
        else:
            self.others_s += time.perf_counter() - start


def summed(logs: Sequence[StageLog]) -> StageLog:
    """One log for a stage that ran in parts. Notes that differ only in numbers are said once."""
    total = StageLog(logs[0].stage, logs[0].component, logs[0].params)
    total.fit_s = sum(log.fit_s for log in logs)
    total.peak_mb = max((log.peak_mb for log in logs if log.peak_mb is not None), default=None)
    alike: dict[str, list[str]] = {}
    for note in (note for log in logs for note in log.report.notes or ()):
        alike.setdefault(re.sub(r"\d[\d.,]*", "", note), []).append(note)
    for first, *others in alike.values():
        more = f" (and likewise in {len(others)} more of {len(logs)} parts of the data)"
        total.report.note(first + more if others and re.search(r"\d", first) else first)
    return total


def _peak_mb() -> float | None:
    """The process's peak resident memory, which only Linux lets us reset."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return None
