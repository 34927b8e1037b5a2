"""The signal extractors and datasets, through the harness."""

from pathlib import Path

import pytest

import cabinbench

ROOT = Path(__file__).parents[3]
SMALL = {
    "distraction": "distraction_sim[drivers=4,seconds=12]",
    "anger": "anger_intensity_sim[drivers=4,seconds=40]",
}


@pytest.mark.parametrize(("dataset", "width"), [(SMALL["distraction"], 47), (SMALL["anger"], 35)])
def test_the_simulators_give_their_studies_features(dataset, width):
    features = cabinbench.features(dataset, jobs=0).filter(like=".")
    assert features.shape[1] == width
    assert features.notna().all(axis=None) and (features.std() > 0).all()


def test_fitted_and_stateless_extractors_share_a_modality(tmp_path):
    board = cabinbench.run(
        dataset="distraction_sim[drivers=6,seconds=30]",
        extractor="vehicle=window_stats&driving_summary[brake=none]+pca",
        folds=2,
        out=tmp_path,
        jobs=0,
    )
    assert board["macro_f1"].item() > 0.5


@pytest.mark.thorough
@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *(f"examples/{path.name}" for path in sorted(ROOT.glob("examples/distraction*.toml"))),
        "results/distraction/matrix.toml",
        "results/anger_intensity/matrix.toml",
    ],
)
def test_an_example_runs_on_a_small_cast(tmp_path, name):
    fewer = {"modalities": "vehicle"} if "distraction/" in name else {}
    dataset = SMALL["anger" if "anger" in name else "distraction"]
    board = cabinbench.run(ROOT / name, dataset=dataset, folds=2, out=tmp_path, jobs=0, **fewer)
    assert set(board["status"]) == {"ok"}
    assert (board["leaky"] == board["protocol"].str.startswith("random")).all()
