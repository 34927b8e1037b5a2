"""Draft a description of a folder or a file, and try it on the files before showing it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cabinbench import EventLog, InputError, Recording
from cabinbench_datasets.own.recordings.dataset import Recordings
from cabinbench_datasets.own.recordings.draft.groups import Group, data_files, grouped
from cabinbench_datasets.own.recordings.draft.paths import Layout
from cabinbench_datasets.own.recordings.draft.sources import Section, comment, sections, toml

TRIED_BYTES, TRIED_FILES = 50e6, 300  # of each modality, unless one recording has more
WINDOW = 10
INTRODUCTION = """\
# A first description, guessed from the files. Save it as study.toml, check every line, and run
#   cabinbench inspect 'recordings[path=study.toml]'
# Above all, the subject must be the driver: scores are on subjects held out of training.
"""
NO_LABELS = """\
# No labels were found. Put {label} where a path names the class, or add a table such as
# [labels]
# files = "labels.csv"
# subject = "driver"
# start = "from"
# end = "to"
# column = "task"\
"""


def draft(path: Path) -> str:
    """Return the TOML text of a description that reads a folder, or one file."""
    path, problems = path.resolve(), list[str]()
    folder, files = (path, data_files(path)) if path.is_dir() else (path.parent, [path])
    drafted = _sections(folder, grouped(files, problems), problems)
    recordings = _keep_what_works(folder, drafted)
    if not recordings:
        reasons = [*problems, *(section.problem for section in drafted if section.problem)]
        raise InputError(reasons[0] if reasons else f"{path} holds no recording that can be read")
    working = [section for section in drafted if not section.problem]
    top = [f"folder = {toml(folder.as_posix())}"]
    if path.is_dir() and max(map(_longest_stretch, recordings)) >= 3 * WINDOW:
        top.append(f"window = {WINDOW}  # seconds")
    labelled = any(each.guess.role == "labels" for each in working) or _name_classes(working)
    parts = [INTRODUCTION + "\n".join(top), *(section.text(folder) for section in drafted)]
    parts += [] if labelled or not path.is_dir() else [NO_LABELS]
    if problems:
        more = [f"and {len(problems) - 5:,} more files"] if len(problems) > 5 else []
        parts.append("\n".join(comment(f"Left out: {line}") for line in [*problems[:5], *more]))
    return "\n\n".join(parts) + "\n"


def _sections(folder: Path, groups: Sequence[Group], problems: list[str]) -> list[Section]:
    """Return a table for each group: the modalities, each under its own name, and then the rest."""
    drafted: list[Section] = []
    known: dict[str, set[str]] = defaultdict(set)
    for group in groups:
        paths = [path.relative_to(folder).as_posix() for path in group.paths]
        layout = Layout(paths, known, frames=group.reader.kind == "image")
        for field, values in layout.fields.items():
            known[field] |= set(values)
        try:
            made = list(sections(group, layout))
        except InputError as error:
            problems.append(str(error))
            continue
        for section in (section for section in made if section.is_modality):
            word = re.sub(r"[^a-z0-9]+", "_", section.name.lower()).strip("_") or "signal"
            taken = {each.name for each in drafted if each.is_modality}
            names = (f"{word}{number}" if number > 1 else word for number in range(1, 9999))
            section.name = next(name for name in names if name not in taken)
            drafted.append(section)
        for section in (section for section in made if not section.is_modality):
            section.guess.keys |= {} if section.layout else {"like": made[0].name}
            drafted.append(section)
    # A column of recordings can match one field only.
    if len(parts := set(known) - {"subject", "frame"}) == 1:
        for layout in (section.layout for section in drafted if section.layout):
            layout.rename(dict.fromkeys(parts, "recording"))
    return sorted(drafted, key=lambda section: (not section.is_modality, not section.layout))


def _keep_what_works(folder: Path, drafted: Sequence[Section]) -> list[Recording]:
    """Add the tables one by one, note the problem of each that fails, and return what was read."""
    kept: list[Section] = []
    recordings: list[Recording] = []
    columns = {each.name: each.guess for each in drafted if each.guess.label}
    for section in drafted:
        if not section.is_modality and any(each.guess.role == section.guess.role for each in kept):
            section.problem = f"a description has only one [{section.guess.role}]"
            continue
        try:
            recordings = _read(folder, [*kept, section])
        except InputError as error:
            section.problem = str(error)
            recordings = _on_one_clock(folder, [*kept, section]) or recordings
        kept += [] if section.problem else [section]
    # A column of classes that does not serve as the labels would give them away as a channel.
    used = {each.guess.keys.get("like") for each in kept}
    for guess in (guess for name, guess in columns.items() if name not in used):
        guess.keys["drop"] = [*guess.keys.get("drop", []), guess.label]
    return recordings


def _on_one_clock(folder: Path, tried: Sequence[Section]) -> list[Recording]:
    """Start device files at their dates, or all signals at 0, if that mends the last table."""
    dated = [each.guess for each in tried if each.dated]
    signals = [each.guess for each in tried if each.is_modality and "start" not in each.guess.keys]
    for guesses, key, value in ((dated, "time", "header"), (signals, "from_first", True)):
        if not (moved := [guess for guess in guesses if key not in guess.keys]):
            continue
        for guess in moved:
            guess.keys[key] = value
            guess.remarks["from_first"] = (
                "the clocks differ: use 'offset' unless all began together"
            )
        with suppress(InputError):
            recordings, tried[-1].problem = _read(folder, tried), ""
            return recordings
        for guess in moved:
            del guess.keys[key]
    return []


def _read(folder: Path, tried: Sequence[Section]) -> list[Recording]:
    """Read the first files of each table."""
    description: dict[str, Any] = {"modalities": {}}
    for section in tried:
        keys = dict(section.guess.keys)
        if section.guess.label:
            keys["drop"] = [*keys.get("drop", []), section.guess.label]
        if layout := section.layout:
            size = (folder / layout.paths[0]).stat().st_size
            count = min(TRIED_FILES, 1 + int(TRIED_BYTES // (size + 1)), len(layout.paths))
            keys["files"] = [layout.pattern_of(place) for place in range(count)]
        if section.is_modality:
            description["modalities"][section.name] = keys
        else:
            description[section.guess.role] = keys
    if not description["modalities"]:
        raise InputError(f"{folder} has labels or facts of drivers, but no recording")
    recordings = list(Recordings(description=description, folder=folder).load())
    last, read = tried[-1], {name for recording in recordings for name in recording.streams}
    if last.is_modality and not any(name.startswith(last.name) for name in read):
        raise InputError("its files hold no data for any recording")
    return recordings


def _name_classes(working: Sequence[Section]) -> bool:
    """Make a field of a few words the label, if the paths have one."""
    layouts = [section.layout for section in working if section.layout]
    field = next(filter(None, (layout.class_field() for layout in layouts)), None)
    # A column of recordings would no longer match the recordings' names.
    if not field or any("recording" in section.guess.keys for section in working):
        return False
    for section in working:
        if section.layout and {field, "label"} & set(section.layout.fields):
            section.layout.rename({field: "label"})
            section.guess.remarks["files"] = "if {label} is not the class, write {recording}"
    return True


def _longest_stretch(recording: Recording) -> float:
    if isinstance(recording.labels, list):
        return max(interval.end - interval.start for interval in recording.labels)
    streams = (s for s in recording.streams.values() if not isinstance(s, EventLog))
    return max((end - start for s in streams for start, end in s.covered()), default=0.0)
