"""BrainVision, EEGLAB and FIF recordings, read by MNE-Python."""

import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench import Annotation, Channel, Contents, Reader
from cabinbench_datasets.readers.common import is_status, reading

# FIF's codes of units, each with the unit that we give, and the factor to it from MNE's.
FIF_UNITS = {107: ("µV", 1e6), 110: ("µS", 1e6), 112: ("fT", 1e15), 201: ("fT/m", 1e15)}
FIF_UNITS |= {1: ("m", 1.0), 7: ("rad", 1.0), 114: ("°C", 1.0), 210: ("px", 1.0)}


class BrainVision(Reader):
    """BrainVision: a header, which names its data and marker files. Values keep its units."""

    suffixes = (".vhdr",)

    def companions(self, path: Path) -> list[Path]:
        named = re.findall(r"(?im)^(?:Data|Marker)File=(.*\S)", self._header(path))
        # MNE falls back on files with the header's own name.
        return [*(path.parent / name for name in named), *map(path.with_suffix, (".eeg", ".vmrk"))]

    def read(self, path: Path) -> Contents:
        with reading(path, "BrainVision"):
            import mne

            raw = mne.io.read_raw_brainvision(path, verbose="error")
            listed = "".join(
                re.findall(r"(?ims)^\[Channel Infos].*?(?=^\[|\Z)", self._header(path))
            )
            written = dict(re.findall(r"(?im)^Ch(\d+)=(?:[^,\n]*,){3}([^,\r\n]*)", listed))
            units = [
                (_micro(written.get(str(number), "").strip() or "µV"), 1 / channel["range"])
                for number, channel in enumerate(raw.info["chs"], 1)
            ]
            return _contents(path, raw, units)

    def _header(self, path: Path) -> str:
        return path.read_bytes().decode(self.encoding, "replace")


class Eeglab(Reader):
    """EEGLAB: a continuous set, with its samples inside or in an .fdt file. Values are in µV."""

    suffixes = (".set",)

    def companions(self, path: Path) -> list[Path]:
        # Which one it names would take reading the whole set.
        return sorted(path.parent.glob("*.fdt"))

    def read(self, path: Path) -> Contents:
        with reading(path, "EEGLAB"):
            import mne

            raw = mne.io.read_raw_eeglab(path, verbose="error")
            return _contents(path, raw, [("µV", 1e6)] * len(raw.ch_names))


class Fif(Reader):
    """FIF: a raw recording of MNE-Python or Neuromag. Voltages are in µV."""

    suffixes = (".fif", ".fif.gz")

    def companions(self, path: Path) -> list[Path]:
        return [Path(name) for name in self._raw(path).filenames[1:]]

    def read(self, path: Path) -> Contents:
        raw = self._raw(path)
        units = [FIF_UNITS.get(int(channel["unit"]), ("", 1.0)) for channel in raw.info["chs"]]
        kinds = raw.get_channel_types()
        return _contents(path, raw, [("", 1.0) if k == "stim" else u for k, u in zip(kinds, units)])

    def _raw(self, path: Path) -> Any:
        with reading(path, "FIF"):
            import mne

            return mne.io.read_raw_fif(path, verbose="error")


def _micro(unit: str) -> str:
    """Older recorders write the micro sign in Windows' own encoding."""
    return unit.replace("\ufffd", "µ")


def _contents(path: Path, raw: Any, units: Sequence[tuple[str, float]]) -> Contents:
    """Return an MNE recording's contents, given each channel's unit and the factor to it."""
    samples = cache(partial(raw.get_data, verbose="error"))

    def values(place: int) -> np.ndarray:
        with reading(path, "a recording"):
            return np.asarray(samples()[place] * units[place][1])

    rate, kinds = float(raw.info["sfreq"]), raw.get_channel_types()
    channels = [
        Channel(name, partial(values, place), rate, unit, status=kind == "stim" or is_status(name))
        for place, (name, kind, (unit, _)) in enumerate(zip(raw.ch_names, kinds, units))
    ]
    notes = [
        Annotation(
            float(note["onset"] - raw.first_time), float(note["duration"]), str(note["description"])
        )
        for note in raw.annotations
    ]
    began = raw.info["meas_date"]
    return Contents(channels, notes, zero=began and began.timestamp() + raw.first_time)
