"""`whisper` and `image_encoder` beside transformers' own passes, up to the same layer."""

import numpy as np
import torch
from scipy.stats import zscore
from transformers import AutoModel, WhisperFeatureExtractor, WhisperModel

from cabinbench import Clips, Context, Images, Sound, data_folder
from cabinbench_plugins.extractors.image_encoder import ImageEncoder, square
from cabinbench_plugins.extractors.whisper import RATE, Whisper
from timing import compare, timed

CONTEXT = Context(threads=torch.get_num_threads())
LAYER, CLIPS, PADDED_CLIPS, PICTURES, BATCH = 8, 96, 8, 128, 8
PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def likeness(ours: np.ndarray, theirs: np.ndarray) -> str:
    ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    return f"Features correlate at {np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]:.4f}."


@torch.inference_mode()
def speech() -> None:
    files = sorted(data_folder("emodb").rglob("*.wav"))[:CLIPS]
    waves = [Sound(file).read(RATE)[0] for file in files]
    whisper = Whisper(layers=(LAYER,), spread=False, silence_db=None)
    clips = Clips([Sound(wave, RATE) for wave in waves])
    seconds, ours = timed(lambda: whisper.transform(clips, CONTEXT).values, 2)

    encoder, mel = WhisperModel.from_pretrained(whisper.model).encoder, WhisperFeatureExtractor()
    encoder.layers, encoder.layer_norm = encoder.layers[:LAYER], torch.nn.Identity()
    positions = encoder.embed_positions.weight.detach()

    def mean(wave: np.ndarray, padding: str) -> np.ndarray:
        spectrum = mel(wave, sampling_rate=RATE, padding=padding, return_tensors="pt")
        spectrum = spectrum.input_features.to(encoder.dtype)
        # The encoder refuses any other length than that of its positions.
        length = encoder.config.max_source_positions = spectrum.shape[-1] // 2
        encoder.embed_positions = torch.nn.Embedding.from_pretrained(
            positions[:length].to(encoder.dtype)
        )
        frames = encoder(spectrum[..., : 2 * length]).last_hidden_state[0, : len(wave) // 320]
        return zscore(frames.float().numpy(), axis=1).mean(axis=0)

    work = f"whisper-small, {CLIPS} clips"
    for name, dtype in PRECISIONS.items():
        encoder.to(dtype)
        padded, _ = timed(lambda: [mean(wave, "max_length") for wave in waves[:PADDED_CLIPS]], 2)
        compare(work, seconds, f"padded, {name}, scaled", padded * CLIPS / PADDED_CLIPS)
        cut, theirs = timed(lambda: np.array([mean(wave, "longest") for wave in waves]), 2)
        compare(work, seconds, f"cut to each clip, {name}", cut, likeness(ours, theirs))


@torch.inference_mode()
def faces() -> None:
    files = sorted(data_folder("fer2013").rglob("*.jpg"))[:PICTURES]
    images, encoder = Images([file.read_bytes() for file in files]), ImageEncoder()
    seconds, ours = timed(lambda: encoder.transform(images, CONTEXT).values, 2)
    net = AutoModel.from_pretrained(encoder.model)
    centre, spread = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255

    def tokens(first: int) -> np.ndarray:
        pixels = np.array([square(images[row], 224) for row in range(first, first + BATCH)])
        pixels = torch.tensor((pixels - centre) / spread, dtype=net.dtype).permute(0, 3, 1, 2)
        return net(pixels, output_hidden_states=True).hidden_states[-1][:, 0].float().numpy()

    for name, dtype in PRECISIONS.items():
        net.to(dtype)
        plain, theirs = timed(lambda: np.vstack(list(map(tokens, range(0, PICTURES, BATCH)))), 2)
        quality = likeness(ours[:, : theirs.shape[1]], theirs)
        compare(f"dinov2-small, {PICTURES} pictures", seconds, name, plain, quality)


if __name__ == "__main__":
    speech()
    faces()
