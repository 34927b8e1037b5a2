"""Skin conductance and breathing on drivedb's ten drives, against NeuroKit2, on one thread.

Ours includes the measures of a 60 s window every 10 s. NeuroKit2's is its processing alone.
"""

import warnings
from dataclasses import replace

import neurokit2 as nk
import numpy as np

from cabinbench import Signal, Signals, make
from sensors_references import matched, pooled_f1
from timing import compare, timed

RATE = 15.5


def ours(spec: str, signals: list[Signal]) -> list[np.ndarray]:
    preprocessor, pieces = make("preprocessor", spec), []
    for signal in signals:
        ((name, parts),) = preprocessor.transform(signal).items()
        starts = np.arange(0, signal.time[-1] - 60, 10)
        batch = Signals.cut([(parts, starts, starts + 60)], parts.channels)
        make("extractor", preprocessor.extractors[name]).transform(batch)
        pieces.append(parts.values)
    return pieces


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    both = np.isfinite(first + second)
    return np.corrcoef(first[both], second[both])[0, 1]


def conductance(signals: list[Signal]) -> None:
    seconds, found = timed(lambda: ours("eda_parts", signals), 5)
    other, wanted = timed(lambda: [nk.eda_process(s.values[:, 0], RATE) for s in signals], 2)
    rows = []
    for parts, (frame, events) in zip(found, wanted):
        peaks, theirs = np.flatnonzero(parts[:, 2] > 0), events["SCR_Peaks"]
        nearest = peaks[np.abs(peaks[:, None] - theirs).argmin(axis=0)]
        ratios = (parts[nearest, 2] / events["SCR_Amplitude"])[np.abs(nearest - theirs) <= RATE]
        tonic = correlation(parts[:, 0], frame["EDA_Tonic"].to_numpy())
        phasic = correlation(parts[:, 1], frame["EDA_Phasic"].to_numpy())
        share = matched(peaks, theirs, RATE) / len(theirs)
        rows.append((tonic, phasic, share, np.nanmedian(ratios), len(peaks) / len(theirs)))
    names = "r tonic", "r phasic", "its responses found", "amplitude ratio", "count ratio"
    spans = zip(names, *np.quantile(rows, [0.5, 0, 1], axis=0))
    quality = "; ".join(f"{name} {m:.3f} ({low:.3f} to {high:.3f})" for name, m, low, high in spans)
    compare("skin conductance", seconds, "NeuroKit2", other, quality)


def breathing(signals: list[Signal]) -> None:
    seconds, found = timed(lambda: ours("breaths", signals), 5)
    other, wanted = timed(lambda: [nk.rsp_process(s.values[:, 0], RATE)[1] for s in signals])
    tops = [np.flatnonzero(parts[:, 1] > 0) for parts in found]
    agreement = pooled_f1(tops, [events["RSP_Peaks"] for events in wanted], RATE)
    compare("breathing", seconds, "NeuroKit2", other, f"F1 of the breaths {agreement:.3f}")


def main() -> None:
    warnings.simplefilter("ignore")
    drives = [drive.streams for drive in make("dataset", "drivedb").load()]
    both = (drive["eda"] for drive in drives)
    conductance([replace(eda, values=eda.values[:, :1], channels=["hand"]) for eda in both])
    breathing([drive["respiration"] for drive in drives])


if __name__ == "__main__":
    main()
