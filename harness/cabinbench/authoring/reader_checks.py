"""The tests that every file reader must pass, each with what to mend if it does not."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np

from cabinbench.contracts.readers import Channel, Contents, FileKind, Reader
from cabinbench.errors import PluginError
from cabinbench.registry.formats import file_head


class ReaderChecks:
    """Reading is checked only if the reader can write an `example`."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    def all(self) -> Iterator[tuple[str, Callable[[], object]]]:
        yield "declaration", self.declaration
        if type(self.reader).example is not Reader.example:
            with TemporaryDirectory() as folder:
                yield "reading", lambda: self.reading(Path(folder))

    def declaration(self) -> None:
        suffixes = self.reader.suffixes
        if not suffixes or not all(re.fullmatch(r"\*|(\.[^.A-Z\s]+)+", s) for s in suffixes):
            raise PluginError(f"'suffixes' must be a tuple such as ('.edf',), not {suffixes!r}")
        if self.reader.kind not in get_args(FileKind):
            raise PluginError(f"'kind' must be one of {', '.join(get_args(FileKind))}")

    def reading(self, folder: Path) -> None:
        reader, path = self.reader, self.reader.example(folder)
        if path is None:
            raise PluginError("example must return the path of the file that it wrote")
        suffixed = "*" in reader.suffixes or path.name.lower().endswith(tuple(reader.suffixes))
        if not (suffixed and reader.recognises(file_head(path, reader.encoding))):
            raise PluginError(f"its suffixes or `recognises` turn down its own {path.name}")
        others = {file for file in folder.rglob("*") if file.is_file()} - {path}
        if unlisted := others - set(reader.companions(path)):
            raise PluginError(
                f"`companions` must list {min(unlisted).name}, or edits to it are missed"
            )
        contents = reader.read(path)
        if not isinstance(contents, Contents):
            raise PluginError(f"read must return Contents, not {type(contents).__name__}")
        if reader.kind in ("signal", "table"):
            if not (contents.channels or contents.annotations):
                raise PluginError("it found no channel and no annotation")
        elif not (contents.sound or contents.frames):
            raise PluginError("it found no sound and no frames")
        for channel in contents.channels:
            _check_channel(channel)


def _check_channel(channel: Channel) -> None:
    values, time = channel.read(), channel.time
    if values.ndim != 1:
        raise PluginError(
            f"'{channel.name}' has the shape {values.shape}; give each column its own"
        )
    if not np.array_equal(values, channel.read(), equal_nan=True):
        raise PluginError(f"'{channel.name}' gave other values when it was read again")
    if channel.rate is not None and not channel.rate > 0:
        raise PluginError(f"the rate of '{channel.name}' must be above 0, or None")
    if time is not None and (len(time) != len(values) or not (np.diff(time) >= 0).all()):
        raise PluginError(f"'{channel.name}' needs a time for each value, in rising order")
