"""The errors that users see as a message, not as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The matrix, a file or an option is wrong; the message names the cause."""


class NotApplicable(InputError):
    """A valid choice that does not suit this dataset. The combination is skipped and listed."""


class PluginError(RuntimeError):
    """A plugin cannot be loaded, or broke its contract."""


def unknown(what: str, name: object, known: Iterable[object]) -> str:
    """A message that says that `name` does not exist, and what was probably meant."""
    names = {str(option).casefold(): str(option) for option in known}
    if nearest := get_close_matches(str(name).casefold(), names, n=1):
        return f"unknown {what} '{name}'; did you mean '{names[nearest[0]]}'?"
    listed = sorted(names.values())
    more = ", ..." if len(listed) > 40 else ""
    return f"unknown {what} '{name}'; known: {', '.join(listed[:40]) or 'none'}{more}"


def is_out_of_gpu_memory(error: BaseException) -> bool:
    """Whether torch raised this for a full GPU, which it does under two names."""
    name = type(error).__name__
    return name == "OutOfMemoryError" or (
        name == "AcceleratorError" and "out of memory" in str(error)
    )
