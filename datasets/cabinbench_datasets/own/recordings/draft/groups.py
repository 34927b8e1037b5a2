"""Sort a folder's files into groups that one table of a description can name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cabinbench import Contents, InputError, Reader, find_reader, known_suffixes
from cabinbench_datasets.own.delimited import column_names
from cabinbench_datasets.own.recordings.patterns import natural
from cabinbench_datasets.own.sheet import folded
from cabinbench_datasets.readers import Delimited


@dataclass
class Group:
    """Files of one format and depth, with much the same columns or channels."""

    reader: Reader
    names: set[str]
    paths: list[Path] = field(default_factory=list)

    def suits(self, path: Path, reader: Reader, names: set[str]) -> bool:
        first = self.paths[0]
        same = (len(first.parts), first.suffix.lower()) == (len(path.parts), path.suffix.lower())
        alike = 2 * len(names & self.names) >= len(names | self.names) + bool(names)
        return same and alike and type(reader) is type(self.reader)


def data_files(folder: Path) -> list[Path]:
    """Return the files in and under a folder that have a reader's suffix and are not hidden."""
    suffixes = tuple(known_suffixes())
    found = (
        path
        for path in folder.rglob("*")
        if path.name.lower().endswith(suffixes) and path.is_file()
        if not any(part.startswith((".", "~$", "__")) for part in path.relative_to(folder).parts)
    )
    return sorted(found, key=lambda path: natural(path.as_posix()))


def grouped(paths: Sequence[Path], problems: list[str]) -> list[Group]:
    """Return the groups, the largest first. Why a file cannot be read is added to `problems`."""
    groups: list[Group] = []
    for path, reader, names in _opened(paths, problems):
        group = next((each for each in groups if each.suits(path, reader, names)), None)
        if not group:
            groups.append(group := Group(reader, names))
        group.paths.append(path)
    return sorted(groups, key=_rank)


def _rank(group: Group) -> tuple[bool, int, int]:
    return group.reader.kind == "image", -len(group.paths), -group.paths[0].stat().st_size


def _opened(paths: Sequence[Path], problems: list[str]) -> Iterator[tuple[Path, Reader, set[str]]]:
    """Yield each file's reader and names. Of files that differ only in digits, one is opened."""
    seen: dict[tuple[str, ...], tuple[Reader, set[str]]] = {}
    companions: set[Path] = set()
    opened, failures = [], {}
    for path in paths:
        shape = tuple(word for word, _ in natural(path.as_posix()))
        try:
            if shape not in seen or isinstance(seen[shape][0], Delimited):
                reader = find_reader(path)
                seen[shape] = reader, set(map(folded, _names(path, reader)))
            companions.update(seen[shape][0].companions(path))
            opened.append((path, *seen[shape]))
        except InputError as error:
            failures[path] = str(error)
    problems += [message for path, message in failures.items() if path not in companions]
    return (each for each in opened if each[0] not in companions)


def _names(path: Path, reader: Reader) -> Sequence[str]:
    if isinstance(reader, Delimited):
        return column_names(path)
    contents = reader.read(path) if reader.kind in ("table", "signal") else Contents()
    return [channel.name for channel in contents.channels]
