from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cabinbench import Dataset, InputError, Recording, Signal
from cabinbench_datasets.public.columns import read_columns
from cabinbench_datasets.public.pinned import found, pinned

STATES = ("relaxed", "neutral", "concentrating")
ELECTRODES = ("TP9", "AF7", "AF8", "TP10")  # nothing was attached to the fifth input, Right AUX


class Muse(Dataset):
    """Relaxed, neutral or concentrating: raw EEG of four people from a Muse headband, at 256 Hz."""

    path: Path | None = None

    classes = STATES
    window = 2.0
    extractors = {"eeg": "eeg_wavelet"}
    citation = "Bird et al., Intelligent Systems (2018)"
    licence = "none stated"
    caveat = (
        "Four people, not driving. Most concentrating sessions were recorded on another day, "
        "so a model may recognise the day and not the state."
    )
    downloads = pinned(
        "muse",
        "jordan-bird/eeg-feature-generation",
        "368947ac49ff4e9381e81020a6a04cecc4898783",
        "dataset/original_data/",
    )

    def files(self) -> list[Path]:
        # Not name-concentrating-1.csv: it nearly repeats a subject's file, as if of a fifth person.
        return found("muse", self.path, "subject*-*-*.csv")

    def load(self) -> Iterator[Recording]:
        for file in self.files():
            subject, state, take = file.stem.split("-", 2)
            if state not in STATES:
                raise InputError(f"{file} names none of the states {', '.join(STATES)}")
            clock, *electrodes = read_columns(file, ["timestamps", *ELECTRODES]).values()
            eeg = Signal((clock - clock[:1]).round(3), np.column_stack(electrodes), ELECTRODES, 256)
            yield Recording(f"{state}-{take}", {"eeg": eeg}, state, subject=subject)
