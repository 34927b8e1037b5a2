"""What is installed: every component with its parameters, and every plugin that is broken."""

from ast import literal_eval
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

from cabinbench.errors import InputError, unknown
from cabinbench.registry.catalogue import Catalogue
from cabinbench.registry.discovery import Entry, Registry
from cabinbench.registry.hooks import KINDS

BUILT_IN = Path(__file__).with_name("built_in.txt")


def components(kind: str | None = None, plugins: Sequence[str | Path] = ()) -> list[dict[str, Any]]:
    """A record for each registered name. `problem` says what is broken, or with whom it clashes."""
    if kind is not None and (kind := kind.removesuffix("s")) not in KINDS:
        raise InputError(unknown("kind", kind, KINDS))
    registry, catalogue = Registry([Path(file).resolve() for file in plugins]), cache(Catalogue)
    claims = Counter((entry.kind, entry.name) for entry in registry.entries)
    blank: dict[str, Any] = {"summary": "", "parameters": {}, "space": {}, "problem": None}
    found = []
    for entry in sorted(registry.entries, key=lambda entry: (KINDS.index(entry.kind), entry.name)):
        if kind not in (None, entry.kind):
            continue
        record = {"name": entry.name, "kind": entry.kind, "package": entry.package, **blank}
        try:
            record |= listed(entry) or described(entry, catalogue())
        except InputError as error:
            record["problem"] = str(error)
        if claims[entry.kind, entry.name] > 1:
            record["problem"] = f"name clash: others register it too; use {entry.target}"
        found.append(record)
    return found + [
        {
            "name": package,
            "kind": "plugin",
            "package": package,
            **blank,
            "problem": f"broken: {why}",
        }
        for package, why in registry.broken.items()
    ]


def described(entry: Entry, catalogue: Catalogue) -> dict[str, Any]:
    """A component's summary, defaults and search space, from its code."""
    about = catalogue.describe(entry)
    return {
        "summary": about.summary,
        "parameters": {name: parameter.default for name, parameter in about.parameters.items()},
        "space": {name: str(dimension) for name, dimension in about.space.items()},
    }


def listed(entry: Entry) -> dict[str, Any] | None:
    """A built-in component's summary, defaults and search space, read without importing it."""
    found = _built_in().get((entry.kind, entry.name)) if entry.package == "cabinbench" else None
    return deepcopy(found)


@cache
def _built_in() -> dict[tuple[str, str], dict[str, Any]]:
    return dict(literal_eval(BUILT_IN.read_text("utf-8")))


def as_text(records: list[dict[str, Any]], width: int) -> str:
    from textwrap import fill

    from cabinbench.registry.syntax import show

    def wrapped(label: str, text: str) -> str:
        return fill(text, width, initial_indent=f"  {label:<21} ", subsequent_indent=" " * 24)

    lines: list[str] = []
    for place, record in enumerate(records):
        if not place or record["kind"] != records[place - 1]["kind"]:
            lines += ["", f"{record['kind']}s"]
        summary = record["problem"] or record["summary"]
        lines.append(wrapped(record["name"], f"{summary} [{record['package']}]"))
        parameters = [f"{name}={show(value)}" for name, value in record["parameters"].items()]
        space = [f"{name} {dimension}" for name, dimension in record["space"].items()]
        for label, items in (("parameters", parameters), ("tuned", space)):
            if items:
                lines.append(wrapped("", f"{label}: {', '.join(items)}"))
    return "\n".join(lines[1:])
