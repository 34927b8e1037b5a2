"""What a finished window costs a live stream, and its memory over hours of driving.

Usage: python benchmarks/stream.py [HOURS]. The first case needs sim1.
"""

import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import cabinbench

HOURS = float(sys.argv[1]) if sys.argv[1:] else 8.0
RATE, CHANNELS = 60, [f"c{number}" for number in range(20)]
DESCRIPTION = """window = 10
[modalities.car]
files = "{subject}-{label}.csv"
rate = 60
"""


def exported(folder: Path, matrix: dict[str, object]) -> cabinbench.Predictor:
    board = cabinbench.run(matrix, folds=2, out=folder / "run", jobs=0)
    cabinbench.export(folder / "run", board["id"][0], folder / "model")
    return cabinbench.Predictor.load(folder / "model")


class Stopwatch:
    """Times each push that finishes a window, by the wall clock and in CPU time."""

    def __init__(self) -> None:
        self.times: list[tuple[float, float]] = []

    def push(self, stream, *arguments) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        if len(stream.push(*arguments)):
            self.times.append((time.perf_counter() - wall, time.process_time() - cpu))

    def __str__(self) -> str:
        # The first window loads the compiled kernels.
        (wall, cpu), (wall99, cpu99) = 1000 * np.percentile(self.times[1:], [50, 99], axis=0)
        return (
            f"{len(self.times)} windows, median {wall:.1f} ms, 99th percentile {wall99:.1f} ms "
            f"(CPU {cpu:.1f} and {cpu99:.1f} ms)"
        )


def sim1_headline(folder: Path) -> None:
    published = tomllib.loads((Path(__file__).parents[1] / "results/sim1/matrix.toml").read_text())
    headline = next(each for each in published["pipeline"] if each["name"] == "headline")
    headline["classifier"]["folds"] = 2
    recordings = list(cabinbench.make("dataset", "sim1").load())
    # Its members' size is set by their parameters, so a few drivers and folds are enough.
    drivers = sorted({recording.subject for recording in recordings})
    dataset = {"use": "sim1", "where": {"subject": drivers[:8]}}
    model, watch = exported(folder, {"dataset": dataset, "pipeline": [headline]}), Stopwatch()
    for recording in [each for each in recordings if each.labels and len(each.streams) == 3][:4]:
        stream = model.stream()
        frames = {
            name: pd.DataFrame(s.values, s.time, s.channels)
            for name, s in recording.streams.items()
        }
        for second in range(int(max(frame.index[-1] for frame in frames.values())) + 1):
            for name, frame in frames.items():
                rows = frame.loc[second : second + 0.999]
                watch.push(stream, name, *((rows.index, rows) if len(rows) else (second,)))
    print(f"sim1's headline: {watch}", flush=True)


def forest_on_twenty_channels(folder: Path) -> None:
    random = np.random.default_rng(0)
    for driver in range(8):
        for state in range(3):
            values = random.normal(0, 1 + state / 50, (100 * RATE, len(CHANNELS))).round(3)
            pd.DataFrame(values, None, CHANNELS).to_csv(
                folder / f"{driver}-{state}.csv", index=False
            )
    (folder / "study.toml").write_text(DESCRIPTION)
    dataset = {"use": "recordings", "path": folder / "study.toml"}
    model = exported(
        folder, {"dataset": dataset, "extractor": "window_stats", "classifier": "forest"}
    )
    stream, watch, memory = model.stream(), Stopwatch(), []
    for second in range(round(3600 * HOURS)):
        values = pd.DataFrame(random.normal(size=(RATE, len(CHANNELS))), None, CHANNELS)
        watch.push(stream, "car", second + np.arange(RATE) / RATE, values)
        if second % 3600 == 3599:
            memory.append(f"{psutil.Process().memory_info().rss / 2**20:.1f}")
    print(f"window_stats and forest, 20 channels at 60 Hz: {watch}")
    print(f"resident MB after each hour: {', '.join(memory)}")


for case in (sim1_headline, forest_on_twenty_channels):
    with tempfile.TemporaryDirectory() as scratch:
        case(Path(scratch))
