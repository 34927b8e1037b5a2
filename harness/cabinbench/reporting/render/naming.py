"""Labels for rows: a row's given name, or the axes in which it differs from the others."""

from collections.abc import Sequence

from cabinbench.reporting.statistics.tables import BoardRow, grouped

SELF_EVIDENT = ("name", "modalities", "extractor", "adapter", "selector", "fusion", "classifier")


def varying(rows: list[BoardRow]) -> list[str]:
    """The pipeline axes in which these rows differ."""
    axes = rows[0].defaults if rows else ()
    return [axis for axis in axes if len({row.axes[axis] for row in rows}) > 1]


def columns(rows: list[BoardRow], ids: bool = False) -> dict[str, list[str]]:
    """The columns that tell these rows apart. A named row shows no axis that its name fixes."""
    shown = {name: varying(alike) for name, alike in _by_name(rows).items()}
    unnamed = [row for row in rows if not row.name]
    shown[""] = [*varying(unnamed), "classifier"]
    if unnamed and len(unnamed) < len(rows):
        shown[""] += [
            axis for axis in varying(rows) if unnamed[0].axes[axis] != rows[0].defaults[axis]
        ]
    names = {"name": [row.name for row in rows]}
    names |= {a: [row.axes[a] * (a in shown[row.name]) for row in rows] for a in rows[0].defaults}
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
            if value and (name == "classifier" or value != rows[0].defaults.get(name))
        )
        for cells in zip(*names.values())
    ]


def label(row: BoardRow, axes: Sequence[str]) -> str:
    """The row's values on these axes, or its classifier if there are none."""
    values = {axis: row.axes[axis] for axis in axes or ["classifier"]}
    return ", ".join(v if a == "classifier" else f"{a} {v}" for a, v in values.items())


def shared(rows: list[BoardRow]) -> str:
    """A sentence on the values that all rows have in common, leaving out defaults."""
    axes = [axis for axis in _common_axes(rows) if axis != "classifier"]
    said = [f"All rows: {label(rows[0], axes)}."] if axes else []
    seeds = rows[0].record["seeds"]
    if len(seeds) > 1 and all(row.record["seeds"] == seeds for row in rows):
        said.append(f"Means of {len(seeds)} seeds.")
    return " ".join(said)


def legend(rows: list[BoardRow]) -> list[str]:
    """A line that spells out each named pipeline, leaving out what all rows have in common."""
    said_already = set(_common_axes(rows)) - {"classifier"}
    return [
        f"{name}: " + "; ".join(f"{axis} {alike[0].axes[axis]}" for axis in axes)
        for name, alike in _by_name(rows).items()
        if (axes := [axis for axis in _common_axes(alike) if axis not in said_already])
        and [alike[0].axes[axis] for axis in axes] != [name]
    ]


def _common_axes(rows: list[BoardRow]) -> list[str]:
    """The axes on which these rows agree. Of those at their default, only the classifier."""
    differing = varying(rows)
    return [
        axis
        for axis in rows[0].defaults
        if axis not in differing
        and (axis == "classifier" or rows[0].axes[axis] != rows[0].defaults[axis])
    ]


def _by_name(rows: list[BoardRow]) -> dict[str, list[BoardRow]]:
    return grouped((row.name, row) for row in rows if row.name)


def _ambiguous(rows: list[BoardRow], names: dict[str, list[str]]) -> bool:
    """Whether two rows have the same cells. A stale row is told apart by its status."""
    return len(set(zip((row.stale is None for row in rows), *names.values()))) < len(rows)
