"""The hooks through which plugins register names. Ordinary objects do the work."""

from collections.abc import Mapping
from typing import Any, Protocol

import pluggy

from cabinbench.contracts.space import Dimension

KINDS = (
    *("dataset", "reader", "protocol", "preprocessor", "extractor"),
    *("adapter", "selector", "fusion", "classifier", "recipe"),
)

hookspec = pluggy.HookspecMarker("cabinbench")
hookimpl = pluggy.HookimplMarker("cabinbench")


class Register(Protocol):
    """The function that a hook is handed, to offer a component by name."""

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

        `defaults`, `space` and `summary` stand in for the class's own, if it is not yours.
        """


class RegisterDefaults(Protocol):
    """The function that the hook `register_defaults` is handed."""

    def __call__(
        self, name: str, *, preprocess: str | None = None, extractor: str | None = None
    ) -> None:
        """Say what a sensor, such as "ecg", or a kind of data, such as "signal", gets by default.

        Both values are written as in a matrix.
        """


@hookspec
def register_defaults(register: RegisterDefaults) -> None:
    """The default preprocessing and extractor of sensors and of kinds of data."""


@hookspec
def register_datasets(register: Register) -> None:
    """Sources of recordings or ready samples."""


@hookspec
def register_readers(register: Register) -> None:
    """File formats that recordings can be read from."""


@hookspec
def register_protocols(register: Register) -> None:
    """Ways to split a dataset into folds."""


@hookspec
def register_preprocessors(register: Register) -> None:
    """Ways from one stream of a recording to cleaner or derived streams."""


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


@hookspec
def register_recipes(register: Register) -> None:
    """Named whole pipelines, which fit themselves to a dataset."""
