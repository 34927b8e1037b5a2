"""A spot check that a fit learns nothing from the fits before it in the same process.

A net that a plugin keeps in a global and trains further, or a list on its class, holds the other
folds' training rows. Those are this fold's test rows, with their labels.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from cabinbench import tracing
from cabinbench.contracts.blocks import Blocks
from cabinbench.contracts.context import Context
from cabinbench.contracts.report import Report
from cabinbench.errors import PluginError
from cabinbench.pipeline.independence import COSTLY_PROBES, take, values_of
from cabinbench.pipeline.stages import Data, Stage
from cabinbench.registry.catalogue import Description

PROBES = 256
KEPT = 3  # fitted stages, which take memory


@dataclass(frozen=True)
class Witness:
    """A fitted stage and some of its test rows. A later fit must leave its answers as they are."""

    stage: Stage
    X: Data
    context: Context

    def answers(self) -> np.ndarray:
        try:
            with tracing.recording(apart=True):
                return values_of(self.stage.apply(self.X, self.context))
        except Exception:  # such as a shared model that now takes other columns
            return np.empty((0, 0))


_witnesses: dict[tuple[str, ...], Witness] = {}
_guilty: set[tuple[str, ...]] = set()


@contextmanager
def watching(
    stage: Stage, test: Data | None, context: Context, refit: Callable[[bool], Data]
) -> Iterator[None]:
    """Raise a `PluginError` if the fit within depends on earlier fits of the user's code.

    `refit` fits a copy of the stage, on shuffled labels if given True, and applies it to `test`.
    """
    descriptions = (each.about for each in stage.components)
    code = tuple(about.code for about in descriptions if _is_users(about))
    if not code or test is None or stage.cheap:
        yield
        return
    witness = _witnesses.pop(code, None)
    before = witness.answers() if witness else None
    yield
    if witness and code not in _guilty and _shares_state(before, witness):
        # A shared model that each fit starts anew does no harm.
        first, _, again = (values_of(refit(shuffled)) for shuffled in (False, True, False))
        if not _equal(first, again):
            _guilty.add(code)
    if code in _guilty:
        raise PluginError(
            f"{stage.name} leaks: it keeps what it learned in other folds, in a global or on its "
            "class; keep what fit learns on self, and copy a shared model before training it"
        )
    rows = np.arange(min(_length(test), PROBES if isinstance(test, Blocks) else COSTLY_PROBES))
    quiet = replace(context, report=Report()).take(rows)
    _witnesses[code] = Witness(stage, take(test, rows), quiet)
    while len(_witnesses) > KEPT:
        del _witnesses[next(iter(_witnesses))]


def _is_users(about: Description) -> bool:
    return about.entry.package != "cabinbench" and bool(about.sources or about.entry.held)


def _shares_state(before: np.ndarray | None, witness: Witness) -> bool:
    """Whether its answers have changed, and not because it draws them at random."""
    after = witness.answers()
    return before is not None and not _equal(before, after) and _equal(after, witness.answers())


def _equal(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, 1e-4, 1e-6, equal_nan=True)


def _length(X: Data) -> int:
    return len(next(iter(X.values())) if isinstance(X, Mapping) else X)
