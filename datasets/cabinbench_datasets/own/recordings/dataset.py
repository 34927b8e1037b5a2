"""The dataset `recordings`, which puts each recording's streams and labels together."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from cabinbench import Dataset, EventLog, InputError, Recording, unknown
from cabinbench_datasets.own.labels import bin_order
from cabinbench_datasets.own.recordings.description import Description, Source, read_description
from cabinbench_datasets.own.recordings.labelling import Labelling, read_labelling
from cabinbench_datasets.own.recordings.patterns import Found, find, natural
from cabinbench_datasets.own.recordings.streams import IMAGE, Stream, read_pictures, read_streams
from cabinbench_datasets.own.recordings.study import Key, Study
from cabinbench_datasets.own.sheet import matches
from cabinbench_datasets.own.table import ROLES


class Recordings(Dataset):
    """Your own raw files (logs, EDF, audio, images, video), described in a short TOML file.

    `path` is the description. `folder` replaces the folder in which it looks for the files.
    """

    path: Path
    folder: Path | None = None

    def files(self) -> list[Path]:
        description = self._description()
        sources = [*description.modalities.values(), description.labels, description.info]
        found = {file.path for source in sources for file in self._find(description, source)}
        return [Path(self.path), *sorted(found)]

    def load(self) -> list[Recording]:
        about = self._description()
        files = {name: self._find(about, source) for name, source in about.modalities.items()}
        assembly = Assembly(Study(about))
        assembly.read_info(self._find(about, about.info))
        assembly.read(files, self._find(about, about.labels))
        recordings = assembly.recordings()

        labels = {label for recording in recordings for label in _classes(recording)}
        if about.levels and (strange := sorted(labels - set(about.levels))):
            raise InputError(f"{self.path}: {unknown('level', strange[0], about.levels)}")
        bins, rules = (about.labels.bins, about.labels.rules) if about.labels else (None, [])
        order = about.levels or (bin_order(bins) if bins else [rule.label for rule in rules])
        self.classes = [*dict.fromkeys(assembly.study.spelt("label", n) for n in order)] or None
        self.ordered = bool(bins or about.levels)
        self.positive = about.positive and assembly.study.spelt("label", about.positive)
        self.window, self.step = about.window, about.step
        self.citation, self.licence = about.citation, about.licence
        self.extractors = {n: m.extractor for n, m in about.modalities.items() if m.extractor}
        self.dropped = dict(+assembly.study.dropped)
        return recordings

    def _description(self) -> Description:
        description = read_description(Path(self.path))
        if self.labelled:
            return description
        return replace(description, labels=None, info=None, baseline=[])

    def _find(self, description: Description, source: Source | None) -> list[Found]:
        folder = self.folder or Path(self.path).parent / Path(description.folder).expanduser()
        return find(Path(folder), source.patterns) if source else []


class Assembly:
    """Collects what the files say of each recording."""

    def __init__(self, study: Study) -> None:
        self.study, self.about = study, study.description
        self.streams: dict[Key, dict[str, Stream]] = defaultdict(dict)
        self.origins: dict[tuple[Key, str], Path] = {}
        self.facts: dict[Key, dict[str, str]] = {}
        self.fields: dict[Key, dict[str, str]] = defaultdict(dict)
        self.labels: dict[Key, Labelling] = {}

    def read_info(self, files: Iterable[Found]) -> None:
        if not (info := self.about.info):
            return
        named = {"domain": info.domain, "fold": info.fold}
        roles = {role: name for role, name in named.items() if name}
        for file in files:
            sheet = self.study.sheet(file, info, list(roles.values()))
            columns = {f"{n}_column" if n in ROLES else n: n for n in sheet.columns} | roles
            cells = {name: sheet.names(column) for name, column in columns.items()}
            for key, rows in self.study.groups(file, info, sheet):
                if len(rows) > 1 or key in self.facts:
                    raise InputError(
                        f"{file.path}, row {sheet.rows[rows[-1]]}: a second row for {key}; "
                        "in [info], set 'subject' and 'recording' to their columns"
                    )
                for row in rows:
                    self.study.info[key] = sheet, row
                    facts = {name: column[row] for name, column in cells.items()}
                    self.facts[key] = {n: v for n, v in facts.items() if isinstance(v, str)}

    def read(self, files: Mapping[str, list[Found]], label_files: list[Found]) -> None:
        """File by file, so that one that serves several modalities is parsed once."""
        uses: dict[Path, list[tuple[str, Found]]] = defaultdict(list)
        pictures: dict[tuple[Key, str], list[Found]] = defaultdict(list)
        for name, found in files.items():
            for file in found:
                if file.path.suffix.lower() in IMAGE:
                    pictures[self.study.key(file.fields), name].append(file)
                else:
                    uses[file.path].append((name, file))
        source, labelled = self.about.labels, {file.path: file for file in label_files}
        deciding = source.deciding if source else []
        for path in dict.fromkeys([*uses, *labelled]):
            for name, file in uses[path]:
                for key, stream in read_streams(self.study, name, file, deciding):
                    self._add(key, name, file, stream)
            if source and path in labelled:
                for key, labelling in read_labelling(self.study, source, labelled[path]):
                    self._label(key, labelling, path)
        for (key, name), found in pictures.items():
            frames = read_pictures(self.study, key, self.about.modalities[name], found)
            self._add(key, name, found[0], frames)

    def _add(self, key: Key, name: str, file: Found, stream: Stream) -> None:
        if (key, name) in self.origins:
            raise InputError(
                f"{self.origins[key, name]} and {file.path} are both the {name} of {key}; "
                "tell them apart with {subject} and {recording} in the pattern"
            )
        self.streams[key][name], self.origins[key, name] = stream, file.path
        for field in set(file.fields) - {"subject", "recording", "time", "frame"}:
            value = self.study.spelt(field, file.fields[field])
            if self.fields[key].setdefault(field, value) != value:
                earlier = self.fields[key][field]
                raise InputError(f"{file.path}: the {field} of {key} is also '{earlier}'")

    def _label(self, key: Key, labelling: Labelling, path: Path) -> None:
        earlier = self.labels.get(key) or []
        if isinstance(earlier, list) and isinstance(labelling, list):
            self.labels[key] = earlier + labelling
        elif earlier and labelling and earlier != labelling:
            raise InputError(f"{path}: {key} is both '{earlier}' and '{labelling}'")
        else:
            self.labels[key] = earlier or labelling

    def recordings(self) -> list[Recording]:
        self.study.check_ids()
        self._check_keys()
        order = sorted(self.streams, key=lambda key: [natural(part or "") for part in key])
        recordings = [self._recording(key) for key in order]
        names = [recording.name for recording in recordings]
        if not self.about.labels and not any("label" in own for own in self.fields.values()):
            return recordings
        for pattern in self.about.baseline:
            if not any(matches(name, pattern) for name in names):
                raise InputError(unknown("baseline recording", pattern, names))
        used = {wider for key in order for wider in key.widenings()}
        unused = [key for key, labels in self.labels.items() if labels and key not in used]
        kept = [recording for recording in recordings if recording.labels != []]
        if not any(recording.labels for recording in kept):
            example = f"; the labels name {unused[0]}, the files {order[0]}" if unused else ""
            raise InputError(f"no label falls on a recording; check the ids and clocks{example}")
        self.study.dropped["labels of recordings that have no files"] += len(unused)
        self.study.dropped["recordings without a label"] += len(recordings) - len(kept)
        return kept

    def _check_keys(self) -> None:
        if not self.origins:
            raise InputError("none of the files holds any data")
        shapes = {tuple(map(bool, key)): (key, path) for (key, _), path in self.origins.items()}
        if len(shapes) > 1:
            found = " but ".join(f"{path} belongs to {key}" for key, path in shapes.values())
            raise InputError(f"{found}; every modality must name the same kinds of id")

    def _recording(self, key: Key) -> Recording:
        name = key.recording or key.subject or "recording"
        streams = {m: self.streams[key][m] for m in self.about.modalities if m in self.streams[key]}
        meta = (key.within(self.facts) or {}) | self.fields[key]
        label = meta.pop("label", None)
        labels: Labelling | None = label
        if self.about.labels:
            labels = key.within(self.labels) or []
        extent = self._extent(key)
        if any(matches(name, pattern) for pattern in self.about.baseline):
            labels = None
        elif isinstance(labels, list) and extent:
            inside = [span for span in labels if span.start < extent[1] and span.end > extent[0]]
            self.study.dropped["intervals outside the recorded time"] += len(labels) - len(inside)
            labels = inside
        domain, fold = meta.pop("domain", None), meta.pop("fold", None)
        fold = fold.lower() if fold and fold.lower() in ("train", "test") else fold
        return Recording(name, streams, labels, key.subject, domain, fold, meta)

    def _extent(self, key: Key) -> tuple[float, float] | None:
        """From the first sample to the last. Streams that never meet are on different clocks."""
        extents = {}
        for name, stream in self.streams[key].items():
            if not isinstance(stream, EventLog) and len(covered := stream.covered()):
                extents[name] = float(covered[0, 0]), float(covered[-1, 1])
        if not extents:
            return None
        for name, (start, end) in extents.items():
            others = [span for other, span in extents.items() if other != name]
            if others and not any(start < last and first < end for first, last in others):
                raise InputError(
                    f"{self.origins[key, name]} runs from {start:.3f} to {end:.3f} s, but the rest "
                    f"of {key} from {others[0][0]:.3f} to {others[0][1]:.3f} s; bring them onto "
                    "one clock with 'offset', 'from_first' or 'time_unit'"
                )
        first, last = min(s for s, _ in extents.values()), max(e for _, e in extents.values())
        for stream in self.streams[key].values():
            if isinstance(stream, EventLog):
                outside = (stream.end < first) | (stream.start > last)
                self.study.dropped["events outside the recorded time"] += int(outside.sum())
        return first, last


def _classes(recording: Recording) -> list[str]:
    labels = recording.labels or []
    return [labels] if isinstance(labels, str) else [interval.label for interval in labels]
