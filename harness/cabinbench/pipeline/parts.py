"""What an axis of the pipeline can hold: a component, a setting, or several of them combined."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from cabinbench.contracts.space import Choice, Dimension
from cabinbench.registry.configured import Choose, Configured, Group


@dataclass(frozen=True)
class Chain(Group["Part"]):
    """Parts that run one after another: `a+b`. An empty one is `none`."""


@dataclass(frozen=True)
class Parallel(Group["Part"]):
    """Parts that each get the same input: `a&b`."""


type Link = Configured | str
type Part = Link | float | Chain | Parallel | Choose[Part] | Mapping[str, Part] | None
# Gives the value of a named dimension. The default is None for a `choose`, which has none.
Ask = Callable[[str, Dimension, tuple[object] | None], Any]


def chains(part: Part) -> list[tuple[Configured, ...]]:
    """Every way through a part's components. The options of an open `Choose` all count."""
    return [tuple(link for link in way if isinstance(link, Configured)) for way in ways(part)]


def ways(part: Part) -> list[tuple[Link, ...]]:
    """Like `chains`, for a part that may also hold words, such as "zscore"."""
    if isinstance(part, Chain):
        return [sum(links, ()) for links in product(*map(ways, part.members))]
    if isinstance(part, Group):
        return [way for member in part.members for way in ways(member)]
    return [(part,)] if isinstance(part, Configured | str) else [()]


def settle(part: Any, path: str, ask: Ask) -> Any:
    """A part, or a parameter's value, with every choice made and every tuned parameter set."""
    if isinstance(part, Choose):
        label = ask(path, Choice(*part.labels), None)
        return settle(part.members[part.labels.index(label)], f"{path}={label}", ask)
    if isinstance(part, Configured):
        if not any(
            isinstance(p, Choose) or getattr(p, "space", None) for p in (part, *part.within)
        ):
            return part
        own = path if path.endswith(f"={part.name}") else f"{path}.{part.name}"
        params = settle(part.params, own, ask)
        for name, dimension in part.space.items():
            params[name] = ask(f"{own}.{name}", dimension, (params.get(name),))
        return replace(part, params=params, space={})
    if isinstance(part, Mapping):
        return {name: settle(item, f"{path}.{name}", ask) for name, item in part.items()}
    if isinstance(part, Group):
        return replace(part, members=settle(part.members, path, ask))
    if isinstance(part, list | tuple):
        paths = [path] if len(part) == 1 else [f"{path}.{i + 1}" for i in range(len(part))]
        return type(part)(settle(item, at, ask) for item, at in zip(part, paths))
    return part
