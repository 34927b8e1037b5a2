import numpy as np
import pandas as pd
import pytest

import cabinbench
import kit


def test_inspect_counts_what_was_read_and_what_was_left_out(tmp_path):
    dataset = kit.drivers(tmp_path / "d.csv")
    frame = pd.read_csv(tmp_path / "d.csv")
    frame.loc[:11, ["eye_a", "eye_b"]] = np.nan
    frame.to_csv(tmp_path / "d.csv", index=False)
    seen = cabinbench.inspect(dataset | {"classes": ["c0", "c1"]})
    assert seen.samples.loc["all"].to_dict() == {"c0": 40, "c1": 40}
    assert seen.modalities["samples without"].to_dict() == {"car": 0, "eye": 8}
    assert seen.channels.loc["eye.eye_a", "missing %"] == 10
    assert "40 samples of another class" in str(seen)


def test_inspect_shows_rates_and_gaps():
    seen = cabinbench.inspect("distraction_sim[drivers=2,seconds=9]")
    assert seen.modalities.loc["vehicle", ["Hz", "gaps"]].tolist() == ["60", 0]
    assert "30 samples, 2 subjects, 6 recordings, simulated" in str(seen)


def test_features_are_written_with_their_ids_and_names_stay_text(tmp_path):
    dataset = kit.drivers(tmp_path / "d.csv")
    frame = pd.read_csv(tmp_path / "d.csv").replace("d00", "=1+1")
    frame.to_csv(tmp_path / "d.csv", index=False)
    cabinbench.features(dataset, tmp_path / "f.csv", modalities="eye", jobs=0)
    written = pd.read_csv(tmp_path / "f.csv")
    assert list(written) == ["sample", "subject", "label", "eye.eye_a", "eye.eye_b"]
    np.testing.assert_allclose(written["eye.eye_b"], frame["eye_b"])
    assert written["subject"][0] == "'=1+1"


def test_features_of_a_fitted_extractor_are_refused(tmp_path):
    with pytest.raises(cabinbench.InputError, match="would leak"):
        cabinbench.features(kit.drivers(tmp_path / "d.csv"), extractor="pca", jobs=0)
