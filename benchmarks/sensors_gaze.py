"""How well `gaze_events` agrees with coder RA on the 500 Hz trials of Andersson et al. (2017).

The trials are in the folder `lund2013` under CABINBENCH_DATA.
"""

from cabinbench import data_folder, preprocess
from sensors_references import kappas, lund2013
from timing import timed


def main() -> None:
    signals, labels = zip(*lund2013(data_folder("lund2013")))
    seconds, logs = timed(lambda: [preprocess("gaze_events", s)["eye"] for s in signals], 3)
    print(f"{sum(map(len, labels)):,} points of {len(signals)} trials: {seconds:.3g} s")
    for kind, kappa in kappas(logs, signals, labels).items():
        print(f"{kind}: kappa {kappa:.3f}")


if __name__ == "__main__":
    main()
