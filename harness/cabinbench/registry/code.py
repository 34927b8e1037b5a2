"""Digests of code, so that a result is never served for code that has since changed."""

import ast
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from cabinbench.digests import digest

HARNESS = Path(__file__).parents[1]
# What can change a score. The leaderboard, the runner and the command line cannot.
COMPUTING = ("data", "experiment", "contracts", "pipeline", "evaluation", "store/metrics.py")
CORE_LIBRARIES = ("numpy", "optuna", "pandas", "scikit_learn", "scipy", "soundfile", "soxr")


@cache
def installed_versions() -> dict[str, str]:
    """Each distribution's version, from folder names: reading their metadata is far slower."""
    versions: dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for entry in Path(folder).glob("*.dist-info"):
            name, _, version = entry.stem.partition("-")
            versions.setdefault(name.lower(), version)
    return versions


@cache
def harness_digest() -> str:
    files = [file for part in COMPUTING for file in _sources(HARNESS / part)]
    versions = [installed_versions().get(name) for name in CORE_LIBRARIES]
    return digest(files, versions, sys.version_info[:2])


def locate(package: str) -> Path:
    """The folder or file of a top-level package, found without importing it."""
    spec = importlib.util.find_spec(package)
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    if spec and spec.origin:
        return Path(spec.origin)
    raise ModuleNotFoundError(f"No module named '{package}'")


def stamp(root: Path) -> str:
    """Cheap, and changes whenever any source of the package may have."""
    statuses = ((str(file), file.stat()) for file in _sources(root))
    return digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses])


def edited(stamps: dict[Path, str]) -> bool:
    return any(not file.exists() or stamp(file) != then for file, then in stamps.items())


_watched: dict[str, dict[Path, str]] = {}


def watch(target: str, stamps: dict[Path, str]) -> None:
    _watched[target] = {f: then for f, then in stamps.items() if not f.is_relative_to(HARNESS)}


def forget_edited() -> None:
    """Have a component's packages imported anew if it was edited since this process used it."""
    for target in [target for target, stamps in _watched.items() if edited(stamps)]:
        files, modules = set(map(str, _watched.pop(target))), sys.modules.copy()
        origins = {name: getattr(m, "__dict__", {}).get("__file__") for name, m in modules.items()}
        packages = {name.partition(".")[0] for name, file in origins.items() if file in files}
        for name in (name for name in modules if name.partition(".")[0] in packages):
            del sys.modules[name]
        importlib.invalidate_caches()


def is_library(root: Path) -> bool:
    """Whether the package is installed and no plugin, so that its version stands for its code."""
    return (
        root.parent.name in ("site-packages", "dist-packages")
        and root.stem not in _plugin_packages()
    )


@cache
def _plugin_packages() -> set[str]:
    points = importlib.metadata.entry_points(group="cabinbench")
    return {point.module.partition(".")[0] for point in points}


def closure(files: list[Path], roots: dict[str, Path]) -> tuple[list[Path], set[str]]:
    """`files` and all that they import from the packages in `roots`; and the libraries they use.

    A package that is neither installed nor standard is the user's own, and is followed too.
    """
    found, libraries, waiting = set(files), set(), list(files)
    roots = {"cabinbench": HARNESS, **roots}
    while waiting:
        file = waiting.pop()
        for module in _imports(file, roots):
            top, *inner = module.split(".")
            if top in sys.stdlib_module_names or top in libraries:
                continue
            if top not in roots:
                if not importlib.util.find_spec(top) or is_library(locate(top)):
                    libraries.add(top)
                    continue
                roots[top] = locate(top)
            source = _source_of(roots[top].joinpath(*inner))
            # The harness's own __init__ only lists its public names.
            if source and source not in found and source != HARNESS / "__init__.py":
                found.add(source)
                waiting.append(source)
    return sorted(found), libraries


def code_digest(sources: list[Path], libraries: set[str]) -> str:
    names = {name for top in libraries for name in _providers().get(top, [])}
    versions = {name: importlib.metadata.version(name) for name in names}
    return digest(sorted(digest(source) for source in sources), versions)


_providers = cache(importlib.metadata.packages_distributions)


def _sources(root: Path) -> list[Path]:
    return sorted(root.rglob("*.py")) if root.is_dir() else [root]


def _source_of(stem: Path) -> Path | None:
    options = (stem, stem / "__init__.py", stem.with_name(f"{stem.name}.py"))
    return next((file for file in options if file.is_file()), None)


def _imports(file: Path, roots: dict[str, Path]) -> Iterator[str]:
    """Every module that a file may import, at any depth."""
    if file.suffix != ".py":
        return
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = [node.module] if node.module else []
            if node.level:
                folder = file.parents[node.level - 1]
                top = next(top for top, root in roots.items() if folder.is_relative_to(root))
                module = [top, *folder.relative_to(roots[top]).parts, *module]
            yield ".".join(module)
            yield from (".".join([*module, alias.name]) for alias in node.names)
