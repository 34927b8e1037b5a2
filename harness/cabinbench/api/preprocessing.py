"""Running preprocessors on one stream, outside any run."""

from collections.abc import Sequence
from pathlib import Path

from cabinbench.contracts.context import Context
from cabinbench.data.streams import Stream, kind_of
from cabinbench.errors import InputError
from cabinbench.pipeline.preprocessing import Preprocessing
from cabinbench.registry.discovery import use_files
from cabinbench.registry.resolver import configure
from cabinbench.registry.syntax import split


def preprocess(spec: str, stream: Stream, plugins: Sequence[str | Path] = ()) -> dict[str, Stream]:
    """The named streams that preprocessors, such as `filter[low=1]+artefacts`, make of this one."""
    if not (kind := kind_of(stream)):
        given = type(stream).__name__
        raise InputError(f"a stream is a Signal, EventLog, Sound or Frames, not a {given}")
    use_files(tuple(Path(file).resolve() for file in plugins))
    chain = Preprocessing([configure("preprocessor", text) for text in split(spec, "+")], kind)
    chain.start(Context())
    return chain.apply(stream, Context())
