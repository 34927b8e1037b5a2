"""Fetching public data and nets: every file is checked before any of them reaches its folder."""

import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import pooch
import requests

from cabinbench.contracts.dataset import Download
from cabinbench.errors import InputError, unknown
from cabinbench.files import data_folder
from cabinbench.registry.discovery import Registry
from cabinbench.registry.resolver import make
from cabinbench.registry.syntax import parse

MAX_UNPACKED = 4 * 2**30  # bytes from one archive
TIMEOUT = 30  # seconds of silence from a server


def fetch(dataset: str) -> Path:
    """Download what is missing or damaged of a public dataset, and return its folder.

    The name can also be that of a preprocessor's files, such as `face_models`. A zip archive is
    unpacked, up to 4 GiB. After a failure the folder is as it was.
    """
    name = parse(dataset).name
    downloads, folder = _offered(name, dataset)
    try:
        if wanted := [download for download in downloads if not _held(download, folder)]:
            _install(wanted, folder)
    except OSError as error:
        raise InputError(f"cannot save {name} in {folder}: {error}") from error
    return folder


def _offered(name: str, spec: str) -> tuple[Sequence[Download], Path]:
    """Return the downloads that go by this name, and the folder that they belong in."""
    entries = Registry([]).entries
    datasets = [entry.name for entry in entries if entry.kind == "dataset"]
    if name not in datasets and name.isidentifier():
        sets: dict[str, Sequence[Download]] = {}
        for entry in (entry for entry in entries if entry.kind == "preprocessor"):
            sets |= getattr(entry.load(), "downloads", {})
        if name not in sets:
            raise InputError(unknown("dataset", name, [*datasets, *sets]))
        return sets[name], data_folder(name)
    source = make("dataset", spec)
    if not source.downloads:
        reason = "is simulated" if source.simulated else "has no download"
        raise InputError(f"nothing to fetch: {name} {reason}")
    folder = getattr(source, "path", None) or data_folder(source.downloads_into or name)
    return source.downloads, Path(folder)


def _held(download: Download, folder: Path) -> bool:
    if _is_archive(download):
        receipt = _receipt(download, folder)
        if not receipt.is_file():
            return False
        checksum, *members = receipt.read_text(encoding="utf-8").splitlines()
        return checksum == str(download.checksum) and all((folder / m).is_file() for m in members)
    file = folder / download.name
    return file.is_file() and pooch.hashes.hash_matches(file, download.checksum)


def _install(downloads: list[Download], folder: Path) -> None:
    # Beside the folder, so that moving in is a rename, and a reader never meets part of a set.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as staging:
        draft = Path(staging)
        for download in downloads:
            file = _retrieve(download, draft)
            if _is_archive(download):
                _unpack(download, file, draft)
        for file in [path for path in draft.rglob("*") if path.is_file()]:
            target = folder / file.relative_to(draft)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)


def _retrieve(download: Download, draft: Path) -> Path:
    file, url = draft / download.name, download.url
    file.parent.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().info("Downloading %s", url)
    # Some publishers refuse a client that does not say what it is.
    headers = {"User-Agent": f"cabinbench/{version('cabinbench')}"}
    try:
        pooch.HTTPDownloader(timeout=TIMEOUT, headers=headers)(url, file, None)
    except requests.HTTPError as error:
        raise InputError(f"the server refused the download: {error}") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise InputError(f"the transfer of {url} was cut short; try again") from error
    except requests.RequestException as error:
        raise InputError(f"cannot reach {url}; is there a network? ({error})") from error
    if not pooch.hashes.hash_matches(file, download.checksum):
        raise InputError(
            f"{url} does not have the checksum {download.checksum}: "
            "it was damaged on the way, or changed by its publisher"
        )
    return file


def _unpack(download: Download, file: Path, draft: Path) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            # zipfile writes no more than a member declares, and nothing outside `draft`.
            if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED:
                raise InputError(
                    f"{download.url} would unpack to {size:,} bytes; the limit is {MAX_UNPACKED:,}"
                )
            files = [Path(archive.extract(m, draft)) for m in archive.infolist() if not m.is_dir()]
    except zipfile.BadZipFile as error:
        raise InputError(f"{download.url} is not a whole zip archive: {error}") from error
    file.unlink()
    lines = [str(download.checksum), *(path.relative_to(draft).as_posix() for path in files)]
    _receipt(download, draft).write_text("\n".join(lines), encoding="utf-8")


def _is_archive(download: Download) -> bool:
    return download.name.endswith(".zip")


def _receipt(download: Download, folder: Path) -> Path:
    """What stands for an archive once it is unpacked: its checksum and its files' names."""
    return folder / f".{Path(download.name).name}.unpacked"
