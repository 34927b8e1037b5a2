from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import cabinbench
from cabinbench import make
from cabinbench_datasets.simulated.anger import driving


def drives(options):
    return list(make("dataset", f"anger_sim[size=32,{options}]").load())


@pytest.fixture(scope="module")
def recordings():
    return drives("drivers=6")


def test_it_has_the_studys_design(recordings):
    counts = Counter(recording.labels for recording in recordings)
    assert counts == {"calm": 60, "angry": 20, "happy": 20, "sad": 20}
    for stream in recordings[0].streams.values():
        np.testing.assert_allclose(stream.covered(), [[0, 75]])
    assert [face.shape for face in recordings[0].streams["face"].pictures] == [(32, 32)] * 3


def test_the_car_obeys_its_pedals(recordings):
    for recording in recordings:
        speed, acceleration, _, throttle, brake = recording.streams["vehicle"].values.T
        np.testing.assert_allclose(
            np.diff(speed) / 3.6 * driving.RATE, acceleration[:-1], atol=1e-9
        )
        assert not (throttle * brake).any() and (acceleration[brake > 0] <= 0).all()


def test_angry_drivers_go_faster_and_brake_harder(recordings):
    angry, calm = (
        np.vstack([r.streams["vehicle"].values for r in recordings if r.labels == emotion])
        for emotion in ("angry", "calm")
    )
    assert (angry.mean(axis=0) > calm.mean(axis=0))[[0, 4]].all()


def test_a_driver_depends_on_the_seed_alone(recordings):
    same, other = (drives(f"drivers=1,seed={seed}")[3].streams for seed in (0, 1))
    first = recordings[3].streams
    assert np.array_equal(same["face"].pictures, first["face"].pictures)
    assert np.array_equal(same["vehicle"].values, first["vehicle"].values)
    assert not np.array_equal(other["vehicle"].values, first["vehicle"].values)


@pytest.mark.slow
def test_the_example_runs_from_pictures_and_signals_at_a_smaller_size(tmp_path):
    example = (Path(__file__).parents[3] / "results/anger/matrix.toml").read_text()
    small = example.replace('"anger_sim"', '"anger_sim", drivers = 10').replace("=112", "=16")
    (matrix := tmp_path / "anger.toml").write_text(small)
    board = cabinbench.run(matrix, folds=2, out=tmp_path / "out", jobs=0)
    assert list(board["status"]) == ["ok"] * 4 and board["simulated"].all()
    assert sorted(board["leaky"]) == [False, False, True, True]
    # Always answering "other" scores 0.45.
    assert board["macro_f1"].min() > 0.55
