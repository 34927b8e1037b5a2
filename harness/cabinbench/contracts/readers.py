"""The base class of file readers, and the form in which they hand over a file's contents."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from cabinbench.contracts.parameters import Parameters

if TYPE_CHECKING:
    from cabinbench.data.audio import Sound
    from cabinbench.data.images import Frames

FileKind = Literal["table", "signal", "audio", "video", "image"]


@dataclass(frozen=True, eq=False)
class Channel:
    """One measured quantity: its `values` in `unit`, with NaN where one is missing.

    `values` may be a function that returns them, so that only the channels in use are decoded.
    Samples follow each other at `rate` Hz from `start`, in seconds on the file's clock, unless
    `time` gives each its own. `rate` is None if the file does not state it.

    A `status` channel holds triggers or counters, and is read only if the user names it.
    `stream` has the names of its stream or device, in a file that can hold several.
    """

    name: str
    values: np.ndarray | Callable[[], np.ndarray]
    rate: float | None = None
    unit: str = ""
    start: float = 0.0
    time: np.ndarray | None = None
    status: bool = False
    stream: Sequence[str] = ()

    def read(self) -> np.ndarray:
        """Return the values as floats."""
        return np.asarray(self.values() if callable(self.values) else self.values, dtype=float)


class Annotation(NamedTuple):
    """A marker or an event, in seconds on the file's clock."""

    onset: float
    duration: float
    text: str


@dataclass(frozen=True, eq=False)
class Contents:
    """What one file holds, all on one clock.

    `zero` is the date at which that clock reads 0, in seconds from 1970, if the file states it.
    """

    channels: Sequence[Channel] = ()
    annotations: Sequence[Annotation] = ()
    sound: "Sound | None" = None
    frames: "Frames | None" = None
    zero: float | None = None


class Reader(Parameters):
    """A file format. Annotated attributes are its parameters.

    Import the format's library inside `read`: every reader's class is loaded to find a file's.
    """

    suffixes: Sequence[str] = ()  # lower case, as ".edf"; "*" also takes what no other reader does
    kind: FileKind = "signal"
    encoding: str = "utf-8"  # of any text in the file; set to the user's choice

    def recognises(self, head: str) -> bool:
        """Return whether a file that begins with this text is in this format.

        Override it where other formats have the same suffix; such a reader is asked first.
        """
        return True

    def companions(self, path: Path) -> Iterable[Path]:
        """Return the other files that `read` opens for this one. They too key the cache."""
        return ()

    def example(self, folder: Path) -> Path | None:
        """Write a small file of this format into `folder`, for `cabinbench check` to read."""
        return None

    def read(self, path: Path) -> Contents:
        """Return what the file holds. An error that it raises reaches the user with the path."""
        raise NotImplementedError(f"{type(self).__name__} has no read method")
