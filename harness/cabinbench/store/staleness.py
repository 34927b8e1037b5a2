"""Which stored rows were made from code or data that has since changed."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from cabinbench.store.records import FoldRecord, Ingredient, Latest, RowRecord

UNRECORDED = "unrecorded"
CODE_ID = re.compile(r"(?!data |recipe of )\w+ \S+ of ")


def code_id(kind: str, component: str, package: str) -> str:
    return f"{kind} {component} of {package}"


def displaced(recorded: Iterable[str], used: Mapping[str, Ingredient]) -> dict[str, Ingredient]:
    """Recorded components whose name another package now registers, each with that one's code."""
    by_name = {
        name.partition(" of ")[0]: each for name, each in used.items() if CODE_ID.match(name)
    }
    names = ((name, name.partition(" of ")[0]) for name in recorded)
    return {name: by_name[short] for name, short in names if short in by_name}


def data_id(dataset: str, base: str | None) -> str:
    """`base` is where the dataset's paths start, if it has any."""
    return f"data {dataset}" + (f" from {base}" if base else "")


def newest(states: Iterable[Latest]) -> Latest:
    """What several stores have seen, where the later run has the last word."""
    merged = Latest(date="", ingredients={}, files={})
    for state in sorted(states, key=lambda state: state["date"]):
        merged["date"] = state["date"]
        merged["ingredients"] |= state["ingredients"]
        merged["files"] |= state["files"]
    return merged


class Staleness:
    """Compares rows with what the latest run saw."""

    def __init__(self, latest: Latest) -> None:
        self._ingredients, self._files = latest["ingredients"], latest["files"]
        self._edited = {
            name
            for name, ingredient in self._ingredients.items()
            if self._changed(ingredient["files"].items())
        }

    def cause(self, row: RowRecord, folds: Iterable[FoldRecord]) -> str | None:
        """Why this row is stale, or None if nothing that it was made from has changed."""
        causes = []
        for name, then in row["ingredients"].items():
            now = self._ingredients.get(name)
            if now and then == UNRECORDED:
                causes.append(f"{now['label']} may have changed, as format 1 kept no digest of it")
            elif now and (then != now["digest"] or name in self._edited):
                causes.append(f"{now['label']} has changed")
        reads = dict.fromkeys(item for fold in folds for item in fold.get("reads", {}).items())
        causes += [f"{describe_path(path)} has changed" for path in self._changed(reads)]
        if row.get("recomputed"):
            causes.append("it has been recomputed")
        return "; ".join(dict.fromkeys(causes)) or None

    def _changed(self, files: Iterable[tuple[str, str]]) -> list[str]:
        return [path for path, then in files if self._files.get(path, then) != then]


def describe_path(path: str) -> str:
    """A file or a folder's listing by its name alone, since leaderboards get published."""
    where = PurePath(path)
    if where.name.startswith("*"):
        return f"the folder {where.parent.name or '.'}"
    return f"the file {where.name}"
