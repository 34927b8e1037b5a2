import re

import numpy as np
import pandas as pd
import pytest
import soundfile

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


@pytest.fixture
def logs(tmp_path):
    """Two drivers' logs of 100 s at 10 Hz, with a pause from 40 to 60 s."""
    time = np.r_[0:400, 600:1000] / 10
    for driver in ("P1", "P2"):
        log = {"time": time, "speed [km/h]": 80 + time, "state": np.where(time < 20, "<b>", "calm")}
        pd.DataFrame(log).to_csv(tmp_path / f"{driver}.csv", index=False)
    return tmp_path


def test_one_file_needs_no_labels_and_no_description(logs):
    pd.read_csv(logs / "P1.csv").drop(columns="state").to_csv(logs / "P1.csv", index=False)
    seen = cabinbench.inspect(str(logs / "P1.csv"))
    facts = seen.modalities.iloc[0]
    assert facts[["Hz", "gaps", "points", "seconds"]].tolist() == ["10", 1, 800, 80]
    assert seen.channels.iloc[0][["unit", "min", "max"]].tolist() == ["km/h", 80, 179.9]
    assert "A score needs two classes" in str(seen)
    assert 'time = "time"' in str(seen)
    with pytest.raises(cabinbench.InputError, match="does not exist"):
        cabinbench.inspect(str(logs / "P3.csv"))


def test_a_folder_gives_a_description_that_can_be_run(logs):
    (logs / "study.toml").write_text(cabinbench.inspect(logs))
    assert cabinbench.inspect(logs / "study.toml").samples.loc["all"].tolist() == [4, 12]
    dataset = {"use": "recordings", "path": str(logs / "study.toml")}
    assert cabinbench.run(dataset=dataset, out=logs / "out", jobs=0)["status"].tolist() == ["ok"]


def test_an_extractor_that_does_not_suit_is_refused(logs):
    for extractor, cause in [("eeg_wavelet", "too slowly"), ("speech864", "suits none")]:
        with pytest.raises(cabinbench.InputError, match=cause):
            cabinbench.inspect(logs / "P1.csv", extractor=extractor)


def test_samples_too_short_for_features_are_counted(tmp_path):
    for name, count in {"a": 8000, "b": 8000, "short": 100}.items():
        soundfile.write(tmp_path / f"{name}.wav", np.sin(np.arange(count) / 9) / 2, 16000)
    (tmp_path / "clips.csv").write_text("y,clip\nup,a.wav\ndown,b.wav\nup,short.wav\ndown,\n")
    dataset = {"use": "files", "path": str(tmp_path / "clips.csv"), "label": "y", "audio": "clip"}
    assert cabinbench.inspect(dataset).modalities["samples without"].tolist() == [2]
    with pytest.raises(cabinbench.InputError, match="no recordings to draw"):
        cabinbench.inspect(dataset, output=tmp_path / "page.html")


def test_the_page_puts_labels_and_gaps_at_their_times_and_names_stay_text(logs):
    cabinbench.inspect(logs, output=logs / "page.html")
    page = (logs / "page.html").read_text(encoding="utf-8")
    bars = re.findall(r"<title>([^<]*)</title>\n((?:<rect[^>]*>)+)", page)[:2]
    drawn = {label: re.findall(r'x="(\d+)" width="(\d+)"', rects) for label, rects in bars}
    assert drawn == {"&lt;b&gt;": [("0", "200")], "calm": [("200", "200"), ("600", "400")]}
    assert page.count('class="gap" style="left: 40.0%; width: 20.0%"') == 2
    line = re.search(r'<path d="([^"]+)"', page)[1]
    assert re.findall(r"M([\d.]+)", line) == ["0.0", "600.0"]


def test_the_page_draws_sound_frames_and_events(tmp_path):
    import cv2

    soundfile.write(tmp_path / "voice.wav", np.full(8000, 0.25), 8000)
    (tmp_path / "eye.csv").write_text("start,end,type\n0.5,1,blink\n")
    for number in range(4):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.zeros((4, 4), np.uint8))
    modalities = {
        "voice": {"files": "voice.wav"},
        "eye": {"files": "eye.csv", "start": "start", "end": "end", "type": "type"},
        "face": {"files": "{frame}.png", "rate": 2},
    }
    dataset = {"use": "recordings", "description": {"modalities": modalities}}
    cabinbench.inspect(dataset | {"folder": str(tmp_path)}, output=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "peak 0.25" in page
    assert 'class="gap" style="left: 50.0%; width: 50.0%"' in page
    assert '<rect x="250" y="12" width="250"' in page
    assert re.findall(r'<img alt="" style="left: ([\d.]+)%', page) == [
        "0.0",
        "25.0",
        "50.0",
        "75.0",
    ]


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


@pytest.mark.parametrize("files", ["{subject}_{label}.csv", "{subject}_calm.csv"])
def test_features_need_no_second_class_and_no_label(tmp_path, files):
    pd.DataFrame({"speed": np.arange(50)}).to_csv(tmp_path / "P1_calm.csv", index=False)
    about = {"modalities": {"car": {"files": files, "rate": 10}}}
    dataset = {"use": "recordings", "description": about, "folder": str(tmp_path)}
    assert cabinbench.features(dataset, jobs=0)["car.speed_mean"].tolist() == [24.5]
