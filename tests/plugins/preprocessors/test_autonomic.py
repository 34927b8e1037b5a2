"""Skin conductance and breathing, from the signal to the measures of a window."""

import numpy as np
import pytest

from bodies import chest, eda, noted, one, references
from cabinbench import InputError, Signals, make, preprocess


def measures(spec, signal, start, end):
    preprocessor = make("preprocessor", spec)
    ((name, parts),) = preprocessor.transform(signal).items()
    batch = Signals.cut([(parts, np.array([start], float), np.array([end], float))], parts.channels)
    table = make("extractor", preprocessor.extractors[name]).transform(batch)
    return {name.removeprefix("s_"): value for name, value in zip(table.columns, table.values[0])}


@pytest.mark.parametrize("rate", [4, 32, 500])
def test_responses_are_counted_and_measured(rate):
    signal = one(eda([30, 60, 90, 120], [0.5, 0.3, 0.01, 0.4], 150, rate), rate)
    found = measures("eda_parts", signal, 20, 140)
    assert found["responses"] == pytest.approx(1.5)
    assert found["amplitude"] == pytest.approx(0.4, rel=0.03)
    assert found["rise_time"] == pytest.approx(2, abs=0.3)
    assert found["activity"] == pytest.approx(0.6, rel=0.03)


def test_calm_skin_has_a_level_a_slope_and_no_responses():
    found = measures("eda_parts", one(eda([0], [0], 100, 8), 8), 30, 90)
    assert (found["level"], found["slope"]) == pytest.approx((4.88, -0.12), abs=0.002)
    assert found["responses"] == found["activity"] == 0
    assert np.isnan(found["amplitude"])


@pytest.mark.parametrize("rate", [5, 15.5, 250])
@pytest.mark.parametrize("per_minute", [6, 15, 30])
def test_breaths_have_their_rate_and_depth(rate, per_minute):
    found = measures("breaths", one(chest(120, rate, per_minute), rate), 20, 110)
    assert found["rate"] == pytest.approx(per_minute, rel=0.01)
    assert found["depth"] == pytest.approx(2, rel=0.17 if per_minute > 20 else 0.05)
    assert found["inhaling"] == pytest.approx(0.5, abs=0.03)
    assert found["period_cv"] < 0.04


@pytest.mark.parametrize("level", [np.nan, 0, 60])
@pytest.mark.parametrize(
    ("spec", "values"),
    [("eda_parts", eda([10, 45, 100], [1, 1, 1], 120, 10)), ("breaths", chest(120, 10))],
)
def test_a_lost_flat_or_clipped_stretch_is_missing_and_counted(spec, values, level):
    values = np.where(np.arange(1200) // 400 == 1, level, values)
    streams, notes = noted(spec, one(values, 10))
    (parts,) = streams.values()
    assert np.isnan(parts.values[400:800]).all()
    assert "40.0 of 120 s of 's' are missing" in notes
    assert np.isnan(list(measures(spec, one(values, 10), 45, 75).values())).all()


@pytest.mark.parametrize("rate", [10, 100])
def test_a_belt_that_gives_only_noise_has_no_breaths(rate):
    noise = np.random.default_rng(0).normal(size=600 * rate)
    assert np.isnan(measures("breaths", one(noise, rate), 0, 600)["rate"])


@pytest.mark.parametrize("extractor", ["skin_conductance", "breathing"])
def test_a_raw_signal_is_refused(windows, extractor):
    with pytest.raises(InputError, match="reads what the preprocessor"):
        make("extractor", extractor).transform(windows({"s": np.ones(99)}, 10))


@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.filterwarnings("ignore")
def test_a_real_drive_agrees_with_neurokit(data_root):
    import neurokit2

    streams = make("dataset", "drivedb").load()[1].streams
    tonic, phasic, amplitude = preprocess("eda_parts", streams["eda"])["eda"].values.T[:3]
    theirs, found = neurokit2.eda_process(streams["eda"].values[:, 0], 15.5)
    assert np.corrcoef(tonic, theirs["EDA_Tonic"])[0, 1] > 0.995
    assert np.corrcoef(phasic, theirs["EDA_Phasic"])[0, 1] > 0.97
    peaks = found["SCR_Peaks"]
    assert references.matched(np.flatnonzero(amplitude > 0), peaks, 15.5) > 0.95 * len(peaks)

    period = preprocess("breaths", streams["respiration"])["breaths"].values[:, 1]
    _, found = neurokit2.rsp_process(streams["respiration"].values[:, 0], 15.5)
    assert references.pooled_f1([np.flatnonzero(period > 0)], [found["RSP_Peaks"]], 15.5) > 0.97
