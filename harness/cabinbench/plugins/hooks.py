"""The six hooks. Each only registers names; ordinary objects do the work."""

from collections.abc import Mapping
from typing import Any, Protocol

import pluggy

from cabinbench.parts.space import Dimension

KINDS = ("dataset", "extractor", "adapter", "selector", "fusion", "classifier")

hookspec = pluggy.HookspecMarker("cabinbench")
hookimpl = pluggy.HookimplMarker("cabinbench")


class Register(Protocol):
    def __call__(
        self,
        name: str,
        component: type | str,
        *,
        defaults: Mapping[str, Any] | None = None,
        space: Mapping[str, Dimension] | None = None,
        summary: str | None = None,
    ) -> None:
        """Offer a class under `name`. Given as "module:Class", it is imported only when used.

        `defaults`, `space` and `summary` fit out a class that is not yours.
        """


@hookspec
def register_datasets(register: Register) -> None:
    """Sources of recordings or ready samples."""


@hookspec
def register_extractors(register: Register) -> None:
    """Ways from one modality's samples to named columns."""


@hookspec
def register_adapters(register: Register) -> None:
    """Transforms that may see unlabelled data of the test side."""


@hookspec
def register_selectors(register: Register) -> None:
    """Ways to choose which columns stay."""


@hookspec
def register_fusions(register: Register) -> None:
    """Ways from blocks to one matrix."""


@hookspec
def register_classifiers(register: Register) -> None:
    """Ways from a matrix, or from raw samples, to class probabilities."""
