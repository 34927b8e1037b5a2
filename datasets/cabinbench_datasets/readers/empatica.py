"""The CSV files that Empatica's E4 wristband exports, one for each sensor."""

import re
from pathlib import Path

import numpy as np

from cabinbench import Annotation, Channel, Contents, InputError, Reader
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.numbers import numbers
from cabinbench_datasets.own.reader import read_sheet
from cabinbench_datasets.own.times import seconds

UNITS = {"EDA": "µS", "TEMP": "°C", "HR": "bpm", "BVP": ""}
# Not a spreadsheet's 1.55E+09, which has lost the time of day.
DATE = r"(?:[12]\d{9}(?:[.,]\d+)?|[12][.,]\d{9,}e\+?0?9|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?)"
RATE = r"[1-9]\d?(?:[.,]\d+)?(?:e\+?0?[01])?"
NEXT, END = r" *[,;\t] *", r"[ ,;\t]*\n[\s,;]*"
# Title rows: those that do not begin with a digit.
TITLE = r"((?:(?! *\d).*\n){0,20}) *"
LAYOUTS = {
    "one": rf"{TITLE}{DATE}{END}{RATE}{END}",
    "axes": rf"{TITLE}(?P<at>{DATE})(?:{NEXT}(?P=at)){{2}}{END}{RATE}(?:{NEXT}{RATE}){{2}}{END}",
    "beats": rf"{TITLE}{DATE}{NEXT}IBI{END}",
    "tags": rf"(\s*)(?:{DATE}{END})+\Z",
}


class EmpaticaE4(Reader):
    """Empatica E4: a row with the start, a row with the rate, then samples; or IBI, or tags.

    Times count from 1970, since the files of one session begin at different moments.
    """

    suffixes = (".csv",)

    def recognises(self, head: str) -> bool:
        return _layout(head) is not None

    def read(self, path: Path) -> Contents:
        with path.open(encoding=self.encoding, errors="replace") as file:
            found = _layout(file.read(16_384).removeprefix("\ufeff"))
        if found is None:
            raise InputError(f"{path} does not begin as an E4 file does, with its start and rate")
        layout, title, body = found
        sensor = re.findall(rf"(?i)(?<![a-z])({'|'.join(UNITS)})(?![a-z])", path.stem)
        names = {"axes": ("x", "y", "z"), "beats": ("time", "IBI")}.get(
            layout, (sensor[-1].upper() if sensor else "value",)
        )
        # In a file of one column, a comma before a digit can only be a decimal mark.
        comma = "," if names[1:] or not re.search(r",\d", body) else ";"
        separator = next((mark for mark in ";\t" if mark in body), comma)
        format = Format(
            encoding=self.encoding,
            names=names,
            separator=separator,
            header=title or None,
            time_unit="s",
        )
        sheet = read_sheet(path, format)
        if layout == "tags":
            tags = seconds(sheet, names[0]).tolist()
            return Contents(annotations=[Annotation(time, 0.0, "tag") for time in tags], zero=0.0)
        first = np.arange(len(sheet)) == 0
        start = float(seconds(sheet.take(first), names[0])[0])
        values = numbers(sheet.take(~first), names)
        if layout == "beats":
            return Contents(
                [Channel("IBI", values[:, 1], None, "s", time=start + values[:, 0])], zero=0.0
            )
        unit = "g/64" if layout == "axes" else UNITS.get(names[0], "")
        channels = [
            Channel(name, column[1:], float(column[0]), unit, start)
            for name, column in zip(names, values.T)
        ]
        return Contents(channels, zero=0.0)


def _layout(head: str) -> tuple[str, int, str] | None:
    """Return the kind of E4 file that begins so, its number of title rows, and the text below."""
    text = re.sub(r"\r\n?", "\n", head).replace('"', "") + "\n"
    for name, layout in LAYOUTS.items():
        if found := re.match(layout, text, re.IGNORECASE):
            return name, found[1].count("\n"), text[found.end(1) :]
    return None
