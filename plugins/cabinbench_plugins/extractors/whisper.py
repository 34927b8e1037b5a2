"""Speech features from the encoder of Whisper (Radford et al. 2022), without its padding."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn import functional

from cabinbench import Clips, Context, Extractor, InputError, Sound, Table

from .pretrained import (
    Layers,
    Precision,
    Source,
    chosen_layers,
    inference,
    model_versions,
    on_device,
    table,
    takes_half,
)

RATE = 16_000
HOP = 160
SHORTEST = RATE // 10
LONGEST = 30 * RATE  # the encoder has no positions beyond
BATCH = 30 * RATE
MARGIN = RATE // 10  # of quiet kept around the sound, since soft consonants lie there

Speed = Annotated[float, Field(ge=0.5, le=2)]


class Whisper(Extractor):
    """Mean and spread over time of Whisper's encoder layers, with a block for each layer.

    `model` is a name on Hugging Face or a folder. `layers` defaults to those from 40% to 70% of
    the depth, and later ones are neither loaded nor run. Ends that lie `silence_db` below the
    loudest part are cut. With several `speeds`, the frames of a clip played at each are pooled,
    which blurs the speaker's pitch and size. Needs the extra `pretrained`.
    """

    model: str | Path = "openai/whisper-small"
    revision: str = "main"
    layers: Layers | None = None
    spread: bool = True
    silence_db: PositiveFloat | None = 35.0
    speeds: Annotated[tuple[Speed, ...], Field(min_length=1)] = (1.0,)
    precision: Precision = "auto"

    kinds = ("audio",)

    def versions(self) -> dict[str, str]:
        return model_versions(self.model, self.revision)

    def transform(self, batch: Clips, context: Context = Context()) -> Table:
        source = Source.pin(self.model, self.revision)
        half = takes_half(self.precision, "whisper", context)
        wanted = None if self.layers is None else tuple(self.layers)
        encoder, filters, layers = _loaded(source, wanted, half)
        encoder = on_device(encoder, context.device)

        # Each clip's frame count, sum and sum of squares, by layer.
        sums = np.zeros((3, len(layers), len(batch), encoder.config.d_model))
        with inference(context, half):
            for rows, waves in self._batches(batch):
                spectra = [log_mel(wave, filters).to(context.device) for wave in waves]
                for place, pieces in enumerate(encode(encoder, spectra, layers)):
                    for row, frames in zip(rows, pieces):
                        # A few frames have huge activations, which would dominate the mean.
                        frames = functional.layer_norm(frames, frames.shape[1:]).double()
                        sums[0, place, row] += len(frames)
                        sums[1, place, row] += frames.sum(dim=0).cpu().numpy()
                        sums[2, place, row] += frames.square().sum(dim=0).cpu().numpy()
        means, squares = sums[1:] / np.where(sums[0], sums[0], np.nan)
        pools = {"mean": means}
        if self.spread:
            pools["log_std"] = np.log((squares - means**2).clip(1e-12)) / 2
        return table({n: {name: v[i] for name, v in pools.items()} for i, n in enumerate(layers)})

    def _batches(self, clips: Clips) -> Iterator[tuple[list[int], list[np.ndarray]]]:
        """Yield pieces of sound and their rows, about `BATCH` samples at once, shortest first."""
        waiting: list[tuple[int, np.ndarray]] = []
        for row in range(len(clips)):
            # At Whisper's rate first, or slowing a clip would bring higher sounds into its range.
            heard = clips.read(row, RATE)
            if heard is not None:
                for speed in self.speeds:
                    wave = Sound(heard, RATE).read(round(RATE / speed))[0]
                    waiting += [(row, piece) for piece in self._pieces(wave)]
            while waiting and (row == len(clips) - 1 or sum(len(w) for _, w in waiting) >= BATCH):
                taken = np.searchsorted(np.cumsum([len(w) for _, w in waiting]), BATCH) + 1
                rows, waves = zip(*sorted(waiting[:taken], key=lambda piece: len(piece[1])))
                yield list(rows), list(waves)
                del waiting[:taken]

    def _pieces(self, wave: np.ndarray) -> list[np.ndarray]:
        """Trim a clip and cut it into pieces of up to 30 s. Silence or under 0.1 s gives none."""
        if len(wave) < SHORTEST or not wave.any():
            return []
        if self.silence_db is not None:
            wave = trimmed(wave, self.silence_db)
        return np.array_split(wave, -(-len(wave) // LONGEST))


def trimmed(wave: np.ndarray, silence_db: float) -> np.ndarray:
    power = wave[: len(wave) // HOP * HOP].reshape(-1, HOP).var(axis=1)
    loud = np.flatnonzero(power >= power.max() * 10 ** (-silence_db / 10))
    return wave[max(loud[0] * HOP - MARGIN, 0) : (loud[-1] + 1) * HOP + MARGIN]


def log_mel(wave: np.ndarray, filters: Tensor) -> Tensor:
    """Whisper's input, bands × frames: log power, floored 80 dB below the peak."""
    with torch.autocast("cpu", enabled=False):
        window = torch.hann_window(400)
        spectrum = torch.stft(torch.tensor(wave), 400, HOP, window=window, return_complex=True)
        logs = (filters @ spectrum[:, :-1].abs().square()).clamp(min=1e-10).log10()
    return logs.clamp(min=logs.max() - 8) / 4 + 1


def encode(encoder: Any, spectra: list[Tensor], layers: list[int]) -> Iterator[tuple[Tensor, ...]]:
    """Yield each spectrum's frames after each of these layers.

    The frames of all clips are laid end to end, so the products are large and nothing is padded.
    Only attention looks across frames; it takes the clips of one length together.
    """
    embedded = [
        functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(s)))).T for s in spectra
    ]
    lengths = [len(frames) for frames in embedded]
    hidden = torch.cat([e + encoder.embed_positions.weight[: len(e)] for e in embedded])
    runs = [(length, len(list(same))) for length, same in groupby(lengths)]
    if 0 in layers:
        yield hidden.split(lengths)
    for number, layer in enumerate(encoder.layers, start=1):
        hidden = hidden + _attend(layer.self_attn, layer.self_attn_layer_norm(hidden), runs)
        hidden = hidden + layer.fc2(functional.gelu(layer.fc1(layer.final_layer_norm(hidden))))
        if number in layers:
            yield hidden.split(lengths)


def _attend(attention: Any, hidden: Tensor, runs: list[tuple[int, int]]) -> Tensor:
    sizes = [length * clips for length, clips in runs]
    hidden = hidden.to(attention.q_proj.weight.dtype)
    projections = (attention.q_proj, attention.k_proj, attention.v_proj)
    mixed = []
    for (length, clips), *parts in zip(runs, *(p(hidden).split(sizes) for p in projections)):
        heads = (
            part.view(clips, length, attention.num_heads, -1).transpose(1, 2) for part in parts
        )
        attended = functional.scaled_dot_product_attention(*heads)
        mixed.append(attended.transpose(1, 2).reshape(clips * length, -1))
    return attention.out_proj(torch.cat(mixed))


@lru_cache(maxsize=1)
def _loaded(
    source: Source, wanted: tuple[int, ...] | None, half: bool
) -> tuple[Any, Tensor, list[int]]:
    """Load the encoder up to the last wanted layer; return it, its mel filters and the layers."""
    from transformers import AutoConfig, WhisperFeatureExtractor
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    config = source.load(AutoConfig)
    if config.model_type != "whisper":
        raise InputError(
            f"whisper needs a Whisper model, and '{source.model}' is {config.model_type}"
        )
    depth = config.encoder_layers
    usual = range(round(0.4 * depth), round(0.7 * depth) + 1)
    layers = chosen_layers(usual if wanted is None else wanted, depth, "whisper")
    config.encoder_layers = layers[-1]
    names = {r"^(model\.)?encoder\.": ""}
    encoder = source.network(WhisperEncoder, half, config=config, key_mapping=names)
    filters = WhisperFeatureExtractor(feature_size=config.num_mel_bins).mel_filters
    return encoder, torch.tensor(filters.T, dtype=torch.float32), layers
