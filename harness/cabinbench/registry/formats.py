"""The registered file formats, and the choice of a reader for a file."""

from contextlib import suppress
from pathlib import Path

from cabinbench.contracts.readers import FileKind, Reader
from cabinbench.errors import InputError
from cabinbench.registry.discovery import installed
from cabinbench.registry.resolver import make

HEAD_BYTES = 16_384


def known_suffixes() -> dict[str, FileKind]:
    """Return every suffix that a reader is registered for, such as ".edf", with its kind of data.

    The kinds are "table", "signal", "audio", "video" and "image". A suffix that several formats
    have gets the kind of the most general one.
    """
    readers = sorted(_readers()[0].values(), key=_generality)
    kinds = {suffix: reader.kind for reader in readers for suffix in reader.suffixes}
    return {suffix: kind for suffix, kind in sorted(kinds.items()) if suffix != "*"}


def find_reader(path: str | Path, reader: str | None = None, encoding: str = "utf-8") -> Reader:
    """Return the reader of a file, chosen by its suffix and, if that is ambiguous, its first text.

    `reader` names one instead, as in "edf". A file of no known format raises an `InputError`.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    if reader:
        named: Reader = make("reader", reader)
        named.encoding = encoding
        return named
    readers, broken = _readers()
    head = file_head(path, encoding)
    fitting = {
        name: candidate
        for name, cls in readers.items()
        if path.name.lower().endswith(tuple(cls.suffixes)) or "*" in cls.suffixes
        if (candidate := cls()).recognises(head)
    }
    if not fitting:
        raise InputError(f"{path} is in an unknown format; {_advice(path, readers)}{broken}")
    closest = min(_generality(readers[name]) for name in fitting)
    first, *rivals = (name for name in fitting if _generality(readers[name]) == closest)
    if rivals:
        raise InputError(f"{path} suits the readers {first} and {rivals[0]}; set 'reader' to one")
    return find_reader(path, first, encoding)  # by name, so that its code counts towards the key


def _readers() -> tuple[dict[str, type[Reader]], str]:
    """Return the readers' classes by name, and a line on each one that cannot be imported."""
    readers, broken = {}, ""
    for entry in installed().entries:
        if entry.kind == "reader":
            try:
                readers[entry.name] = entry.load()
            except Exception as error:
                broken += f"\nthe reader {entry.name} is broken: {type(error).__name__}: {error}"
    return readers, broken


def _advice(path: Path, readers: dict[str, type[Reader]]) -> str:
    """Point to the header that this file belongs to, if there is one, else list the formats."""
    for reader in readers.values():
        for header in (path.with_name(path.stem + suffix) for suffix in reader.suffixes):
            with suppress(InputError):
                if header.is_file() and path in reader().companions(header):
                    return f"name its header, {header.name}, instead"
    return f"there are readers for {' '.join(known_suffixes())}"


def _generality(reader: type[Reader]) -> tuple[bool, bool]:
    """Order readers: those that look at the text, those that trust the suffix, the catch-alls."""
    return "*" in reader.suffixes, reader.recognises is Reader.recognises


def file_head(path: Path, encoding: str) -> str:
    """Return the start of a file as text, for a reader to recognise."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    with suppress(LookupError, UnicodeError):
        return head.decode(encoding, "replace").removeprefix("\ufeff")
    raise InputError(f"{path}: 'encoding' does not suit it: {encoding}")
