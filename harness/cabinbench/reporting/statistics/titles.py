"""Short titles for tables, without local paths, and no longer than it takes to tell them apart."""

import re
from collections import Counter
from pathlib import PureWindowsPath

from cabinbench.reporting.statistics.tables import BoardTable, grouped

LONGEST = 40  # a dataset keeps its options in its title up to this length
TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|.""", re.DOTALL)  # a quoted string, or one character
PATH = re.compile(r".*[\\/].+|.+\.[A-Za-z]\w{1,7}")


def give_titles(tables: list[BoardTable]) -> None:
    """Call each table by its dataset and protocol, and by more where those are not enough."""
    by_data = grouped((table.record["data"], table) for table in tables).values()
    for title, namesakes in grouped((_first_title(same), same) for same in by_data).items():
        options = [_options(same[0].record["dataset"]) for same in namesakes]
        for same, own in zip(namesakes, options):
            for table in same:
                table.dataset_title = " ".join([title, *_telling_options(own, options)])
                table.title = f"{table.dataset_title}, protocol {table.record['protocol']}"
    for group in grouped(((t.title, *t.flags), t) for t in tables).values():
        if len({len(table.record["folds"]) for table in group}) > 1:
            for table in group:
                table.title += f", {len(table.record['folds'])} folds"
        if len({table.record["split_seed"] for table in group}) > 1:
            for table in group:
                table.title += f", split seed {table.record['split_seed']}"
        uses = Counter(table.title for table in group)
        for table in group:
            if uses[table.title] > 1:
                table.title += f", table {table.record['id'][:8]}"


def short_title(dataset: str) -> str:
    """`table[path=/data/drives.csv,label=y]` becomes `table drives.csv`."""
    paths = [value for value in _options(dataset).values() if PATH.fullmatch(value)]
    if not paths and len(dataset) <= LONGEST and not re.search(r"[\\/]", dataset):
        return dataset
    return " ".join([_tail(dataset.partition("[")[0], 1), *(_tail(p, 1) for p in paths[:1])])


def _first_title(tables: list[BoardTable]) -> str:
    names = (table.record.get("name") for table in tables)
    return next(filter(None, names), None) or short_title(tables[0].record["dataset"])


def _telling_options(own: dict[str, str], everyones: list[dict[str, str]]) -> list[str]:
    """The options in which datasets of one title differ, with as little of a path as shows it."""
    told = []
    for key, value in own.items():
        if others := {options.get(key, "") for options in everyones} - {value}:
            depths = range(1, len(value) + 1)
            enough = (n for n in depths if all(_tail(value, n) != _tail(o, n) for o in others))
            told.append(f"{key}={_tail(value, next(enough, 1))}")
    return [f"[{','.join(told)}]"] if told else []


def _tail(path: str, parts: int) -> str:
    """The last parts of a path. A Windows path splits at either kind of slash."""
    return "/".join(PureWindowsPath(path).parts[-parts:])


def _options(dataset: str) -> dict[str, str]:
    """The options in `name[key=value,...]`. A list or a mapping stays one value."""
    items, depth = [""], 0
    for token in TOKEN.findall(dataset.partition("[")[2].removesuffix("]")):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    pairs = (item.partition("=") for item in items if item)
    return {key: value.strip("\"'[]") for key, _, value in pairs}
