"""Peak memory of `features` over all its processes, on two and on six large EDF recordings.

python benchmarks/memory.py
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import edfio
import numpy as np
import psutil

CHANNELS, RATE, SECONDS = 32, 500, 1200
DESCRIPTION = 'window = 4\n[modalities.eeg]\nfiles = "{subject}_{label}.edf"\n'


def write_study(folder: Path, recordings: int) -> None:
    for number in range(recordings):
        values = np.random.default_rng(number).normal(0, 20, (CHANNELS, RATE * SECONDS))
        signals = [edfio.EdfSignal(row, RATE, label=f"E{i}") for i, row in enumerate(values)]
        edfio.Edf(signals).write(folder / f"P{number}_{('alert', 'drowsy')[number % 2]}.edf")
    (folder / "study.toml").write_text(DESCRIPTION)


def peak_megabytes(folder: Path) -> float:
    """The largest sum of the processes' resident memory, mapped files included."""
    command = ["features", "recordings[path=study.toml]", "--output", "features.parquet"]
    environment = os.environ | {"CABINBENCH_CACHE": str(folder / "cache")}
    run = psutil.Popen(
        [sys.executable, "-m", "cabinbench", *command],
        cwd=folder,
        env=environment,
        stdout=subprocess.DEVNULL,
    )
    peak = 0
    while run.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in (run, *run.children(recursive=True))))
        time.sleep(0.01)
    assert run.returncode == 0
    return peak / 1e6


if __name__ == "__main__":
    for count in (2, 6):
        with tempfile.TemporaryDirectory() as name:
            write_study(Path(name), count)
            print(f"{count} recordings: {peak_megabytes(Path(name)):,.0f} MB")
