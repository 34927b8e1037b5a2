"""New data for a model: reading it, and putting it in the form that the model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cabinbench.data.audio import Clips, Sound
from cabinbench.data.images import Images
from cabinbench.data.loaded import read_source
from cabinbench.data.recordings import Recording, Samples
from cabinbench.data.shelving import RecordingSet
from cabinbench.data.sources import Ready, Recorded
from cabinbench.data.streams import StreamLayout
from cabinbench.errors import InputError
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.reading import AxisReader
from cabinbench.registry.syntax import Spec, parse

SUFFIXES = {
    "audio": (".wav", ".flac", ".ogg", ".mp3"),
    "image": (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"),
}


@dataclass
class Intake:
    """How the training data was read: new files of the same sort are read the same way."""

    dataset: str
    window: float | None
    step: float | None
    layouts: dict[str, StreamLayout]

    def read(self, given: Any, plugins: Sequence[Path]) -> Ready | Recorded:
        if isinstance(given, Samples):
            return Ready(replace(given, index=given.index.assign(label=None)))
        if isinstance(given, Recording | list):
            recordings = given if isinstance(given, list) else [given]
            return Recorded(
                RecordingSet(replace(r, labels=None) for r in recordings), self.window, self.step
            )
        if isinstance(given, str | Path) and _is_path(given):
            path = Path(given)
            if not path.exists():
                raise InputError(f"{path} does not exist")
            if media := self._media(path):
                return Ready(media)
            trained = parse(self.dataset)
            if path.suffix.lower() == ".toml" and trained.name != "recordings":
                trained = Spec("recordings")
            key = "folder" if trained.name == "recordings" and path.is_dir() else "path"
            kept = {name: value for name, value in trained.params.items() if name != "folder"}
            given = Spec(trained.name, {**kept, key: str(path.resolve())})
        matrix = Matrix.read(None, dataset=[given], plugins=list(plugins))
        dataset = AxisReader(matrix).dataset(matrix.keys.dataset[0]).load.dataset.build()
        dataset.labelled = False
        return read_source(dataset, {"window": self.window, "step": self.step})

    def _media(self, path: Path) -> Samples | None:
        """A clip or picture, or a folder of them, for a model of that one modality."""
        (modality, layout), *others = self.layouts.items()
        found = sorted(path.rglob("*")) if path.is_dir() else [path]
        files = [file for file in found if file.suffix.lower() in SUFFIXES.get(layout.kind, ())]
        if others or not files:
            return None
        if self.window:
            raise InputError("this model reads windows; describe the files as `recordings`")
        batch = Clips([Sound(file) for file in files]) if layout.kind == "audio" else Images(files)
        return Samples(pd.DataFrame({"sample": map(str, files), "label": None}), {modality: batch})


def _is_path(given: str | Path) -> bool:
    """Otherwise it is a dataset, as in a matrix."""
    if isinstance(given, Path):
        return True
    return not given.endswith("]") and (Path(given).exists() or not given.isidentifier())
