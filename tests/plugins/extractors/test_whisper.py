"""`whisper` against transformers' own forward pass, on a small model with random weights."""

from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from safetensors.torch import load_file, save_file
from scipy.stats import zscore
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration

import cabinbench
from cabinbench import Clips, InputError, Sound
from cabinbench_plugins.extractors.pretrained import on_device
from cabinbench_plugins.extractors.whisper import Whisper

RATE = 16_000


def save(folder, seed=0):
    torch.manual_seed(seed)
    sizes = {"d_model": 32, "encoder_layers": 4, "decoder_layers": 1, "init_std": 0.1}
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    config = WhisperConfig(**sizes, **heads, encoder_ffn_dim=64, decoder_ffn_dim=8)
    WhisperForConditionalGeneration(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save(tmp_path_factory.mktemp("whisper"))


def noises(*seconds):
    rng = np.random.default_rng(0)
    return [rng.normal(0, 0.1, round(RATE * length)).astype("f4") for length in seconds]


def clips(waves):
    return Clips([Sound(wave, RATE) for wave in waves])


def states(model, wave):
    """Each layer's z-scored frames by transformers, with its positions cut to the clip."""
    encoder = WhisperForConditionalGeneration.from_pretrained(model).model.encoder.float().eval()
    spectrum = WhisperFeatureExtractor()(wave, sampling_rate=RATE, padding="longest")
    spectrum = torch.tensor(np.array(spectrum.input_features))
    frames = encoder.config.max_source_positions = spectrum.shape[-1] // 2
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        encoder.embed_positions.weight[:frames]
    )
    encoder.layer_norm = torch.nn.Identity()
    with torch.no_grad():
        layers = encoder(spectrum, output_hidden_states=True).hidden_states
    return [zscore(layer[0].numpy(), axis=1) for layer in layers]


def test_equals_transformers_on_clips_of_mixed_lengths(folder):
    waves = noises(1, 0.4, 1, 2.5)
    whisper = Whisper(model=folder, layers=(0, 2, -1), precision="float32")
    table = whisper.transform(clips(waves))
    assert list(dict.fromkeys(table.blocks)) == ["layer0", "layer2", "layer4"]
    for wave, row in zip(waves, table.values):
        layers = states(folder, wave)
        expected = [[layers[n].mean(axis=0), np.log(layers[n].std(axis=0))] for n in (0, 2, 4)]
        np.testing.assert_allclose(row, np.ravel(expected), atol=1e-3)


def test_speeds_pool_the_frames_of_the_clip_as_played_at_each(folder):
    waves = noises(1, 0.6)
    options = {"model": folder, "layers": (2,), "spread": False, "precision": "float32"}
    table = Whisper(speeds=(0.5, 1), **options).transform(clips(waves))
    for wave, row in zip(waves, table.values):
        slow = Sound(wave, RATE / 2).read(RATE)[0]
        frames = np.vstack([states(folder, played)[2] for played in (slow, wave)])
        np.testing.assert_allclose(row, frames.mean(axis=0), atol=1e-3)
    with pytest.raises(InputError, match="'speeds' of Whisper needs 1 or more"):
        Whisper(speeds=(), **options).transform(clips(waves))


def test_a_recording_at_48_khz_gives_what_its_copy_at_16_khz_does(folder):
    original = Sound(np.random.default_rng(0).normal(0, 0.1, 48_000), 48_000)
    copy = Sound(original.read(RATE)[0], RATE)
    whisper = Whisper(model=folder, layers=(1,), speeds=(0.88,), precision="float32")
    np.testing.assert_allclose(*whisper.transform(Clips([original, copy])).values, atol=1e-5)


def test_a_long_clip_is_pooled_over_equal_pieces(folder):
    (wave,) = noises(70.02)
    wave[: 10 * RATE] *= 0.2
    whisper = Whisper(model=folder, layers=(1,), spread=False, precision="float32")
    pieces = whisper.transform(clips(np.split(wave, 3))).values
    np.testing.assert_allclose(whisper.transform(clips([wave])).values[0], pieces.mean(axis=0))


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_a_row_does_not_depend_on_the_other_clips(folder, precision):
    waves = noises(*np.random.default_rng(1).uniform(0.2, 6, 16))
    whisper = Whisper(model=folder, precision=precision)
    alone = [whisper.transform(clips([wave])).values[0] for wave in waves]
    np.testing.assert_allclose(whisper.transform(clips(waves)).values, alone, atol=1e-4)


def test_quiet_ends_are_cut_and_silence_is_missing(folder):
    (wave,) = noises(1)
    waves = [np.pad(wave, 2 * RATE), np.pad(wave, RATE // 10), np.zeros(RATE), wave[:100]]
    values = Whisper(model=folder, precision="float32").transform(clips(waves)).values
    np.testing.assert_allclose(values[0], values[1], atol=1e-5)
    assert np.isfinite(values[:2]).all()
    assert np.isnan(values[2:]).all()


def test_bad_models_and_layers_are_named(folder, tmp_path):
    batch = clips(noises(1))
    with pytest.raises(InputError, match="layers are 0 to 4"):
        Whisper(model=folder, layers=(5,)).transform(batch)
    with pytest.raises(InputError, match="cannot load"):
        Whisper(model=tmp_path).transform(batch)
    weights = load_file(save(tmp_path) / "model.safetensors")
    del weights["model.encoder.conv2.bias"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"no weights for conv2\.bias"):
        Whisper(model=tmp_path).transform(batch)


def test_a_run_exports_and_follows_the_folder(tmp_path):
    model, time = save(tmp_path / "model"), np.arange(RATE // 2) / RATE
    rows = [(f"{n}.wav", ["low", "high"][n % 2], f"s{n // 4}") for n in range(16)]
    for n, (name, *_) in enumerate(rows):
        soundfile.write(tmp_path / name, np.sin(6.28 * (200 + n + 2000 * (n % 2)) * time) / 2, RATE)
    pd.DataFrame(rows, columns=["file", "pitch", "who"]).to_csv(tmp_path / "clips.csv", index=False)
    matrix = {
        "dataset": f"files[path={tmp_path}/clips.csv,audio=file,label=pitch,subject=who]",
        "extractor": f"whisper[model={model}]",
        "folds": 2,
        "jobs": 0,
    }
    first = cabinbench.run(**matrix, out=tmp_path / "first").iloc[0]
    assert first["macro_f1"] == 1
    cabinbench.export(tmp_path / "first", first["id"], tmp_path / "pitch.model")
    labelled = cabinbench.predict(tmp_path / "pitch.model", tmp_path / "1.wav")
    assert labelled["predicted"].tolist() == ["high"]

    save(model, seed=1)
    second = cabinbench.run(**matrix, out=tmp_path / "second").iloc[0]
    assert not pd.read_parquet(first["predictions"]).equals(pd.read_parquet(second["predictions"]))


def test_the_weights_are_those_of_the_commit_that_keys_the_results(tmp_path, monkeypatch):
    """The hub is a stand-in whose `main` moves; both commits are already in the client's cache."""
    old, new, head = "a" * 40, "b" * 40, SimpleNamespace()
    snapshots = tmp_path / "models--lab--ears" / "snapshots"
    batch = clips(noises(0.5))
    expected = {
        commit: Whisper(model=save(snapshots / commit, seed)).transform(batch).values
        for seed, commit in enumerate((old, new))
    }
    assert not np.allclose(expected[old], expected[new])
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    whisper = Whisper(model="lab/ears")
    with pytest.raises(InputError, match="cannot load 'lab/ears'"):
        whisper.versions()
    with monkeypatch.context() as online:
        online.setattr(huggingface_hub.HfApi, "repo_info", lambda *args, **options: head)
        for planned, moved_to in (old, new), (new, old):
            head.sha = planned
            assert whisper.versions() == {"the model lab/ears at main": planned}
            head.sha = moved_to
            np.testing.assert_array_equal(whisper.transform(batch).values, expected[planned])
    assert whisper.versions() == {"the model lab/ears at main": new}
    assert Whisper(model=snapshots / old).versions() == {}


def test_a_cached_net_stays_on_the_cpu():
    net = torch.nn.Linear(2, 2)
    assert on_device(net, "meta").weight.device.type == "meta"
    assert net.weight.device.type == "cpu"


@pytest.mark.slow
def test_a_published_model_by_name():
    (wave,) = noises(2)
    expected = states("openai/whisper-tiny", wave)[3].mean(axis=0)
    for precision, error in [("float32", 1e-4), ("auto", 0.02)]:
        whisper = Whisper(
            model="openai/whisper-tiny", layers=(3,), spread=False, precision=precision
        )
        found = whisper.transform(clips([wave])).values[0]
        assert np.linalg.norm(found - expected) < error * np.linalg.norm(expected)
