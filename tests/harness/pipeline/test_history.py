"""A causal prediction depends on its window and the declared history, and on nothing else."""

import numpy as np
import pandas as pd
import pytest

import cabinbench
import kit

WINDOW, HISTORY = 10, 45

DRIVES = """
    class Drives(cb.Dataset):
        "Driver 0 is the test side. `noise` spoils its data outside `kept`; `edges` are its labels."
        seed: int = 0
        noise: bool = False
        kept: tuple[float, float] = (0, 0)
        edges: tuple[float, ...] = (0, 100, 220, 300)
        window, step = 10.0, 5.0

        def load(self):
            for driver in range(4):
                rng, time = np.random.default_rng([self.seed, driver]), np.arange(600) / 2
                x = rng.normal(size=(600, 2)) + ((time >= 100) & (time < 220))[:, None] / 2
                x[rng.random(600) < 0.05] = np.nan
                edges = (0, 100, 220, 300) if driver else self.edges
                if self.noise and not driver:
                    outside = (time < self.kept[0]) | (time >= self.kept[1])
                    x[outside] = rng.normal(size=(outside.sum(), 2)) * 1e9
                labels = [cb.Interval(*each) for each in zip(edges, edges[1:], "aba")]
                streams = {"car": cb.Signal(time, x, ["u", "v"], 2)}
                fold = "train" if driver else "test"
                yield cb.Recording("drive", streams, labels, f"d{driver}", fold=fold)
"""
PIPELINES = {
    "drift": {
        "extractor": f"dynamics&drift[history={HISTORY},smoothing=5]",
        "classifier": "lda[ridge=50]",
    },
    "cnn1d": {"classifier": f"cnn1d[history={HISTORY},epochs=2,width=4]"},
}


@pytest.fixture(scope="module")
def predict(tmp_path_factory):
    """Run a pipeline, and return the test driver's probabilities by the end of their window."""
    drives = tmp_path_factory.mktemp("drives") / "drives.py"
    kit.plugin(drives, DRIVES, dataset={"drives": "Drives"})

    def run(pipeline, **dataset):
        out = tmp_path_factory.mktemp("out")
        board = cabinbench.run(
            PIPELINES[pipeline],
            dataset={"use": "drives", **dataset},
            protocol="official",
            plugins=drives,
            out=out,
            jobs=0,
        )
        assert board[["status", "access"]].values.tolist() == [["ok", "causal"]]
        (stored,) = kit.predictions(out).values()
        return stored.set_index("end").sort_index().filter(regex="^p")

    return run


@pytest.mark.parametrize(("pipeline", "seed"), [("drift", 0), ("drift", 1), ("cnn1d", 2)])
def test_nothing_after_a_window_or_before_its_history_matters(predict, pipeline, seed):
    end = 5 * np.random.default_rng(seed).integers(23, 44)
    first = end - WINDOW - HISTORY
    plain = predict(pipeline, seed=seed).loc[end]
    spoilt = predict(pipeline, seed=seed, noise=True, kept=[float(first), float(end)])
    pd.testing.assert_series_equal(spoilt.loc[end], plain, check_exact=True)
    shorter = predict(pipeline, seed=seed, noise=True, kept=[first + 5.0, float(end)])
    assert not shorter.loc[end].equals(plain)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_the_edges_of_a_test_recordings_labels_do_not_matter(predict, pipeline):
    plain, moved = predict(pipeline), predict(pipeline, edges=[35, 160, 185, 270])
    shared = plain.index.intersection(moved.index)
    assert len(shared) > 30
    pd.testing.assert_frame_equal(moved.loc[shared], plain.loc[shared], rtol=1e-9)
