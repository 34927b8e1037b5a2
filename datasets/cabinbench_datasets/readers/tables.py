"""Tables as a file format. `recordings` reads them with its options, through `own.reader`."""

import re
from contextlib import suppress
from pathlib import Path

from cabinbench import Channel, Contents, InputError, Reader
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.numbers import numbers
from cabinbench_datasets.own.reader import WORKBOOKS, read_sheet

PARQUET: tuple[str, ...] = (".parquet", ".pq")
TEXT = (".csv", ".tsv", ".txt", ".dat", ".log")


class Tables(Reader):
    """Workbooks and Parquet files. Each column of numbers is a channel, of unknown rate."""

    suffixes = WORKBOOKS + PARQUET
    kind = "table"

    def read(self, path: Path) -> Contents:
        sheet, channels = read_sheet(path, Format(encoding=self.encoding)), []
        for name in sheet.columns:
            with suppress(InputError):
                channels.append(Channel(name, numbers(sheet, [name])[:, 0]))
        return Contents(channels)


class Delimited(Tables):
    """Delimited text, under any suffix that no other reader takes."""

    suffixes = (*TEXT, "*")

    def recognises(self, head: str) -> bool:
        # Text in the wrong encoding is still text, such as UTF-16 with its mark and its NULs.
        if head.startswith("\ufffd\ufffd") and "\n\0" in head:
            return True
        odd = "\1-\10\16-\31\34-\37" + "\ufffd" * ("\0" in head)
        return len(re.findall(f"[{odd}]", head)) <= 2 + len(head.replace("\0", "")) / 10
