from collections import Counter
from pathlib import Path

import numpy as np

from cabinbench import Dataset, Interval, Recording, Signal
from cabinbench_datasets.public.columns import read_columns
from cabinbench_datasets.public.pinned import found, pinned

RATE = 15.5
# Each channel and the publisher's column. The marker gives the labels away, and the ECG is of no
# use at this rate.
MODALITIES = {
    "eda": {"hand": "hand GSR(mV)", "foot": "foot GSR(mV)"},
    "heart": {"heart_rate": "HR(bpm)"},
    "respiration": {"chest": "RESP(mV)"},
    "emg": {"shoulder": "EMG(mV)"},
}
# The belt also records the driver's movements and the car's shaking, at two time scales.
BELT = "dynamics[channels=chest_wave]&dynamics[channels=chest_wave,rate=3]"
PLAUSIBLE = 35, 180  # beats a minute

ROUTE = ("rest", "city", "highway", "city", "highway", "city", "rest")
# The second at which each part of the route starts, and the end of the last; two drives lack the
# final rest. The durations are from KryeKuzhinieri/predicting-driver-stress-using-deep-learning.
# Each drive's start is model-derived, by fitting them to the pulses of the marker.
BOUNDARIES = {
    "drive05": (34.2, 942.0, 1902.0, 2366.4, 2730.0, 3183.6, 4081.2, 5026.2),
    "drive06": (97.2, 1000.2, 1869.6, 2308.8, 2700.6, 3159.0, 3896.4, 4799.4),
    "drive07": (97.2, 999.6, 1973.4, 2631.0, 3220.8, 3679.2, 4288.2, 5190.0),
    "drive08": (34.2, 934.2, 1672.8, 2106.6, 2677.2, 3135.6, 3941.4, 4845.6),
    "drive09": (57.6, 997.2, 2149.8, 2658.0, 2970.0, 3393.6, 4186.2),
    "drive10": (155.4, 1057.8, 1975.8, 2495.4, 2811.6, 3234.0, 3957.6, 4845.0),
    "drive11": (96.0, 997.2, 1945.8, 2391.6, 2820.6, 3238.2, 3941.4, 4840.8),
    "drive12": (311.4, 1212.0, 2016.6, 2470.2, 2860.2, 3343.8, 4044.6, 4945.2),
    "drive15": (22.2, 922.2, 1674.6, 2109.0, 2468.4, 2877.6, 3604.8, 4504.8),
    "drive16": (51.0, 951.6, 1918.8, 2347.2, 2654.4, 3063.0, 3897.6),
}


class Drivedb(Dataset):
    """Stress on real roads: skin conductance, heart rate, breathing and EMG of 10 drives.

    Rest, highway and city stand for low, medium and high stress. Each drive counts as a subject.
    """

    path: Path | None = None

    classes = ("rest", "highway", "city")
    ordered = True
    window, step = 60.0, 10.0
    sensors = {"eda": "eda", "respiration": "respiration"}
    extractors = {"respiration": f"breathing&{BELT}", "heart": "dynamics", "emg": "window_stats"}
    citation = (
        "Healey and Picard, IEEE Transactions on Intelligent Transportation Systems 6(2) (2005), "
        "https://physionet.org/content/drivedb/1.0.0"
    )
    licence = "ODC-By 1.0, as third parties state it"
    caveat = (
        "There are no driver ids, and people drove more than once, so a held-out drive may be of a "
        "known person. Every drive takes the same route in the same order: the time since the "
        "start alone scores a macro-F1 of about 0.8."
    )
    downloads = pinned(
        "drivedb",
        "akaymaram/ecg_stress_prediction",
        "f087779d92ed23023f934cd285d371c1b494f116",
        "ecg_peak_finder/Driver_data/driver_data_final/",
    )

    def files(self) -> list[Path]:
        return [found("drivedb", self.path, f"{drive}.csv")[0] for drive in BOUNDARIES]

    def load(self) -> list[Recording]:
        dropped: Counter[str] = Counter()
        recordings = [_drive(file, dropped) for file in self.files()]
        self.dropped = dict(+dropped)
        return recordings


def _drive(file: Path, dropped: Counter[str]) -> Recording:
    columns = read_columns(file, [name for own in MODALITIES.values() for name in own.values()])
    heart = columns["HR(bpm)"]
    implausible = (heart < PLAUSIBLE[0]) | (heart > PLAUSIBLE[1])
    dropped["implausible heart rates"] += int(implausible.sum())
    columns["HR(bpm)"] = np.where(implausible, np.nan, heart)
    streams = {
        modality: Signal.regular(np.column_stack([columns[c] for c in own.values()]), [*own], RATE)
        for modality, own in MODALITIES.items()
    }
    times = BOUNDARIES[file.stem]
    labels = [Interval(*part) for part in zip(times, times[1:], ROUTE)]
    return Recording(file.stem, streams, labels, subject=file.stem)
