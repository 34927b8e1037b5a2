"""What results may depend on of the machine: its device, and for nets its threads and precision."""

import platform
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from cabinbench.cache import Cache
from cabinbench.digests import digest
from cabinbench.libraries import installed_versions
from cabinbench.registry.configured import Configured


@dataclass(frozen=True)
class Conditions:
    """The part of a node's key that comes from the machine. None is what does not matter."""

    device: str
    threads: int | None = None
    bfloat16: bool | None = None
    runtimes: tuple[str, ...] = ()  # of torch and lightgbm, which each bring their own OpenMP


@dataclass(frozen=True)
class Machine:
    """Where a run's fits take place. `threads` is what the user asked for each."""

    device: str = "cpu"
    cores: int = 1
    threads: int | None = None
    local: bool = True  # False for a cluster, whose processors are not known here

    def conditions(self, components: Iterable[Configured], tasks: int) -> Conditions:
        """The conditions of these components, in one of `tasks` tasks that share the cores."""
        descriptions = [component.about for component in components]
        trees = ("lightgbm",) * any("lightgbm" in about.libraries for about in descriptions)
        if not any(about.trains_nets for about in descriptions):
            return Conditions(self.device, runtimes=trees)
        threads = self.threads or max(1, self.cores // tasks)
        bfloat16 = self.bfloat16 if self.local else None
        return Conditions(self.device, threads, bfloat16, ("torch", *trees))

    @cached_property
    def bfloat16(self) -> bool:
        """Whether nets compute in bfloat16 here. It is cached, since torch is slow to import."""
        from numpy._core._multiarray_umath import __cpu_features__

        key = digest(
            "bfloat16", self.device, platform.node(), __cpu_features__, installed_versions()
        )
        if "torch" not in sys.modules and (found := Cache().read(key)):
            return bool(found.value)
        import torch

        from cabinbench import training

        Cache().write(key, answer := training.has_bfloat16(torch.device(self.device)))
        return answer
