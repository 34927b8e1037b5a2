from pathlib import Path

import numpy as np

from cabinbench import Dataset, InputError, Samples, Signals
from cabinbench_datasets.public.pinned import found, pinned

LABELS = {0: "alert", 5: "low_vigilance", 10: "drowsy"}
CHANNELS = ("frequency", "amplitude", "duration", "velocity")
BLINKS, STRIDE = 30, 2


class UtaRldd(Dataset):
    """Drowsiness from blinks: 58 people, windows of 30 blinks, five official folds.

    The windows come ready cut, and their clock counts blinks: one "second" is one blink.
    """

    path: Path | None = None

    classes = tuple(LABELS.values())
    ordered = True
    extractors = {"blinks": "window_stats"}
    citation = "Ghoddoosian, Galib and Athitsos, CVPR Workshops (2019)"
    licence = "MIT"
    caveat = (
        "The publishers z-scored each person on video known to be alert, so every score is a "
        "calibrated one. These people are not driving."
    )
    downloads = pinned(
        "uta_rldd",
        "rezaghoddoosian/Early-Drowsiness-Detection",
        "2bafc985c46526fa0dfe3a93bb96fcee1d8d7ac4",
    )

    def files(self) -> list[Path]:
        return [file for wanted in self.downloads for file in self._find(wanted.name)]

    def load(self) -> Samples:
        import pandas as pd

        windows, codes = zip(*(self._fold(fold) for fold in range(1, 6)))
        fold = np.repeat(np.arange(1, 6), [len(part) for part in codes])
        code = np.concatenate(codes)

        # The files name nobody. Each person's videos follow each other, from alert to drowsy.
        new_video = np.r_[True, (np.diff(code) != 0) | (np.diff(fold) != 0)]
        new_person = new_video & ((code == 0) | np.r_[True, np.diff(fold) != 0])
        video = new_video.cumsum()
        blinks, person = np.concatenate(windows), new_person.cumsum()
        # Where a person lacks a video, the publishers' script repeats the previous person's.
        owners: dict[bytes, int] = {}
        for rows in np.split(np.arange(len(code)), np.flatnonzero(new_video)[1:]):
            person[rows] = owners.setdefault(blinks[rows].tobytes(), person[rows[0]])
        start = STRIDE * (np.arange(len(code)) - np.flatnonzero(new_video)[video - 1])
        index = pd.DataFrame(
            {
                "label": [LABELS[value] for value in code],
                "subject": [f"person{number:02}" for number in person],
                "recording": [f"video{number:03}" for number in video],
                "start": start.astype(float),
                "end": start + float(BLINKS),
                "fold": fold.astype(str),
            }
        )
        blinks[(blinks == 0).all(axis=2)] = np.nan  # a short video was padded with zeros
        return Samples(index, {"blinks": Signals.from_windows(blinks, CHANNELS, rate=1)})

    def _find(self, name: str) -> list[Path]:
        return found("uta_rldd", self.path, name)

    def _fold(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        files = [self._find(f"{part}Test_30_Fold{fold}.npy")[0] for part in ("Blinks", "Labels")]
        problem = f"{files[0]} and {files[1].name} are not a fold of uta_rldd"
        try:
            windows, codes = np.load(files[0]), np.load(files[1]).ravel()
        except (ValueError, EOFError) as error:
            raise InputError(f"{problem}: {error}") from error
        if windows.shape != (len(codes), BLINKS, len(CHANNELS)) or set(codes) - set(LABELS):
            raise InputError(f"{problem}: each label, 0, 5 or 10, needs a window of 30 × 4")
        return windows, codes
