"""Files that a model is to label, which need not be named as the study's files were."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from cabinbench import InputError, known_suffixes
from cabinbench_datasets.own.recordings.description import Description, Modality
from cabinbench_datasets.own.recordings.patterns import Found, ending_fields, natural

FAMILIES = {"table": "signal", "video": "audio"}


def assign(paths: Sequence[Path], modalities: Mapping[str, Modality]) -> dict[str, list[Found]]:
    """Give each file to the modalities whose pattern it fits, else to those of its format.

    Where all names fit, they say whose each file is. Otherwise one file for each modality makes one
    recording, and more make a recording of each path before the suffix.
    """
    paths = sorted(dict.fromkeys(paths), key=lambda path: natural(path.as_posix()))
    fitting = {path: _fitting(path, modalities) for path in paths}
    files: dict[str, list[Found]] = defaultdict(list)
    for path, fits in fitting.items():
        for name in fits or _by_format(path, modalities):
            files[name].append(Found(path, fits.get(name) or {}))
    if all(fitting.values()):
        return dict(files)
    single = all(len(found) == 1 for found in files.values())
    shared = os.path.commonpath([path.absolute().parent for path in paths])
    names = {path: path.absolute().relative_to(shared).with_suffix("").as_posix() for path in paths}
    return {
        name: [Found(path, {"recording": names[paths[0] if single else path]}) for path, _ in found]
        for name, found in files.items()
    }


def files_within(folder: Path, about: Description) -> list[Path]:
    """Return the files under a folder that have a modality's suffix, but for labels and info."""
    modalities = about.modalities.values()
    suffixes = {suffix for modality in modalities for suffix in _suffixes(modality)}
    others = {each for source in (about.labels, about.info) if source for each in source.patterns}
    others -= {pattern for modality in modalities for pattern in modality.patterns}
    return [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes and path.is_file()
        if all(ending_fields(path, pattern) is None for pattern in others)
    ]


def _fitting(path: Path, modalities: Mapping[str, Modality]) -> dict[str, dict[str, str]]:
    return {
        name: fields
        for name, modality in modalities.items()
        for pattern in modality.patterns
        if (fields := ending_fields(path, pattern)) is not None
    }


def _by_format(path: Path, modalities: Mapping[str, Modality]) -> list[str]:
    kinds, suffix = known_suffixes(), path.suffix.lower()

    def family(suffix: str) -> str:
        kind = kinds.get(suffix, "table")
        return FAMILIES.get(kind, kind)

    names = [name for name, modality in modalities.items() if suffix in _suffixes(modality)]
    names = names or [
        n for n, m in modalities.items() if family(suffix) in map(family, _suffixes(m))
    ]
    if len({tuple(modalities[name].patterns) for name in names}) == 1:
        return names
    patterns = (f"{name} as {modalities[name].patterns[0]}" for name in names or modalities)
    raise InputError(f"which modality {path} holds is unclear; name {', and '.join(patterns)}")


def _suffixes(modality: Modality) -> set[str]:
    return {Path(pattern).suffix.lower() for pattern in modality.patterns}
