"""Libraries that only some components need. Listing a component must not import them."""

from importlib.util import find_spec

from cabinbench import InputError


def needs(library: str, extra: str) -> None:
    """Say which extra to install if the library is absent."""
    if not find_spec(library):
        raise InputError(f'{library} is not installed: run pip install ".[{extra}]" in the clone')
