"""The nodes that read a dataset: its index, its outline, and each of its large streams."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cabinbench import tracing
from cabinbench.data.outline import Outline
from cabinbench.data.signals import Signal
from cabinbench.data.streams import Stream
from cabinbench.digests import digest, path_state
from cabinbench.errors import InputError
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.pipeline.hosting import instantiate
from cabinbench.registry.code import harness_digest
from cabinbench.registry.configured import Configured, keyed

if TYPE_CHECKING:
    from cabinbench.evaluation.loaded import Loaded


class Load(Node["Loaded"]):
    """Reads and indexes the recordings one at a time, and puts large streams in the cache."""

    passes_trace = False

    def __init__(self, dataset: Configured, options: Mapping[str, object]) -> None:
        self.dataset, self.options, self.component = dataset, options, dataset.name
        paths = [Path(file).absolute() for file in dataset.build().files()]
        if missing := [path for path in paths if not path.exists()]:
            raise InputError(f"{missing[0]} does not exist")
        self.files = {str(p): dataset.files.get(str(p)) or path_state(str(p)) for p in paths}
        self.name(dataset.key, self.files, keyed(options))

    def compute(self, evaluator: Evaluator) -> "Loaded":
        return self.read(evaluator, CacheShelf(self, evaluator))

    def read(self, evaluator: Evaluator, shelf: CacheShelf) -> "Loaded":
        from cabinbench.evaluation.loaded import Loaded

        dataset = instantiate(self.dataset)
        # A dataset that names its files is asked anew in every run, whatever folders it lists.
        tracing.running((), self.files, listings=not self.files)
        evaluator.on_fit()
        return Loaded(dataset, self.options, shelf)

    def open(self, evaluator: Evaluator) -> "Loaded":
        """The dataset, able to fetch the streams that are kept apart from it."""
        data = evaluator.get(self)
        if recordings := getattr(data.source, "recordings", None):
            recordings.shelf = CacheShelf(self, evaluator)
        return data


class Summary(Node[Outline]):
    """A dataset's outline, kept apart from its data so that a finished matrix decodes nothing."""

    passes_trace = False

    def __init__(self, load: Load) -> None:
        self.load = load
        self.name(load.key)

    def needs(self) -> Sequence[Node[object]]:
        return [self.load]

    def compute(self, evaluator: Evaluator) -> Outline:
        found = evaluator.traced(self.load)
        tracing.add(found.trace)
        outline: Outline = found.value.outline
        return outline


class ShelvedStream(Node[Stream]):
    """One large stream of one recording. `Load` writes it; if it is lost, it is read again."""

    remembered = passes_trace = False

    def __init__(self, load: Load, key: str) -> None:
        self.load, self.key = load, key

    def needs(self) -> Sequence[Node[object]]:
        return [self.load]

    def compute(self, evaluator: Evaluator) -> Stream:
        self.load.read(evaluator, shelf := CacheShelf(self.load, evaluator, wanted=self.key))
        if shelf.found is None:
            raise InputError(f"{self.load.dataset.name} gives other data each time that it is read")
        return shelf.found


class CacheShelf:
    """Keeps a dataset's large streams in the cache, where each worker maps those that it needs."""

    def __init__(self, load: Load, evaluator: Evaluator, wanted: str | None = None) -> None:
        self._load, self._evaluator, self._wanted = load, evaluator, wanted
        self.found: Stream | None = None

    def put(self, stream: Stream, content: str) -> str | None:
        # Other kinds may refer to files, which equal content elsewhere does not stand in for.
        place = None if isinstance(stream, Signal) else self._load.key
        key, cache = digest("stream", harness_digest(), content, place), self._evaluator.cache
        if key == self._wanted:
            self.found = stream
        if not cache.read(key):
            cache.write(key, stream)
        return key if key in cache else None

    def get(self, key: str) -> Stream:
        return self._evaluator.get(ShelvedStream(self._load, key))
