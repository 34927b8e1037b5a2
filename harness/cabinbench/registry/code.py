"""Digests of code, so that a result is never served for code that has since changed."""

import ast
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

from cabinbench import tracing
from cabinbench.digests import digest, source_digest
from cabinbench.libraries import HARNESS, installed_versions, is_library, providers

# The layers that only start runs and show results. Every other file counts towards each key.
PRESENTATION = ("cli.py", "api", "authoring", "models", "execution", "reporting")
IMPORT = re.compile(rb"^\s*(?:from (\w+)[\w.]* import |import (\w+))", re.MULTILINE)
LOCATING = re.compile(rb"__file__|__path__|importlib.*resources|pkgutil")


@dataclass(frozen=True)
class Closure:
    """A component's own source files, and what else they import."""

    sources: list[Path]
    libraries: set[str]
    uses_training: bool  # whether it imports `cabinbench.training`


@cache
def _harness() -> tuple[str, dict[str, str]]:
    """The digest of the harness's computing code, and the versions of the libraries it imports."""
    files = sorted(HARNESS.rglob("*.py"))
    texts = [f.read_bytes() for f in files if f.relative_to(HARNESS).parts[0] not in PRESENTATION]
    imported = {b"".join(names).decode() for text in texts for names in IMPORT.findall(text)}
    return digest(texts), library_versions(imported)


@cache
def harness_digest() -> str:
    return digest(_harness(), sys.version_info[:2])


def harness_versions() -> dict[str, str]:
    return {"cabinbench": installed_versions().get("cabinbench", ""), **_harness()[1]}


def library_versions(packages: Iterable[str]) -> dict[str, str]:
    """The version of each distribution that provides one of these top-level packages."""
    versions = installed_versions()
    return {name: versions[name] for name in sorted(providers(set(packages)))}


def locate(package: str) -> Path:
    """The folder or file of a top-level package, found without importing it."""
    spec = importlib.util.find_spec(package)
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    if spec and spec.origin:
        return Path(spec.origin)
    raise ModuleNotFoundError(f"No module named '{package}'")


def stamp(root: Path) -> str:
    """A cheap digest of sizes and times, which changes whenever a source file may have."""
    files = sorted(root.rglob("*.py")) if root.is_dir() else [root]
    statuses = ((str(file), file.stat()) for file in files)
    return digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses])


def edited(stamps: Mapping[Path, str]) -> bool:
    return any(not file.exists() or stamp(file) != then for file, then in stamps.items())


_watched: dict[str, Mapping[Path, str]] = {}


def watch(target: str, stamps: Mapping[Path, str]) -> None:
    """Remember the source files of a component that this process may import."""
    _watched[target] = stamps


def forget_edited() -> None:
    """Have a component imported anew if its code, or a file that it read, has changed since."""
    readers = tracing.forget_outdated()
    for target, stamps in list(_watched.items()):
        files = set(map(str, stamps))
        if edited(stamps) or files & readers:
            del _watched[target]
            readers |= files
    if not readers:
        return
    tracing.forget(readers)
    modules = sys.modules.copy()
    origins = {name: getattr(m, "__dict__", {}).get("__file__") for name, m in modules.items()}
    packages = {name.partition(".")[0] for name, file in origins.items() if file in readers}
    for name in modules:
        if name.partition(".")[0] in packages - {"__main__"}:
            del sys.modules[name]
    importlib.invalidate_caches()


def closure(files: list[Path], roots: Mapping[str, Path], modules: Iterable[str] = ()) -> Closure:
    """These files and modules, and all that they import from the packages in `roots`, at any depth.

    A package that is neither installed nor standard is the user's own, and is followed too.
    """
    found, libraries, waiting, roots = set(files), set(), list(files), dict(roots)
    uses_training, modules = False, list(modules)
    while waiting or modules:
        named, modules = modules, []
        for module in named or _imports(waiting.pop(), roots):
            top, *inner = module.split(".")
            uses_training |= module == "cabinbench.training"
            if top in sys.stdlib_module_names or top in libraries or top in ("cabinbench", ""):
                continue
            if top not in roots:
                if not importlib.util.find_spec(top) or is_library(str(locate(top))):
                    libraries.add(top)
                    continue
                roots[top] = locate(top)
            if (source := _source_of(roots[top].joinpath(*inner))) and source not in found:
                found.add(source)
                waiting.append(source)
    return Closure(
        sorted(found), libraries | {"torch"} if uses_training else libraries, uses_training
    )


def source_digests(sources: Iterable[Path]) -> dict[str, str]:
    """Each file's digest, which comments and docstrings do not change."""
    return {str(source): _source_digest(source.read_bytes()) for source in sources}


_source_digest = cache(source_digest)


def self_locating(sources: Iterable[str]) -> tuple[str, ...]:
    """The source files that may look for files beside themselves, so that their place matters."""
    return tuple(source for source in sources if LOCATING.search(Path(source).read_bytes()))


def _source_of(stem: Path) -> Path | None:
    options = (stem, stem / "__init__.py", stem.with_name(f"{stem.name}.py"))
    return next((file for file in options if file.is_file()), None)


def _imports(file: Path, roots: Mapping[str, Path]) -> Iterator[str]:
    """Every module that a file may import, also inside its functions."""
    if file.suffix != ".py":
        return
    for node in _import_statements(file.read_bytes()):
        if isinstance(node, ast.Import):
            for alias in node.names:  # `import a.b` gives the use of `a` as well
                yield from accumulate(alias.name.split("."), "{}.{}".format)
        else:
            module = [node.module] if node.module else []
            if node.level:
                folder = file.parents[node.level - 1]
                top = next(top for top, root in roots.items() if folder.is_relative_to(root))
                module = [top, *folder.relative_to(roots[top]).parts, *module]
            yield ".".join(module)
            yield from (".".join([*module, alias.name]) for alias in node.names)


@cache
def _import_statements(source: bytes) -> list[ast.Import | ast.ImportFrom]:
    nodes = ast.walk(ast.parse(source))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
