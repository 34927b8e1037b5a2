"""Putting each recording's streams and labels together, one recording at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from cabinbench import EventLog, InputError, Recording, unknown
from cabinbench_datasets.own.labels import refuse_ratings
from cabinbench_datasets.own.recordings.baseline import split_opening
from cabinbench_datasets.own.recordings.description import Source
from cabinbench_datasets.own.recordings.labelling import Labelling, filled, read_labelling
from cabinbench_datasets.own.recordings.patterns import Found, natural
from cabinbench_datasets.own.recordings.streams import Stream, read_pictures, read_streams
from cabinbench_datasets.own.recordings.study import Key, Study
from cabinbench_datasets.own.sheet import matches
from cabinbench_datasets.own.table import ROLES

# A file's uses: the name of a modality, or None for the labels.
Uses = list[tuple[str | None, Found]]


class Assembly:
    """Reads each file just before the first recording that it may hold, and keeps no recording.

    A file waits under its scope: as much of its key as its path tells. So one with a column of
    recordings is read when its subject's turn comes, and one with a column of subjects at once.
    """

    def __init__(self, study: Study, labelled: bool) -> None:
        self.study, self.about, self.labelled = study, study.description, labelled
        self.waiting: dict[Key, dict[Path, Uses]] = defaultdict(lambda: defaultdict(list))
        self.streams: dict[Key, dict[str, Stream]] = defaultdict(dict)
        self.names: dict[str | None, set[str | None]] = defaultdict(set)
        self.modality_of: dict[str, str] = {}
        self.origins: dict[tuple[Key, str], Path] = {}
        self.shapes: dict[tuple[bool, ...], str] = {}
        self.facts: dict[Key, dict[str, str]] = {}
        self.fields: dict[Key, dict[str, str]] = defaultdict(dict)
        self.labels: dict[Key, Labelling] = {}
        self.classes: set[str] = set()
        self.done: list[Key] = []
        self.scored = self.unlabelled = 0

    def read_info(self, files: Iterable[Found]) -> None:
        if not (info := self.about.info):
            return
        named = {"domain": info.domain, "fold": info.fold}
        roles = {role: name for role, name in named.items() if name}
        for file in files:
            sheet = self.study.sheet(file, info, list(roles.values()))
            columns = {f"{n}_column" if n in ROLES else n: n for n in sheet.columns} | roles
            cells = {n: sheet.names(c) for n, c in columns.items() if c not in sheet.repeated}
            cells |= {role: sheet.ids(column) for role, column in roles.items()}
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

    def recordings(
        self, files: Mapping[str, list[Found]], label_files: list[Found]
    ) -> Iterator[Recording]:
        """Yield the recordings in the order of their subjects and names."""
        for name, found in [*files.items(), (None, label_files)]:
            source = self.about.modalities[name] if name else self.about.labels
            for file in found:
                scope = self._scope(file, source)
                self.waiting[scope][file.path].append((name, file))
                self.names[scope.subject].add(scope.recording)
                if name and not self.about.modalities[name].start:
                    self.study.signal_sources.setdefault(file.path, self.about.modalities[name])
        self.study.check_ids()
        self._read(Key(None, None))
        for subject in sorted(self.names, key=_order):
            self._read(Key(subject, None))
            for key in (Key(subject, name) for name in sorted(self.names[subject], key=_order)):
                self._read(Key(None, key.recording))
                self._read(key)
                if key in self.streams:
                    yield from self._finished(key)
        for scope in list(self.waiting):
            self._read(scope)
        self._check_whole()

    def _scope(self, file: Found, source: Source | None) -> Key:
        key = self.study.key(file.fields)
        if source and source.subject:
            return Key(None, None)
        return Key(key.subject, None) if source and source.recording else key

    def _read(self, scope: Key) -> None:
        """Read file by file, so that one that serves several modalities is parsed once."""
        pictures: dict[tuple[Key, str], list[Found]] = defaultdict(list)
        for path, uses in self.waiting.pop(scope, {}).items():
            for name, file in uses:
                if name and self.study.is_picture(file, self.about.modalities[name]):
                    pictures[self.study.key(file.fields), name].append(file)
                elif name:
                    for key, part, stream in read_streams(self.study, name, file):
                        self._add(key, name, part, file, stream)
                elif self.about.labels:
                    for key, labelling in read_labelling(self.study, self.about.labels, file):
                        self._label(key, labelling, path)
            self.study.close_file()
        for (key, name), found in pictures.items():
            frames = read_pictures(self.study, key, self.about.modalities[name], found)
            self._add(key, name, name, found[0], frames)

    def _add(self, key: Key, name: str, part: str, file: Found, stream: Stream) -> None:
        if (key, part) in self.origins:
            raise InputError(
                f"{self.origins[key, part]} and {file.path} are both the {name} of {key}; "
                "tell them apart with {subject} and {recording} in the pattern"
            )
        self.shapes[tuple(map(bool, key))] = f"{file.path} belongs to {key}"
        if len(self.shapes) > 1:
            found = " but ".join(self.shapes.values())
            raise InputError(f"{found}; every modality must name the same kinds of id")
        self.streams[key][part], self.origins[key, part] = stream, file.path
        self.modality_of[part] = name
        self.names[key.subject].add(key.recording)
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

    def _finished(self, key: Key) -> list[Recording]:
        """Return what a key's files amount to: a recording, none, or one and its baseline."""
        self.done.append(key)
        order, read = list(self.about.modalities), self.streams.pop(key)
        streams = dict(
            sorted(read.items(), key=lambda item: order.index(self.modality_of[item[0]]))
        )
        extent = self._extent(key, streams)
        meta = (key.within(self.facts) or {}) | self.fields[key]
        labels = self._labels(key, meta.pop("label", None), extent)
        domain, fold = meta.pop("domain", None), meta.pop("fold", None)
        fold = fold.lower() if fold and fold.lower() in ("train", "test") else fold
        recording = Recording(_name(key), streams, labels, key.subject, domain, fold, meta)
        opening: list[Recording] = []
        if isinstance(self.about.baseline, float) and labels is not None:
            *opening, recording = split_opening(
                recording, extent or _span_of_events(streams), self.about.baseline
            )
        if recording.labels == []:
            self.unlabelled += 1
            return opening
        return [*opening, recording]

    def _labels(
        self, key: Key, label: str | None, extent: tuple[float, float] | None
    ) -> Labelling | None:
        if not self.labelled or self._is_baseline(key):
            return None
        source = self.about.labels
        labels = (key.within(self.labels) or []) if source else label
        written = bool(labels)
        if isinstance(labels, list) and extent:
            inside = [span for span in labels if span.start < extent[1] and span.end > extent[0]]
            self.study.dropped["intervals outside the recorded time"] += len(labels) - len(inside)
            labels = inside
        self.scored += bool(labels)
        if source and source.default and isinstance(labels, list) and not source.per_row:
            if written and not labels:
                raise InputError(
                    f"every label of {key} lies outside its recorded time, so all of it would be "
                    f"'{source.default}'; check the clocks"
                )
            default = self.study.spelt("label", source.default)
            if labels and not extent:
                raise InputError(
                    f"{key} has only events, so the time that 'default' fills is unknown"
                )
            labels = filled(labels, extent, default) if labels and extent else default
        found = {labels} if isinstance(labels, str) else {span.label for span in labels or []}
        self.classes |= found
        if self.about.levels and (strange := sorted(found - set(self.about.levels))):
            raise InputError(f"{key}: {unknown('level', strange[0], self.about.levels)}")
        return labels

    def _is_baseline(self, key: Key) -> bool:
        return any(matches(_name(key), pattern) for pattern in self.about.baseline_names)

    def _check_whole(self) -> None:
        """Make the checks that need every file to have been read."""
        if not self.done:
            raise InputError("none of the files holds any data")
        self.study.check_ids()
        source = self.about.labels
        if not self.labelled or not (source or any("label" in own for own in self.fields.values())):
            return
        if not (self.about.levels or (source and source.bins)):
            refuse_ratings(self.classes, f"the label '{source.column if source else 'label'}'")
        names = [_name(key) for key in self.done]
        for pattern in self.about.baseline_names:
            if not any(matches(name, pattern) for name in names):
                raise InputError(unknown("baseline recording", pattern, names))
        used = {wider for key in self.done for wider in key.widenings()}
        unused = [key for key, labels in self.labels.items() if labels and key not in used]
        if not self.scored:
            example = f"; the labels name {unused[0]}, the files {self.done[0]}" if unused else ""
            raise InputError(f"no label falls on a recording; check the ids and clocks{example}")
        bare = [k for k in self.done if not (k.within(self.labels) or self._is_baseline(k))]
        if source and source.default and unused and bare:
            raise InputError(
                f"the labels name {unused[0]}, which has no files, and all of {bare[0]} would be "
                f"'{source.default}'; match their ids with 'rename', or leave those labels out"
            )
        self.study.dropped["labels of recordings that have no files"] += len(unused)
        self.study.dropped["recordings without a label"] += self.unlabelled

    def _extent(self, key: Key, streams: Mapping[str, Stream]) -> tuple[float, float] | None:
        """Return the time from the first sample to the last, having checked that streams meet."""
        extents = {}
        for name, stream in streams.items():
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
        for stream in streams.values():
            if isinstance(stream, EventLog):
                outside = (stream.end < first) | (stream.start > last)
                self.study.dropped["events outside the recorded time"] += int(outside.sum())
        return first, last


def _name(key: Key) -> str:
    return key.recording or key.subject or "recording"


def _order(name: str | None) -> tuple[list[tuple[str, int]], str]:
    return natural(name or ""), name or ""


def _span_of_events(streams: Mapping[str, Stream]) -> tuple[float, float]:
    logs = [log for log in streams.values() if isinstance(log, EventLog) and len(log.start)]
    times = [float(at) for log in logs for at in (log.start.min(), log.end.max())]
    return min(times, default=0.0), max(times, default=0.0)
