"""The scores that docs/speech.md gives, through the harness."""

import pandas as pd
import pytest

import cabinbench


def run(out, **matrix):
    (row,) = cabinbench.run(**matrix, out=out, jobs=0).to_dict("records")
    assert row["status"] == "ok"
    assert not row["leaky"]
    return row


@pytest.mark.real_data
def test_ravdess_faces_give_the_published_accuracy(tmp_path):
    matrix = {"modalities": "face", "scale": "minmax", "classifier": "sklearn.svm:SVC"}
    row = run(tmp_path, dataset="ravdess", protocol="official", **matrix)
    predictions = pd.read_parquet(row["predictions"])
    right = predictions["true"] == predictions["predicted"]
    assert right.groupby(predictions["fold"]).mean().mean() == pytest.approx(0.5993, abs=5e-5)


@pytest.mark.thorough
@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.parametrize(
    ("dataset", "protocol", "least"), [("emodb", "loso", 0.84), ("ravdess", "official", 0.55)]
)
def test_speech864_is_as_good_as_emobase(tmp_path, dataset, protocol, least):
    row = run(tmp_path, dataset=dataset, protocol=protocol, modalities="speech")
    assert row["macro_f1"] >= least
