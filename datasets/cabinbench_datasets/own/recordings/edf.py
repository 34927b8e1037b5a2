"""EDF and BDF files: their channels, and their annotations as a table."""

import warnings
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cabinbench import InputError
from cabinbench_datasets.own.format import Format
from cabinbench_datasets.own.sheet import Sheet, tidy

EDF = (".edf", ".bdf")


def open_edf(path: Path, format: Format) -> Any:
    import edfio

    read = edfio.read_bdf if path.suffix.lower() == ".bdf" else edfio.read_edf
    try:
        # edfio only warns of a file that was cut short.
        with warnings.catch_warnings(action="error", category=UserWarning):
            edf = read(path, header_encoding=format.encoding)
        continuous = edf.is_continuous
    except (ValueError, LookupError, ArithmeticError, OSError, UserWarning) as error:
        raise InputError(f"{path} cannot be read as EDF: {error}") from None
    if not continuous:
        raise InputError(f"{path} has pauses (EDF+D); export it as one continuous recording")
    return edf


def channel_list(path: Path, edf: Any, format: Format) -> Sheet:
    """The channels as the columns of a table without rows, to be chosen as any columns are."""
    names = [tidy(signal.label) for signal in edf.signals]
    return Sheet(path, pa.table([[]] * len(names), names=names), np.arange(0), format)


def start_time(path: Path, edf: Any) -> float:
    """When the header says that the recording began, in seconds from 1970."""
    try:
        return edf.startdatetime.replace(tzinfo=UTC).timestamp()
    except ValueError as error:
        raise InputError(f"{path} gives no start date ({error}); set 'offset'") from None


def annotations(path: Path, format: Format) -> Sheet:
    notes = open_edf(path, format).annotations
    cells = {
        "onset": pa.array([note.onset for note in notes], pa.float64()),
        "duration": pa.array([note.duration or 0 for note in notes], pa.float64()),
        "text": pa.array([note.text for note in notes], pa.string()),
    }
    return Sheet(path, pa.table(cells), 1 + np.arange(len(notes)), format)
