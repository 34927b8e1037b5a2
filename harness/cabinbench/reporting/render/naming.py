"""Labels for rows: a row's given name, or the axes in which it differs from the others."""

import re
from collections.abc import Sequence

from cabinbench.reporting.statistics.tables import BoardRow, grouped

SELF_EVIDENT = (
    *("name", "recipe", "modalities", "extractor"),
    *("adapter", "selector", "fusion", "classifier"),
)
# The module of an estimator that came from Python: a private one, or any inside another estimator.
MODULE = re.compile(r"(?:^[\w.]*\._\w+|(?<=[\[,=])\w+\.[\w.]+):(?=[A-Z]\w*(?:\[|$))")


def short(value: str) -> str:
    """An axis's value for reading, such as `SVC[C=3]` for `sklearn.svm._classes:SVC[C=3]`."""
    return re.sub(r"(?<=\w)\[\]", "", MODULE.sub("", value))


def varying(rows: list[BoardRow]) -> list[str]:
    """The pipeline axes in which these rows differ."""
    axes = rows[0].defaults if rows else ()
    return [axis for axis in axes if len({row.axes[axis] for row in rows}) > 1]


def columns(rows: list[BoardRow], ids: bool = False) -> dict[str, list[str]]:
    """The columns that tell these rows apart. A named row shows no axis that its name fixes."""
    shown = {name: varying(alike) for name, alike in _by_name(rows).items()}
    unnamed = [row for row in rows if not row.name]
    shown[""] = [*varying(unnamed), "classifier", "recipe"]
    if unnamed and len(unnamed) < len(rows):
        shown[""] += [
            axis for axis in varying(rows) if unnamed[0].axes[axis] != rows[0].defaults[axis]
        ]
    names = {"name": [row.name for row in rows]}
    for axis in _stated_axes(rows):
        visible = (axis in shown[row.name] and axis not in row.from_recipe for row in rows)
        names[axis] = [short(row.axes[axis]) * show for row, show in zip(rows, visible)]
    names = {heading: cells for heading, cells in names.items() if any(cells)}
    seeds = [",".join(map(str, row.record["seeds"])) for row in rows]
    if len(set(seeds)) > 1:
        names["seeds"] = seeds
    folders = [str(row.folder) for row in rows]
    partly_published = len({row.store is None for row in rows}) > 1
    if partly_published or (_ambiguous(rows, names) and len(set(folders)) > 1):
        names["folder"] = folders
    if ids or _ambiguous(rows, names):
        names["id"] = [row.record["id"] for row in rows]
    return names


def labels(rows: list[BoardRow]) -> list[str]:
    """A one-line label for each row that tells it from the others, without default values."""
    names = columns(rows)
    if not _ambiguous(rows, rest := {k: cells for k, cells in names.items() if k != "folder"}):
        names = rest
    return [
        " · ".join(
            value if name in SELF_EVIDENT else f"{name} {value}"
            for name, value in zip(names, cells)
            if value and (name == "classifier" or not row.is_unset(name, value))
        )
        for row, *cells in zip(rows, *names.values())
    ]


def label(row: BoardRow, axes: Sequence[str]) -> str:
    """The row's values on these axes, or its recipe or classifier if there are none."""
    values = {axis: short(row.axes[axis]) for axis in axes if axis not in row.from_recipe}
    return (
        ", ".join(v if a == "classifier" else f"{a} {v}" for a, v in values.items()) or row.method
    )


def shared(rows: list[BoardRow]) -> str:
    """A sentence on the values that all rows have in common, leaving out defaults."""
    axes = [axis for axis in _common_axes(rows) if axis not in ("classifier", "recipe")]
    said = [f"All rows: {label(rows[0], axes)}."] if axes else []
    seeds = rows[0].record["seeds"]
    if len(seeds) > 1 and all(row.record["seeds"] == seeds for row in rows):
        said.append(f"Means of {len(seeds)} seeds.")
    return " ".join(said)


def legend(rows: list[BoardRow]) -> list[str]:
    """A line that spells out each named pipeline, and one for what each recipe became."""
    said_already = set(_common_axes(rows)) - {"classifier", "recipe"}
    named = [
        f"{name}: " + "; ".join(f"{axis} {alike[0].axes[axis]}" for axis in axes)
        for name, alike in _by_name(rows).items()
        if (axes := [axis for axis in _common_axes(alike) if axis not in said_already])
        and [alike[0].axes[axis] for axis in axes] != [name]
    ]
    became = (
        f"{row.axes['recipe']} became: {_recipe_parts(row)}" for row in rows if row.from_recipe
    )
    return [*named, *dict.fromkeys(became)]


def _recipe_parts(row: BoardRow) -> str:
    """What a row's recipe set, leaving out the defaults."""
    parts = {axis: str(row.record["axes"][axis]) for axis in row.from_recipe}
    said = [f"{axis} {value}" for axis, value in parts.items() if value != row.defaults[axis]]
    return "; ".join(said) or "the defaults"


def _stated_axes(rows: list[BoardRow]) -> list[str]:
    """The axes that some row sets. The classifier counts at its default too."""
    return [
        axis
        for axis in rows[0].defaults
        if any(
            axis not in row.from_recipe
            and (axis == "classifier" or not row.is_unset(axis, row.axes[axis]))
            for row in rows
        )
    ]


def _common_axes(rows: list[BoardRow]) -> list[str]:
    """The axes on which these rows agree. Of those at their default, only the classifier."""
    differing = varying(rows)
    return [axis for axis in _stated_axes(rows) if axis not in differing]


def _by_name(rows: list[BoardRow]) -> dict[str, list[BoardRow]]:
    return grouped((row.name, row) for row in rows if row.name)


def _ambiguous(rows: list[BoardRow], names: dict[str, list[str]]) -> bool:
    """Whether two rows have the same cells. A stale row is told apart by its status."""
    return len(set(zip((row.stale is None for row in rows), *names.values()))) < len(rows)
