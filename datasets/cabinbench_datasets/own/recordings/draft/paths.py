"""Guess a file pattern such as `logs/{subject}/{recording}.csv` from the paths that it must fit."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from cabinbench import InputError
from cabinbench_datasets.own.recordings.patterns import find

BREAK = r"[_\-. ]"
PERSON = r"(?:(?:[pst]|vp|id|subj?)[_\- ]?\d+|(?:subject|participant|driver)[_\- ]?[^\W_]\d*)"
# The separator in "sub-01" does not end the id.
PIECE = re.compile(rf"((?<![^\W_]){PERSON}(?![^\W_])|{BREAK})", re.IGNORECASE)
MOST_CLASSES = 10


@dataclass
class Slot:
    """A place in the paths: its text in each of them, and the field that it fills, if any."""

    values: Sequence[str]
    field: str | None = None

    @property
    def varies(self) -> bool:
        return len(set(self.values)) > 1


class Layout:
    """Paths of equal depth, cut into slots.

    `known` has the values of each field in the study's other files, which these should match.
    """

    def __init__(
        self, paths: Sequence[str], known: Mapping[str, set[str]], frames: bool = False
    ) -> None:
        self.paths, self.slots = paths, []
        for parts in zip(*(path.split("/") for path in paths)):
            self.slots += [*_slots(parts), Slot(["/"] * len(paths))]
        self.slots.pop()
        for slot in self.slots:
            shared = (f for f, values in known.items() if _overlap(set(slot.values), values))
            slot.field = next(shared, None)
        free = [slot for slot in self.slots if slot.varies and not slot.field]
        if frames and free and all(value.isdecimal() for value in free[-1].values):
            free.pop().field = "frame"
        people = (s for s in free if _mostly_people(s.values))
        # A lone number or name may be a clip's, and a wrong subject would hide a leak.
        first = free[0] if len(free) > 1 and not all(map(str.isalpha, free[0].values)) else None
        if "subject" not in self.fields and (subject := next(people, first)):
            subject.field = "subject"
        for slot in free:
            if not slot.field:
                slot.field = self._further_field(slot, wordy=not known)

    @property
    def fields(self) -> dict[str, Sequence[str]]:
        """The value of each field in each path."""
        return {slot.field: slot.values for slot in self.slots if slot.field}

    @property
    def title(self) -> str:
        """The words that all the files' names have, or else those of the nearest folder."""
        fixed = "".join(slot.values[0] for slot in self.slots if not (slot.varies or slot.field))
        names = (
            re.findall(r"[^\W\d_][^\W_]*", name) for name in fixed.rsplit(".", 1)[0].split("/")
        )
        return "_".join([[], *filter(None, names)][-1][-2:])

    def class_field(self) -> str | None:
        """Return the field that has a few words, as classes are."""
        for field, values in self.fields.items():
            few = 1 < len(set(values)) <= MOST_CLASSES and field != "subject"
            if few and all(map(str.isalpha, values)) and not {"train", "test"} & set(values):
                return field
        return None

    def rename(self, names: Mapping[str, str]) -> None:
        for slot in self.slots:
            slot.field = names.get(slot.field or "", slot.field)

    def patterns(self, folder: Path) -> list[str]:
        """Return the loosest pattern that finds these files and no others, else one for each."""
        for shaped in (False, True):
            pattern = "".join(_written(slot, shaped) for slot in self.slots)
            with suppress(InputError):
                found = {file.path for file in find(folder, [pattern])}
                if found == {folder / path for path in self.paths}:
                    return [pattern]
        return [self.pattern_of(place) for place in range(len(self.paths))]

    def pattern_of(self, place: int) -> str:
        """Return a pattern that finds one path, with its fields."""
        texts = ((slot.field, slot.values[place]) for slot in self.slots)
        return "".join(f"{{{field}:{text}}}" if field else text for field, text in texts)

    def _further_field(self, slot: Slot, wordy: bool) -> str | None:
        """Name a slot that repeats a field, tells files apart, or is a word; not a mere date."""
        for field, values in self.fields.items():
            if values == slot.values:
                return field
        keys = list(zip(*self.fields.values())) or [()] * len(self.paths)
        tells = len(set(zip(keys, slot.values))) > len(set(keys))
        if tells or (wordy and not re.search(r"\d", "".join(slot.values))):
            return next(f"part{n}" for n in range(1, 99) if f"part{n}" not in self.fields)
        return None


def _mostly_people(values: Sequence[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(PERSON, value.lower())) for value in values) > len(values)


def _overlap(values: set[str], known: set[str]) -> bool:
    return 2 * len(values & known) > min(len(values), len(known))


def _slots(names: Sequence[str]) -> list[Slot]:
    """Cut the names of files or folders at the separators that they have in common."""
    pieces = [[piece for piece in PIECE.split(name) if piece] for name in names]
    head: list[Slot] = []
    tail: list[Slot] = []
    for end, slots in ((-1, tail), (0, head)):
        while all(pieces):
            slot = Slot([each[end] for each in pieces])
            even = len(set(map(len, pieces))) == 1
            breaks = any(re.fullmatch(BREAK, value) for value in slot.values)
            # From the back, only what is fixed; from the front, the middle must keep something.
            last = min(map(len, pieces)) == 1 and not even
            if last or (slot.varies and (end == -1 or breaks)):
                break
            if not even and not end and any(each.varies for each in head) and slot.varies:
                break
            slots.append(slot)
            pieces = [each[1:] if end == 0 else each[:-1] for each in pieces]
    middle = [Slot(["".join(each) for each in pieces])] if any(pieces) else []
    return [*head, *middle, *reversed(tail)]


def _written(slot: Slot, shaped: bool) -> str:
    if not (slot.field or slot.varies):
        return slot.values[0]
    shape, lengths = "*", set(map(len, slot.values))
    if shaped:
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*slot.values))
        prefix = "".join(letters[0] for letters in shared).rstrip("0123456789")
        shape = prefix + ("?" * (lengths.pop() - len(prefix)) if len(lengths) == 1 else "*")
    if not slot.field:
        return shape
    return f"{{{slot.field}}}" if shape == "*" else f"{{{slot.field}:{shape}}}"
