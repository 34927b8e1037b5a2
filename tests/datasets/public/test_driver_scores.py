"""What drivedb and advitam score through the whole harness."""

import pytest

import cabinbench

pytestmark = [pytest.mark.slow, pytest.mark.real_data]


def test_drivedb_beats_its_clock_with_the_default_extractors(tmp_path):
    board = cabinbench.run(
        dataset="drivedb", protocol="loso", classifier="lda", out=tmp_path, jobs=0
    )
    assert board["macro_f1"].item() > 0.86
    assert "the clock alone scores" in cabinbench.render(tmp_path)


def test_advitam_sleep_is_perfect_only_when_leaky(tmp_path):
    matrix = {"dataset": "advitam", "protocol": ["subject", "random"], "classifier": "forest"}
    scores = cabinbench.run(**matrix, out=tmp_path, jobs=0).set_index("leaky")["macro_f1"]
    assert scores[True] > 0.99
    assert 0.35 < scores[False] < 0.65
