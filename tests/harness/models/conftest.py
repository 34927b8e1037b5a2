import numpy as np
import pandas as pd
import pytest

import cabinbench

DESCRIPTION = """
folder = "logs"
window = 5
[modalities.car]
files = "{subject}/{recording}.csv"
time = "time"
[labels]
files = "../tasks.csv"
subject = "driver"
start = "from"
end = "to"
column = "task"
"""


class Study:
    """Drives at 10 Hz in which the wheel swings faster after the first half."""

    seconds = 60

    def __init__(self, folder):
        self.folder, self.description = folder, folder / "study.toml"
        for seed in range(6):
            self.write(self.drive(seed), f"logs/P{seed}/drive.csv")
        tasks = [(f"P{n}", at, at + 30, task) for n in range(6) for at, task in ((0, -1), (30, 1))]
        self.write(pd.DataFrame(tasks, columns=["driver", "from", "to", "task"]), "tasks.csv")
        self.description.write_text(DESCRIPTION)

    def drive(self, seed, rate=10):
        random, time = np.random.default_rng(seed), np.arange(self.seconds * rate) / rate

        def waves(low, high):
            hertz, phases = random.uniform(low, high, 6), random.uniform(0, 7, 6)
            return np.sin(2 * np.pi * np.outer(time, hertz) + phases).sum(axis=1)

        steering = 3 * np.where(time < 30, waves(0.2, 0.6), waves(2.5, 3.5))
        channels = {
            "steering": steering,
            "speed": 80 + waves(0.02, 0.2),
            "push": waves(0.2, 1) / 20,
        }
        return pd.DataFrame({"time": time, **channels})

    def write(self, frame, name):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.to_csv(path, index=False)
        return path

    def export(self, name="model", dataset=None, **matrix):
        dataset = dataset or {"use": "recordings", "path": self.description}
        out, plugins = self.folder / f"{name}-run", matrix.get("plugins", ())
        board = cabinbench.run(matrix, dataset=dataset, folds=2, out=out, jobs=0)
        assert board["status"].tolist() == ["ok"], board["error"][0]
        cabinbench.export(out, board["id"][0], self.folder / name, plugins=plugins)
        return cabinbench.Predictor.load(self.folder / name, plugins)


@pytest.fixture
def own_study(tmp_path):
    return Study(tmp_path)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return Study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def model(study):
    """It tells the two halves apart by how fast the wheel changes, which depends on the rate."""
    return study.export(extractor="dynamics[parts=[change],channels=steering]", classifier="lda")
