"""What a component wants kept with a fold's result, and shown in the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Report:
    """Collects plain data. Where a list is None, as outside a run, nothing is kept."""

    notes: list[str] | None = None
    exhibits: list[dict[str, Any]] | None = None

    def note(self, text: str) -> None:
        """Tell every reader of the score something, such as that a model approximated."""
        if self.notes is not None and text not in self.notes:
            self.notes.append(text)

    def curve(
        self, title: str, x: ArrayLike, lines: Mapping[str, ArrayLike], x_label: str, y_label: str
    ) -> None:
        """Named lines over a shared x axis, such as a loss by epoch."""
        drawn = {name: _numbers(y) for name, y in lines.items()}
        self._show("curve", title, x=_numbers(x), lines=drawn, x_label=x_label, y_label=y_label)

    def ranking(self, title: str, names: Sequence[str], values: ArrayLike) -> None:
        """A value for each name, such as the importance of each column."""
        self._show("ranking", title, names=[str(name) for name in names], values=_numbers(values))

    def columns(self, names: Sequence[str]) -> None:
        """The columns that were kept. The harness reports every selector's."""
        self._show("columns", "Chosen columns", names=list(names))

    def _show(self, kind: str, title: str, **content: Any) -> None:
        if self.exhibits is not None:
            self.exhibits.append({"kind": kind, "title": title, **content})


def _numbers(values: ArrayLike) -> list[float | None]:
    return [float(v) if np.isfinite(v) else None for v in np.asarray(values, dtype=float)]
