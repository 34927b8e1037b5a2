"""Telling installed libraries, whose version stands for their code, from plugins' code."""

import importlib.metadata
import os
import re
import sys
import sysconfig
from functools import cache
from pathlib import Path

HARNESS = Path(__file__).parent
TOP_LEVEL = re.compile(rb"\n(\w+)[/.]")  # the start of each path in a RECORD


@cache
def _distributions(folder: str) -> dict[str, str]:
    """Each distribution's version, from folder names: reading their metadata is far slower."""
    stems = (entry.stem.partition("-") for entry in Path(folder).glob("*.dist-info"))
    return {name.lower(): version for name, _, version in stems}


def _library_folders() -> list[str]:
    return [folder for folder in sys.path if folder and _distributions(folder)]


def installed_versions() -> dict[str, str]:
    """The version of each installed distribution."""
    folders = reversed(_library_folders())
    return {name: version for each in folders for name, version in _distributions(each).items()}


def providers(packages: set[str]) -> set[str]:
    """The distributions that hold any of these top-level packages."""
    wanted = {package.encode() for package in packages}
    held = (each for folder in _library_folders() for each in _top_levels(folder).items())
    return {name for name, tops in held if wanted & tops}


@cache
def _top_levels(folder: str) -> dict[str, set[bytes]]:
    """What each distribution installs. `packages_distributions` would look at every file."""
    return {
        record.parent.stem.partition("-")[0].lower(): set(
            TOP_LEVEL.findall(b"\n" + record.read_bytes())
        )
        for record in Path(folder).glob("*.dist-info/RECORD")
    }


@cache
def is_library(path: str) -> bool:
    """Whether a file or folder is part of Python, or of an installed package that is no plugin."""
    for folder in (*_library_folders(), sysconfig.get_path("stdlib")):
        if path.startswith(folder + os.sep):
            return Path(Path(path).relative_to(folder).parts[0]).stem not in _plugin_packages()
    return False


def is_installed(module: str, path: str) -> bool:
    """Whether a module, found at this path, is a library's, an installed plugin's or our own."""
    return is_library(path) or module.partition(".")[0] in {"cabinbench", *_plugin_packages()}


@cache
def _plugin_packages() -> set[str]:
    """The top-level modules of every distribution that has a plugin."""
    points = importlib.metadata.entry_points(group="cabinbench")
    theirs = (point.dist for point in points if point.dist and point.dist.name != "cabinbench")
    sources = (file for dist in theirs for file in dist.files or () if file.suffix == ".py")
    return {point.module.partition(".")[0] for point in points} | {
        Path(file.parts[0]).stem for file in sources
    }
