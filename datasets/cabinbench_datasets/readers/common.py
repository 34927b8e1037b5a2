"""What several readers share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cabinbench import InputError

STATUS = re.compile(r"(?i)(status|trig(ger)?s?|markers?|events?|stim?)[ _]?(channel|\d*)")


def is_status(name: str) -> bool:
    """Return whether a channel's name says that it holds triggers, which give labels away."""
    return bool(STATUS.fullmatch(name))


@contextmanager
def reading(path: Path, format: str) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into a message that names the file."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(f"{path} needs {error.name}: pip install 'cabinbench[formats]'") from None
    except Exception as error:
        raise InputError(f"{path} cannot be read as {format}: {error}") from None
