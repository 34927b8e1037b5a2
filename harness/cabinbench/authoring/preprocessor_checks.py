"""The conformance tests of preprocessors, above all that they look no further than they say."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from cabinbench.authoring.checks import Check, expect
from cabinbench.authoring.recordings import made_up, stretch
from cabinbench.contracts.context import Context
from cabinbench.data.audio import Sound
from cabinbench.data.events import EventLog
from cabinbench.data.images import Frames
from cabinbench.data.signals import Signal
from cabinbench.data.streams import Stream, StreamLayout
from cabinbench.digests import digest
from cabinbench.errors import InputError, NotApplicable
from cabinbench.pipeline.preprocessing import Preprocessing
from cabinbench.registry.configured import Configured

WATCHED = 3.0  # the seconds of output that are compared
LONGEST = 600.0  # a longer memory or lookahead is not tested
# An output may move by this share of its largest value, as the tail of a recursive filter does.
TOLERANCE = 1e-4


class PreprocessorChecks:
    """Runs a preprocessor on a made-up recording of one kind, or on its own `specimen(seconds)`."""

    def __init__(self, configured: Configured, kind: str) -> None:
        self.chain, self.kind = Preprocessing([configured], kind), kind
        self.chain.start(Context())
        try:
            reach = (self.chain.memory, self.chain.lookahead)
        except InputError as error:
            raise NotApplicable(str(error)) from None
        self.memory, self.lookahead = (each if each <= LONGEST else None for each in reach)
        self.moment = 10.3 + (self.memory or 0)
        self.seconds = self.moment + WATCHED + (self.lookahead or 0) + 10

    def all(self) -> Iterator[Check]:
        yield "streams", lambda: self.outputs
        yield "unchanged inputs", self.leaves_its_input
        yield "seeding", self.repeats
        if self.kind == "signal":
            yield "missing values", self.copes_with_gaps
        if self.memory is not None:
            yield "memory", partial(self.ignores, -np.inf, self.moment - self.memory, "memory")
        if self.lookahead is not None:
            after = self.moment + WATCHED + self.lookahead
            yield "lookahead", partial(self.ignores, after, np.inf, "lookahead")

    @cached_property
    def stream(self) -> Stream:
        """The first made-up recording that it accepts."""
        own = getattr(self.chain.hosted[0].component, "specimen", None)
        refusals = []
        for stream in [own(self.seconds)] if own else made_up(self.kind, self.seconds):
            try:
                self._apply(stream)
            except InputError as error:
                refusals.append(error)
            else:
                return stream
        raise NotApplicable(f"it refuses the made-up recording: {refusals[0]}")

    @cached_property
    def outputs(self) -> dict[str, Stream]:
        return self._apply(self.stream)

    def leaves_its_input(self) -> None:
        before = digest(self.stream)
        self._apply(self.stream)
        expect(digest(self.stream) == before, "it writes into its input; change a copy")

    def repeats(self) -> None:
        same = digest(self._apply(self.stream)) == digest(self.outputs)
        expect(same, "two runs on one recording differ; keep nothing from one call to the next")

    def copes_with_gaps(self) -> None:
        signal = self.stream
        assert isinstance(signal, Signal)
        lost = (signal.time % 7 < 1)[:, None]
        self._apply(replace(signal, values=np.where(lost, np.nan, signal.values)))
        self._apply(replace(signal, values=np.full_like(signal.values, np.nan)))
        with suppress(InputError):  # a recording of two points may be refused, with a reason
            self._apply(stretch(signal, 0, 1.5 / signal.rate))

    def ignores(self, start: float, end: float, what: str) -> None:
        """The watched output stays when the input between these times is changed, or cut away."""
        kept = (end, np.inf) if start == -np.inf else (-np.inf, start)
        for other in (_disturbed(self.stream, start, end), stretch(self.stream, *kept)):
            found = self._apply(other)
            for name, stream in self.outputs.items():
                expect(
                    self._agree(stream, found.get(name), self.chain.outputs[name].kind),
                    f"'{name}' depends on input beyond its {what} of {getattr(self, what):g} s; "
                    f"declare a longer {what}, or use no statistic of the whole recording",
                )

    def _apply(self, stream: Stream) -> dict[str, Stream]:
        return self.chain.apply(stream, Context())

    def _agree(self, first: Stream, second: Stream | None, kind: str) -> bool:
        layout = StreamLayout(kind).including(first).including(second)
        ends = self.moment + np.linspace(0, WATCHED, 7)
        pairs = zip(*(layout.cut([(each, ends[:-1], ends[1:])]) for each in (first, second)))
        return all(_close(_numbers(one), _numbers(other)) for one, other in pairs)


def _disturbed(stream: Stream, start: float, end: float) -> Stream:
    """The stream with other content between these times."""
    random = np.random.default_rng(1)
    if isinstance(stream, Signal):
        inside = ((start < stream.time) & (stream.time < end))[:, None]
        noise = np.nanstd(stream.values) * random.normal(1, 1, stream.values.shape)
        return replace(stream, values=np.where(inside, noise - 3 * stream.values, stream.values))
    if isinstance(stream, EventLog):
        kept = ~((start < stream.start) & (stream.end < end)) | (
            random.random(len(stream.end)) < 0.5
        )
        return EventLog(stream.start[kept], stream.end[kept], stream.type[kept])
    if isinstance(stream, Frames):
        timed = zip(stream.time, stream.pictures)
        flipped = [np.asarray(p)[::-1] // 2 if start < at < end else p for at, p in timed]
        return replace(stream, pictures=flipped)
    wave, rate = stream.read()
    time = stream.start + np.arange(len(wave)) / rate
    noise = random.uniform(-1, 1, len(wave))
    return Sound(np.where((start < time) & (time < end), noise, wave), rate, stream.start)


def _numbers(sample: object) -> list[np.ndarray]:
    """One window of any kind as arrays."""
    if isinstance(sample, Signal):
        return [sample.time, *sample.values.T]
    if isinstance(sample, EventLog):
        return [sample.start, sample.end, np.array([hash(name) % 997 for name in sample.type])]
    return (
        [] if sample is None else [np.asarray(sample[0] if isinstance(sample, tuple) else sample)]
    )


def _close(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
    if [each.shape for each in first] != [each.shape for each in second]:
        return False
    return all(
        np.allclose(a, b, 0, TOLERANCE * np.fmax.reduce(abs(a), None, initial=0) + 1e-9, True)
        for a, b in zip(first, second)
    )
