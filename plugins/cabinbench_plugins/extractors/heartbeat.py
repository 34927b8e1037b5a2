"""The rhythm and the shape of the heartbeats in a window of raw ECG."""

from dataclasses import replace

import numpy as np

from cabinbench import EventLog, Events, Extractor, Signal, Signals, Table
from cabinbench_plugins.extractors.channels import Patterns, matching
from cabinbench_plugins.extractors.hrv import Hrv
from cabinbench_plugins.preprocessors.beats import BEAT, TYPES
from cabinbench_plugins.preprocessors.ecg import EcgBeats

# Milliseconds from the R peak: from before the P wave to the end of the T wave.
OFFSETS = np.arange(-240, 401, 20)
PEAK = np.flatnonzero(OFFSETS == 0).item()
RHYTHM = ("beats_found", "log_interval", "log_interval_change")
SHAPE = (*(f"at_{offset}ms" for offset in OFFSETS), "log_height", "height_cv", "log_noise")


class Heartbeat(Extractor):
    """Heart rate, its variability and the median beat's shape, from each lead of a raw ECG.

    `ecg_beats` runs on each window alone, so other extractors can read the same signal. The block
    `rhythm` has the columns of `hrv`, the number of beats, and two measures that need only two and
    three of them. The block `shape` has the median beat as a share of its R peak, that peak's
    height, and how far beats differ.
    """

    channels: Patterns | None = None

    kinds = ("signal",)

    def transform(self, batch: Signals) -> Table:
        leads = {batch.channels[c]: _describe(batch, c) for c in matching(batch, self.channels)}
        values = np.hstack([table.values for table in leads.values()])
        return Table(
            np.where(np.isfinite(values), values, np.nan),
            [f"{lead}_{column}" for lead, table in leads.items() for column in table.columns],
            [block for table in leads.values() for block in table.blocks or ()],
        )


@np.errstate(divide="ignore", invalid="ignore")
def _describe(batch: Signals, channel: int) -> Table:
    lead = replace(batch, values=batch.values[:, [channel]], channels=["lead"])
    own = np.full((len(batch), len(RHYTHM) + len(SHAPE)), np.nan)
    detector, pieces = EcgBeats(), []
    for row in range(len(batch)):
        beats = None
        if (window := lead[row]) is not None:
            beats = detector.transform(window)["beats"]
            own[row] = np.r_[len(beats.start), _rhythm(beats), _shape(window, beats.start)]
        pieces.append((beats, np.zeros(1), batch.duration[[row]]))
    nothing = (None, np.empty(0), np.empty(0))
    hrv = Hrv().transform(Events.cut([nothing, *pieces], sorted(TYPES)))
    blocks = ["rhythm"] * (len(hrv.columns) + len(RHYTHM)) + ["shape"] * len(SHAPE)
    return Table(np.hstack([hrv.values, own]), [*hrv.columns, *RHYTHM, *SHAPE], blocks)


def _rhythm(beats: EventLog) -> np.ndarray:
    """The logarithms of the mean sound interval, and of the mean change to the next, in ms."""
    intervals = np.where(beats.type[1:] == BEAT, 1000 * np.diff(beats.start), np.nan)
    both = intervals, np.abs(np.diff(intervals))
    return np.log1p([np.nansum(each) / np.isfinite(each).sum() for each in both])


def _shape(window: Signal, peaks: np.ndarray) -> np.ndarray:
    times = peaks[:, None] + OFFSETS / 1000
    beats = np.interp(times, window.time, window.values[:, 0], left=np.nan, right=np.nan)
    if not len(beats := beats[np.isfinite(beats).all(axis=1)]):
        return np.full(len(SHAPE), np.nan)
    beats -= np.median(beats, axis=1, keepdims=True)
    usual = np.median(beats, axis=0)
    height = abs(usual[PEAK])
    spread, noise = beats[:, PEAK].std() or np.nan, np.abs(beats - usual).mean()
    return np.r_[usual / usual[PEAK], np.log(height), spread / height, np.log(noise / height)]
