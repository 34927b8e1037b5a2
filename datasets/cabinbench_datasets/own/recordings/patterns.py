"""File patterns such as `logs/{subject}/{recording}.csv`, and what their fields say of a file."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cabinbench import InputError

FIELD = re.compile(r"\{([^\W\d]\w*)(?::([^{}/]+))?\}")


class Found(NamedTuple):
    path: Path
    fields: dict[str, str]


def find(folder: Path, patterns: Sequence[str]) -> list[Found]:
    """The files that match, with numbers in their names in rising order."""
    found = {file.path: file for pattern in patterns for file in _matching(folder, pattern)}
    if not found:
        raise InputError(f"no file in {folder} matches {' or '.join(patterns)}")
    return sorted(found.values(), key=lambda file: natural(file.path.as_posix()))


def ending_fields(path: Path, pattern: str) -> dict[str, str] | None:
    """Return the fields of a path whose last parts fit the pattern, or None if they do not."""
    pattern, parts = pattern.replace("\\", "/").removeprefix("**/"), path.absolute().parts
    expression = _expression(pattern, "?")
    endings = ("/".join(parts[-count:]) for count in range(1, len(parts) + 1))
    return next((fit.groupdict() for fit in map(expression.fullmatch, endings) if fit), None)


def natural(text: str) -> list[tuple[str, int]]:
    """A sort key under which `frame2` comes before `frame10`."""
    return [(word, int(digits or -1)) for word, digits in re.findall(r"(\D*)(\d*)", text.lower())]


def _matching(folder: Path, pattern: str) -> list[Found]:
    pattern = pattern.replace("\\", "/")
    wildcards = FIELD.sub(lambda field: field[2] or "*", re.sub(r"\}(?=\{)", "}\0", pattern))
    if {"{", "}"} & set(wildcards):
        raise InputError(f"{pattern}: a field is {{name}} or {{name:pattern}}")
    names = glob.glob(_any_case(wildcards), root_dir=folder, recursive=True)  # noqa: PTH207
    shortest, longest = _expression(pattern, "?"), _expression(pattern, "")
    found = []
    for name in (name.replace("\\", "/") for name in names):
        one, other = shortest.fullmatch(name), longest.fullmatch(name)
        # Office keeps a lock file beside each open workbook.
        if not (one and other and (folder / name).is_file()) or Path(name).name.startswith("~$"):
            continue
        if one.groupdict() != other.groupdict():
            raise InputError(
                f"{folder / name} fits {pattern} both as {one.groupdict()} and as "
                f"{other.groupdict()}; give a field its shape, as in {{subject:P??}}"
            )
        found.append(Found(folder / name, one.groupdict()))
    return found


def _any_case(wildcards: str) -> str:
    """As glob takes it. Case is ignored within the parts that hold a wildcard."""

    def part(text: str) -> str:
        text = re.sub(r"\*(\0\*)+", "*", text.replace("[", "[[]")).replace("\0", "")
        wild = {"*", "?"} & set(text)
        return re.sub("[a-zA-Z]", lambda c: f"[{c[0]}{c[0].swapcase()}]", text) if wild else text

    return "/".join(map(part, wildcards.split("/")))


def _expression(pattern: str, lazy: str) -> re.Pattern[str]:
    def plain(text: str) -> str:
        text = re.escape(text).replace(r"\*\*/", "(?:[^/]+/)*")
        return text.replace(r"\*", f"[^/]*{lazy}").replace(r"\?", "[^/]")

    first, *rest = FIELD.split(pattern)
    parts, seen = [plain(first)], set()
    for name, shape, after in zip(rest[::3], rest[1::3], rest[2::3]):
        inside = plain(shape) if shape else f"[^/]+{lazy}"
        parts += [f"(?P={name})" if name in seen else f"(?P<{name}>{inside})", plain(after)]
        seen.add(name)
    return re.compile("".join(parts), re.IGNORECASE)
