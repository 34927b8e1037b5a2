"""The text files of OpenSignals, which records PLUX's BITalino and biosignalsplux devices."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench import Channel, Contents, Reader
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.numbers import numbers
from cabinbench_datasets.own.reader import read_sheet
from cabinbench_datasets.readers.common import reading


class OpenSignals(Reader):
    """OpenSignals: a header in JSON, then a row per sample. Values stay as the file has them."""

    suffixes = (".txt",)

    def recognises(self, head: str) -> bool:
        return "# opensignals text file format" in head[:200].lower()

    def read(self, path: Path) -> Contents:
        with reading(path, "OpenSignals"):
            devices = sorted(
                self._header(path).items(), key=lambda item: item[1].get("position", 0)
            )
            columns = [name for _, device in devices for name in device["column"]]
            names = tuple(f"{name} (column {place})" for place, name in enumerate(columns, 1))
            sheet = read_sheet(path, Format(encoding=self.encoding, names=names))
            values, channels = iter(numbers(sheet, names).T), []
            for address, device in devices:
                own = dict(zip(device["column"], values))
                rate, sensors = (
                    float(device["sampling rate"]),
                    device["column"][-len(device["channels"]) :],
                )
                time = _counted(own.get("nSeq"), device)
                channels += [
                    Channel(
                        name,
                        column,
                        rate,
                        time=time,
                        status=name not in sensors,
                        stream=[address, device.get("device name", address)],
                    )
                    for name, column in own.items()
                ]
        return Contents(channels, zero=_start_date(devices[0][1]))

    def _header(self, path: Path) -> dict[str, Any]:
        with path.open(encoding=self.encoding, errors="replace") as lines:
            for line in islice(lines, 10):
                if "{" in line:
                    return dict(json.JSONDecoder().raw_decode(line, line.index("{"))[0])
        raise ValueError("its header does not describe the devices")


def _counted(counter: np.ndarray | None, device: dict[str, Any]) -> np.ndarray | None:
    """Return the samples' times if the device's counter shows that some were lost."""
    if counter is None:
        return None
    # Counters have 4 bits or more, by device, and one that has wrapped has shown its highest.
    period = 2 ** int(np.fmax.reduce(counter, initial=15)).bit_length()
    steps = np.fmax(np.diff(counter) % period, 1)
    return np.r_[0, steps.cumsum()] / device["sampling rate"] if (steps > 1).any() else None


def _start_date(device: dict[str, Any]) -> float | None:
    with suppress(KeyError, ValueError):
        began = datetime.strptime(f"{device['date']} {device['time']}", "%Y-%m-%d %H:%M:%S.%f")
        return began.replace(tzinfo=UTC).timestamp()
    return None
