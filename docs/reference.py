"""Prints the API reference: python docs/reference.py > docs/api.md"""

import inspect
import re
from functools import cached_property
from itertools import groupby

import cabinbench
from cabinbench import training

SECTIONS = {
    "api": "Running and looking at data",
    "reporting": "Leaderboards",
    "models": "Exported models",
    "contracts": "Writing plugins",
    "registry": "Registering and building components",
    "pipeline": "Components inside components",
    "authoring": "Checking plugins",
    "data": "Data",
    "training": "Torch nets",
}
OTHERS = "Metrics, folders and errors"


def reference() -> str:
    public = {name: getattr(cabinbench, name) for name in cabinbench.__all__}
    public |= {f"training.{name}": getattr(training, name) for name in training.__all__}
    entries = [(n, v) for n, v in public.items() if inspect.isclass(v) or inspect.isfunction(v)]
    order = [*SECTIONS.values(), OTHERS]
    entries.sort(key=lambda entry: (order.index(_section(entry[1])), entry[0].lower()))
    parts = ["# API", "Made from the docstrings by `make docs`. Each name is in `cabinbench`."]
    for title, own in groupby(entries, key=lambda entry: _section(entry[1])):
        parts += [f"## {title}", *(text for name, value in own for text in _entry(name, value))]
    return "\n\n".join(parts)


def _section(value: object) -> str:
    return SECTIONS.get(value.__module__.split(".")[1], OTHERS)


def _entry(name: str, value: object) -> list[str]:
    has_own_arguments = inspect.isfunction(value) or "__init__" in vars(value)
    call = f"`{name}{_signature(value)}`" if has_own_arguments else ""
    members = [] if inspect.isfunction(value) else _members(value)
    return list(filter(None, [f"### {name}", call, inspect.getdoc(value), "\n".join(members)]))


def _members(cls: type) -> list[str]:
    lines = []
    for name, member in vars(cls).items():
        is_property = isinstance(member, property | cached_property)
        is_method = inspect.isfunction(getattr(member, "__func__", member))
        if not name.startswith("_") and (is_property or is_method) and member.__doc__:
            call = "" if is_property else _signature(getattr(cls, name))
            lines.append(f"- `{name}{call}`: {' '.join(member.__doc__.split())}")
    return lines


def _signature(function: object) -> str:
    """Names and defaults. Annotations print differently from one Python to the next."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    text = str(inspect.Signature(bare))
    text = re.sub(r"Context\(seed.*?spans=None\)", "Context()", text)
    return re.sub(r"<function (\w+) at \w+>", r"\1", text).replace("=<factory>", "=...")


if __name__ == "__main__":
    print(reference())
