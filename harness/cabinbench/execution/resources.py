"""The cores, device and limits that a run is given."""

import shutil
from dataclasses import dataclass
from typing import Any

from cabinbench.cache import bound
from cabinbench.errors import InputError, unknown
from cabinbench.experiment.graph.machine import Machine


@dataclass(frozen=True)
class Resources:
    """What a run may use. `jobs` is cores: all by default, and with 0 only this process."""

    jobs: int | None = None
    threads: int | None = None
    device: str = "auto"
    scheduler: Any = None  # the address of a Dask scheduler, or a client
    time_limit: float | None = None
    memory_limit: float | None = None
    recompute: bool = False  # whether to ignore the cache and the store's finished folds

    def __post_init__(self) -> None:
        bound()
        if self.device not in ("auto", "cpu", "cuda"):
            raise InputError(unknown("device", self.device, ("auto", "cpu", "cuda")))
        for name in ("threads", "time_limit", "memory_limit"):
            if (value := getattr(self, name)) is not None and value <= 0:
                raise InputError(f"{name} must be above 0, not {value}")
        if self.jobs is not None and self.jobs < 0:
            raise InputError(f"jobs must be 0 or more, not {self.jobs}; the default is all cores")
        if self.jobs == 0 and not self.scheduler and (self.time_limit or self.memory_limit):
            raise InputError("a time or memory limit needs workers, so jobs cannot be 0")

    def machine(self) -> Machine:
        if self.scheduler:
            # A cluster's cores lie on many machines, so no task can take those of the others.
            return Machine(self._device(), 1, self.threads, local=False)
        from joblib import cpu_count

        return Machine(
            self._device(), 1 if self.jobs == 0 else self.jobs or cpu_count(), self.threads
        )

    def _device(self) -> str:
        if self.scheduler:
            return "cuda" if self.device == "cuda" else "cpu"  # this machine's GPU says nothing
        # Importing torch takes seconds, which a machine without a driver is spared.
        if self.device == "cpu" or (self.device == "auto" and not shutil.which("nvidia-smi")):
            return "cpu"
        import torch

        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("the device 'cuda' is not available to torch on this machine")
        return "cuda" if torch.cuda.is_available() else "cpu"
