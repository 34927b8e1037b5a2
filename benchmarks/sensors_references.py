"""The labelled ECG and gaze records that the sensor benchmarks and tests score against."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from sklearn.metrics import cohen_kappa_score

from cabinbench import EventLog, Signal

MITDB_RATE = 360
BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?")
GAZE_LABELS = {"fixation": 1, "saccade": 2, "blink": 5}


def mitdb(folder: Path) -> Iterator[tuple[Signal, np.ndarray]]:
    """Each record's first lead, and the times of the beats that the cardiologists marked."""
    import wfdb

    for header in sorted(folder.glob("*.hea")):
        name = str(header.with_suffix(""))
        record = wfdb.read_record(name, layout="uniform", channels=[0])
        marks = wfdb.read_annotations(name, annotator="atr")
        beats = marks.sample[np.isin(marks.symbol, BEAT_SYMBOLS)] / MITDB_RATE
        yield Signal.regular(record.signals.values, ["ecg"], MITDB_RATE), beats


def matched(found: np.ndarray, true: np.ndarray, tolerance: float) -> int:
    """How many of the times pair off, each used once."""
    i = j = pairs = 0
    while i < len(found) and j < len(true):
        lead = found[i] - true[j]
        pairs += abs(lead) <= tolerance
        i, j = i + (lead <= tolerance), j + (lead >= -tolerance)
    return int(pairs)


def pooled_f1(found: list[np.ndarray], true: list[np.ndarray], tolerance: float = 0.15) -> float:
    pairs = sum(matched(own, marks, tolerance) for own, marks in zip(found, true))
    return 2 * pairs / sum(map(len, [*found, *true]))


def lund2013(folder: Path) -> Iterator[tuple[Signal, np.ndarray]]:
    """Each trial at 500 Hz in degrees, and coder RA's label of each point."""
    for file in sorted(folder.glob("*_RA.mat")):
        if file.name.startswith(("UH47", "UL47")):  # these are at 200 Hz
            continue
        trial = loadmat(file, simplify_cells=True)["ETdata"]
        pixels = trial["pos"][:, 3:5]
        metres = (pixels - trial["screenRes"] / 2) * trial["screenDim"] / trial["screenRes"]
        degrees = np.degrees(np.arctan(metres / trial["viewDist"]))
        degrees[(pixels == 0).all(axis=1)] = np.nan
        yield Signal.regular(degrees, ["x", "y"], 500), trial["pos"][:, 5]


def kappas(
    logs: Sequence[EventLog], signals: Sequence[Signal], labels: Sequence[np.ndarray]
) -> dict[str, float]:
    """Cohen's kappa for each type of event, over the points of all trials."""
    found = {}
    for kind, code in GAZE_LABELS.items():
        ours = [_during(log, kind, signal.time) for log, signal in zip(logs, signals)]
        found[kind] = cohen_kappa_score(np.concatenate(ours), np.concatenate(labels) == code)
    return found


def _during(log: EventLog, kind: str, time: np.ndarray) -> np.ndarray:
    """Which moments lie within an event of this type."""
    own = log.type == kind
    begun, ended = (np.searchsorted(edges[own], time + 1e-6) for edges in (log.start, log.end))
    return begun > ended
