from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cabinbench import InputError

Columns = dict[str, np.ndarray]


def read_columns(file: Path, names: Sequence[str]) -> Columns:
    """These numeric columns of a publisher's CSV file, with NaN where a cell is empty or NA."""
    import pyarrow as pa
    from pyarrow import csv

    types = dict.fromkeys(names, pa.float64())
    wanted = csv.ConvertOptions(include_columns=names, column_types=types)
    try:
        table = csv.read_csv(file, csv.ReadOptions(use_threads=False), convert_options=wanted)
    except pa.ArrowException as error:
        raise InputError(f"{file} is not as published: {error}") from error
    return {name: table[name].to_numpy() for name in names}
