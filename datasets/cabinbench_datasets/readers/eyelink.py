"""The text that SR Research's edf2asc writes: samples, between lines of events and messages."""

import io
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from cabinbench import Annotation, Channel, Contents, InputError, Reader
from cabinbench_datasets.readers.common import reading

EVENTS = {"EFIX": "fixation", "ESACC": "saccade", "EBLINK": "blink"}
SAMPLE = re.compile(r"\s*\d[\d.,]*\s+[-+e\d.,]+\s+[-+e\d.,]+\s")
LOST = {"x": 1e8, "y": 1e8, "pupil": 0.0}  # each measure, and the tracker's code for a lost eye


class EyeLink(Reader):
    """EyeLink ASC: gaze and pupil size, on the tracker's clock.

    The annotations are the messages, and one eye's fixations, saccades and blinks.
    """

    suffixes = (".asc",)

    def recognises(self, head: str) -> bool:
        return bool(re.search(r"(?im)^\s*(\*\* CONVERTED FROM|(MSG|START)\s+\d)", head))

    def read(self, path: Path) -> Contents:
        samples: dict[tuple[str, ...], list[str]] = defaultdict(list)
        eyes: tuple[str, ...] = ()
        notes, rates, unit = [], set(), "px"
        with (
            reading(path, "EyeLink ASC"),
            path.open(encoding=self.encoding, errors="replace") as lines,
        ):
            for number, line in enumerate(lines, 1):
                if eyes and SAMPLE.match(line):
                    samples[eyes].append(line)
                    continue
                kind, *words = line.lstrip("\ufeff").upper().split() or [""]
                if kind in ("START", "SAMPLES"):
                    eyes = tuple(eye for eye in ("LEFT", "RIGHT") if eye in words)
                    if "RATE" in words:
                        rates.add(_number(words[words.index("RATE") + 1]))
                        unit = "px" if "GAZE" in words else ""
                elif kind == "END":
                    eyes = ()
                elif kind == "MSG" and len(words) > 1:
                    text = line.split(maxsplit=2)[2].strip()
                    notes.append(Annotation(_number(words[0]) / 1000, 0.0, text))
                elif kind in EVENTS and (not eyes or eyes[0].startswith(words[0])):
                    onset, duration = _number(words[1]) / 1000, _number(words[3]) / 1000
                    notes.append(Annotation(onset, duration, EVENTS[kind]))
                elif eyes and kind[:1].isdecimal() and line.endswith("\n") and "\t" in line:
                    raise InputError(f"{path}, row {number}: this sample has no gaze position")
            if len(rates) > 1:
                raise ValueError(f"its trials have the rates {sorted(rates)}")
            tables = [_samples(eyes, rows) for eyes, rows in samples.items()]
        return Contents(_channels(tables, next(iter(rates), None), unit), sorted(notes))


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _samples(eyes: tuple[str, ...], lines: list[str]) -> pd.DataFrame:
    """With one eye the names leave out which, so that drivers tracked on either compare."""
    sides = [f"_{eye.lower()}" for eye in eyes] if len(eyes) > 1 else [""]
    names = ["time", *(measure + side for side in sides for measure in LOST)]
    text = io.BytesIO("".join(lines).replace(",", ".").encode())
    table = pd.read_csv(
        text, sep=r"\s+", header=None, usecols=range(len(names)), na_values=".", dtype=float
    ).set_axis(names, axis=1)
    return table.replace({name: LOST[name.split("_")[0]] for name in names[1:]}, np.nan)


def _channels(tables: list[pd.DataFrame], rate: float | None, unit: str) -> list[Channel]:
    if not tables:
        return []
    table = pd.concat(tables).sort_values("time", kind="stable")
    time = table.pop("time").to_numpy() / 1000
    # At 2,000 Hz two samples share each whole millisecond.
    time = time + (np.arange(len(time)) - np.searchsorted(time, time)) / (rate or 2000)
    return [
        Channel(name, table[name].to_numpy(), rate, "" if "pupil" in name else unit, time=time)
        for name in table.columns
    ]
