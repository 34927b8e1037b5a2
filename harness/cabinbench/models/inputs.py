"""Reading new files for a model, as its training files were read and without labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cabinbench.contracts.dataset import Dataset
from cabinbench.data.audio import Clips, Sound
from cabinbench.data.images import Images
from cabinbench.data.recordings import Recording, Samples
from cabinbench.data.shelving import RecordingSet
from cabinbench.data.sources import Ready, Recorded, Source
from cabinbench.data.table import Table
from cabinbench.errors import InputError
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.reading import AxisReader
from cabinbench.models import conforming, ranges
from cabinbench.models.manifest import ModelInputs, SavedDataset
from cabinbench.registry.catalogue import Catalogue, Parameter
from cabinbench.registry.configured import Configured
from cabinbench.registry.discovery import Registry
from cabinbench.registry.formats import find_reader, known_suffixes
from cabinbench.registry.held import Held
from cabinbench.registry.objects import DATA
from cabinbench.registry.resolver import Resolver
from cabinbench.registry.syntax import Spec

Data = Samples | Iterable[Recording]
# The kinds of file that hold a modality of each kind.
MEDIA = {"audio": ("audio", "video"), "image": ("image", "video")}


def saved_dataset(dataset: Configured) -> SavedDataset:
    """Return what a model keeps of its dataset: how files are read, and not where they were."""
    defaults = {name: each.default for name, each in dataset.about.parameters.items()}
    chosen = {name: value for name, value in dataset.params.items() if value != defaults.get(name)}
    chosen = {name: value for name, value in chosen.items() if not isinstance(value, Held)}
    own = dataset.build().standalone()
    kept = {name: value for name, value in chosen.items() if name != "path"} if own is None else own
    plain = replace(dataset, params=kept).plain
    return SavedDataset(name=dataset.name, parameters=plain)


@dataclass(frozen=True)
class Intake:
    """Turns what a user hands a model into its samples. `checked` refuses data unlike training."""

    inputs: ModelInputs
    plugins: Sequence[Path]
    checked: bool

    def read(self, given: Any) -> Source:
        data = self._data(given)
        source = self._ready(data) if isinstance(data, Samples) else self._recorded(data)
        for name, layout in self.inputs.modalities.items():
            if layout.kind == "signal":
                conforming.places(name, layout.names, source.layouts[name].names)
        if self.checked and (usual := self.inputs.durations) and not source.window:
            conforming.check_durations(source, usual)
        return source

    def dataset_of(self, paths: Sequence[Path]) -> Dataset:
        """Return the dataset that reads these files, or this folder."""
        saved, (path, *others) = self.inputs.dataset, paths
        resolver = Resolver(Registry(self.plugins), Catalogue())

        def built(name: str, parameters: Mapping[str, Any], **more: Any) -> Dataset:
            return _unlabelled(resolver.configure("dataset", Spec(name, {**parameters, **more})))

        if path.suffix.lower() == ".toml" and not others:
            return built(_describer(resolver).name, {}, path=str(path))
        takes: Mapping[str, Parameter] = {}
        if not DATA.fullmatch(saved.name):  # data in memory has no way of reading files
            entry = resolver.registry.find("dataset", saved.name)
            takes = resolver.catalogue.describe(entry).parameters
        if path.is_dir() and "folder" in takes:
            return built(saved.name, saved.parameters, folder=str(path))
        if "inputs" in takes:
            return built(saved.name, saved.parameters, inputs=list(map(str, paths)))
        signals = {n: m.names for n, m in self.inputs.modalities.items() if m.kind == "signal"}
        own_file = "path" in takes and (takes["path"].required or path.is_dir())
        if not own_file and len(signals) == len(self.inputs.modalities) and path.is_file():
            describer = _describer(resolver)
            plain = describer.load().plain_logs(signals, paths)
            return built(describer.name, plain, inputs=list(map(str, paths)))
        if "path" not in takes:
            raise InputError(
                f"the model was trained on {saved.name}, which reads no files; describe the new "
                f"ones in a .toml file, with the modalities {', '.join(self.inputs.modalities)}"
            )
        return built(saved.name, saved.parameters, path=str(path))

    def _data(self, given: Any) -> Data:
        if isinstance(given, Samples):
            return given
        several = list(given) if isinstance(given, list | tuple) else [given]
        if several and all(isinstance(each, Recording) for each in several):
            return several
        if several and all(map(_is_path, several)):
            return self._files([Path(each) for each in several])
        if len(several) != 1:
            raise InputError("a model takes files, a folder, recordings, samples or one dataset")
        matrix = Matrix.read(None, dataset=several, plugins=list(self.plugins))
        return _unlabelled(AxisReader(matrix).dataset(matrix.keys.dataset[0]).load.dataset).load()

    def _files(self, paths: list[Path]) -> Data:
        if lost := [path for path in paths if not path.exists()]:
            raise InputError(f"{lost[0]} does not exist")
        if paths[1:] and any(path.is_dir() or path.suffix.lower() == ".toml" for path in paths):
            raise InputError("a model takes several files, but one folder or description at a time")
        if "description" not in self.inputs.dataset.parameters and (media := self._media(paths)):
            return media
        dataset = self.dataset_of(paths)
        if paths[1:] and not hasattr(dataset, "inputs"):
            return self._joined({path: self.dataset_of([path]).load() for path in paths})
        return dataset.load()

    def _media(self, paths: list[Path]) -> Data | None:
        """Clips, pictures or videos, or a folder of them, if each holds all of the modalities."""
        kinds = {name: layout.kind for name, layout in self.inputs.modalities.items()}
        holding = [set(MEDIA.get(kind, ())) for kind in kinds.values()]
        formats = {
            s: kind for s, kind in known_suffixes().items() if all(kind in h for h in holding)
        }
        found = sorted(paths[0].rglob("*")) if paths[0].is_dir() else paths
        files = [file for file in found if file.suffix.lower() in formats]
        if not files or len(set(kinds.values())) < len(kinds):
            return None
        if not paths[0].is_dir() and (others := [path for path in paths if path not in files]):
            raise InputError(f"{others[0]} is in no format of {' and '.join(kinds.values())}")
        held = {formats[file.suffix.lower()] for file in files}
        if held == {"image"} or (set(kinds.values()) == {"audio"} and not self.inputs.window):
            batch = Images(files) if held == {"image"} else Clips([Sound(file) for file in files])
            index = pd.DataFrame({"sample": map(str, files), "label": None})
            return Samples(index, dict.fromkeys(kinds, batch))
        return (_recording(file, kinds) for file in files)

    def _joined(self, parts: Mapping[Path, Data]) -> Data:
        """Several files of a dataset that reads one at a time."""
        tables = {path: part for path, part in parts.items() if isinstance(part, Samples)}
        if not tables:
            return (
                each for part in parts.values() if not isinstance(part, Samples) for each in part
            )
        if any(layout.kind != "table" for layout in self.inputs.modalities.values()):
            raise InputError("this model takes one table of files at a time")
        ready = {path: self._ready(part) for path, part in tables.items()}
        indexes = (
            each.index.assign(sample=f"{path}:" + each.index["sample"])
            for path, each in ready.items()
        )
        modalities = {}
        for name, layout in self.inputs.modalities.items():
            batches = [each.batch(name, each.index) for each in ready.values()]
            values = np.vstack([batch.values for batch in batches if isinstance(batch, Table)])
            modalities[name] = Table(values, layout.names)
        return Samples(pd.concat(indexes), modalities)

    def _ready(self, samples: Samples) -> Ready:
        self._require(samples.modalities)
        layouts = self.inputs.modalities
        batches = {
            n: conforming.conform_batch(samples.modalities[n], m, n) for n, m in layouts.items()
        }
        source = Ready(Samples(samples.index.assign(label=None), batches))
        for name, layout in layouts.items():
            if self.checked and layout.ranges:
                for owner, values in conforming.series(source, name, source.index).items():
                    where = f"'{name}' of {owner or 'the data'}"
                    ranges.check(layout.ranges, values, layout.names, where)
        return source

    def _recorded(self, recordings: Iterable[Recording]) -> Recorded:
        given: dict[str, None] = {}

        def conformed(recording: Recording) -> Recording:
            given.update(dict.fromkeys(recording.streams))
            return conforming.conform_recording(recording, self.inputs, self.checked)

        held = RecordingSet(map(conformed, recordings))
        self._require(given)
        return Recorded(held, self.inputs.window, self.inputs.step)

    def _require(self, given: Iterable[str]) -> None:
        if lacking := [name for name in self.inputs.modalities if name not in given]:
            raise InputError(
                f"the model needs '{lacking[0]}'; the data has {', '.join(given) or 'none'}"
            )


def _unlabelled(configured: Configured) -> Dataset:
    dataset: Dataset = configured.build()
    dataset.labelled = False
    return dataset


def _describer(resolver: Resolver) -> Any:
    """The entry of the dataset that reads a description of any files."""
    entries = (entry for entry in resolver.registry.entries if entry.kind == "dataset")
    own = (entry for entry in entries if entry.package == "cabinbench")
    return next(e for e in own if "description" in resolver.catalogue.describe(e).parameters)


def _recording(file: Path, kinds: Mapping[str, str]) -> Recording:
    contents = find_reader(file).read(file)
    held = {"audio": contents.sound, "image": contents.frames}
    streams = {name: stream for name, kind in kinds.items() if (stream := held[kind]) is not None}
    return Recording(str(file), streams, None)


def _is_path(given: Any) -> bool:
    """Otherwise it is a dataset, as in a matrix."""
    if not isinstance(given, str):
        return isinstance(given, Path)
    return not given.endswith("]") and (Path(given).exists() or not given.isidentifier())
