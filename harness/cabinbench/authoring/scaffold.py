"""Writing a new plugin package."""

import keyword
import re
from importlib.resources import files
from pathlib import Path
from string import Template

from cabinbench.errors import InputError, unknown
from cabinbench.registry.discovery import Registry
from cabinbench.registry.hooks import KINDS

TEMPLATES = {kind: kind for kind in KINDS} | {"end-to-end": "classifier"}


def new_plugin(name: str, kind: str, parent: str | Path = ".") -> Path:
    """Write `parent/name`: a package with a working component called `name`, and a test."""
    if (kind := kind.replace("_", "-")) not in TEMPLATES:
        raise InputError(unknown("kind", kind, TEMPLATES))
    if not re.fullmatch(r"[A-Za-z](?:[A-Za-z0-9_-]*[A-Za-z0-9])?", name):
        raise InputError(f"'{name}' must be letters, digits, - and _, from a letter to no - or _")
    taken = [entry.name for entry in Registry().entries if entry.kind == TEMPLATES[kind]]
    if name in (*taken, "choose", "none", "default"):
        raise InputError(f"the name '{name}' is taken; choose another")
    folder = Path(parent) / name
    if folder.exists():
        raise InputError(f"{folder} exists already")
    # The prefix keeps a name such as `random` from shadowing another module.
    package = f"cabinbench_{name.lower().replace('-', '_')}_plugin"
    title = "".join(word.capitalize() for word in re.split("[-_]", name))
    title += "Model" if keyword.iskeyword(title) or title in ("Self", "Context", "Table") else ""
    words = {"name": name, "package": package, "Class": title, "kind": TEMPLATES[kind]}
    for path, template in {
        "pyproject.toml": "pyproject",
        f"src/{package}/__init__.py": "register",
        f"src/{package}/component.py": kind,
        f"tests/test_{package}.py": "test",
    }.items():
        text = (files(__package__) / "templates" / f"{template}.txt").read_text(encoding="utf-8")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(Template(text).substitute(words), encoding="utf-8")
    return folder
