"""Write a leaderboard as a published folder, which others can merge with their own runs."""

import json
from pathlib import Path

from cabinbench.errors import InputError
from cabinbench.files import atomic
from cabinbench.reporting.boards import render
from cabinbench.reporting.statistics import published
from cabinbench.reporting.statistics.merging import differences
from cabinbench.reporting.statistics.ranking import rank
from cabinbench.reporting.statistics.tables import BoardTable


def publish(*folders: str | Path, output: str | Path, new_samples: bool = False) -> list[Path]:
    """Write the finished rows of these folders into the folder `output`, and return its files.

    They are `counts.json`, `leaderboard.json` and `leaderboard.md`, and hold no prediction and no
    sample's data. A leaderboard in `output` that was made on other samples is replaced only with
    `new_samples`.
    """
    output = Path(output)
    if output.is_file() or (output / "store.json").exists():
        raise InputError(f"{output} is a file or a run's folder; publish into a folder of its own")
    tables = [table for table in rank(folders).tables if table.ranked]
    if not tables:
        raise InputError("there is no finished row to publish")
    if not new_samples and published.is_published(output):
        for table in tables:
            if cause := _other_samples(table, output):
                raise InputError(
                    f"{output} is left as it was, since it was made on other samples of "
                    f"{table.dataset_title}: {cause}. To replace it anyway, add --new-samples"
                )
    paths = [_write(output / published.FILE, published.as_text(tables))]
    for format in "json", "md":
        paths.append(_write(output / f"leaderboard.{format}", render(output, format=format)))
    return paths


def _other_samples(table: BoardTable, folder: Path) -> str:
    """How the folder's samples of this table's dataset differ from the table's, if they do."""
    own = table.record
    if (folder / published.FILE).exists():
        tables = [other.record for other in rank([folder]).tables]
        names = {own["dataset"], published.without_folders(own["dataset"])}
        alike = [t for t in tables if t["dataset"] in names and t["shuffled"] == own["shuffled"]]
        if not alike or any(other["data"] == own["data"] for other in alike):
            return ""
        fewest = min((differences(own, other) for other in alike), key=len)
        return f"they differ in {'; '.join(fewest)}"
    # Without counts, a table's id is all that says which samples it had.
    keys = {
        axis: table.rows[0].record["axes"][axis] for axis in ("protocol", "split_seed", "folds")
    }
    keys |= {"dataset": own["dataset"], "shuffled": own["shuffled"]}
    rows = json.loads((folder / "leaderboard.json").read_bytes())
    ids = {row["table"] for row in rows if all(row[key] == keys[key] for key in keys)}
    return f"its table is {min(ids)}, not {own['id']}" if ids and own["id"] not in ids else ""


def _write(path: Path, text: str) -> Path:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
    return path
