"""What the public sets that live in a GitHub repository share."""

from pathlib import Path

from cabinbench import Download, InputError, data_folder


def pinned(dataset: str, repository: str, commit: str, folder: str = "") -> tuple[Download, ...]:
    """A download for each line of `checksums/DATASET.sha256`, at a commit that cannot change."""
    listing = Path(__file__).parent / "checksums" / f"{dataset}.sha256"
    root = f"https://raw.githubusercontent.com/{repository}/{commit}/{folder}"
    lines = map(str.split, listing.read_text().splitlines())
    return tuple(Download(root + name, name, f"sha256:{checksum}") for checksum, name in lines)


def found(dataset: str, path: Path | None, pattern: str) -> list[Path]:
    """Return the dataset's files in order. If there are none, the error says how to get them."""
    folder = path or data_folder(dataset)
    if files := sorted(Path(folder).glob(pattern)):
        return files
    raise InputError(
        f"{dataset}: no {pattern} in {folder}; run `cabinbench fetch {dataset}`, "
        "or set CABINBENCH_DATA"
    )
