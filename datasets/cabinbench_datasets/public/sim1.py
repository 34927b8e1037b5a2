from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from cabinbench import Dataset, Interval, Recording, Signal
from cabinbench_datasets.public.columns import Columns, read_columns
from cabinbench_datasets.public.pinned import found, pinned

# Each channel and the publisher's column. Time, Distance and Lane.Position describe the route,
# and Drive and Stimulus are the label, so none of them is a channel.
MODALITIES = {
    "vehicle": {
        "speed": "Speed",
        "throttle": "Acceleration",
        "brake": "Brake",
        "steering": "Steering",
        "lane_offset": "LaneOffset",
    },
    "gaze": {
        "gaze_x": "Gaze.X.Pos",
        "gaze_y": "Gaze.Y.Pos",
        "left_pupil": "Lft.Pupil.Diameter",
        "right_pupil": "Rt.Pupil.Diameter",
    },
    "physiology": {
        "palm_eda": "Palm.EDA",
        "heart_rate": "Heart.Rate",
        "breathing_rate": "Breathing.Rate",
        "perspiration": "Perinasal.Perspiration",
    },
}
COLUMNS = ["Time", "Drive", "Stimulus", "Distance"]
COLUMNS += [column for channels in MODALITIES.values() for column in channels.values()]
ZERO_IS_MISSING = (*MODALITIES["gaze"].values(), "Heart.Rate")
EDA_CEILING = 1e5  # some drives stick at a thousand times the usual reading

CALIBRATION = {1: "rest", 2: "practice", 3: "relaxing"}
TASKS = {4: "normal", 5: "cognitive", 6: "emotional", 7: "texting"}
TASK_ROAD = ((1000, 3400), (7100, 9600))  # metres, where the other drives had their tasks


class Sim1(Dataset):
    """Distracted driving in a simulator: 68 drivers' vehicle, gaze and physiology at 1 Hz.

    A distracted drive counts while its task runs, and the normal drive on the same stretches of
    road. The three sessions before them are calibration recordings.
    """

    path: Path | None = None

    classes = tuple(TASKS.values())
    window, step = 30.0, 5.0
    extractors = dict.fromkeys(MODALITIES, "window_stats")
    citation = "Taamneh et al., Scientific Data 4:170110 (2017), https://osf.io/c42cn"
    licence = "none stated; the paper calls the data freely available"
    downloads = pinned(
        "sim1",
        "ybryan/stat685_distracted_driving",
        "f6ba674092dead28860789d99f59fc75ac664f1d",
        "data/",
    )

    def files(self) -> list[Path]:
        return found("sim1", self.path, "T[0-9]*.csv")

    def load(self) -> list[Recording]:
        dropped: Counter[str] = Counter()
        recordings = [drive for file in self.files() for drive in _drives(file, dropped)]
        self.dropped = dict(+dropped)
        return recordings


class Sim1Texting(Sim1):
    """Texting at the wheel, for alarms: sim1's normal and texting drives from end to end.

    A second is `texting` while the texting drive's task runs, and `normal` at all other times.
    """

    classes = ("normal", "texting")
    positive = "texting"
    window, step = 10.0, 1.0
    downloads_into = "sim1"
    caveat = (
        "The tasks last minutes and lie on the same stretches of road for everyone, which flatters "
        "a method that looks for change."
    )

    def load(self) -> list[Recording]:
        recordings = []
        for file in self.files():
            for number, drive, time, streams in _sessions(file, (4, 7)):
                texting = (drive["Stimulus"] > 0) & (number == 7)
                labels = _intervals(time[texting], "texting") + _intervals(time[~texting], "normal")
                recordings.append(Recording(f"drive{number}", streams, labels, subject=file.stem))
        return recordings


def _sessions(
    file: Path, numbers: Iterable[int]
) -> Iterator[tuple[int, Columns, np.ndarray, dict[str, Signal]]]:
    """Yield the number, columns, clock and streams of each of these drives that the file has."""
    columns = _cleaned(read_columns(file, COLUMNS))
    for number in numbers:
        rows = np.flatnonzero(columns["Drive"] == number)
        if not len(rows):
            continue
        drive = {column: values[rows] for column, values in columns.items()}
        # Some drives end on a repeated stamp, whose row holds the second that came after it.
        count = np.arange(len(rows))
        time = np.maximum.accumulate(drive["Time"] - count) + count
        streams = {
            modality: Signal(time, np.column_stack([drive[c] for c in own.values()]), list(own), 1)
            for modality, own in MODALITIES.items()
        }
        yield number, drive, time, streams


def _drives(file: Path, dropped: Counter[str]) -> Iterator[Recording]:
    for number, drive, time, streams in _sessions(file, CALIBRATION | TASKS):
        name = (CALIBRATION | TASKS)[number]
        if number in CALIBRATION:
            yield Recording(name, streams, None, subject=file.stem)
            continue
        on_task = _on_task_road(drive["Distance"]) if name == "normal" else drive["Stimulus"] > 0
        # The normal drive needs a distance to count. Unless the others do too, a dropout of the
        # simulator's log marks the class.
        logged = np.isfinite(drive["Speed"]) & np.isfinite(drive["Distance"])
        dropped["task seconds without speed or distance"] += int((on_task & ~logged).sum())
        labels = _intervals(time[on_task & logged], name)
        yield Recording(f"drive{number}", streams, labels, subject=file.stem)


def _cleaned(session: Columns) -> Columns:
    """Blank impossible values, each on its own, so that no window depends on another."""
    eda = session["Palm.EDA"]
    return session | {
        **{name: np.where(session[name] == 0, np.nan, session[name]) for name in ZERO_IS_MISSING},
        "Palm.EDA": np.where((eda > 0) & (eda < EDA_CEILING), eda, np.nan),
        "Steering": np.degrees(session["Steering"]),
    }


def _on_task_road(distance: np.ndarray) -> np.ndarray:
    return np.any([(distance >= start) & (distance <= end) for start, end in TASK_ROAD], axis=0)


def _intervals(seconds: np.ndarray, label: str) -> list[Interval]:
    runs = np.split(seconds, np.flatnonzero(np.diff(seconds) > 1) + 1)
    return [Interval(float(run[0]), float(run[-1] + 1), label) for run in runs if len(run)]
