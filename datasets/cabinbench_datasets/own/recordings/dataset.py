"""The dataset `recordings`: its parameters, its files, and what it tells the harness."""

import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from cabinbench import Dataset, InputError, Recording
from cabinbench_datasets.own.labels import bin_order
from cabinbench_datasets.own.recordings.assembly import Assembly
from cabinbench_datasets.own.recordings.description import (
    Description,
    Source,
    checked_description,
    written_description,
)
from cabinbench_datasets.own.recordings.new_files import assign, files_within
from cabinbench_datasets.own.recordings.patterns import Found, find
from cabinbench_datasets.own.recordings.streams import read_streams
from cabinbench_datasets.own.recordings.study import Study


class Recordings(Dataset):
    """Your own raw files (logs, device files, audio, images, video), described in a TOML file.

    `path` is the description; `description` gives the same keys as a dict instead. `folder`
    replaces the folder in which it looks for the files, and `inputs` names the very files to read.
    """

    path: Path | None = None
    description: dict[str, Any] | None = None
    folder: Path | None = None
    inputs: list[Path] | None = None

    def files(self) -> list[Path]:
        study, files, label_files, info_files = self._plan()
        about, paths = study.description, set()
        sources: list[tuple[Source | None, list[Found]]] = [
            (about.labels, label_files),
            (about.info, info_files),
        ]
        sources += [(about.modalities[name], found) for name, found in files.items()]
        for source, file in ((source, file) for source, found in sources for file in found):
            paths.add(file.path)
            if source and not study.is_picture(file, source):
                reader = study.reader(file, source)
                paths.update(path for path in reader.companions(file.path) if path.is_file())
                # Another package's reader is no part of this dataset's code, yet shapes its data.
                module = sys.modules[type(reader).__module__]
                if module.__file__ and not module.__name__.startswith("cabinbench_datasets."):
                    paths.add(Path(module.__file__))
        return [*([Path(self.path)] if self.path else []), *sorted(paths)]

    def load(self) -> Iterator[Recording]:
        study, files, label_files, info_files = self._plan()
        about = study.description
        self.window, self.step = about.window, about.step
        self.citation, self.licence = about.citation, about.licence
        assembly = Assembly(study, self.labelled)
        assembly.read_info(info_files)
        yield from assembly.recordings(files, label_files)

        bins, rules = (about.labels.bins, about.labels.rules) if about.labels else (None, [])
        order = about.levels or (bin_order(bins) if bins else [rule.label for rule in rules])
        if order and about.labels and about.labels.default:
            order = [*order, about.labels.default]
        self.classes = [*dict.fromkeys(study.spelt("label", name) for name in order)] or None
        self.ordered = bool(bins or about.levels)
        self.positive = about.positive and study.spelt("label", about.positive)
        read = {part: about.modalities[name] for part, name in assembly.modality_of.items()}
        self.extractors = {part: m.extractor for part, m in read.items() if m.extractor}
        self.sensors = {part: m.sensor for part, m in read.items() if m.sensor}
        units = {
            part: study.stated_units(name, part) for part, name in assembly.modality_of.items()
        }
        self.units = {part: stated for part, stated in units.items() if stated}
        self.dropped = dict(+study.dropped)

    def standalone(self) -> dict[str, Any]:
        """Return parameters that read new files as these were read, and need no file of the study.

        The units of the first files are written into the description, so new files get them too.
        """
        written = self._written()
        written.pop("folder", None)
        study, files, _, info_files = self._plan()
        Assembly(study, self.labelled).read_info(info_files)
        for name, (first, *_) in files.items():
            if study.reader(first, study.description.modalities[name]).kind in ("table", "signal"):
                list(read_streams(study, name, first))  # which notes the units
            if study.units[name]:
                written["modalities"][name]["units"] = study.units[name]
        return {"description": written}

    @staticmethod
    def plain_logs(channels: dict[str, list[str]], paths: list[Path]) -> dict[str, Any]:
        """Return parameters for logs with a column `time`, and these channels of each modality.

        Each log is a recording, unless several modalities each have a file with their name.
        """
        apart = len(paths) > 1 and all(any(m in path.name for path in paths) for m in channels)
        modalities = {
            name: {"files": f"*{name}*" if apart and len(channels) > 1 else "{recording}.csv"}
            | {"time": "time", "channels": names}
            for name, names in channels.items()
        }
        return {"description": {"modalities": modalities}}

    @classmethod
    def draft(cls, path: Path) -> tuple[dict[str, Any], str]:
        if path.suffix.lower() == ".toml":
            return {"path": str(path)}, ""
        from cabinbench_datasets.own.recordings.draft import draft

        text = draft(path)
        return {"description": tomllib.loads(text)}, text

    def _written(self) -> dict[str, Any]:
        if (self.path is None) == (self.description is None):
            raise InputError(
                "recordings needs either 'path', as in [path=study.toml], or 'description'"
            )
        if self.path:
            return written_description(Path(self.path))
        return deepcopy(self.description or {})

    def _plan(self) -> tuple[Study, dict[str, list[Found]], list[Found], list[Found]]:
        """Return the study, and the files of each modality, of the labels and of `[info]`."""
        about = checked_description(self._written(), str(self.path or "the description"))
        beside = Path(self.path).parent if self.path else Path()
        folder = Path(self.folder or beside / Path(about.folder).expanduser())
        files = self._modality_files(about, folder)
        if self.labelled:
            sources = about.labels, about.info
            labels, info = (find(folder, each.patterns) if each else [] for each in sources)
            return Study(about), files, labels, info
        # New files need `[info]` only to put several clocks together.
        offsets, info = {about.modalities[name].offset for name in files}, []
        if about.info and any(isinstance(offset, str) for offset in offsets):
            with suppress(InputError):
                info = find(folder, about.info.patterns)
            if len(offsets) == 1 and (self.inputs or not info):
                for name in files:
                    about.modalities[name] = replace(about.modalities[name], offset=0.0)
                info = []
        return Study(about), files, [], info

    def _modality_files(self, about: Description, folder: Path) -> dict[str, list[Found]]:
        if self.inputs:
            return assign([Path(path) for path in self.inputs], about.modalities)
        files = {}
        for name, modality in about.modalities.items():
            try:
                files[name] = find(folder, modality.patterns)
            except InputError:
                paths = [] if self.labelled else files_within(folder, about)
                if not paths or name not in (files := assign(paths, about.modalities)):
                    raise
                break
        return files
