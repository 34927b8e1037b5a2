"""The dataset `files`: a table whose rows name clips and pictures."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cabinbench import Batch, Clips, Images, InputError, Sound
from cabinbench_datasets.own.sheet import Sheet
from cabinbench_datasets.own.table import TableDataset


class Files(TableDataset):
    """Your own clips or pictures: a table with a row per sample and a column of paths.

    `audio` and `image` each name a column of paths, relative to the table, or give a column for
    each of several modalities. An empty cell is a missing modality. Other columns are features
    only where `modalities` names them. The remaining options are those of `table`.
    """

    audio: str | dict[str, str] | None = None
    image: str | dict[str, str] | None = None

    def files(self) -> list[Path]:
        sheet = self._sheet()
        named = {path for _, column in self._media for path in _paths(sheet, column) if path}
        return [*super().files(), *sorted(named)]

    def _columns(self, kind: str) -> dict[str, str]:
        """Return the column of each modality of this kind."""
        given = getattr(self, kind)
        return {kind: given} if isinstance(given, str) else given or {}

    @property
    def _media(self) -> list[tuple[str, str]]:
        return [*self._columns("audio").items(), *self._columns("image").items()]

    def _taken(self, sheet: Sheet) -> set[str]:
        return super()._taken(sheet) | {sheet.find(column) for _, column in self._media}

    def _features(self, sheet: Sheet) -> dict[str, list[str]]:
        if not self._media:
            raise InputError("files needs 'audio' or 'image': the column that holds the paths")
        names = [*(name for name, _ in self._media), *(self.modalities or ())]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"two modalities are named '{twice[0]}'")
        return super()._features(sheet) if self.modalities else {}

    def _modalities(self, sheet: Sheet, features: Mapping[str, list[str]]) -> dict[str, Batch]:
        batches: dict[str, Batch] = {}
        for name, column in self._columns("audio").items():
            batches[name] = Clips([path and Sound(path) for path in _paths(sheet, column)])
        for name, column in self._columns("image").items():
            batches[name] = Images(_paths(sheet, column))
        return batches | super()._modalities(sheet, features)


def _paths(sheet: Sheet, column: str) -> list[Path | None]:
    absent = {word.lower() for word in sheet.format.missing_words}
    paths = [
        sheet.path.parent / cell.replace("\\", "/") if cell and cell.lower() not in absent else None
        for cell in sheet.text(column).to_pylist()
    ]
    lost = np.array([path is not None and not path.is_file() for path in paths])
    advice = "mend the path, or empty the cell if the sample has none"
    sheet.refuse(lost, column, f"is not a file in {sheet.path.parent}; {advice}")
    return paths
