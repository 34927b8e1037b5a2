"""MATLAB and NumPy files, in which each vector, and each column of a matrix, is a channel."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cabinbench import Channel, Contents, InputError, Reader
from cabinbench_datasets.readers.common import is_status, reading

RATE = re.compile(r"(?i)fs|sr|srate|sfreq|fsample|sampl(e|ing)_?(rate|freq(uency)?)")
NAMES = re.compile(r"(?i)labels?|channels|ch(an(nel)?)?_?(names|labels)")
UNITS = re.compile(r"(?i)units")
TIME = re.compile(r"(?i)t|times?|time_?stamps?")


class Matlab(Reader):
    """MAT files of any version. A struct's fields are named as in MATLAB: `drive.speed`."""

    suffixes = (".mat",)

    def read(self, path: Path) -> Contents:
        with reading(path, "a MAT file"):
            from scipy.io import matlab

            if matlab.matfile_version(path)[0] < 2:
                return _contents(path, matlab.loadmat(path, simplify_cells=True))
            import pymatreader

            return _contents(path, pymatreader.read_mat(path))


class Numpy(Reader):
    """NumPy's own files. The one array of an .npy file is named `data`."""

    suffixes = (".npy", ".npz")

    def read(self, path: Path) -> Contents:
        with reading(path, "a NumPy file"):
            if isinstance(loaded := np.load(path, "r", allow_pickle=False), np.ndarray):
                return _contents(path, _fields(loaded) or {"data": loaded})
            with loaded:
                return _contents(path, loaded)


def _contents(path: Path, variables: Mapping[str, Any]) -> Contents:
    if not (channels := list(_channels(variables, "", None))):
        raise InputError(f"{path} holds no vector or matrix of numbers")
    return Contents(channels)


def _channels(variables: Mapping[str, Any], prefix: str, rate: float | None) -> Iterator[Channel]:
    """Yield the channels of one struct, with the rate, names and units that stand beside them."""
    values = {name: value for name, value in variables.items() if not name.startswith("__")}
    numeric = {n: np.squeeze(v) for n, v in values.items() if _is_numeric(v)}
    rates = (float(v) for n, v in numeric.items() if RATE.fullmatch(n) and not v.ndim and v > 0)
    rate = next(rates, rate)
    largest = max(numeric, key=lambda name: numeric[name].size, default=None)
    if largest and numeric[largest].ndim > 2:
        raise ValueError(
            f"'{prefix}{largest}' has the shape {numeric[largest].shape}, as epochs do; save the "
            "continuous recording, as a matrix of times and channels"
        )
    matrices = [name for name, array in numeric.items() if array.ndim == 2]
    for name, value in values.items():
        if fields := _fields(value):
            yield from _channels(fields, f"{prefix}{name}.", rate)
        elif name in matrices:
            # Time runs along the longer side.
            array = numeric[name]
            rows = array.T if array.shape[0] >= array.shape[1] else array
            names, units = (
                _texts(values, kind, len(rows)) if len(matrices) == 1 else []
                for kind in (NAMES, UNITS)
            )
            names = names or [f"{prefix}{name}_{place + 1}" for place in range(len(rows))]
            for label, row, unit in zip(names, rows, units or [""] * len(rows)):
                yield Channel(label, row, rate, unit, status=_is_no_measure(label))
        elif name in numeric and numeric[name].ndim == 1 and len(numeric[name]):
            yield Channel(prefix + name, numeric[name], rate, status=_is_no_measure(name))


def _is_no_measure(name: str) -> bool:
    return is_status(name) or bool(TIME.fullmatch(name))


def _is_numeric(value: Any) -> bool:
    return (
        isinstance(value, int | float | np.ndarray | np.generic)
        and np.asarray(value).dtype.kind in "biuf"
    )


def _fields(value: Any) -> Mapping[str, Any]:
    """Return the fields of a struct or of a structured array; of anything else, none."""
    if isinstance(value, np.ndarray):
        return {name: value[name] for name in value.dtype.names or ()}
    return value if isinstance(value, Mapping) else {}


def _texts(variables: Mapping[str, Any], named: re.Pattern[str], count: int) -> list[str]:
    """Return the first list of `count` texts among the variables that are so named."""
    lists = (np.ravel(np.array(v, object)) for n, v in variables.items() if named.fullmatch(n))
    fitting = (
        each for each in lists if len(each) == count and all(isinstance(t, str) for t in each)
    )
    return [text.strip() for text in next(fitting, ())]
