"""Each component that can use a GPU, on the processor and on CUDA.

    python benchmarks/gpu.py [THREADS]     # for the processor; 2 by default

A time is the component's own fit and prediction in one fold, as the harness measures them. Another
seed runs first, so it leaves out CUDA's start. The encoders have random weights in the shapes of
whisper-small and dinov2-small, so nothing is downloaded and their scores mean nothing.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import transformers

import cabinbench
from cabinbench.store.folder import Store
from sweep import table

FACES, VOICES = "anger_sim[drivers=40,drives=4,size=64]", "fatigue_sim[source=200,target=200]"
SIGNALS = "distraction_sim[drivers=20,seconds=60]"


def encoders(folder: Path) -> tuple[Path, Path]:
    speech, pictures = folder / "whisper", folder / "dinov2"
    widths = {"d_model": 768, "encoder_ffn_dim": 3072, "encoder_attention_heads": 12}
    config = transformers.WhisperConfig(**widths, encoder_layers=12, decoder_layers=1)
    transformers.WhisperModel(config).save_pretrained(speech)
    config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6)
    transformers.Dinov2Model(config).save_pretrained(pictures)
    transformers.ViTImageProcessorPil().save_pretrained(pictures)
    return speech, pictures


def cases(folder: Path) -> dict[str, dict[str, str]]:
    speech, pictures = encoders(folder)
    rows = {"dataset": table(folder, 5), "protocol": "official"}
    held_out = {"protocol": "random[test=0.2]"}
    faces = held_out | {"dataset": FACES, "modalities": "face"}
    return {
        "face_cnn": faces | {"extractor": "face_cnn[epochs=10]"},
        "image_encoder": faces | {"extractor": f"image_encoder[model={pictures}]"},
        "whisper": held_out | {"dataset": VOICES, "extractor": f"whisper[model={speech}]"},
        "cnn1d": held_out | {"dataset": SIGNALS, "classifier": "cnn1d"},
        "gated": rows | {"fusion": "gated"},
        **{name: rows | {"classifier": name} for name in ("deep_elu", "mlp", "lssvm", "gpc")},
        "sffs": rows | {"selector": "mi[k=20]+sffs", "classifier": "lssvm"},
        "manifold_transfer": rows | {"adapter": "manifold_transfer"},
    }


def measure(name: str, keys: dict[str, object], out: Path) -> tuple[float, pd.Series]:
    """The component's own seconds in the second of two runs, and that row of the leaderboard."""
    for seed in (1, 0):
        place = out / str(seed)
        row = cabinbench.run(out=place, jobs=0, seed=seed, recompute=True, **keys).iloc[0]
    if row["status"] != "ok":
        sys.exit(f"{name}: {row['error']}")
    store = Store(place)
    stages = store.folds(store.rows()[0])[0]["costs"]
    return sum(s["fit_s"] + s["predict_s"] for s in stages if s["component"] == name), row


if __name__ == "__main__":
    threads = int(sys.argv[1]) if sys.argv[1:] else 2
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        os.environ["CABINBENCH_CACHE"] = str(folder / "cache")
        for name, keys in cases(folder).items():
            (slow, cpu), (fast, gpu) = (
                measure(name, keys | {"device": device, "threads": threads}, folder / name / device)
                for device in ("cpu", "cuda")
            )
            labels = [pd.read_parquet(row["predictions"])["predicted"] for row in (cpu, gpu)]
            print(
                f"{name}: CPU {slow:.3g} s, CUDA {fast:.3g} s, {slow / fast:.1f}x; macro-F1 "
                f"{cpu['macro_f1']:.3f} and {gpu['macro_f1']:.3f}; "
                f"{(labels[0] == labels[1]).mean():.1%} of labels the same",
                flush=True,
            )
