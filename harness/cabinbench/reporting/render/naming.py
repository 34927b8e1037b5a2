"""What to call a row: by its given name, or by what tells it from the rows beside it."""

from collections.abc import Sequence

from cabinbench.reporting.statistics.results import Row, grouped

SELF_EVIDENT = ("name", "modalities", "extractor", "adapter", "selector", "fusion", "classifier")


def varying(rows: list[Row]) -> list[str]:
    axes = rows[0].defaults if rows else ()
    return [axis for axis in axes if len({row.axes[axis] for row in rows}) > 1]


def columns(rows: list[Row], ids: bool = False) -> dict[str, list[str]]:
    """The columns that tell these rows apart. A name stands in for all that its rows share."""
    shown = {name: varying(alike) for name, alike in _namesakes(rows).items()}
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
    stores = [str(row.store.folder) for row in rows]
    if len(set(zip(*names.values()))) < len(rows) and len(set(stores)) > 1:
        names["store"] = stores
    if ids or len(set(zip(*names.values()))) < len(rows):
        names["id"] = [row.record["id"] for row in rows]
    return names


def labels(rows: list[Row]) -> list[str]:
    """A line for each row that tells it from the others. Defaults go without saying."""
    names = columns(rows)
    return [
        " · ".join(
            value if name in SELF_EVIDENT else f"{name} {value}"
            for name, value in zip(names, cells)
            if value and (name == "classifier" or value != rows[0].defaults.get(name))
        )
        for cells in zip(*names.values())
    ]


def label(row: Row, axes: Sequence[str]) -> str:
    """The row's values on these axes."""
    values = {axis: row.axes[axis] for axis in axes or ["classifier"]}
    return ", ".join(v if a == "classifier" else f"{a} {v}" for a, v in values.items())


def shared(rows: list[Row]) -> str:
    """What all rows have in common, defaults aside."""
    axes = [axis for axis in _settled(rows) if axis != "classifier"]
    said = [f"All rows: {label(rows[0], axes)}."] if axes else []
    seeds = rows[0].record["seeds"]
    if len(seeds) > 1 and all(row.record["seeds"] == seeds for row in rows):
        said.append(f"Means of {len(seeds)} seeds.")
    return " ".join(said)


def legend(rows: list[Row]) -> list[str]:
    """What each name stands for, beyond what all rows share."""
    said_already = set(_settled(rows)) - {"classifier"}
    return [
        f"{name}: " + "; ".join(f"{axis} {alike[0].axes[axis]}" for axis in axes)
        for name, alike in _namesakes(rows).items()
        if (axes := [axis for axis in _settled(alike) if axis not in said_already])
        and [alike[0].axes[axis] for axis in axes] != [name]
    ]


def _settled(rows: list[Row]) -> list[str]:
    """The axes on which these rows agree, but for those at a default that goes without saying."""
    differing = varying(rows)
    return [
        axis
        for axis in rows[0].defaults
        if axis not in differing
        and (axis == "classifier" or rows[0].axes[axis] != rows[0].defaults[axis])
    ]


def _namesakes(rows: list[Row]) -> dict[str, list[Row]]:
    return grouped((row.name, row) for row in rows if row.name)
