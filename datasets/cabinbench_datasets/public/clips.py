"""What the speech corpora share: one audio file per sample, described by its name."""

import re
from pathlib import Path

from cabinbench import InputError


def find_clips(folder: Path, stem: str, dataset: str) -> list[Path]:
    """The WAV or FLAC files at any depth whose stem fits a pattern: one per stem, in order."""
    name = re.compile(rf"{stem}\.(wav|flac)")
    found = {path.stem: path for path in sorted(folder.rglob("*")) if name.fullmatch(path.name)}
    if not found:
        raise InputError(f"{folder} holds no {dataset} clips: run `cabinbench fetch {dataset}`")
    return [found[key] for key in sorted(found)]
