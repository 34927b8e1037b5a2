"""The stage before windowing: from one stream of a recording to the streams that are cut up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cabinbench.contracts.context import Context
from cabinbench.data.streams import Stream, kind_of
from cabinbench.errors import NotApplicable, PluginError
from cabinbench.pipeline.hosting import Hosted, instantiate
from cabinbench.pipeline.logs import StageLog
from cabinbench.registry.configured import Configured
from cabinbench.store.records import Access

# Up to this many seconds, what a preprocessor remembers and waits for is part of the sensor.
SENSOR_MEMORY, SENSOR_LOOKAHEAD = 30.0, 5.0
INPUT = ""  # the name of the stream that comes in


@dataclass(frozen=True)
class Output:
    """A stream that preprocessing gives: its kind, default extractor and types of event."""

    kind: str
    extractor: str | None = None
    event_types: tuple[str, ...] = ()


class Preprocessing:
    """A chain of preprocessors. Each gets the streams of its kinds, and the others pass it by."""

    def __init__(self, links: Sequence[Configured], kind: str) -> None:
        self.links, self.kind = tuple(links), kind
        self.outputs = {INPUT: Output(kind)}
        # For each link and each stream that it takes, the names that its outputs go by.
        self._routes: list[dict[str, dict[str, str]]] = []
        for link in links:
            self._extend(link)

    @property
    def name(self) -> str:
        return "+".join(link.name for link in self.links)

    @property
    def key(self) -> list[str]:
        return [link.key for link in self.links]

    @cached_property
    def memory(self) -> float:
        """The seconds before a moment that its output at that moment may depend on."""
        return sum(link.seconds("memory") for link in self.links)

    @cached_property
    def lookahead(self) -> float:
        """The same for the seconds after it."""
        return sum(link.seconds("lookahead") for link in self.links)

    @property
    def access(self) -> Access:
        unbounded = self.memory == np.inf or any(link.about.transductive for link in self.links)
        if unbounded or self.lookahead > SENSOR_LOOKAHEAD:
            return "transductive"
        return "causal" if self.memory > SENSOR_MEMORY else "inductive"

    def stream_names(self, modality: str) -> dict[str, str]:
        """Each output by the name that matrices use: `face.head`, or for a lone one `ecg`."""
        several = len(self.outputs) > 1
        return {f"{modality}.{name}" if several else modality: name for name in self.outputs}

    def new_log(self, modality: str) -> StageLog:
        params = {f"{link.name}.{k}": v for link in self.links for k, v in link.plain.items()}
        return StageLog(f"preprocess {modality}", self.name, params)

    def start(self, context: Context) -> None:
        self.hosted = [Hosted(instantiate(link), context) for link in self.links]

    def apply(self, stream: Stream, context: Context) -> dict[str, Stream]:
        """The outputs by name. One that a preprocessor left out is missing from the recording."""
        streams = {INPUT: stream}
        for link, hosted, route in zip(self.links, self.hosted, self._routes):
            taken = {name: streams.pop(name) for name in route if name in streams}
            for name, given in taken.items():
                made = _checked(link, hosted.call("transform", given, context))
                streams |= {route[name][output]: each for output, each in made.items()}
        return streams

    def _extend(self, link: Configured) -> None:
        about, before = link.about, self.outputs
        taken = [name for name, output in before.items() if output.kind in about.kinds]
        if not taken:
            given = " or ".join(dict.fromkeys(output.kind for output in before.values()))
            raise NotApplicable(f"{link.name} takes {' or '.join(about.kinds)}, not {given}")
        self.outputs = {name: output for name, output in before.items() if name not in taken}
        self._routes.append({name: {} for name in taken})
        for name in taken:
            cleans = list(about.outputs.values()) == [before[name].kind] and name != INPUT
            for output, kind in about.outputs.items():
                new = name if cleans else output if len(before) == 1 else f"{name}.{output}"
                extractor = about.extractors.get(output, before[name].extractor if cleans else None)
                self.outputs[new] = Output(kind, extractor, about.event_types.get(output, ()))
                self._routes[-1][name][output] = new


def _checked(link: Configured, made: object) -> dict[str, Stream]:
    declared = link.about.outputs
    if not isinstance(made, Mapping):
        raise PluginError(f"{link.name} must give a dict of its streams: {', '.join(declared)}")
    streams = {name: stream for name, stream in made.items() if stream is not None}
    for name, stream in streams.items():
        if name not in declared or kind_of(stream) != declared[name]:
            found = f"'{name}' as {kind_of(stream) or type(stream).__name__}"
            raise PluginError(f"{link.name} gave {found}, but its outputs are {dict(declared)}")
        if not (np.diff(getattr(stream, "time", ())) >= 0).all():
            raise PluginError(f"{link.name} gave '{name}' a time that is missing or runs backwards")
    return streams
