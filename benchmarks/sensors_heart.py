"""`ecg_beats` against SleepECG and NeuroKit2 on MIT-BIH records, and `hrv` against NeuroKit2.

All run on one thread. The records are in the folder `mitdb` under CABINBENCH_DATA.
"""

import warnings

import neurokit2 as nk
import numpy as np
import pandas as pd
from scipy.signal import resample_poly
from sleepecg import detect_heartbeats

from cabinbench import EventLog, Events, Signal, data_folder, make, preprocess
from sensors_references import MITDB_RATE, mitdb, pooled_f1
from timing import compare, timed

WINDOW = 60
MEASURES = {"sdnn": "SDNN", "rmssd": "RMSSD", "lf": "LF", "hf": "HF", "lf_hf": "LFHF"}


def neurokit_beats(lead: np.ndarray, rate: int) -> np.ndarray:
    return nk.ecg_findpeaks(nk.ecg_clean(lead, rate), rate)["ECG_R_Peaks"]


def beats(leads: list[np.ndarray], true: list[np.ndarray], rate: int, case: str) -> None:
    signals = [Signal.regular(lead[:, None], ["ecg"], rate) for lead in leads]
    seconds, ours = timed(lambda: [preprocess("ecg_beats", s)["beats"].start for s in signals], 5)
    for peer, detect, runs in [
        ("SleepECG", detect_heartbeats, 5),
        ("NeuroKit2", neurokit_beats, 1),
    ]:
        other, theirs = timed(lambda: [detect(lead, rate) / rate for lead in leads], runs)  # noqa: B023
        quality = f"F1 {pooled_f1(ours, true):.3f} against {pooled_f1(theirs, true):.3f}"
        compare(f"beats at {rate} Hz{case}", seconds, peer, other, quality)


def variability(time: np.ndarray) -> None:
    starts = np.arange(0, time[-1] - WINDOW, 10)
    log = EventLog(time, time, np.full(len(time), "beat"))
    batch = Events.cut([(log, starts, starts + WINDOW)], ["beat"])
    peaks = [np.round(window.start * MITDB_RATE).astype(int) for window in batch]

    def neurokit(window: np.ndarray) -> pd.DataFrame:
        spectral = nk.hrv_frequency(window, MITDB_RATE, normalize=False)
        return nk.hrv_time(window, MITDB_RATE).join(spectral)

    seconds, ours = timed(lambda: make("extractor", "hrv").transform(batch), 5)
    other, theirs = timed(lambda: pd.concat(map(neurokit, peaks)), 2)
    found = pd.DataFrame(ours.values, columns=ours.columns)[list(MEASURES)].to_numpy()
    errors = np.abs(found / theirs[[f"HRV_{name}" for name in MEASURES.values()]].to_numpy() - 1)
    spectral = errors[:, 2:].max(axis=1)
    quality = (
        f"time domain within {errors[:, :2].max():.0e}; spectrum: median {np.median(spectral):.0e}"
    )
    quality += f", and {np.sum(spectral > 0.005)} windows over 0.5%, up to {spectral.max():.0%}"
    compare(f"hrv of {len(batch)} windows of {WINDOW} s", seconds, "NeuroKit2", other, quality)


def main() -> None:
    warnings.simplefilter("ignore")
    signals, true = map(list, zip(*mitdb(data_folder("mitdb"))))
    leads = [signal.values[:, 0] for signal in signals]
    for rate in (MITDB_RATE, 128, 1000):
        beats([resample_poly(lead, rate, MITDB_RATE) for lead in leads], true, rate, "")
    beats([-lead for lead in leads], true, MITDB_RATE, ", inverted")
    variability(true[0])


if __name__ == "__main__":
    main()
