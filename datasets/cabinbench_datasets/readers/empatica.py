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
DATE = r"(?:[12]\d{9}(?:[.,]\d+)?|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?)"
RATE = r"(?:1|4|32|64)(?:[.,]0+)?"
NEXT, END = r" *[,;\t] *", r"[ ,;\t]*\n\s*"
LAYOUTS = {
    "one": rf"{DATE}{END}{RATE}{END}",
    "axes": rf"(?P<date>{DATE})(?:{NEXT}(?P=date)){{2}}{END}{RATE}(?:{NEXT}{RATE}){{2}}{END}",
    "beats": rf"{DATE}{NEXT}IBI{END}",
    "tags": rf"(?:{DATE}{END})+\Z",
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
            layout = _layout(head := file.read(16_384).removeprefix("\ufeff"))
        if layout is None:
            raise InputError(f"{path} does not begin as an E4 file does, with its start and rate")
        sensor = re.findall(rf"(?i)(?<![a-z])({'|'.join(UNITS)})(?![a-z])", path.stem)
        names = {"axes": ("x", "y", "z"), "beats": ("time", "IBI")}.get(
            layout, (sensor[-1].upper() if sensor else "value",)
        )
        # In a file of one column, a comma can only be a decimal mark.
        separator = next((mark for mark in ";\t" if mark in head), "," if names[1:] else ";")
        format = Format(encoding=self.encoding, names=names, separator=separator, time_unit="s")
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


def _layout(head: str) -> str | None:
    text = re.sub(r"\r\n?", "\n", head).replace('"', "").lstrip(" \n,;\t") + "\n"
    return next((name for name, layout in LAYOUTS.items() if re.match(layout, text, re.I)), None)
